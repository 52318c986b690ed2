//! `landfall judge`

use super::drive;
use crate::args::{Input, Judging, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    judging: Judging,
}

pub(super) fn run(args: &Args, output: &mut Output) -> Exit {
    match args.input.read().judge(&args.judging.options()) {
        Ok(reports) => {
            output.reports(&reports);
            Exit::Succeeded
        }
        Err(faults) => drive::at_once(faults, output),
    }
}
