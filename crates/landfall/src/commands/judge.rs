//! `landfall judge`

use super::operation;
use crate::args::{Input, JudgeArgs, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    /// Show the rule and fields that decided each state
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    judge: JudgeArgs,
}

pub(super) fn run(args: &Args, output: &mut Output) -> Exit {
    match args.judge.options().and_then(|options| args.input.read().judge(&options.explain(args.explain))) {
        Ok(reports) => {
            output.reports(&reports);
            Exit::Succeeded
        }
        Err(faults) => operation::exit_with(faults, output),
    }
}
