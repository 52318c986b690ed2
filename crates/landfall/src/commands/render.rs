//! `landfall render`

use landfall_engine::Rendered;

use crate::args::{Global, Input, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args, global: &Global, output: &mut Output) -> Exit {
    let objects = match args.input.read().render(global.namespace.as_deref()) {
        Ok(objects) => objects,
        Err(faults) => return output.refuse(faults),
    };
    print(objects, output)
}

pub(super) fn print(objects: Vec<Rendered>, output: &mut Output) -> Exit {
    output.manifests(objects);
    Exit::Succeeded
}
