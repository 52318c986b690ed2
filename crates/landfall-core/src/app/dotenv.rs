//! Parses `.env` files. Variables are not expanded, and faults never quote a value.

use std::collections::HashMap;

use crate::container::check_variable;
use crate::fault::{Fault, Faults};
use crate::input::{decode, is_lookalike_space, lookalike_space_fault};

/// Returns the variables in file order. `name` is the file name that faults show.
pub fn read_dotenv(name: &str, bytes: &[u8]) -> Result<Vec<(String, String)>, Faults> {
    let text = decode(bytes).map_err(|fault| fault.in_file(name))?.replace("\r\n", "\n");
    let (mut rest, mut number) = (text.as_str(), 1_u32);
    let (mut variables, mut faults, mut seen) = (Vec::<(String, String)>::new(), Vec::new(), HashMap::new());
    while !rest.is_empty() {
        let start = rest;
        match take_entry(&mut rest) {
            Ok(None) => {}
            Ok(Some((key, value))) => {
                let earlier = seen.insert(key.clone(), (variables.len(), number));
                let is_lost = |(index, _): &(usize, u32)| !["", value.as_str()].contains(&variables[*index].1.as_str());
                if let Some((_, line)) = earlier.filter(is_lost) {
                    let hint = format!("the value on line {line} would be lost: remove one of the two");
                    faults.push(
                        Fault::new(format!("{key} is given twice")).with_hint(hint).in_file(name).on_line(number),
                    );
                }
                variables.push((key, value));
            }
            Err(fault) => faults.push(fault.in_file(name).on_line(number)),
        }
        let breaks = start[..start.len() - rest.len()].matches('\n').count();
        number = number.saturating_add(u32::try_from(breaks).unwrap_or(u32::MAX));
    }
    Faults::check(faults).map(|()| variables)
}

/// Consumes one entry from `rest`. A quoted value may span lines.
fn take_entry(rest: &mut &str) -> Result<Option<(String, String)>, Fault> {
    let start = *rest;
    let line = take_line(rest);
    if is_blank(line) {
        return Ok(None);
    }
    let Some((name, after)) = line.split_once('=') else {
        return Err(
            Fault::new("the line has no \"=\"").with_hint("write KEY=VALUE; a value of several lines goes in quotes")
        );
    };
    let name = unquoted(name)?;
    let name = name.strip_prefix("export").filter(|name| name.starts_with([' ', '\t'])).map_or(name, str::trim_start);
    check_variable(name, "").map_err(|error| Fault::new(error.to_string()))?;
    let value = if after.trim_start().starts_with(['"', '\'', '`']) {
        *rest = &start[line.len() - after.trim_start().len()..];
        let value = take_quoted(rest);
        if !is_blank(take_line(rest)) && value.is_some() {
            let hint = "put the whole value in one pair of quotes; in double quotes, \\\" is a quote";
            return Err(Fault::new("there is text after the value's closing quote").with_hint(hint));
        }
        value.ok_or_else(|| Fault::new("the value's quote is never closed").with_hint("add the closing quote"))?
    } else {
        let comment = after.match_indices('#').map(|(at, _)| at).find(|at| after[..*at].ends_with(char::is_whitespace));
        unquoted(&after[..comment.unwrap_or(after.len())])?.to_owned()
    };
    check_variable(name, &value).map_err(|error| Fault::new(error.to_string()))?;
    Ok(Some((name.to_owned(), value)))
}

fn unquoted(text: &str) -> Result<&str, Fault> {
    match text.trim().chars().find(|c| is_lookalike_space(*c)) {
        Some(space) => {
            Err(lookalike_space_fault(space).with_hint("retype the line; if it is part of the value, use quotes"))
        }
        None => Ok(text.trim()),
    }
}

/// Consumes a quoted value from `rest`. As in a shell, adjacent quoted parts are joined, and `\'` may come between
/// them.
fn take_quoted(rest: &mut &str) -> Option<String> {
    let mut value = String::new();
    loop {
        if let Some(after) = rest.strip_prefix("\\'") {
            value.push('\'');
            *rest = after;
            continue;
        }
        let mut characters = rest.chars();
        let Some(quote @ ('"' | '\'' | '`')) = characters.next() else { return Some(value) };
        *rest = "";
        loop {
            match characters.next()? {
                c if c == quote => break,
                '\\' if quote == '"' => match characters.next()? {
                    'n' => value.push('\n'),
                    'r' => value.push('\r'),
                    't' => value.push('\t'),
                    'u' if let Some((c, after)) = code_point(characters.as_str()) => {
                        value.push(c);
                        characters = after.chars();
                    }
                    c @ ('"' | '\\' | '$' | '`') => value.push(c),
                    c => value.extend(['\\', c]),
                },
                c => value.push(c),
            }
        }
        *rest = characters.as_str();
    }
}

/// Parses a leading code point such as `{1b}`, and also returns the remaining text.
fn code_point(text: &str) -> Option<(char, &str)> {
    let text = text.strip_prefix('{')?;
    let (digits, rest) = text.split_at(text.bytes().take(7).position(|byte| byte == b'}')?);
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, &rest[1..]))
}

fn take_line<'a>(rest: &mut &'a str) -> &'a str {
    let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
    *rest = after;
    line
}

fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

#[cfg(test)]
mod tests {
    use super::read_dotenv;

    #[test]
    fn a_false_space_outside_quotes_or_a_lost_value_is_refused() {
        for (text, fault) in [
            ("A=-x\u{a0}-y", "f:1: the line holds a non-breaking space (U+00A0)"),
            ("export\u{202f}A=1", "f:1: the line holds a non-breaking space (U+202F)"),
            ("A=key\u{200b}", "f:1: the line holds an invisible character (U+200B)"),
            ("A=1\nB=2\nA=3", "f:3: A is given twice"),
        ] {
            assert!(read_dotenv("f", text.as_bytes()).unwrap_err().to_string().starts_with(fault), "{text}");
        }
        let read = read_dotenv("f", "A=\nA\u{a0}=\u{a0}'1\u{a0}km' # a\u{a0}b\nA='1\u{a0}km'".as_bytes()).unwrap();
        assert_eq!(read.last().unwrap(), &("A".to_owned(), "1\u{a0}km".to_owned()));
    }
}
