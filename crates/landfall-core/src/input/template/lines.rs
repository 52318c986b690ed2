//! Maps output lines back to template lines, so that a fault points to a line that the user can edit.

use std::collections::HashMap;

use super::placeholders::{CLOSE, OPEN};

/// Matches lines by their text without values. An unmatched line, such as an included one, gets the last match.
pub(super) fn origins(source: &str, output: &str) -> Vec<u32> {
    let mut line_numbers: HashMap<String, Vec<u32>> = HashMap::new();
    for (number, line) in (1..).zip(source.lines()) {
        line_numbers.entry(strip_between(&strip_between(line, "{{", "}}"), "{%", "%}")).or_default().push(number);
    }
    let (open, close, mut last) = (OPEN.to_string(), CLOSE.to_string(), 0);
    let origin = |line: &str| {
        if !line.trim().is_empty()
            && let Some(numbers) = line_numbers.get(&strip_between(line, &open, &close))
        {
            // If there is no match further down, a loop has started its next iteration.
            let next = numbers.partition_point(|number| *number <= last);
            last = numbers.get(next).or(numbers.last()).copied().unwrap_or(last);
        }
        last.max(1)
    };
    output.lines().map(origin).collect()
}

fn strip_between(line: &str, open: &str, close: &str) -> String {
    let mut pieces = line.split(open);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    kept.extend(pieces.map(|piece| piece.split_once(close).map_or("", |(_, after)| after)));
    kept.trim().to_owned()
}
