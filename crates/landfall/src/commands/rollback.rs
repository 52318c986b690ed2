//! `landfall rollback`

use landfall_engine::{ApplyOptions, Cluster};

use super::confirm::Prompt;
use super::operation::{self, EarlyExit};
use crate::args::{Global, OverrideArgs, RolloutArgs};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The release's name
    name: String,
    /// The revision to restore [default: the previous good one]
    revision: Option<u32>,
    #[command(flatten)]
    rollout: RolloutArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let prompt = args.rollout.confirm.then(|| Prompt::for_confirmation(false)).transpose()?;
    let options = args.rollout.options(args.overrides.options(ApplyOptions::default()))?;
    output.has_logs = args.rollout.logs;
    let cluster = Cluster::connect(global.connection()).await?;
    Ok(operation::run_to_verdict(cluster.rollback(&args.name, args.revision, options), prompt, output).await)
}
