//! The flags of commands that write.

use clap::Args;
use landfall_engine::{ApplyOptions, Faults};

use super::{JudgeArgs, Timeout, UntilArgs};

/// The flags that affect the plan, shared by `diff` and `apply`.
#[derive(Args)]
#[command(next_help_heading = "Plan")]
pub(crate) struct PlanArgs {
    /// Apply as a new revision of this release, and prune the objects that are no longer in the input
    #[arg(long, value_name = "NAME")]
    pub(crate) release: Option<String>,
    /// Create missing namespaces
    #[arg(long)]
    create_namespace: bool,
    /// Rerun Jobs that are unchanged and have succeeded
    #[arg(long)]
    rerun: bool,
    /// Allow an input that shares no object with the release
    #[arg(long)]
    prune_all: bool,
    #[command(flatten)]
    overrides: OverrideArgs,
}

impl PlanArgs {
    /// The input's flags and these, but for `--release`.
    pub(crate) const IDS: [&str; 16] = [
        "filename",
        "kustomize",
        "recursive",
        "chart",
        "set",
        "set_json",
        "values",
        "create_namespace",
        "rerun",
        "prune_all",
        "force_conflicts",
        "adopt",
        "replace",
        "replace_running",
        "delete_data",
        "no_hooks",
    ];

    pub(crate) fn options(&self, options: ApplyOptions) -> ApplyOptions {
        let options = options.create_namespace(self.create_namespace).rerun(self.rerun).prune_all(self.prune_all);
        self.overrides.options(self.release.iter().fold(options, ApplyOptions::release))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Safety overrides")]
pub(crate) struct OverrideArgs {
    /// Take over fields that another field manager has set, and remove those that are incompatible with the input
    #[arg(long)]
    force_conflicts: bool,
    /// Take over objects of another release or of Helm
    #[arg(long)]
    adopt: bool,
    /// Delete and recreate objects whose immutable fields change; for a ConfigMap or Secret, this stops its pods
    #[arg(long)]
    replace: bool,
    /// Stop a running Job that must be replaced or pruned
    #[arg(long)]
    replace_running: bool,
    /// Let pruning and replacing delete namespaces, PVCs and other data
    #[arg(long)]
    delete_data: bool,
    /// Do not run a chart's hooks
    #[arg(long)]
    no_hooks: bool,
    /// The age at which a revision that Helm left pending counts as dead
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = landfall_core::duration::parse)]
    helm_pending_timeout: std::time::Duration,
}

impl OverrideArgs {
    pub(crate) fn options(&self, options: ApplyOptions) -> ApplyOptions {
        let options = options.force_conflicts(self.force_conflicts).adopt(self.adopt).delete_data(self.delete_data);
        let options = options.no_hooks(self.no_hooks).helm_pending_timeout(self.helm_pending_timeout);
        options.replace(self.replace).replace_running(self.replace_running)
    }
}

#[derive(Args)]
pub(crate) struct RolloutArgs {
    /// Timeout for the whole operation, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    /// What the history says of this revision [default: the git commit, for an apply or a deploy]
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Succeed as soon as the last stage is applied
    #[arg(long)]
    no_wait: bool,
    /// Do not run the workloads' checks
    #[arg(long)]
    no_checks: bool,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Show the plan and ask before applying it
    #[arg(long, conflicts_with = "dry_run")]
    pub(crate) confirm: bool,
    /// Stream pod logs while waiting
    #[arg(long)]
    pub(crate) logs: bool,
    #[command(flatten)]
    until: UntilArgs,
    #[command(flatten)]
    judge: JudgeArgs,
}

impl RolloutArgs {
    pub(crate) fn options(&self, options: ApplyOptions) -> Result<ApplyOptions, Faults> {
        let wait = self.until.options(self.judge.options()?).timeout(self.timeout.0).logs(self.logs);
        Ok(self
            .message
            .iter()
            .fold(options, ApplyOptions::message)
            .wait(wait)
            .no_wait(self.no_wait)
            .no_checks(self.no_checks)
            .dry_run(self.dry_run)
            .confirm(self.confirm))
    }
}

#[derive(Args)]
pub(crate) struct AutoRollbackArgs {
    /// Do not roll back after a failure or timeout
    #[arg(long)]
    no_rollback: bool,
    /// Timeout for the rollback, or none [default: same as --timeout]
    #[arg(long, value_name = "DURATION")]
    rollback_timeout: Option<Timeout>,
}

impl AutoRollbackArgs {
    pub(crate) fn options(&self, options: ApplyOptions) -> ApplyOptions {
        let timeout = self.rollback_timeout.map(|timeout| timeout.0);
        timeout.into_iter().fold(options.no_rollback(self.no_rollback), ApplyOptions::rollback_timeout)
    }
}
