//! Yes/no confirmation prompts.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};

use landfall_engine::{Fault, Faults};
use tokio::task::JoinHandle;

/// Where the answer is read from.
#[derive(Clone, Copy)]
pub(super) enum Prompt {
    StandardInput,
    /// The controlling terminal, for when standard input carries the manifests.
    Terminal,
}

const TERMINAL: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

impl Prompt {
    /// `--confirm` is explicit, so the answer may also come from a pipe.
    pub(super) fn for_confirmation(is_stdin_taken: bool) -> Result<Self, Faults> {
        let refusal = || Fault::new("--confirm has no terminal to ask on").with_hint("use --dry-run to see the plan");
        if is_stdin_taken { Self::terminal().ok_or_else(|| refusal().into()) } else { Ok(Self::StandardInput) }
    }

    pub(super) fn for_deletion(is_stdin_taken: bool) -> Result<Self, Faults> {
        let prompt =
            if is_stdin_taken { Self::terminal() } else { io::stdin().is_terminal().then_some(Self::StandardInput) };
        let refusal = || {
            Fault::new("there is no terminal to ask on before deleting")
                .with_hint("pass --yes, or --dry-run to see what would be deleted")
        };
        prompt.ok_or_else(|| refusal().into())
    }

    fn terminal() -> Option<Self> {
        (io::stderr().is_terminal() && File::open(TERMINAL).is_ok()).then_some(Self::Terminal)
    }

    /// Reads on a separate thread, so that signals are still handled.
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
