//! The gate: a few lines of shell around a command, which make sure that all its output arrives.
//!
//! Only an attachment keeps the two streams apart and every byte as it is, and it cannot replay. So the gate holds the
//! command back until Landfall is attached. And a runtime may drop the last output of a container that ends. So the
//! gate ends each stream with a [`super::Seals`] line, and stays until that has been seen.

use super::Wiring;

pub(super) const SHELL: &str = "/bin/sh";
const SCRIPT: &str = include_str!("gate.sh");
/// How the gate's termination messages start.
pub(crate) const SIGNATURE: &str = "landfall-gate: ";

/// The input that opens the gate, and lets it end. A terminal echoes a line, and does not echo the end of input.
pub fn key(wiring: Wiring) -> &'static [u8] {
    if wiring.has_terminal { b"\x04" } else { b"\n" }
}

/// What goes before the command; nothing, if it has no gate.
pub(super) fn words(wiring: Wiring) -> Vec<String> {
    let code = SCRIPT.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mode = match wiring {
        Wiring { has_terminal: true, .. } => "terminal",
        Wiring { has_input: true, .. } => "input",
        _ => "closed",
    };
    let words = [SHELL, "-c", &code.collect::<Vec<_>>().join("\n"), "landfall", mode].map(str::to_owned);
    wiring.gate.map(|mark| words.into_iter().chain([mark.to_string()]).collect()).unwrap_or_default()
}

pub(super) fn was_never_opened(termination_message: &str) -> bool {
    termination_message.strip_prefix(SIGNATURE) == Some("never opened")
}
