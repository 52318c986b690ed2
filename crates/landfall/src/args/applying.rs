//! The flags of commands that write.

use clap::Args;
use landfall_engine::{ApplyOptions, Faults};

use super::{Judging, Launching, Timeout};

/// What bears on a plan, and so on `diff` as on `apply`.
#[derive(Args)]
#[command(next_help_heading = "Planning")]
pub(crate) struct Planning {
    /// Make the objects a revision of this release, and prune those that have left it
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Make the namespaces that do not exist
    #[arg(long)]
    create_namespace: bool,
    /// Run Jobs again even if they are unchanged and have succeeded
    #[arg(long)]
    rerun: bool,
    /// Go on even if the input shares no object with the release
    #[arg(long)]
    prune_all: bool,
    #[command(flatten)]
    allowing: Allowing,
}

impl Planning {
    pub(crate) fn options(&self) -> ApplyOptions {
        let options =
            ApplyOptions::default().create_namespace(self.create_namespace).rerun(self.rerun).prune_all(self.prune_all);
        self.allowing.options(self.release.iter().fold(options, ApplyOptions::release))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Allowing")]
pub(crate) struct Allowing {
    /// Take over fields that another manager has set, and remove those that cannot stand beside the file's
    #[arg(long)]
    force_conflicts: bool,
    /// Take over objects of another release, or of Helm
    #[arg(long)]
    adopt: bool,
    /// Delete an object and make it anew, where the change cannot be made in place; for immutable config, stop its users
    #[arg(long)]
    replace: bool,
    /// Stop a running Job that is to be replaced or pruned
    #[arg(long)]
    replace_running: bool,
    /// Let a prune or a replacement delete namespaces, claims and other data
    #[arg(long)]
    delete_data: bool,
}

impl Allowing {
    pub(crate) fn options(&self, options: ApplyOptions) -> ApplyOptions {
        let options = options.force_conflicts(self.force_conflicts).adopt(self.adopt).delete_data(self.delete_data);
        options.replace(self.replace).replace_running(self.replace_running)
    }
}

/// How a plan is carried out.
#[derive(Args)]
pub(crate) struct Deploying {
    /// How long the whole operation may take, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    /// Succeed as soon as the last stage is written
    #[arg(long)]
    no_wait: bool,
    /// Show the plan, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Show the plan, and ask before writing
    #[arg(long, conflicts_with = "dry_run")]
    pub(crate) confirm: bool,
    /// Show what the pods write during the wait
    #[arg(long)]
    pub(crate) logs: bool,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    judging: Judging,
}

impl Deploying {
    pub(crate) fn options(&self, options: ApplyOptions) -> Result<ApplyOptions, Faults> {
        let wait = self.launching.options(self.judging.options()?).timeout(self.timeout.0).logs(self.logs);
        Ok(options.wait(wait).no_wait(self.no_wait).dry_run(self.dry_run).confirm(self.confirm))
    }
}

/// What follows a failure.
#[derive(Args)]
pub(crate) struct Undoing {
    /// Leave the objects as they are after a failure or a timeout
    #[arg(long)]
    no_rollback: bool,
    /// How long the rollback may take, or none [default: as --timeout]
    #[arg(long, value_name = "DURATION")]
    rollback_timeout: Option<Timeout>,
}

impl Undoing {
    pub(crate) fn options(&self, options: ApplyOptions) -> ApplyOptions {
        let timeout = self.rollback_timeout.map(|timeout| timeout.0);
        timeout.into_iter().fold(options.no_rollback(self.no_rollback), ApplyOptions::rollback_timeout)
    }
}
