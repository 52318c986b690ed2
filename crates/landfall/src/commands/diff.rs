//! `landfall diff`

use landfall_engine::Outcome;

use super::operation;
use crate::args::{ChartArgs, Global, Input, PlanArgs, RulesArgs, Timeout};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Timeout for the whole operation, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    #[command(flatten)]
    rules: RulesArgs,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    chart: ChartArgs,
    #[command(flatten)]
    plan: PlanArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let options = match args.rules.options() {
        Ok(wait) => args.plan.options().dry_run(true).wait(wait.timeout(args.timeout.0)),
        Err(faults) => return operation::exit_with(faults, output),
    };
    let started = match operation::apply(&args.input, &args.chart, options, global).await {
        Ok(started) => started,
        Err(verdict) => return operation::exit_with(*verdict, output),
    };
    let finished = operation::follow(started, output.notes_progress(), None, output).await;
    match finished.plan {
        Some(plan) if finished.verdict.outcome == Outcome::Succeeded => {
            if plan.is_empty() {
                Exit::Succeeded
            } else {
                Exit::Failed
            }
        }
        _ => {
            output.verdict(&finished.verdict);
            finished.exit
        }
    }
}
