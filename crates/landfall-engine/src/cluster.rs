//! The entry to everything that needs a cluster.

use std::fmt;
use std::sync::Arc;

use crate::api::{Api, ConnectError, Connection};
use crate::observe::{self, Goal, Selection};
use crate::options::{ApplyOptions, WaitOptions};
use crate::{Manifests, Operation, apply};

/// A cluster, a namespace in it, and the credentials for it. Clones share their connections.
///
/// Its operations start at once, on the current Tokio runtime, and must be called from within one.
#[derive(Clone)]
pub struct Cluster {
    api: Arc<Api>,
    asked_namespace: Option<String>,
}

impl Cluster {
    /// Reads the kubeconfig and gets credentials. The cluster itself is first contacted by an operation.
    pub async fn connect(connection: Connection) -> Result<Self, ConnectError> {
        Ok(Self { api: Arc::new(connection.open().await?), asked_namespace: connection.namespace })
    }

    /// The namespace of objects that name none.
    pub fn namespace(&self) -> &str {
        self.api.default_namespace()
    }

    /// Checks the manifests, writes them, and follows them until they have landed or one has failed.
    pub fn apply(&self, manifests: Manifests, options: ApplyOptions) -> Operation {
        Operation::start(&self.api, self.asked_namespace.clone(), |session| apply::run(session, manifests, options))
    }

    /// Follows objects that something else has applied, until they have landed or one has failed.
    pub fn wait(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Verdict)
    }

    /// Looks once. The operation succeeds if the cluster could be read, and the answer is in [`crate::Verdict::objects`].
    pub fn status(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Snapshot)
    }

    /// Reports each change of state, until the timeout or an interrupt.
    pub fn watch(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Changes)
    }

    fn observe(&self, selection: Selection, options: WaitOptions, goal: Goal) -> Operation {
        Operation::start(&self.api, self.asked_namespace.clone(), |session| {
            observe::run(session, selection, options, goal)
        })
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Cluster")
            .field("server", &self.api.server())
            .field("namespace", &self.namespace())
            .finish()
    }
}
