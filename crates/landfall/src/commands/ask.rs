//! Asking the user for a yes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};

use landfall_engine::{Fault, Faults};
use tokio::task::JoinHandle;

/// Where answers come from.
#[derive(Clone, Copy)]
pub(super) enum Asker {
    StandardInput,
    /// Standard input is taken by the manifests.
    Terminal,
}

const TERMINAL: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

impl Asker {
    /// The user asked for the question, so a pipe may answer it too.
    pub(super) fn for_confirmation(is_stdin_taken: bool) -> Result<Self, Faults> {
        let refusal = || Fault::new("--confirm has no terminal to ask on").with_hint("use --dry-run to see the plan");
        if is_stdin_taken { Self::terminal().ok_or_else(|| refusal().into()) } else { Ok(Self::StandardInput) }
    }

    pub(super) fn for_deletion(is_stdin_taken: bool) -> Result<Self, Faults> {
        let asker =
            if is_stdin_taken { Self::terminal() } else { io::stdin().is_terminal().then_some(Self::StandardInput) };
        let refusal = || {
            Fault::new("there is no terminal to ask on before deleting")
                .with_hint("pass --yes, or --dry-run to see what would go")
        };
        asker.ok_or_else(|| refusal().into())
    }

    fn terminal() -> Option<Self> {
        (io::stderr().is_terminal() && File::open(TERMINAL).is_ok()).then_some(Self::Terminal)
    }

    /// Reads the answer on a thread of its own, so that an interrupt is still heard.
    pub(super) fn ask(self) -> JoinHandle<bool> {
        crate::output::prompt("Go ahead? [y/N] ");
        tokio::task::spawn_blocking(move || {
            let mut line = String::new();
            let read = match self {
                Self::StandardInput => io::stdin().read_line(&mut line),
                Self::Terminal => {
                    File::open(TERMINAL).and_then(|terminal| BufReader::new(terminal).read_line(&mut line))
                }
            };
            read.is_ok() && matches!(line.trim().to_lowercase().as_str(), "y" | "yes")
        })
    }
}
