//! Resumes a command's output from its log after the `attach` connection is lost.
//!
//! `attach` gives two streams and no timestamps. The log has timestamps, merges the streams, and may have lost its
//! start to rotation. So the position is found by matching the content of lines.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Entry;
use super::lines::{fill, without_break};
use crate::duration;

const MAX_LINES: usize = 100_000;
/// How far a node's clock may be ahead of the API server's.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// One of a command's two output streams. This enum will not grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// Standard output, and any output whose stream is unknown.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Hashes of the lines that were already delivered.
#[derive(Debug, Default)]
pub struct Transcript {
    lines: VecDeque<u64>,
    is_truncated: bool,
    first_lines: [Option<u64>; 2],
    partial_lines: [Vec<u8>; 2],
}

impl Transcript {
    pub fn record(&mut self, channel: Channel, mut bytes: &[u8]) {
        let chunk = &mut self.partial_lines[channel as usize];
        while fill(chunk, &mut bytes) {
            let line = fingerprint(chunk);
            self.first_lines[channel as usize].get_or_insert(line);
            if self.lines.len() == MAX_LINES {
                self.is_truncated |= self.lines.pop_front().is_some();
            }
            self.lines.push_back(line);
            chunk.clear();
        }
    }

    /// Starts to match the log, read from its beginning. No output was delivered after the time `lost`.
    pub fn resume(mut self, lost: Timestamp) -> Continuation {
        if self.is_truncated {
            self.first_lines = [None; 2];
        }
        let (unmatched, is_searching) = (counts(self.lines.iter()), !self.lines.is_empty());
        let limit = duration::after(lost, CLOCK_SLACK);
        Continuation { delivered: self, unmatched, is_searching, limit, has_gap: false }
    }
}

/// Filters the output that was already delivered out of a log.
#[derive(Debug)]
pub struct Continuation {
    delivered: Transcript,
    /// Delivered lines not yet seen in the log. Unordered, because the log may interleave the streams differently.
    unmatched: HashMap<u64, usize>,
    /// The log's position in the transcript is not known yet.
    is_searching: bool,
    limit: Timestamp,
    has_gap: bool,
}

impl Continuation {
    /// Returns the part of the log's next line that was not delivered yet.
    pub fn sift<'a>(&mut self, entry: &'a Entry) -> &'a [u8] {
        if entry.time > self.limit {
            self.give_up();
        }
        let line = fingerprint(&entry.bytes);
        if self.is_searching && !std::mem::take(&mut self.delivered.first_lines).contains(&Some(line)) {
            // Only a line that is unique in the transcript identifies the position.
            if self.unmatched.get(&line) == Some(&1) {
                self.unmatched = counts(self.delivered.lines.iter().rev().take_while(|later| **later != line));
                self.is_searching = false;
            }
            return &[];
        }
        self.is_searching = false;
        if let Some(count) = self.unmatched.remove(&line) {
            self.unmatched.extend((count > 1).then_some((line, count - 1)));
            return &[];
        }
        let mut partial_lines = self.delivered.partial_lines.iter_mut();
        let begun = partial_lines.find(|start| !start.is_empty() && entry.bytes.starts_with(start));
        &entry.bytes[begun.map_or(0, |start| std::mem::take(start).len())..]
    }

    /// Stops matching: no delivered line can appear in the log any more.
    pub fn give_up(&mut self) {
        self.has_gap |= std::mem::take(&mut self.is_searching) || !self.unmatched.is_empty();
        self.unmatched = HashMap::new();
    }

    /// Returns true once if the position was not found for certain, so output may be missing.
    pub fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_gap)
    }
}

fn fingerprint(line: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(without_break(line));
    hasher.finish()
}

fn counts<'a>(lines: impl Iterator<Item = &'a u64>) -> HashMap<u64, usize> {
    let mut counts = HashMap::new();
    lines.for_each(|line| *counts.entry(*line).or_default() += 1);
    counts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn continuation(stdout: &str, stderr: &str, log: &str) -> (String, bool) {
        let mut transcript = Transcript::default();
        transcript.record(Channel::Stdout, stdout.as_bytes());
        transcript.record(Channel::Stderr, stderr.as_bytes());
        let mut continuation = transcript.resume(Timestamp::UNIX_EPOCH);
        let mut rest = Vec::new();
        for line in log.split_inclusive('\n') {
            rest.extend(continuation.sift(&Entry { time: Timestamp::UNIX_EPOCH, bytes: line.into() }));
        }
        continuation.give_up();
        (String::from_utf8(rest).unwrap(), continuation.take_gap())
    }

    #[test]
    fn the_streams_may_stand_in_the_log_in_any_order() {
        assert_eq!(continuation("a\r\nb\nc", "x\n", "x\na\ny\nb\ncd\ne\n"), ("y\nd\ne\n".to_owned(), false));
    }

    #[test]
    fn a_log_that_was_rotated_before_the_loss_is_resumed_and_one_rotated_after_it_has_a_gap() {
        assert_eq!(continuation("1\n2\n.\n3\n.\n", "", ".\n3\n.\n.\n4\n"), (".\n4\n".to_owned(), false));
        assert!(continuation("1\n2\n", "", "7\n8\n").1);
        assert!(continuation(".\n.\n.\n", "", ".\n").1);
    }

    #[test]
    fn more_output_than_is_remembered_is_resumed() {
        let numbers = |range: std::ops::Range<usize>| range.map(|number| format!("{number}\n")).collect::<String>();
        let (cut, end) = (MAX_LINES + 50, MAX_LINES + 53);
        assert_eq!(continuation(&numbers(0..cut), "", &numbers(0..end)), (numbers(cut..end), false));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn every_byte_comes_once_wherever_the_attachment_is_lost(output in "[ab\n]{0,40}", cut in 0..=40_usize) {
            let (before, after) = output.split_at(cut.min(output.len()));
            prop_assert_eq!(continuation(before, "", &output), (after.to_owned(), false));
        }
    }
}
