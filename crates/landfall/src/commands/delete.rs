//! `landfall delete`

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::{Cluster, DeleteOptions};

use super::confirm::Prompt;
use super::operation::{self, EarlyExit};
use crate::args::{Global, Targets, Timeout, target_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = target_is_required())]
pub(crate) struct Args {
    /// Do not ask first; required without a terminal
    #[arg(short, long)]
    yes: bool,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
    /// Also delete namespaces, PVCs, PersistentVolumes, CRDs and objects marked to be kept
    #[arg(long)]
    delete_data: bool,
    /// Override the pods' termination grace period; 0 removes them without waiting for their containers to stop
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    grace_period: Option<Duration>,
    /// Succeed as soon as every deletion is accepted
    #[arg(long)]
    no_wait: bool,
    /// Do not run a chart's delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Timeout for everything to be gone, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    #[command(flatten)]
    targets: Targets,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let asks = !args.yes && !args.dry_run;
    let prompt = asks.then(|| Prompt::for_deletion(args.targets.input.reads_stdin())).transpose()?;
    let selection = args.targets.selection();
    let options = args
        .grace_period
        .into_iter()
        .fold(DeleteOptions::default(), DeleteOptions::grace_period)
        .no_wait(args.no_wait)
        .no_hooks(args.no_hooks)
        .timeout(args.timeout.0)
        .delete_data(args.delete_data)
        .dry_run(args.dry_run)
        .confirm(asks);
    let cluster = Cluster::connect(global.connection()).await?;
    Ok(operation::run_to_verdict(cluster.delete(selection, options), prompt, output).await)
}
