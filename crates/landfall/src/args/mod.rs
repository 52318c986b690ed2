//! The arguments that several commands share.

mod applying;
mod habits;
mod input;
mod judging;
#[cfg(test)]
mod reference;
mod repeats;
mod templating;
mod values;

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use landfall_engine::Connection;

pub(crate) use self::applying::{Allowing, Deploying, Planning, Undoing};
pub(crate) use self::input::{Input, Targets, input_is_required, target_is_required};
pub(crate) use self::judging::{Judging, Launching, Ruling};
pub(crate) use self::values::{OrNone, Pair, Timeout, Variable, listen_address};
use crate::commands::Command;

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

#[derive(Args)]
#[command(next_help_heading = "Cluster and output")]
pub(crate) struct Global {
    /// The namespace to work in
    #[arg(short, long, global = true)]
    pub(crate) namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to read, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The user to act as
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// The form of the output; json is JSON Lines
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Format,
    /// Also write the JSON Lines to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Also write the result to this file as a JUnit report
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    /// What `render` prints anyway.
    #[value(hide = true)]
    Yaml,
}

impl Global {
    pub(crate) fn connection(&self) -> Connection {
        let mut connection = Connection::default();
        connection = self.kubeconfig.iter().fold(connection, Connection::kubeconfig);
        connection = self.context.iter().fold(connection, Connection::context);
        connection = self.namespace.iter().fold(connection, Connection::namespace);
        self.impersonate.iter().fold(connection, Connection::impersonate)
    }
}
