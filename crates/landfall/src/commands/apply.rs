//! `landfall apply`

use std::path::{Path, PathBuf};

use landfall_engine::{ApplyOptions, Cluster, Faults, Operation, Verdict};

use super::confirm::Prompt;
use super::{operation, plan_file};
use crate::args::{AutoRollbackArgs, ChartArgs, Global, Input, PlanArgs, RolloutArgs};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Do exactly what diff --save has planned, unless the cluster has changed since
    #[arg(long = "plan", value_name = "FILE", group = "source", conflicts_with_all = PlanArgs::IDS, conflicts_with = "release")]
    saved: Option<PathBuf>,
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
    let options = |base| {
        let options = args.auto_rollback.options(args.rollout.options(args.plan.options(base))?);
        Ok(options.delete_on_failure(args.delete_on_failure).test(args.test))
    };
    output.has_logs = args.rollout.logs || args.test;
    let started = match &args.saved {
        Some(path) => apply_saved(path, options(ApplyOptions::default()), global).await,
        None => operation::apply(&args.input, &args.chart, options, global).await,
    };
    match started {
        Ok(started) => operation::run_to_verdict(started, prompt, output).await,
        Err(verdict) => operation::exit_with(*verdict, output),
    }
}

async fn apply_saved(
    path: &Path,
    options: Result<ApplyOptions, Faults>,
    global: &Global,
) -> Result<Operation, Box<Verdict>> {
    let (plan, options) = options.and_then(|options| Ok((plan_file::read(path)?, options))).map_err(Verdict::from)?;
    let connection = global.connection().namespace(global.namespace.as_deref().unwrap_or(plan.namespace()));
    Ok(Cluster::connect(connection).await.map_err(Verdict::from)?.apply_plan(plan, options))
}
