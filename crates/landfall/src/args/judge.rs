//! The flags of commands that wait for a verdict.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use landfall_core::duration;
use landfall_engine::{Faults, PatienceRule, Rules, WaitOptions};

use super::Timeout;

#[derive(Args)]
#[command(next_help_heading = "Judging")]
pub(crate) struct JudgeArgs {
    /// How long to tolerate a cause, like crash-loop=2m or unschedulable=never; may be repeated
    #[arg(long, value_name = "CODE=DURATION", value_delimiter = ',')]
    patience: Vec<PatienceRule>,
    /// How long each new container must stay up and ready [default: 5s, for those without a readiness probe]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    soak: Option<Duration>,
    /// Log lines to show for a failed container [default: 10]
    #[arg(long, value_name = "N")]
    log_lines: Option<usize>,
    #[command(flatten)]
    rules: RulesArgs,
}

impl JudgeArgs {
    pub(crate) fn options(&self) -> Result<WaitOptions, Faults> {
        let options = self.patience.iter().copied().fold(self.rules.options()?, WaitOptions::patience);
        let options = self.soak.into_iter().fold(options, WaitOptions::soak);
        Ok(self.log_lines.into_iter().fold(options, WaitOptions::log_lines))
    }
}

#[derive(Args)]
pub(crate) struct RulesArgs {
    /// A file or folder of rules for custom resources; may be repeated
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
}

impl RulesArgs {
    pub(crate) fn options(&self) -> Result<WaitOptions, Faults> {
        Ok(WaitOptions::default().rules(self.rules.iter().try_fold(Rules::default(), Rules::path)?))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Waiting")]
pub(crate) struct UntilArgs {
    /// What to wait for: landed means ready or complete; running also prints the main pod's IP and node
    #[arg(long, value_name = "STATE", default_value = "landed")]
    until: Until,
    /// Timeout for every workload to be running, or none
    #[arg(long, value_name = "DURATION", default_value = "none")]
    start_timeout: Timeout,
}

// A doc comment on a variant would switch `--help` to clap's long layout.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Until {
    Landed,
    Running,
}

impl UntilArgs {
    pub(crate) fn options(&self, options: WaitOptions) -> WaitOptions {
        options.until_running(self.until == Until::Running).start_timeout(self.start_timeout.0)
    }
}
