//! Which line of a template each line of its output is from, so that a fault points to something that can be edited.

use std::collections::HashMap;

use super::slots::{CLOSE, OPEN};

/// A line is known by its text without its values. One that is not found, as from another file, gets the last that was.
pub(super) fn origins(source: &str, output: &str) -> Vec<u32> {
    let mut places: HashMap<String, Vec<u32>> = HashMap::new();
    for (number, line) in (1..).zip(source.lines()) {
        places.entry(without(&without(line, "{{", "}}"), "{%", "%}")).or_default().push(number);
    }
    let (open, close, mut last) = (OPEN.to_string(), CLOSE.to_string(), 0);
    let origin = |line: &str| {
        if let Some(numbers) = (!line.trim().is_empty()).then(|| places.get(&without(line, &open, &close))).flatten() {
            // Where there is none further down, a loop has come round.
            last = numbers
                .get(numbers.partition_point(|number| *number <= last))
                .or(numbers.last())
                .copied()
                .unwrap_or(last);
        }
        last.max(1)
    };
    output.lines().map(origin).collect()
}

fn without(line: &str, open: &str, close: &str) -> String {
    let mut pieces = line.split(open);
    let first = pieces.next().into_iter();
    first
        .chain(pieces.map(|piece| piece.split_once(close).map_or("", |(_, after)| after)))
        .collect::<String>()
        .trim()
        .to_owned()
}
