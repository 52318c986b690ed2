//! `landfall apply`

use landfall_engine::ApplyOptions;

use super::ask::Asker;
use super::drive;
use crate::args::{Deploying, Global, Input, Planning, Timeout, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    /// Leave the objects as they are after a failure or a timeout
    #[arg(long)]
    no_rollback: bool,
    /// How long the rollback may take, or none [default: as --timeout]
    #[arg(long, value_name = "DURATION")]
    rollback_timeout: Option<Timeout>,
    #[command(flatten)]
    deploying: Deploying,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    planning: Planning,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let asker = match args.deploying.confirm.then(|| Asker::for_confirmation(args.input.reads_stdin())).transpose() {
        Ok(asker) => asker,
        Err(faults) => return drive::at_once(faults, output),
    };
    let (cluster, manifests) = match drive::connect_for(args.input.read(), global).await {
        Ok(connected) => connected,
        Err(verdict) => return drive::at_once(*verdict, output),
    };
    let options = args.deploying.options(args.planning.options()).no_rollback(args.no_rollback);
    let options =
        args.rollback_timeout.map(|timeout| timeout.0).into_iter().fold(options, ApplyOptions::rollback_timeout);
    drive::to_the_end(cluster.apply(manifests, options), asker, output).await
}
