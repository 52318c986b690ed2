//! Maps the fields of a document to line numbers.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::limits::Budget;
use super::scalar::Scalars;
use super::yaml;
use crate::field::Field;

/// The line of a value, and those of the values inside it.
#[derive(Clone, Debug, Default)]
pub(super) struct Lines {
    pub(super) line: u32,
    /// A list's items have empty keys.
    pub(super) children: Vec<(Box<str>, Lines)>,
}

/// A document's line numbers. For JSON they cost more than parsing, so they are computed only when needed.
#[derive(Debug)]
pub(super) struct DocumentLines {
    pub(super) line: u32,
    lines: OnceLock<Lines>,
    json: Box<str>,
}

impl From<Lines> for DocumentLines {
    fn from(lines: Lines) -> Self {
        Self { line: lines.line, lines: lines.into(), json: Box::default() }
    }
}

impl DocumentLines {
    pub(super) fn of_json(json: &str, line: u32) -> Self {
        Self { line, lines: OnceLock::new(), json: json.into() }
    }

    pub(super) fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| self.find_lines())
    }

    pub(super) fn into_lines(mut self) -> Lines {
        self.lines.take().unwrap_or_else(|| self.find_lines())
    }

    /// Nearly all JSON is valid YAML, and the YAML parser reports positions.
    fn find_lines(&self) -> Lines {
        let document = yaml::parse(&self.json, self.line, None, Scalars::Typed, &mut Budget::default())
            .ok()
            .and_then(|mut all| all.pop());
        document.map_or_else(|| Lines::leaf(self.line), |document| document.lines.into_lines())
    }
}

impl Lines {
    pub(super) fn leaf(line: u32) -> Self {
        Self { line, children: Vec::new() }
    }

    pub(super) fn repeated_key(&self) -> Option<&str> {
        let mut seen = HashSet::new();
        self.children.iter().map(|(key, _)| &**key).find(|key| !key.is_empty() && !seen.insert(*key))
    }

    /// The lines of each item of the list under `key`, followed endlessly by this value's own line.
    pub(super) fn into_items(self, key: &str) -> impl Iterator<Item = Lines> {
        let list = self.children.into_iter().rev().find(|(name, _)| **name == *key);
        let items = list.into_iter().flat_map(|(_, list)| list.children).map(|(_, item)| item);
        items.chain(std::iter::repeat(Self::leaf(self.line)))
    }

    /// The line of the field at `path` in `value`, or of its nearest parent in the file.
    pub(super) fn locate(&self, value: Field<'_>, path: &str) -> u32 {
        let Some((key, inner, rest)) = first_step(value, path) else { return self.line };
        let child = match value.0.is_array() {
            true => key.parse().ok().and_then(|index: usize| self.children.get(index)),
            false => self.children.iter().rev().find(|(name, _)| **name == *key),
        };
        child.map_or(self.line, |(_, lines)| lines.locate(inner, rest))
    }
}

/// The key or index that `path` starts with, the value there, and the rest of the path.
///
/// The API server uses several path styles: `ports[0].name`, `data[app.conf]`, `.containers[name="app"].image`.
pub(super) fn first_step<'a, 'b>(value: Field<'a>, path: &'b str) -> Option<(String, Field<'a>, &'b str)> {
    let path = path.trim_start_matches('.');
    let (key, rest) = match path.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((selector, rest)) if value.0.is_array() => {
            let index = selector.parse().ok().or_else(|| value.items().position(|item| is_selected(item, selector)))?;
            return Some((index.to_string(), value.items().nth(index)?, rest));
        }
        Some(found) => found,
        None => value
            .entries()
            .filter_map(|(key, _)| Some((key, path.strip_prefix(key)?)))
            .filter(|(key, rest)| !key.is_empty() && (rest.is_empty() || rest.starts_with(['.', '['])))
            .max_by_key(|(key, _)| key.len())?,
    };
    Some((key.to_owned(), value.key(key), rest))
}

/// A key that the item omits matches, since the server may have defaulted it, as with `protocol="TCP"`.
fn is_selected(item: Field<'_>, selector: &str) -> bool {
    selector.split(',').filter_map(|term| term.split_once('=')).all(|(key, wanted)| {
        let wanted = serde_json::from_str::<serde_json::Value>(wanted).ok();
        item.key(key).present().is_none_or(|value| Some(value.0) == wanted.as_ref())
    })
}
