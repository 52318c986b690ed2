//! The arguments that several commands share.

mod apply;
mod chart;
mod input;
mod judge;
mod template;
mod values;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use landfall_engine::Connection;

pub(crate) use self::apply::{AutoRollbackArgs, OverrideArgs, PlanArgs, RolloutArgs};
pub(crate) use self::chart::ChartArgs;
pub(crate) use self::input::{Input, Targets, input_is_required, target_is_required};
pub(crate) use self::judge::{JudgeArgs, RulesArgs, UntilArgs};
pub(crate) use self::values::{EnvVar, OrNone, Pair, Range, Timeout, listen_address};

#[derive(Args)]
#[command(next_help_heading = "Cluster and output")]
pub(crate) struct Global {
    /// The namespace to use
    #[arg(short, long, global = true)]
    pub(crate) namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// Output format; json prints one object per line
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Format,
    /// Also write the JSON output to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Also write a JUnit report to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    // Only for the commands that print manifests, where it is the same as `text`.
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
