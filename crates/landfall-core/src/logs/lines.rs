//! From a log's bytes to its lines.

use jiff::Timestamp;

/// A longer line comes in pieces of this length, so that none has to be held whole.
const LONGEST_PIECE: usize = 64 << 10;
const LONGEST_TIME: usize = 40;
/// The kubelet asks about the container only at the end of the file, so nothing is missing before these words.
const CONTAINER_IS_GONE: &[u8] = b"rpc error: code = NotFound";

/// How the gate's exit marker starts. A terminal shows nothing of such a sequence.
pub(crate) const EXIT_MARKER_START: &str = "\x1b]landfall-end;";

/// A line of a log, or a piece of a very long one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// When the node took the line down.
    pub time: Timestamp,
    /// The bytes, with the line break if there is one.
    pub bytes: Vec<u8>,
}

impl Entry {
    /// The line without its break, as text; nothing, if it is only the seal that ends a run's output.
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

/// Moves bytes from `input` to `piece` until that is complete. Answers whether it is.
pub(super) fn fill(piece: &mut Vec<u8>, input: &mut &[u8]) -> bool {
    let room = input.len().min(LONGEST_PIECE - piece.len());
    let (taken, rest) = input.split_at(input[..room].iter().position(|byte| *byte == b'\n').map_or(room, |at| at + 1));
    piece.extend_from_slice(taken);
    *input = rest;
    piece.len() == LONGEST_PIECE || piece.ends_with(b"\n")
}

/// Reads a log that was asked for with `timestamps=true`.
#[derive(Debug, Default)]
pub struct Decoder {
    part: Part,
    piece: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Part {
    #[default]
    Time,
    Text(Timestamp),
    /// The kubelet's own complaints come as a log too, without a time.
    Complaint,
}

impl Decoder {
    /// The lines that `input` completes.
    pub fn push(&mut self, mut input: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::new();
        while let Some((&byte, rest)) = input.split_first() {
            match self.part {
                Part::Time if byte == b' ' || byte == b'\n' || self.piece.len() == LONGEST_TIME => {
                    let time = str::from_utf8(&self.piece).ok().and_then(|time| time.parse().ok());
                    self.part = time.filter(|_| byte == b' ').map_or(Part::Complaint, Part::Text);
                    if matches!(self.part, Part::Text(_)) {
                        self.piece.clear();
                        input = rest;
                    }
                }
                Part::Time => {
                    self.piece.push(byte);
                    input = rest;
                }
                part if fill(&mut self.piece, &mut input) => {
                    let bytes = std::mem::take(&mut self.piece);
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

    /// The last line, if it had no break; or what the kubelet said in place of the rest.
    pub fn rest(&self) -> Result<Option<Entry>, String> {
        match self.part {
            _ if self.piece.is_empty() => Ok(None),
            Part::Text(time) => Ok(Some(Entry { time, bytes: self.piece.clone() })),
            _ if self.piece.starts_with(CONTAINER_IS_GONE) => Ok(None),
            _ => Err(String::from_utf8_lossy(&self.piece).into_owned()),
        }
    }
}

/// The text without its colour codes, as a screen shows it.
pub fn without_colours(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    let add = |out: String, piece: &str| match piece
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
        .strip_prefix('m')
    {
        Some(rest) => out + rest,
        None => out + "\x1b[" + piece,
    };
    pieces.fold(first, add).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TIME: &str = "2026-01-02T03:04:05.000000006Z ";

    #[test]
    fn a_long_line_comes_in_pieces_that_share_its_time() {
        let mut decoder = Decoder::default();
        let entries = decoder.push(format!("{TIME}{}\n{TIME}b", "a".repeat(LONGEST_PIECE + 1)).as_bytes());
        assert_eq!(entries.iter().map(|entry| entry.bytes.len()).collect::<Vec<_>>(), [LONGEST_PIECE, 2]);
        assert_eq!(entries[0].time, entries[1].time);
        assert_eq!(decoder.rest().unwrap().unwrap().bytes, b"b");
    }

    #[test]
    fn the_kubelets_complaint_is_no_line() {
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
            let entries: Vec<Entry> = log.as_bytes().chunks(size).flat_map(|chunk| decoder.push(chunk)).collect();
            let read: Vec<String> = entries.into_iter().map(|entry| String::from_utf8(entry.bytes).unwrap()).collect();
            prop_assert_eq!(read, lines);
        }
    }
}
