//! Sanitizes untrusted text, such as logs and event messages, for terminals and CI, and formats times.

use std::fmt::Write as _;

use super::github;

/// Characters that move the cursor, start an escape sequence or change the text direction.
pub(super) fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns a single line: colour codes are dropped, other control characters are escaped, and tabs become spaces.
pub(super) fn sanitize(text: &str) -> String {
    sanitize_keeping_tabs(text).replace('\t', "    ")
}

/// For lines outside tables, where a tab cannot break the alignment.
pub(super) fn sanitize_keeping_tabs(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let colour =
            rest.strip_prefix("\x1b[").map(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        if let Some(after) = colour.and_then(|code| code.strip_prefix('m')) {
            rest = after;
            continue;
        }
        match is_terminal_control(c) && c != '\t' {
            true => out.extend(c.escape_default()),
            false => out.push(c),
        }
        rest = &rest[c.len_utf8()..];
    }
    if *github::IN_ACTIONS {
        return String::from_utf8_lossy(&github::escape_commands(out.as_bytes(), false)).into_owned();
    }
    out
}

/// Equivalent JSON that also escapes the control characters that JSON allows in strings.
pub(crate) fn sanitize_json(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut out, c| {
        match is_terminal_control(c) || c == '#' && *github::IN_ACTIONS {
            true => drop(write!(out, "\\u{:04x}", u32::from(c))),
            false => out.push(c),
        }
        out
    })
}

pub(super) fn utc(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_survives() {
        assert_eq!(sanitize("\x1b[1;31mred\x1b[0m é"), "red é");
        assert_eq!(sanitize("a\x1b[2J\x1b]0;x\x07\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\u{1b}]0;x\u{7}\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = serde_json::json!("a\u{9b}\u{7f}\x1bé");
        let json = sanitize_json(&value.to_string());
        assert_eq!(json, r#""a\u009b\u007f\u001bé""#);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }
}
