//! `landfall diff`

use std::path::PathBuf;

use landfall_engine::{Cluster, Faults, Operation, Outcome};

use super::operation::{self, EarlyExit};
use super::plan_file;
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

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let started = start(&args, global).await?;
    let finished = operation::follow(started, output.notes_progress(), None, output).await;
    if let Some((path, plan)) = args.save.zip(finished.verdict.saved_plan.as_ref()) {
        plan_file::write(&path, plan).map_err(Faults::from)?;
    }
    match finished.plan.filter(|_| finished.verdict.outcome == Outcome::Succeeded) {
        Some(plan) if plan.is_empty() => Ok(Exit::Succeeded),
        Some(_) => Ok(Exit::Failed),
        None => {
            output.verdict(&finished.verdict);
            Ok(finished.exit)
        }
    }
}

async fn start(args: &Args, global: &Global) -> Result<Operation, EarlyExit> {
    if let Some((Range(from, to), release)) = args.revisions.zip(args.plan.release.as_ref()) {
        return Ok(Cluster::connect(global.connection()).await?.compare_revisions(release, from, to));
    }
    let options = |base| {
        let options = args.plan.options(base).dry_run(true).wait(args.rules.options()?.timeout(args.timeout.0));
        args.save.as_deref().map(plan_file::clear).transpose()?;
        Ok(if args.save.is_some() { options.save_plan() } else { options })
    };
    operation::apply(&args.input, &args.chart, options, global).await
}
