//! `landfall delete`

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::{Cluster, DeleteOptions};

use super::ask::Asker;
use super::drive;
use crate::args::{Global, Targets, Timeout, target_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = target_is_required())]
pub(crate) struct Args {
    /// Do not ask first; needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    /// List what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete namespaces, claims, volumes, definitions and what is marked to be kept too
    #[arg(long)]
    delete_data: bool,
    /// How long pods get to stop, in place of their own time; with 0 they are gone before they have stopped
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    grace_period: Option<Duration>,
    /// Succeed as soon as the cluster has taken each deletion
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for all to be gone, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    #[command(flatten)]
    what: Targets,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let asks = !args.yes && !args.dry_run;
    let asker = match asks.then(|| Asker::for_deletion(args.what.input.reads_stdin())).transpose() {
        Ok(asker) => asker,
        Err(faults) => return drive::at_once(faults, output),
    };
    let selection = args.what.selection();
    let options = args
        .grace_period
        .into_iter()
        .fold(DeleteOptions::default(), DeleteOptions::grace_period)
        .no_wait(args.no_wait)
        .timeout(args.timeout.0)
        .delete_data(args.delete_data)
        .dry_run(args.dry_run)
        .confirm(asks);
    match Cluster::connect(global.connection()).await {
        Ok(cluster) => drive::to_the_end(cluster.delete(selection, options), asker, output).await,
        Err(error) => drive::at_once(error, output),
    }
}
