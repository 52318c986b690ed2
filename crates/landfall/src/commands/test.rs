//! `landfall test`

use landfall_engine::Cluster;

use super::operation::{self, EarlyExit};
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

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let options = args.judge.options()?.timeout(args.timeout.0);
    output.has_logs = true;
    let cluster = Cluster::connect(global.connection()).await?;
    Ok(operation::run_to_verdict(cluster.test(&args.name, options), None, output).await)
}
