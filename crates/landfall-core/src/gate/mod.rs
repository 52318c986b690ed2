//! The gate: a shell wrapper around a `run` command, which makes sure that all its output arrives.
//!
//! Only `attach` keeps stdout and stderr apart and every byte unchanged, and it cannot replay. So the gate holds the
//! command back until Landfall is attached. A runtime may also drop the last output of a container that exits. So the
//! gate ends each stream with an exit marker, and keeps the container alive until Landfall has seen it.

mod exit_marker;

pub use self::exit_marker::{Exit, ExitMarkers};

pub(crate) const SHELL: &str = "/bin/sh";
const SCRIPT: &str = include_str!("gate.sh");
/// How the gate's termination messages start.
pub(crate) const SIGNATURE: &str = "landfall-gate: ";

/// How a command is connected to the one who runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StdioMode {
    /// If it has a gate, the number that tells that gate's exit markers from any other output.
    pub gate: Option<u64>,
    /// Whether it reads input.
    pub has_input: bool,
    /// Whether it has a terminal.
    pub has_terminal: bool,
}

/// The input that opens the gate, and lets it end. A terminal echoes a line, and does not echo the end of input.
pub fn key(stdio: StdioMode) -> &'static [u8] {
    if stdio.has_terminal { b"\x04" } else { b"\n" }
}

/// What goes before the command; nothing, if it has no gate.
pub(crate) fn words(stdio: StdioMode) -> Vec<String> {
    let code = SCRIPT.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mode = match stdio {
        StdioMode { has_terminal: true, .. } => "terminal",
        StdioMode { has_input: true, .. } => "input",
        _ => "closed",
    };
    let words = [SHELL, "-c", &code.collect::<Vec<_>>().join("\n"), "landfall", mode].map(str::to_owned);
    stdio.gate.map(|mark| words.into_iter().chain([mark.to_string()]).collect()).unwrap_or_default()
}

pub(crate) fn was_never_opened(termination_message: &str) -> bool {
    termination_message.strip_prefix(SIGNATURE) == Some("never opened")
}
