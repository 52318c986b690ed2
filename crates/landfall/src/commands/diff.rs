//! `landfall diff`

use std::path::PathBuf;

use landfall_engine::{Cluster, Faults, Operation, Outcome, Verdict};

use super::{operation, plan_file};
use crate::args::{ChartArgs, Global, Input, PlanArgs, Range, RulesArgs, Timeout};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Save the plan for apply --plan; LANDFALL_PLAN_PASSPHRASE encrypts it
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare two revisions of the release, like 4..7
    #[arg(long, value_name = "FROM..TO", group = "source", requires = "release", conflicts_with = "save", conflicts_with_all = PlanArgs::IDS)]
    revisions: Option<Range>,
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
    let started = match start(&args, global).await {
        Ok(started) => started,
        Err(verdict) => return operation::exit_with(*verdict, output),
    };
    let finished = operation::follow(started, output.notes_progress(), None, output).await;
    if let Some(Err(fault)) =
        args.save.zip(finished.verdict.saved_plan.as_ref()).map(|(path, plan)| plan_file::write(&path, plan))
    {
        return operation::exit_with(Faults::from(fault), output);
    }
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

async fn start(args: &Args, global: &Global) -> Result<Operation, Box<Verdict>> {
    if let Some((Range(from, to), release)) = args.revisions.zip(args.plan.release.as_ref()) {
        return Ok(Cluster::connect(global.connection())
            .await
            .map_err(Verdict::from)?
            .compare_revisions(release, from, to));
    }
    let options = |base| {
        let options = args.plan.options(base).dry_run(true).wait(args.rules.options()?.timeout(args.timeout.0));
        args.save.as_deref().map(plan_file::clear).transpose()?;
        Ok(if args.save.is_some() { options.save_plan() } else { options })
    };
    operation::apply(&args.input, &args.chart, options, global).await
}
