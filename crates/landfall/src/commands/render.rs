//! `landfall render`

use std::io::IsTerminal;

use crate::args::{Format, Global, Input, input_is_required};
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args, global: &Global, output: &mut Output) -> Exit {
    let objects = match args.input.read().render(global.namespace.as_deref()) {
        Ok(objects) => objects,
        Err(faults) => {
            // Whatever reads the output expects objects, and nothing else.
            output.explain(&faults.into());
            return Exit::Refused;
        }
    };
    // In a pipe the objects are on their way to a cluster, where a masked value would replace the real one.
    let is_for_eyes = std::io::stdout().is_terminal();
    for (index, object) in objects.into_iter().enumerate() {
        let object = if is_for_eyes { object.masked() } else { object };
        output.result(&match global.output {
            Format::Json => format!("{}\n", output::inert_json(&object.to_json())),
            _ => format!("{}{}", if index > 0 { "---\n" } else { "" }, object.to_yaml()),
        });
    }
    if output.has_failed() { Exit::Refused } else { Exit::Succeeded }
}
