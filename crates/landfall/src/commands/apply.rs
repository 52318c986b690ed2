//! `landfall apply`

use super::confirm::Prompt;
use super::operation;
use crate::args::{AutoRollbackArgs, Global, Input, PlanArgs, RolloutArgs, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    /// After a failure, timeout or interrupt, delete the objects that this apply created
    #[arg(long)]
    delete_on_failure: bool,
    #[command(flatten)]
    auto_rollback: AutoRollbackArgs,
    #[command(flatten)]
    rollout: RolloutArgs,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    plan: PlanArgs,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let prompt = match args.rollout.confirm.then(|| Prompt::for_confirmation(args.input.reads_stdin())).transpose() {
        Ok(prompt) => prompt,
        Err(faults) => return operation::exit_with(faults, output),
    };
    let options = match args.rollout.options(args.plan.options()) {
        Ok(options) => args.auto_rollback.options(options).delete_on_failure(args.delete_on_failure),
        Err(faults) => return operation::exit_with(faults, output),
    };
    let (cluster, manifests) = match operation::connect_for(args.input.read(), global).await {
        Ok(connected) => connected,
        Err(verdict) => return operation::exit_with(*verdict, output),
    };
    output.has_logs = args.rollout.logs;
    operation::run_to_verdict(cluster.apply(manifests, options), prompt, output).await
}
