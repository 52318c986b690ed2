//! The options of a run on every node.

use std::time::Duration;

use landfall_core::nodes::{OnFailure, Parallelism, RunPolicy, Toleration};

/// Which nodes a command runs on, and how. By default it runs on every eligible node at once.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EachNode {
    pub(super) policy: RunPolicy,
    pub(super) nodes: Vec<String>,
    pub(super) tolerations: Vec<Toleration>,
    pub(super) enters_host: bool,
    pub(super) is_detached: bool,
    pub(super) keeps_characters_whole: bool,
}

impl EachNode {
    /// Adds a node to run on. Once any is named, only the named nodes are used.
    pub fn node(mut self, name: impl Into<String>) -> Self {
        self.nodes.push(name.into());
        self
    }

    /// Runs on nodes with this taint too.
    pub fn tolerate(mut self, toleration: Toleration) -> Self {
        self.tolerations.push(toleration);
        self
    }

    /// Runs on at most this many nodes at once.
    pub fn parallelism(mut self, parallelism: Parallelism) -> Self {
        self.policy.parallelism = Some(parallelism);
        self
    }

    /// What to do after failures. A pause emits an [`crate::Event::Question`]; if the run continues, the next failure
    /// pauses it again.
    pub fn on_failure(mut self, on_failure: OnFailure) -> Self {
        self.policy.on_failure = on_failure;
        self
    }

    /// Retries the command up to this many times on a node where it fails.
    pub fn retries(mut self, retries: u32) -> Self {
        self.policy.retries = retries;
        self
    }

    /// Fails a node that takes longer than this, retries included.
    pub fn node_timeout(mut self, timeout: Option<Duration>) -> Self {
        self.policy.deadline = timeout;
        self
    }

    /// Skips a node that stays unavailable, instead of failing.
    pub fn skip_unavailable(mut self, skips_unavailable: bool) -> Self {
        self.policy.skips_unavailable = skips_unavailable;
        self
    }

    /// Runs in the node's own namespaces, privileged and as root. The image needs `nsenter`.
    pub fn host(self, enters_host: bool) -> Self {
        Self { enters_host, ..self }
    }

    /// Succeeds once the command has started on every node, and emits no output. The verdict's objects are the Jobs.
    pub fn detach(self, is_detached: bool) -> Self {
        Self { is_detached, ..self }
    }

    /// As [`crate::Console::whole_characters`].
    pub fn whole_characters(self, keeps_characters_whole: bool) -> Self {
        Self { keeps_characters_whole, ..self }
    }
}
