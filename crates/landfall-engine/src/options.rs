//! The settings of operations.

use std::time::Duration;

use landfall_core::follow::{PatienceRule, Policy};

/// How objects are followed.
#[derive(Clone, Debug)]
pub struct WaitOptions {
    pub(crate) timeout: Option<Duration>,
    pub(crate) policy: Policy,
    pub(crate) log_lines: usize,
}

impl Default for WaitOptions {
    fn default() -> Self {
        Self { timeout: Some(Duration::from_secs(300)), policy: Policy::default(), log_lines: 10 }
    }
}

impl WaitOptions {
    /// Bounds the whole operation; `None` does not. The default is five minutes.
    #[must_use]
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Changes the patience for one cause code. An object's own annotation goes before it.
    #[must_use]
    pub fn patience(mut self, rule: PatienceRule) -> Self {
        self.policy.set(rule);
        self
    }

    /// How long a new container without a readiness probe must stay up. The default is five seconds.
    #[must_use]
    pub fn soak(mut self, soak: Duration) -> Self {
        self.policy.soak = soak;
        self
    }

    /// How many lines of log a cause has at most; with 0, no log is read. The default is 10.
    #[must_use]
    pub fn log_lines(self, log_lines: usize) -> Self {
        Self { log_lines, ..self }
    }
}

/// How objects are applied.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub(crate) wait: WaitOptions,
    pub(crate) skips_wait: bool,
    pub(crate) release: Option<String>,
    pub(crate) creates_namespace: bool,
    pub(crate) forces_conflicts: bool,
}

impl ApplyOptions {
    /// How the objects are followed once they are written.
    #[must_use]
    pub fn wait(self, wait: WaitOptions) -> Self {
        Self { wait, ..self }
    }

    /// Succeeds as soon as everything is written.
    #[must_use]
    pub fn no_wait(self, skips_wait: bool) -> Self {
        Self { skips_wait, ..self }
    }

    /// Labels the objects as those of this release.
    #[must_use]
    pub fn release(self, name: impl Into<String>) -> Self {
        Self { release: Some(name.into()), ..self }
    }

    /// Makes the namespaces that the objects are in, where they do not exist.
    #[must_use]
    pub fn create_namespace(self, creates_namespace: bool) -> Self {
        Self { creates_namespace, ..self }
    }

    /// Takes over fields that another manager has set to something else.
    #[must_use]
    pub fn force_conflicts(self, forces_conflicts: bool) -> Self {
        Self { forces_conflicts, ..self }
    }
}
