//! Splits a log's bytes into lines.

use jiff::Timestamp;

/// Longer lines are split into chunks of this size, to bound memory.
const MAX_CHUNK_LEN: usize = 64 << 10;
const MAX_TIMESTAMP_LEN: usize = 40;
/// The kubelet checks the container only at the end of the log file, so no output is missing before this error.
const CONTAINER_IS_GONE: &[u8] = b"rpc error: code = NotFound";

/// The prefix of the gate's exit marker: an escape sequence that terminals do not display.
pub(crate) const EXIT_MARKER_START: &str = "\x1b]landfall-end;";

/// A log line, or a chunk of a very long one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub time: Timestamp,
    /// Includes the line break, if there is one.
    pub bytes: Vec<u8>,
}

impl Entry {
    /// The text without the line break or an exit marker. `None` if the line is only an exit marker.
    pub fn text(&self) -> Option<String> {
        let line = String::from_utf8_lossy(without_break(&self.bytes));
        match line.rsplit_once(EXIT_MARKER_START).filter(|_| line.ends_with('\x07')) {
            Some((before, _)) => (!before.is_empty()).then(|| before.to_owned()),
            None => Some(line.into_owned()),
        }
    }
}

/// The runtime turns CRLF into LF when it writes a log.
pub(super) fn without_break(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Moves bytes from `input` to `chunk` up to a line break or the size limit. Returns whether the chunk is complete.
pub(super) fn fill(chunk: &mut Vec<u8>, input: &mut &[u8]) -> bool {
    let room = input.len().min(MAX_CHUNK_LEN - chunk.len());
    let (taken, rest) = input.split_at(input[..room].iter().position(|byte| *byte == b'\n').map_or(room, |at| at + 1));
    chunk.extend_from_slice(taken);
    *input = rest;
    chunk.len() == MAX_CHUNK_LEN || chunk.ends_with(b"\n")
}

/// Decodes a log that was requested with `timestamps=true`.
#[derive(Debug, Default)]
pub struct Decoder {
    part: Part,
    chunk: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Part {
    #[default]
    Time,
    Text(Timestamp),
    /// The kubelet writes its own errors into the log stream, without a timestamp.
    KubeletError,
}

impl Decoder {
    /// Returns the lines that `input` completes.
    pub fn push(&mut self, mut input: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::new();
        while let Some((&byte, rest)) = input.split_first() {
            match self.part {
                Part::Time if byte == b' ' || byte == b'\n' || self.chunk.len() == MAX_TIMESTAMP_LEN => {
                    let time = str::from_utf8(&self.chunk).ok().and_then(|time| time.parse().ok());
                    self.part = time.filter(|_| byte == b' ').map_or(Part::KubeletError, Part::Text);
                    if matches!(self.part, Part::Text(_)) {
                        self.chunk.clear();
                        input = rest;
                    }
                }
                Part::Time => {
                    self.chunk.push(byte);
                    input = rest;
                }
                part if fill(&mut self.chunk, &mut input) => {
                    let bytes = std::mem::take(&mut self.chunk);
                    if bytes.ends_with(b"\n") {
                        self.part = Part::Time;
                    }
                    if let Part::Text(time) = part {
                        entries.push(Entry { time, bytes });
                    }
                }
                _ => {}
            }
        }
        entries
    }

    /// The final line if it had no line break, or the kubelet's error if that ended the log.
    pub fn rest(&self) -> Result<Option<Entry>, String> {
        match self.part {
            _ if self.chunk.is_empty() => Ok(None),
            Part::Text(time) => Ok(Some(Entry { time, bytes: self.chunk.clone() })),
            _ if self.chunk.starts_with(CONTAINER_IS_GONE) => Ok(None),
            _ => Err(String::from_utf8_lossy(&self.chunk).into_owned()),
        }
    }
}

/// Strips ANSI colour codes.
pub fn without_colours(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut chunks = text.split("\x1b[");
    let mut plain = chunks.next().unwrap_or_default().to_owned();
    for chunk in chunks {
        match chunk.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(rest) => plain += rest,
            None => plain.extend(["\x1b[", chunk]),
        }
    }
    plain.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TIME: &str = "2026-01-02T03:04:05.000000006Z ";

    #[test]
    fn a_long_line_is_split_into_chunks_with_the_same_timestamp() {
        let mut decoder = Decoder::default();
        let entries = decoder.push(format!("{TIME}{}\n{TIME}b", "a".repeat(MAX_CHUNK_LEN + 1)).as_bytes());
        assert_eq!(entries.iter().map(|entry| entry.bytes.len()).collect::<Vec<_>>(), [MAX_CHUNK_LEN, 2]);
        assert_eq!(entries[0].time, entries[1].time);
        assert_eq!(decoder.rest().unwrap().unwrap().bytes, b"b");
    }

    #[test]
    fn a_kubelet_error_is_not_a_log_line() {
        let mut decoder = Decoder::default();
        assert_eq!(decoder.push(format!("{TIME}a\nunable to retrieve container logs").as_bytes()).len(), 1);
        assert_eq!(decoder.rest(), Err("unable to retrieve container logs".to_owned()));
    }

    #[test]
    fn a_container_that_is_removed_while_it_is_followed_leaves_a_whole_log() {
        let mut decoder = Decoder::default();
        let log = format!("{TIME}a\nrpc error: code = NotFound desc = an error occurred when try to find container");
        assert_eq!(decoder.push(log.as_bytes()).len(), 1);
        assert_eq!(decoder.rest(), Ok(None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn lines_are_the_same_however_the_bytes_are_cut(
            lines in prop::collection::vec("[^\n]{0,20}\n", 0..8),
            size in 1..50_usize,
        ) {
            let log: String = lines.iter().map(|line| format!("{TIME}{line}")).collect();
            let mut decoder = Decoder::default();
            let entries: Vec<Entry> = log.as_bytes().chunks(size).flat_map(|bytes| decoder.push(bytes)).collect();
            let read: Vec<String> = entries.into_iter().map(|entry| String::from_utf8(entry.bytes).unwrap()).collect();
            prop_assert_eq!(read, lines);
        }
    }
}
