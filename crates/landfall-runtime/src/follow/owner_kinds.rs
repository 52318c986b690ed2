//! Discovering the intermediate kinds through which a custom resource owns pods.

use std::sync::Arc;

use landfall_core::object::ObjectRef;
use landfall_core::track::{Importance, WatchSpec};
use tokio::task::JoinSet;

use crate::discovery::Discovery;
use crate::session::Session;

#[derive(Default)]
pub(super) struct OwnerKinds(JoinSet<Option<WatchSpec>>);

impl OwnerKinds {
    pub(super) fn start(&mut self, session: &Arc<Session>, kind: ObjectRef) {
        let mut discovery = Discovery::new(session);
        self.0.spawn(async move {
            let resource =
                discovery.kind_in_any_version(&kind).await.ok().flatten().filter(|resource| resource.is_namespaced)?;
            Some(WatchSpec::of_all(resource, kind.namespace.as_deref(), Importance::Optional))
        });
    }

    pub(super) fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    /// The watch for the next kind, if the cluster serves it. Never returns while idle.
    pub(super) async fn next(&mut self) -> Option<WatchSpec> {
        match self.0.join_next().await {
            Some(spec) => spec.ok().flatten(),
            None => std::future::pending().await,
        }
    }
}
