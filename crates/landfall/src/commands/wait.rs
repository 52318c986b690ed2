//! `landfall wait`

use landfall_engine::Cluster;

use super::operation::{self, EarlyExit};
use crate::args::{Global, JudgeArgs, Targets, Timeout, UntilArgs, target_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = target_is_required())]
pub(crate) struct Args {
    /// How long to wait, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    /// Stream pod logs while waiting
    #[arg(long)]
    logs: bool,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    until: UntilArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let selection = args.targets.selection();
    let options = args.until.options(args.judge.options()?).timeout(args.timeout.0).logs(args.logs);
    output.has_logs = args.logs;
    let cluster = Cluster::connect(global.connection()).await?;
    Ok(operation::run_to_verdict(cluster.wait(selection, options), None, output).await)
}
