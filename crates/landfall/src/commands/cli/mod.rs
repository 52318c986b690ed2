//! Parsing the whole command line.

mod flag_conflicts;
#[cfg(test)]
mod reference;
mod suggestions;

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, CommandFactory, FromArgMatches, Parser};

use super::Command;
use crate::args::Global;

const EXIT_CODES: &str = "\
Exit codes:
  0    succeeded
  1    failed
  2    bad usage or input; nothing was changed
  3    timed out
  4    unknown: the cluster could not be reached or read
  130  interrupted by SIGINT
  143  interrupted by SIGTERM";

/// Under `app`, `--help` lists these and `-h` does not.
const RARE_FLAGS: [&str; 21] = [
    "adopt",
    "confirm",
    "delete_data",
    "force_conflicts",
    "impersonate",
    "junit",
    "keep",
    "kubeconfig",
    "log_lines",
    "no_checks",
    "no_rollback",
    "no_wait",
    "node_selector",
    "patience",
    "replace_running",
    "report",
    "rollback_timeout",
    "rules",
    "soak",
    "start_timeout",
    "until",
];

/// Launch workloads on Kubernetes and get a verdict: it landed, or why it failed
#[derive(Parser)]
#[command(name = "landfall", version, after_help = EXIT_CODES, args_override_self = true, max_term_width = 120)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

impl Cli {
    /// Exits the process on bad usage, `--help` and `--version`.
    pub(crate) fn from_env() -> Self {
        let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let is_a_plugin = program.file_stem().is_some_and(|name| name == "kubectl-landfall");
        let bin_name = if is_a_plugin { "kubectl landfall" } else { "landfall" };
        let mut command = Self::command().bin_name(bin_name).mut_subcommands(|each| shorten_usage(each, bin_name));
        let globals: Vec<Arg> =
            command.get_arguments().filter(|it| RARE_FLAGS.contains(&it.get_id().as_str())).cloned().collect();
        command = command.mut_subcommand("app", |app| app.mut_subcommands(|each| shorten_help(each.args(&globals))));
        let argv: Vec<_> = std::env::args_os().collect();
        let matches =
            command.try_get_matches_from_mut(&argv).unwrap_or_else(|error| suggestions::add_to(error, &argv).exit());
        match flag_conflicts::check(Self::command(), &argv) {
            Ok(warnings) => warnings.iter().for_each(|warning| crate::output::warn(warning)),
            Err(why) => clap::Error::raw(ErrorKind::ArgumentConflict, why + "\n").with_cmd(&command).exit(),
        }
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
    }
}

/// clap does not wrap usage lines, and its own for these commands are over 80 columns.
fn shorten_usage(command: clap::Command, bin_name: &str) -> clap::Command {
    let input = match command.get_name() {
        "wait" | "delete" => "TARGET...|-l LABEL|-f PATH|-k FOLDER",
        "apply" => "-f PATH|-k FOLDER|--chart CHART|--plan FILE",
        "diff" => "-f PATH|-k FOLDER|--chart CHART|--revisions A..B",
        "render" => "-f PATH|-k FOLDER|--chart CHART",
        _ => return command,
    };
    let usage = format!("{bin_name} {} [OPTIONS] <{input}>", command.get_name());
    command.override_usage(usage)
}

fn shorten_help(command: clap::Command) -> clap::Command {
    let hide = |flag: Arg| {
        let is_rare = RARE_FLAGS.contains(&flag.get_id().as_str());
        flag.hide_short_help(is_rare)
    };
    command.mut_args(hide).mut_subcommands(shorten_help)
}
