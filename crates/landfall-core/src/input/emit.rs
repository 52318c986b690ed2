//! Writes YAML that kubectl and Landfall parse back to the same value.

use std::fmt::Write as _;

use serde_json::Value;

use super::scalar::{self, Scalar};

/// One YAML document, in block style.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

/// Writes from the current column, `indent`, to the end of the value's last line.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    let start_line = |out: &mut String, index: usize| out.push_str(&" ".repeat(if index > 0 { indent } else { 0 }));
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                start_line(out, index);
                write_text(out, key);
                let (separator, inner) = match value {
                    Value::Object(inner) if !inner.is_empty() => (format!("\n{:1$}", "", indent + 2), indent + 2),
                    Value::Array(inner) if !inner.is_empty() => (format!("\n{:indent$}", ""), indent),
                    _ => (" ".to_owned(), indent + 2),
                };
                let _ = write!(out, ":{separator}");
                write_value(out, value, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, index);
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => {
            write_text(out, text);
            out.push('\n');
        }
        other => drop(writeln!(out, "{other}")),
    }
}

fn write_text(out: &mut String, text: &str) {
    if is_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(c) => out.push(c),
            _ => drop(write!(out, "\\u{:04x}", u32::from(c))),
        }
    }
    out.push('"');
}

fn is_plain(text: &str) -> bool {
    let is_flag = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic());
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        || text.strip_prefix("--").or(text.strip_prefix('-')).is_some_and(is_flag);
    // Other YAML parsers read these as dates or base-60 numbers.
    let is_time_like = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains([':', '-']);
    starts_well
        && !is_time_like
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./:=@+,()$".contains(c))
        && !text.contains(": ")
        && !text.ends_with([':', ' '])
        && !text.ends_with("---")
        && scalar::resolve(text) == Scalar::Text
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.trim_end().ends_with("---")
        && text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c))
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
