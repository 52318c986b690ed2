//! The line with which the gate ends each stream. It has the exit code, and proves that nothing before it is missing.

use super::StdioMode;
use crate::logs::{Channel, EXIT_MARKER_START};

/// The code, the sign of a stop, the bell and the line break.
const LONGEST_END: usize = 16;

/// The end of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code.
    pub code: i32,
    /// Whether it was stopped from outside, so that even 0 does not say that it finished.
    pub was_stopped: bool,
}

/// Takes the seals out of a command's output.
#[derive(Debug)]
pub struct ExitMarkers {
    start: Vec<u8>,
    /// The end of each stream, while that may be the start of a seal.
    held: [Vec<u8>; 2],
    missing: usize,
    exit: Option<Exit>,
}

impl ExitMarkers {
    /// The seals of a command with a gate.
    pub fn of(stdio: StdioMode) -> Option<Self> {
        let start = format!("{EXIT_MARKER_START}{};", stdio.gate?).into_bytes();
        Some(Self { start, held: Default::default(), missing: if stdio.has_terminal { 1 } else { 2 }, exit: None })
    }

    /// What is certain to be the command's own, of the output so far.
    pub fn sift(&mut self, channel: Channel, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.splice(..0, self.release(channel));
        let mut from = 0;
        while let Some(at) = bytes[from..].iter().position(|byte| *byte == self.start[0]).map(|at| from + at) {
            let rest = &bytes[at..];
            let end = rest.strip_prefix(self.start.as_slice());
            let length = end.and_then(|end| end.iter().take(LONGEST_END).position(|byte| *byte == b'\n'));
            if let Some((exit, length)) =
                end.zip(length).and_then(|(end, length)| Some((exit(&end[..length])?, length)))
            {
                (self.exit, self.missing) = (Some(exit), self.missing.saturating_sub(1));
                bytes.drain(at..=at + self.start.len() + length);
                from = at;
            } else if self.start.starts_with(rest) || length.is_none() && end.is_some_and(|end| end.len() < LONGEST_END)
            {
                self.held[channel as usize] = bytes.split_off(at);
                break;
            } else {
                from = at + 1;
            }
        }
        bytes
    }

    /// What is held back of a stream, for when no more of it has come.
    pub fn release(&mut self, channel: Channel) -> Vec<u8> {
        std::mem::take(&mut self.held[channel as usize])
    }

    /// Whether anything is held back.
    pub fn is_holding(&self) -> bool {
        self.held.iter().any(|held| !held.is_empty())
    }

    /// How the command ended, once all its output has been seen.
    pub fn exit(&self) -> Option<Exit> {
        self.exit.filter(|_| self.missing == 0)
    }
}

fn exit(end: &[u8]) -> Option<Exit> {
    let text = str::from_utf8(end).ok()?.trim_end_matches('\r').strip_suffix('\x07')?;
    Some(Exit { code: text.trim_end_matches('!').parse().ok()?, was_stopped: text.ends_with('!') })
}
