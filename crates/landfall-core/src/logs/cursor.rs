//! A position in a container's log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How far a container's log has been read, across restarts.
///
/// `sinceTime` has a resolution of one second, so a resumed read starts with lines that were already seen. The last of
/// them is the anchor. A log without it was rotated or replaced, and may have lost the lines after it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// The last line's timestamp, and how many consecutive lines had it.
    anchor: Option<(Timestamp, usize)>,
    /// Stdout and stderr are timestamped separately, so the last line is not always the newest.
    newest: Option<Timestamp>,
}

/// How a line relates to the cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineStatus {
    /// Already read.
    Known,
    Next,
    /// New, but the anchor did not come before it, so lines may be missing.
    AfterGap,
}

impl Cursor {
    /// The `sinceTime` to resume from.
    pub fn since(&self) -> Option<Timestamp> {
        self.anchor.map(|(time, _)| time).or(self.newest)
    }

    pub fn is_behind(&self, time: Timestamp) -> bool {
        self.newest < Some(time)
    }

    pub fn advance(&mut self, time: Timestamp) {
        let count = self.anchor.filter(|(last, _)| *last == time).map_or(0, |(_, count)| count);
        (self.anchor, self.newest) = (Some((time, count + 1)), self.newest.max(Some(time)));
    }

    /// Records that a container instance's log was read to its end, so the next log need not contain the anchor.
    pub fn end_run(&mut self) {
        self.anchor = None;
    }

    pub fn reread(&self) -> ResumedRead {
        ResumedRead { from: *self, has_caught_up: false }
    }
}

/// A read from [`Cursor::since`], which recognizes the lines already seen.
#[derive(Debug)]
pub struct ResumedRead {
    from: Cursor,
    has_caught_up: bool,
}

impl ResumedRead {
    /// Classifies the next line by its timestamp.
    pub fn next(&mut self, time: Timestamp) -> LineStatus {
        match &mut self.from.anchor {
            _ if self.has_caught_up => LineStatus::Next,
            Some((anchor, count)) if *anchor == time => {
                *count -= 1;
                self.has_caught_up = *count == 0;
                LineStatus::Known
            }
            _ if self.from.newest >= Some(time) => LineStatus::Known,
            anchor => {
                self.has_caught_up = true;
                if anchor.is_some() { LineStatus::AfterGap } else { LineStatus::Next }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LineStatus::{AfterGap, Known, Next};
    use super::*;

    fn after(read: &[i64]) -> Cursor {
        let mut cursor = Cursor::default();
        read.iter().for_each(|time| cursor.advance(Timestamp::from_millisecond(*time).unwrap()));
        cursor
    }

    fn reread(cursor: Cursor, log: &[i64]) -> Vec<LineStatus> {
        let mut reading = cursor.reread();
        log.iter().map(|time| reading.next(Timestamp::from_millisecond(*time).unwrap())).collect()
    }

    #[test]
    fn a_reading_resumes_at_every_place_even_where_times_repeat_or_go_back() {
        let log = [1, 2, 2, 2, 5, 4, 6];
        for read in 0..=log.len() {
            let expected = [vec![Known; read], vec![Next; log.len() - read]].concat();
            assert_eq!(reread(after(&log[..read]), &log), expected, "after {read} lines");
        }
    }

    #[test]
    fn a_log_without_the_last_line_has_a_gap_unless_that_run_was_read_to_its_end() {
        let mut cursor = after(&[1, 2]);
        assert_eq!(reread(cursor, &[7, 8]), [AfterGap, Next]);
        cursor.end_run();
        assert_eq!(reread(cursor, &[2, 7, 8]), [Known, Next, Next]);
    }
}
