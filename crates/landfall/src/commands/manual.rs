//! `landfall completions` and `landfall man`

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::commands::Cli;
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub(crate) struct CompletionArgs {
    /// The shell to print the script for
    shell: Shell,
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// The folder to write to; created if missing
    folder: PathBuf,
}

pub(super) fn completions(args: &CompletionArgs, output: &mut Output) -> Exit {
    // Buffered, because clap_complete panics on a write error.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "landfall", &mut script);
    output.result(&String::from_utf8_lossy(&script));
    Exit::Succeeded
}

pub(super) fn man(ManArgs { folder }: &ManArgs) -> Exit {
    match std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder)) {
        Ok(()) => Exit::Succeeded,
        Err(error) => {
            output::print_error(&format!("cannot write to {}: {error}", folder.display()));
            Exit::Refused
        }
    }
}
