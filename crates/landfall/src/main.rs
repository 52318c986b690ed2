//! The `landfall` command: arguments in, events out. It holds no rule about Kubernetes.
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
    let Cli { global, command } = Cli::of_this_process();
    let exit = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let exit = runtime.block_on(command.run(global));
            // A credential plugin or a name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            exit
        }
        Err(error) => {
            output::complain(&format!("cannot start: {error}"));
            Exit::Unknown
        }
    };
    output::finish();
    exit.into()
}
