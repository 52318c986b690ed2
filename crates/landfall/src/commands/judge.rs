//! `landfall judge`

use super::operation::EarlyExit;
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

pub(super) fn run(args: &Args, output: &mut Output) -> Result<Exit, EarlyExit> {
    let options = args.judge.options()?.explain(args.explain);
    output.reports(&args.input.read().judge(&options)?);
    Ok(Exit::Succeeded)
}
