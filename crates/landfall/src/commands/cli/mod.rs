//! Parsing the whole command line.

mod habits;
#[cfg(test)]
mod reference;
mod repeats;

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use super::Command;
use crate::args::Global;

const EXIT_CODES: &str = "\
Exit codes:
  0  succeeded        2  bad usage or input; nothing was changed    4  the cluster could not be reached or read
  1  failed           3  timed out                                  130, 143  interrupted";

/// Launch workloads on Kubernetes and get a true answer, fast: it landed, or it failed and this is why.
#[derive(Parser)]
#[command(name = "landfall", version, after_help = EXIT_CODES, args_override_self = true, max_term_width = 120)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

impl Cli {
    /// Exits on bad usage, and after the help.
    pub(crate) fn of_this_process() -> Self {
        let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let is_a_plugin = program.file_stem().is_some_and(|name| name == "kubectl-landfall");
        let mut command = Self::command().bin_name(if is_a_plugin { "kubectl landfall" } else { "landfall" });
        let words: Vec<_> = std::env::args_os().collect();
        let matches = command.try_get_matches_from_mut(&words).unwrap_or_else(|error| habits::explain(error).exit());
        match repeats::check(Self::command(), &words) {
            Ok(warnings) => warnings.iter().for_each(|warning| crate::output::warn(warning)),
            Err(why) => clap::Error::raw(ErrorKind::ArgumentConflict, why + "\n").with_cmd(&command).exit(),
        }
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
    }
}
