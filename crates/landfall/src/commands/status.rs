//! `landfall status`

use std::time::Duration;

use landfall_engine::{Cluster, Outcome};

use super::operation::{self, EarlyExit, Finished};
use crate::args::{Global, JudgeArgs, Targets, Timeout};
use crate::exit::Exit;
use crate::output::Output;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Watch for changes
    #[arg(short, long)]
    watch: bool,
    /// Show the rule and fields that decided each state
    #[arg(long)]
    explain: bool,
    /// How long to retry or watch [default: 30s; none with --watch]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Timeout>,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    judge: JudgeArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let options = args.judge.options()?;
    let selection = args.targets.selection();
    let cluster = Cluster::connect(global.connection()).await?;
    let timeout = args.timeout.map_or((!args.watch).then_some(DEFAULT_TIMEOUT), |timeout| timeout.0);
    let options = options.timeout(timeout).explain(args.explain);
    let operation = if args.watch { cluster.watch(selection, options) } else { cluster.status(selection, options) };
    let Finished { verdict, exit, revisions, .. } =
        operation::follow(operation, output.status_progress(args.watch), None, output).await;
    match verdict.outcome {
        Outcome::Succeeded if verdict.objects.is_empty() => {
            output.info(&format!("nothing found in the namespace {:?}", cluster.namespace()))
        }
        Outcome::Succeeded => {
            output.releases(&revisions);
            output.reports(&verdict.objects);
        }
        Outcome::TimedOut if args.watch => return Ok(Exit::Succeeded),
        Outcome::Interrupted => {}
        _ => output.verdict(&verdict),
    }
    Ok(exit)
}
