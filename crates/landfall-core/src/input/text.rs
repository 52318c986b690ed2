//! Text decoding, and characters that only look like spaces.

use std::borrow::Cow;

use crate::fault::Fault;

/// Decodes UTF-8, or UTF-16 that has a byte order mark. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let refuse = |message: &str, offset: usize| {
        let hint = "save it as UTF-8, or as UTF-16 with a byte order mark";
        Err(Fault::new(message).with_hint(hint).on_line(line_at(text.as_bytes(), offset)))
    };
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return refuse(&format!("the file is not valid {}", encoding.name()), offset);
    }
    // The YAML parser treats NUL as the end of the input, and would drop the rest.
    match text.find('\0') {
        Some(offset) => refuse("the file holds a NUL byte", offset),
        None if has_lone_carriage_return(&text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n").into()),
        None => Ok(text),
    }
}

/// The 1-based line of the byte at `offset`.
pub(super) fn line_at(bytes: &[u8], offset: usize) -> u32 {
    let breaks = bytes.iter().take(offset).filter(|byte| **byte == b'\n').count();
    u32::try_from(breaks + 1).unwrap_or(u32::MAX)
}

fn has_lone_carriage_return(text: &str) -> bool {
    text.split('\r').skip(1).any(|rest| !rest.starts_with('\n'))
}

/// Whether `c` looks blank or is invisible, but is not whitespace to YAML or a shell.
pub(crate) fn is_lookalike_space(c: char) -> bool {
    !c.is_ascii() && c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn lookalike_space_fault(c: char) -> Fault {
    let name = match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a non-breaking space",
        _ if c.is_whitespace() => "a Unicode space",
        _ => "an invisible character",
    };
    Fault::new(format!("the line holds {name} (U+{:04X}), as text copied from a web page may", u32::from(c)))
}
