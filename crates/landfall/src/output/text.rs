//! Making other people's text harmless.

use std::fmt::Write as _;

use super::github;

/// Characters that move the cursor, start an escape sequence or turn the line round.
pub(super) fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that cannot drive a terminal. Colours are dropped, and other control characters are spelled out.
pub(super) fn inert(text: &str) -> String {
    inert_keeping_tabs(text).replace('\t', "    ")
}

/// As [`inert`], for a line that stands in no table.
pub(super) fn inert_keeping_tabs(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let colour =
            rest.strip_prefix("\x1b[").map(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        if let Some(after) = colour.and_then(|code| code.strip_prefix('m')) {
            rest = after;
            continue;
        }
        match is_active(c) && c != '\t' {
            true => out.extend(c.escape_default()),
            false => out.push(c),
        }
        rest = &rest[c.len_utf8()..];
    }
    if *github::IS_RUNNING_US {
        return String::from_utf8_lossy(&github::without_commands(out.as_bytes(), false)).into_owned();
    }
    out
}

/// The same JSON, with the control characters that JSON lets stand escaped too.
pub(crate) fn inert_json(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut out, c| {
        match is_active(c) || c == '#' && *github::IS_RUNNING_US {
            true => drop(write!(out, "\\u{:04x}", u32::from(c))),
            false => out.push(c),
        }
        out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_survives() {
        assert_eq!(inert("\x1b[1;31mred\x1b[0m é"), "red é");
        assert_eq!(inert("a\x1b[2J\x1b]0;x\x07\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\u{1b}]0;x\u{7}\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = serde_json::json!("a\u{9b}\u{7f}\x1bé");
        let json = inert_json(&value.to_string());
        assert_eq!(json, r#""a\u009b\u007f\u001bé""#);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }
}
