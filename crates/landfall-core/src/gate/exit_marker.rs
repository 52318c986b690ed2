//! The exit marker, with which the gate ends each stream. It carries the exit code, and proves the output complete.

use super::StdioMode;
use crate::logs::{Channel, EXIT_MARKER_START};

/// The most bytes after the prefix: the exit code, `!` if stopped, BEL and the line break.
const MAX_SUFFIX_LEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: i32,
    /// The command got SIGTERM, so even exit code 0 does not mean that it finished.
    pub was_stopped: bool,
}

/// Strips the exit markers from a command's output.
#[derive(Debug)]
pub struct ExitMarkers {
    prefix: Vec<u8>,
    /// For each stream, trailing bytes that may be the start of a marker.
    held: [Vec<u8>; 2],
    missing: usize,
    exit: Option<Exit>,
}

impl ExitMarkers {
    /// `None` if the command has no gate.
    pub fn of(stdio: StdioMode) -> Option<Self> {
        let prefix = format!("{EXIT_MARKER_START}{};", stdio.gate?).into_bytes();
        Some(Self { prefix, held: Default::default(), missing: if stdio.has_terminal { 1 } else { 2 }, exit: None })
    }

    /// Returns the output without markers. Bytes that may start a marker are held back.
    pub fn sift(&mut self, channel: Channel, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.splice(..0, self.release(channel));
        let mut from = 0;
        while let Some(at) = bytes[from..].iter().position(|byte| *byte == self.prefix[0]).map(|at| from + at) {
            let rest = &bytes[at..];
            let suffix = rest.strip_prefix(self.prefix.as_slice());
            let length = suffix.and_then(|suffix| suffix.iter().take(MAX_SUFFIX_LEN).position(|byte| *byte == b'\n'));
            if let Some((exit, length)) =
                suffix.zip(length).and_then(|(suffix, length)| Some((parse_exit(&suffix[..length])?, length)))
            {
                (self.exit, self.missing) = (Some(exit), self.missing.saturating_sub(1));
                bytes.drain(at..=at + self.prefix.len() + length);
                from = at;
            } else if self.prefix.starts_with(rest)
                || length.is_none() && suffix.is_some_and(|suffix| suffix.len() < MAX_SUFFIX_LEN)
            {
                self.held[channel as usize] = bytes.split_off(at);
                break;
            } else {
                from = at + 1;
            }
        }
        bytes
    }

    /// Returns the bytes held back, for when no more output has arrived.
    pub fn release(&mut self, channel: Channel) -> Vec<u8> {
        std::mem::take(&mut self.held[channel as usize])
    }

    pub fn is_holding(&self) -> bool {
        self.held.iter().any(|held| !held.is_empty())
    }

    /// `None` until every stream's marker has been seen.
    pub fn exit(&self) -> Option<Exit> {
        self.exit.filter(|_| self.missing == 0)
    }
}

fn parse_exit(suffix: &[u8]) -> Option<Exit> {
    let text = str::from_utf8(suffix).ok()?.trim_end_matches('\r').strip_suffix('\x07')?;
    Some(Exit { code: text.trim_end_matches('!').parse().ok()?, was_stopped: text.ends_with('!') })
}
