//! The arguments that several commands share.

mod applying;
mod input;
mod judging;
mod templating;
mod values;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use landfall_engine::Connection;

pub(crate) use self::applying::{Allowing, Deploying, Planning, Undoing};
pub(crate) use self::input::{Input, Targets, input_is_required, target_is_required};
pub(crate) use self::judging::{Judging, Launching, Ruling};
pub(crate) use self::values::{OrNone, Pair, Timeout, Variable, listen_address};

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
