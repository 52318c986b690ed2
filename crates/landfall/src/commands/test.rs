//! `landfall test`

use landfall_engine::Cluster;

use super::operation;
use crate::args::{Global, JudgeArgs, Timeout};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The release's name
    name: String,
    /// Timeout for all tests, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    #[command(flatten)]
    judge: JudgeArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let options = match args.judge.options() {
        Ok(options) => options.timeout(args.timeout.0),
        Err(faults) => return operation::exit_with(faults, output),
    };
    output.has_logs = true;
    match Cluster::connect(global.connection()).await {
        Ok(cluster) => operation::run_to_verdict(cluster.test(&args.name, options), None, output).await,
        Err(error) => operation::exit_with(error, output),
    }
}
