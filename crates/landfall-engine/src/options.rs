//! The options of operations.

use std::path::PathBuf;
use std::time::Duration;

use landfall_core::release::PlanFlags;
use landfall_core::track::{PatienceRule, Policy};
use landfall_runtime::follow::FollowOptions;

use crate::Rules;
use crate::message::Message;
use crate::plan_review::PlanReview;

/// How to wait for objects.
#[derive(Clone, Debug)]
#[must_use]
pub struct WaitOptions {
    pub(crate) timeout: Option<Duration>,
    pub(crate) start_timeout: Option<Duration>,
    pub(crate) policy: Policy,
    pub(crate) log_lines: usize,
    pub(crate) streams_logs: bool,
}

impl Default for WaitOptions {
    fn default() -> Self {
        Self {
            timeout: Some(Duration::from_secs(300)),
            start_timeout: None,
            policy: Policy::default(),
            log_lines: 10,
            streams_logs: false,
        }
    }
}

impl WaitOptions {
    pub(crate) fn follow(&self) -> FollowOptions {
        FollowOptions { policy: self.policy.clone(), log_lines: self.log_lines, streams_logs: self.streams_logs }
    }

    /// The timeout of the whole operation, or `None` for no limit. The default is five minutes.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// The timeout for every workload to start running. By default only the overall timeout applies.
    pub fn start_timeout(self, start_timeout: Option<Duration>) -> Self {
        Self { start_timeout, ..self }
    }

    /// Counts a workload as landed as soon as it runs, and reports its pod in [`crate::Verdict::pod`].
    pub fn until_running(mut self, until_running: bool) -> Self {
        self.policy.until_running = until_running;
        self
    }

    /// Judges custom kinds by these rules, replacing any that were set before.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.policy.rules = rules.0.into();
        self
    }

    /// Says in each [`crate::Report`] which rule and which fields decided.
    pub fn explain(mut self, explains: bool) -> Self {
        self.policy.explains = explains;
        self
    }

    /// Changes the patience for one cause code. An object's annotation takes precedence.
    pub fn patience(mut self, rule: PatienceRule) -> Self {
        self.policy.set(rule);
        self
    }

    /// How long each new container must stay up and ready. By default that is five seconds, and only without a
    /// readiness probe.
    pub fn soak(mut self, soak: Duration) -> Self {
        self.policy.soak = Some(soak);
        self
    }

    /// The maximum number of log lines in a cause; with 0, no log is read. The default is 10.
    pub fn log_lines(self, log_lines: usize) -> Self {
        Self { log_lines, ..self }
    }

    /// Emits the pods' logs during the wait as [`crate::Event::Log`], with the values of known Secrets masked.
    pub fn logs(self, streams_logs: bool) -> Self {
        Self { streams_logs, ..self }
    }
}

/// How objects are applied.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ApplyOptions {
    pub(crate) wait: WaitOptions,
    pub(crate) flags: PlanFlags,
    pub(crate) skips_wait: bool,
    pub(crate) review: PlanReview,
    pub(crate) skips_rollback: bool,
    pub(crate) rollback_timeout: Option<Option<Duration>>,
    pub(crate) skips_checks: bool,
    pub(crate) runs_tests: bool,
    pub(crate) helm_pending_timeout: Option<Duration>,
    pub(crate) deletes_on_failure: bool,
    pub(crate) message: Message,
    pub(crate) saves_plan: bool,
}

impl ApplyOptions {
    /// How to wait for the objects once they are written.
    pub fn wait(self, wait: WaitOptions) -> Self {
        Self { wait, ..self }
    }

    /// Succeeds as soon as everything is written.
    pub fn no_wait(self, skips_wait: bool) -> Self {
        Self { skips_wait, ..self }
    }

    /// Records the objects as a revision of this release, in the cluster's namespace. Objects of the release that are
    /// missing from the input are pruned.
    pub fn release(self, name: impl Into<String>) -> Self {
        Self { flags: PlanFlags { release: Some(name.into()), ..self.flags }, ..self }
    }

    /// Creates the objects' namespaces if they do not exist.
    pub fn create_namespace(self, creates_namespace: bool) -> Self {
        Self { flags: PlanFlags { creates_namespace, ..self.flags }, ..self }
    }

    /// Takes ownership of fields that another field manager has set to a different value.
    pub fn force_conflicts(self, forces_conflicts: bool) -> Self {
        Self { flags: PlanFlags { forces_conflicts, ..self.flags }, ..self }
    }

    /// Emits the plan as an [`crate::Event::Plan`], and writes nothing.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { review: PlanReview { is_dry_run, ..self.review }, ..self }
    }

    /// Makes it a dry run whose verdict has [`crate::Verdict::saved_plan`], for [`crate::Cluster::apply_plan`].
    pub fn save_plan(self) -> Self {
        Self { saves_plan: true, ..self.dry_run(true) }
    }

    /// What the history says of the revision. A rollback has the restored revision's by default.
    pub fn message(self, text: impl Into<String>) -> Self {
        Self { message: Message::Text(text.into()), ..self }
    }

    /// Takes the message from the git commit of this folder's checkout, or else from a CI system's variables.
    pub fn message_from_git(self, folder: impl Into<PathBuf>) -> Self {
        Self { message: Message::Commit(folder.into()), ..self }
    }

    /// Emits the plan and, if it changes anything, waits for [`crate::Operation::answer`]. Timeouts pause meanwhile.
    pub fn confirm(self, asks: bool) -> Self {
        Self { review: PlanReview { asks, ..self.review }, ..self }
    }

    /// Leaves the objects as they are after a failure or a timeout.
    pub fn no_rollback(self, skips_rollback: bool) -> Self {
        Self { skips_rollback, ..self }
    }

    /// After a failure, a timeout or an interrupt, collects the cause and then deletes what the operation created.
    pub fn delete_on_failure(self, deletes_on_failure: bool) -> Self {
        Self { deletes_on_failure, ..self }
    }

    /// The timeout of the rollback, or `None` for no limit. It defaults to the operation's timeout.
    pub fn rollback_timeout(self, timeout: Option<Duration>) -> Self {
        Self { rollback_timeout: Some(timeout), ..self }
    }

    /// Does not run the workloads' `landfall.dev/check` commands.
    pub fn no_checks(self, skips_checks: bool) -> Self {
        Self { skips_checks, ..self }
    }

    /// Does not run a chart's install, upgrade or rollback hooks.
    pub fn no_hooks(self, skips_hooks: bool) -> Self {
        Self { flags: PlanFlags { skips_hooks, ..self.flags }, ..self }
    }

    /// Runs a chart's test hooks last, and rolls back if one fails.
    pub fn test(self, runs_tests: bool) -> Self {
        Self { runs_tests, ..self }
    }

    /// The age at which a revision that Helm has left pending counts as dead. The default is 15 minutes.
    pub fn helm_pending_timeout(self, age: Duration) -> Self {
        Self { helm_pending_timeout: Some(age), ..self }
    }

    /// Runs Jobs again even if they are unchanged and have succeeded.
    pub fn rerun(self, reruns: bool) -> Self {
        Self { flags: PlanFlags { reruns, ..self.flags }, ..self }
    }

    /// Deletes and recreates an object that cannot be changed in place.
    pub fn replace(self, replaces: bool) -> Self {
        Self { flags: PlanFlags { replaces, ..self.flags }, ..self }
    }

    /// Stops a running Job that is to be replaced or pruned, instead of waiting for it or keeping it.
    pub fn replace_running(self, replaces_running: bool) -> Self {
        Self { flags: PlanFlags { replaces_running, ..self.flags }, ..self }
    }

    /// Takes over objects of another release, or of Helm.
    pub fn adopt(self, adopts: bool) -> Self {
        Self { flags: PlanFlags { adopts, ..self.flags }, ..self }
    }

    /// Proceeds even if the input shares no object with the release.
    pub fn prune_all(self, prunes_all: bool) -> Self {
        Self { flags: PlanFlags { prunes_all, ..self.flags }, ..self }
    }

    /// Allows a prune or a replacement to delete namespaces, PersistentVolumeClaims and other data. The rollback after
    /// a failure never does.
    pub fn delete_data(self, deletes_data: bool) -> Self {
        Self { flags: PlanFlags { deletes_data, ..self.flags }, ..self }
    }
}

/// How objects are deleted.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeleteOptions {
    pub(crate) wait: WaitOptions,
    pub(crate) review: PlanReview,
    pub(crate) deletes_data: bool,
    pub(crate) skips_wait: bool,
    pub(crate) skips_hooks: bool,
    pub(crate) grace: Option<Duration>,
}

impl DeleteOptions {
    /// Does not run a chart's delete hooks.
    pub fn no_hooks(self, skips_hooks: bool) -> Self {
        Self { skips_hooks, ..self }
    }

    /// Succeeds as soon as the API server has accepted each deletion.
    pub fn no_wait(self, skips_wait: bool) -> Self {
        Self { skips_wait, ..self }
    }

    /// Overrides the pods' grace period. With zero, pods are removed from the API before their containers have stopped.
    pub fn grace_period(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// The timeout of the whole operation, or `None` for no limit. The default is five minutes.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { wait: self.wait.timeout(timeout), ..self }
    }

    /// Emits the plan as an [`crate::Event::Plan`], and writes nothing.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { review: PlanReview { is_dry_run, ..self.review }, ..self }
    }

    /// Emits the plan and, if it changes anything, waits for [`crate::Operation::answer`]. Timeouts pause meanwhile.
    pub fn confirm(self, asks: bool) -> Self {
        Self { review: PlanReview { asks, ..self.review }, ..self }
    }

    /// Allows namespaces, PersistentVolumeClaims and other data to be deleted.
    pub fn delete_data(self, deletes_data: bool) -> Self {
        Self { deletes_data, ..self }
    }
}
