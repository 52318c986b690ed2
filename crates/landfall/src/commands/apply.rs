//! `landfall apply`

use super::confirm::Prompt;
use super::operation;
use crate::args::{AutoRollbackArgs, ChartArgs, Global, Input, PlanArgs, RolloutArgs};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// After a failure, timeout or interrupt, delete the objects that this apply created
    #[arg(long)]
    delete_on_failure: bool,
    /// Run the chart's test hooks last, and roll back if one fails
    #[arg(long, conflicts_with = "no_wait")]
    test: bool,
    #[command(flatten)]
    auto_rollback: AutoRollbackArgs,
    #[command(flatten)]
    rollout: RolloutArgs,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    chart: ChartArgs,
    #[command(flatten)]
    plan: PlanArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let prompt = match args.rollout.confirm.then(|| Prompt::for_confirmation(args.input.reads_stdin())).transpose() {
        Ok(prompt) => prompt,
        Err(faults) => return operation::exit_with(faults, output),
    };
    let options = match args.rollout.options(args.plan.options()) {
        Ok(options) => args.auto_rollback.options(options).delete_on_failure(args.delete_on_failure).test(args.test),
        Err(faults) => return operation::exit_with(faults, output),
    };
    output.has_logs = args.rollout.logs || args.test;
    match operation::apply(&args.input, &args.chart, options, global).await {
        Ok(started) => operation::run_to_verdict(started, prompt, output).await,
        Err(verdict) => operation::exit_with(*verdict, output),
    }
}
