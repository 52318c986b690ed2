//! `landfall rollback`

use landfall_engine::{ApplyOptions, Cluster};

use super::confirm::Prompt;
use super::operation;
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

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let prompt = match args.rollout.confirm.then(|| Prompt::for_confirmation(false)).transpose() {
        Ok(prompt) => prompt,
        Err(faults) => return operation::exit_with(faults, output),
    };
    let options = match args.rollout.options(args.overrides.options(ApplyOptions::default())) {
        Ok(options) => options,
        Err(faults) => return operation::exit_with(faults, output),
    };
    output.has_logs = args.rollout.logs;
    match Cluster::connect(global.connection()).await {
        Ok(cluster) => {
            operation::run_to_verdict(cluster.rollback(&args.name, args.revision, options), prompt, output).await
        }
        Err(error) => operation::exit_with(error, output),
    }
}
