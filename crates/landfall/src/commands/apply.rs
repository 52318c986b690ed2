//! `landfall apply`

use std::path::PathBuf;

use landfall_engine::{ApplyOptions, Cluster, Faults};

use super::confirm::Prompt;
use super::operation::{self, EarlyExit};
use super::plan_file;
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

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let prompt = args.rollout.confirm.then(|| Prompt::for_confirmation(args.input.reads_stdin())).transpose()?;
    let options = |base| {
        let options = args.auto_rollback.options(args.rollout.options(args.plan.options(base))?);
        Ok(options.delete_on_failure(args.delete_on_failure).test(args.test))
    };
    output.has_logs = args.rollout.logs || args.test;
    let started = match &args.saved {
        Some(path) => {
            let options = options(ApplyOptions::default())?;
            let plan = plan_file::read(path).map_err(Faults::from)?;
            let connection = global.connection().namespace(global.namespace.as_deref().unwrap_or(plan.namespace()));
            Cluster::connect(connection).await?.apply_plan(plan, options)
        }
        None => operation::apply(&args.input, &args.chart, options, global).await?,
    };
    Ok(operation::run_to_verdict(started, prompt, output).await)
}
