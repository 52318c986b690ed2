//! The `landfall` binary: parses arguments and prints events. All Kubernetes logic is in the other crates.
//!
//! ```text
//! args ─▶ commands ─▶ landfall-engine ─▶ events ─▶ output ─▶ exit
//! ```

mod args;
mod commands;
mod exit;
mod output;
mod terminal;

use std::process::ExitCode;

use crate::commands::Cli;
use crate::exit::Exit;

fn main() -> ExitCode {
    let Cli { global, command } = Cli::from_env();
    let exit = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let exit = runtime.block_on(command.run(global));
            // A hung credential plugin or DNS lookup must not block the exit.
            runtime.shutdown_background();
            exit
        }
        Err(error) => {
            output::print_error(&format!("cannot start: {error}"));
            Exit::Unknown
        }
    };
    output::finish();
    exit.into()
}
