//! `landfall completions` and `landfall man`

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::commands::Cli;
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub(crate) struct CompletionArgs {
    /// The shell to print them for
    shell: Shell,
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// Where to write them; it is made if it is missing
    folder: PathBuf,
}

pub(super) fn completions(args: &CompletionArgs, output: &mut Output) -> Exit {
    // The library panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "landfall", &mut script);
    output.result(&String::from_utf8_lossy(&script));
    Exit::Succeeded
}

pub(super) fn man(ManArgs { folder }: &ManArgs) -> Exit {
    match std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder)) {
        Ok(()) => Exit::Succeeded,
        Err(error) => {
            output::complain(&format!("cannot write to {}: {error}", folder.display()));
            Exit::Refused
        }
    }
}
