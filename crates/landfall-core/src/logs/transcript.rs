//! Going on in a container's log from where an attachment to it was lost.
//!
//! An attachment has two streams and no times. The log has times, both streams in one, and perhaps no longer its
//! start. So the place is found by the lines' content.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Entry;
use super::lines::{fill, without_break};
use crate::duration;

const REMEMBERED_LINES: usize = 100_000;
/// How far a node's clock may be ahead of the API server's.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// One of a command's two streams of output. There will never be a third.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// Standard output, and all that cannot be told from it.
    Stdout,
    /// Standard error.
    Stderr,
}

/// What has been passed on of a command's output.
#[derive(Debug, Default)]
pub struct Transcript {
    lines: VecDeque<u64>,
    has_forgotten: bool,
    firsts: [Option<u64>; 2],
    unfinished: [Vec<u8>; 2],
}

impl Transcript {
    /// Takes in output.
    pub fn record(&mut self, channel: Channel, mut bytes: &[u8]) {
        let piece = &mut self.unfinished[channel as usize];
        while fill(piece, &mut bytes) {
            let line = fingerprint(piece);
            self.firsts[channel as usize].get_or_insert(line);
            if self.lines.len() == REMEMBERED_LINES {
                self.has_forgotten |= self.lines.pop_front().is_some();
            }
            self.lines.push_back(line);
            piece.clear();
        }
    }

    /// Starts to sift the log, read from its start. `lost` is a time after which nothing came.
    pub fn resume(self, lost: Timestamp) -> Continuation {
        let (owed, is_searching) = (counts(self.lines.iter()), !self.lines.is_empty());
        let firsts = if self.has_forgotten { [None; 2] } else { self.firsts };
        let limit = duration::after(lost, CLOCK_SLACK);
        Continuation {
            lines: self.lines,
            firsts,
            unfinished: self.unfinished,
            owed,
            is_searching,
            limit,
            has_gap: false,
        }
    }
}

/// Tells the part of a log that has been passed on from the rest.
#[derive(Debug)]
pub struct Continuation {
    lines: VecDeque<u64>,
    firsts: [Option<u64>; 2],
    unfinished: [Vec<u8>; 2],
    /// The lines that were passed on, and have not come in the log yet. The two streams may have changed places.
    owed: HashMap<u64, usize>,
    /// Whether it is still unknown where in the transcript the log is.
    is_searching: bool,
    limit: Timestamp,
    has_gap: bool,
}

impl Continuation {
    /// The part of the log's next line that has not been passed on.
    pub fn sift<'a>(&mut self, entry: &'a Entry) -> &'a [u8] {
        if entry.time > self.limit {
            self.give_up();
        }
        let line = fingerprint(&entry.bytes);
        if self.is_searching && !std::mem::take(&mut self.firsts).contains(&Some(line)) {
            // Only a line that stands once in the transcript says where the log is.
            if self.owed.get(&line) == Some(&1) {
                self.owed = counts(self.lines.iter().rev().take_while(|later| **later != line));
                self.is_searching = false;
            }
            return &[];
        }
        self.is_searching = false;
        if let Some(count) = self.owed.remove(&line) {
            self.owed.extend((count > 1).then_some((line, count - 1)));
            return &[];
        }
        let begun = self.unfinished.iter_mut().find(|start| !start.is_empty() && entry.bytes.starts_with(start));
        &entry.bytes[begun.map_or(0, |start| std::mem::take(start).len())..]
    }

    /// Records that no line which was passed on can still come.
    pub fn give_up(&mut self) {
        self.has_gap |= std::mem::take(&mut self.is_searching) || !self.owed.is_empty();
        self.owed = HashMap::new();
    }

    /// Answers, once, whether the place was not found for certain.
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

    /// What is passed on of `log`, and whether a gap is reported.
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
        let (cut, end) = (REMEMBERED_LINES + 50, REMEMBERED_LINES + 53);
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
