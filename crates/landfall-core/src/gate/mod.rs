//! The gate: a shell wrapper around a `run` command, which makes sure that all its output arrives.
//!
//! Only `attach` keeps stdout and stderr apart and every byte unchanged, but it cannot replay. So the gate delays the
//! command until Landfall is attached. A container runtime may also drop the last output of a container that exits. So
//! the gate ends each stream with an exit marker, and keeps the container alive until Landfall has seen it.

mod exit_marker;

pub use self::exit_marker::{Exit, ExitMarkers};

pub(crate) const SHELL: &str = "/bin/sh";
const SCRIPT: &str = include_str!("gate.sh");
/// The prefix of the gate's termination messages.
pub(crate) const SIGNATURE: &str = "landfall-gate: ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StdioMode {
    /// If the command has a gate, the ID that distinguishes its exit markers from other output.
    pub gate: Option<u64>,
    pub has_input: bool,
    pub has_terminal: bool,
}

/// The input that opens the gate, and later lets it exit. A terminal would echo a newline, so it gets EOF.
pub fn key(stdio: StdioMode) -> &'static [u8] {
    if stdio.has_terminal { b"\x04" } else { b"\n" }
}

/// The arguments to put before the command. Empty without a gate.
pub(crate) fn words(stdio: StdioMode) -> Vec<String> {
    let code = SCRIPT.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mode = match stdio {
        StdioMode { has_terminal: true, .. } => "terminal",
        StdioMode { has_input: true, .. } => "input",
        _ => "closed",
    };
    let words = [SHELL, "-c", &code.collect::<Vec<_>>().join("\n"), "landfall", mode].map(str::to_owned);
    stdio.gate.map(|id| words.into_iter().chain([id.to_string()]).collect()).unwrap_or_default()
}

pub(crate) fn was_never_opened(termination_message: &str) -> bool {
    termination_message.strip_prefix(SIGNATURE) == Some("never opened")
}
