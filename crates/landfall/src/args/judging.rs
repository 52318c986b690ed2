//! The flags of commands that wait for a verdict.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use landfall_core::duration;
use landfall_engine::{Faults, PatienceRule, Rules, WaitOptions};

use super::Timeout;

#[derive(Args)]
#[command(next_help_heading = "Judging")]
pub(crate) struct Judging {
    /// How long to put up with a cause, like crash-loop=2m or unschedulable=never; may be repeated
    #[arg(long, value_name = "CODE=DURATION", value_delimiter = ',')]
    patience: Vec<PatienceRule>,
    /// How long each new container must stay up and ready [default: 5s, and only without a readiness probe]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    soak: Option<Duration>,
    /// How many lines of a failed container's log to show; 0 shows none [default: 10]
    #[arg(long, value_name = "N")]
    log_lines: Option<usize>,
    #[command(flatten)]
    ruling: Ruling,
}

impl Judging {
    pub(crate) fn options(&self) -> Result<WaitOptions, Faults> {
        let options = self.patience.iter().copied().fold(self.ruling.options()?, WaitOptions::patience);
        let options = self.soak.into_iter().fold(options, WaitOptions::soak);
        Ok(self.log_lines.into_iter().fold(options, WaitOptions::log_lines))
    }
}

#[derive(Args)]
pub(crate) struct Ruling {
    /// A file of rules for custom kinds, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
}

impl Ruling {
    pub(crate) fn options(&self) -> Result<WaitOptions, Faults> {
        Ok(WaitOptions::default().rules(self.rules.iter().try_fold(Rules::default(), Rules::path)?))
    }
}

/// How far workloads are followed.
#[derive(Args)]
#[command(next_help_heading = "Launching")]
pub(crate) struct Launching {
    /// What to wait for; running also says where the main pod is
    #[arg(long, value_name = "STATE", default_value = "landed")]
    until: Until,
    /// How long it may take until every workload runs, or none
    #[arg(long, value_name = "DURATION", default_value = "none")]
    start_timeout: Timeout,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Until {
    /// Ready, or run to its end
    Landed,
    Running,
}

impl Launching {
    pub(crate) fn options(&self, options: WaitOptions) -> WaitOptions {
        options.until_running(self.until == Until::Running).start_timeout(self.start_timeout.0)
    }
}
