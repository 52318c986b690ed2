//! Streams of JSON values.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer as _};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::limits::{Budget, MAX_DEPTH, too_deep};
use super::lines::DocumentLines;
use super::scalar::Scalars;
use super::{Document, duplicate_keys, scalar, text, yaml};
use crate::fault::Fault;

/// `None` if the text is YAML, which can also start with a brace.
pub(super) fn documents(text: &str, scalars: Scalars, budget: &mut Budget) -> Option<Vec<Result<Document, Fault>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let (mut documents, mut trial) = (Vec::new(), budget.clone());
    let mut stream = Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut line, mut counted) = (1, 0);
    while let Some(raw) = stream.next().filter(|_| !trial.is_spent()) {
        match raw {
            Ok(raw) => {
                let start = stream.byte_offset() - raw.get().len();
                line += text::line_at(&text.as_bytes()[counted..], start - counted) - 1;
                counted = start;
                documents.push(document(raw, line, scalars, &mut trial));
            }
            Err(_) if is_yaml(text, documents.len()) => return None,
            Err(error) => {
                documents.push(Err(syntax_fault(&error, 1)));
                break;
            }
        }
    }
    *budget = trial;
    Some(documents)
}

/// If the text is neither JSON nor YAML, its start decides which parser's error is more useful.
fn is_yaml(text: &str, values_read: usize) -> bool {
    let starts_as_json = values_read > 0 || text.trim_start()[1..].trim_start().starts_with('"');
    !starts_as_json
        || yaml::split(text).nth(1).is_some()
        || yaml::parse(text, 1, None, Scalars::Spelled, &mut Budget::default()).is_ok()
}

pub(super) fn document(raw: &RawValue, line: u32, scalars: Scalars, budget: &mut Budget) -> Result<Document, Fault> {
    let json = raw.get();
    let JsonSize { depth, values, keys } = JsonSize::of(json.as_bytes());
    if depth > MAX_DEPTH {
        return Err(too_deep(line));
    }
    budget.take_values(values).map_err(|fault| fault.on_line(line))?;
    let mut deserializer = Deserializer::from_str(json);
    deserializer.disable_recursion_limit();
    let mut value = Value::deserialize(&mut deserializer).map_err(|error| syntax_fault(&error, line))?;
    if scalars == Scalars::Spelled || count_keys(&value) != Some(keys) {
        value = ExactParser { json, line, scalars }.read(raw, "")?;
    }
    if scalars == Scalars::Typed {
        whole_floats_to_integers(&mut value);
    }
    Ok(Document { value, lines: DocumentLines::of_json(json, line) })
}

/// Rejects valid JSON that would lose a value (a duplicate key) or digits when parsed.
pub fn check_json(json: &str) -> Result<(), Fault> {
    let raw = serde_json::from_str(json).map_err(|error| syntax_fault(&error, 1))?;
    document(raw, 1, Scalars::Typed, &mut Budget::default()).map(drop)
}

/// `None` if a number is so large that it may have lost digits.
fn count_keys(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) => items.iter().map(count_keys).sum(),
        Value::Object(entries) => entries.values().map(|value| Some(1 + count_keys(value)?)).sum(),
        Value::Number(number) if number.is_f64() && number.as_f64()?.abs() >= i64::MAX as f64 => None,
        _ => Some(0),
    }
}

/// A slower parser for valid JSON that sees duplicate keys and the source text of numbers.
struct ExactParser<'a> {
    json: &'a str,
    line: u32,
    scalars: Scalars,
}

impl ExactParser<'_> {
    fn read(&self, raw: &RawValue, name: &str) -> Result<Value, Fault> {
        let (json, to_fault) = (raw.get(), |error| syntax_fault(&error, self.line));
        if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(to_fault)?;
            let read = |(index, item)| {
                self.read(item, "").map_err(|fault| duplicate_keys::prefix_path(&format!("[{index}]"), fault))
            };
            return items.into_iter().enumerate().map(read).collect();
        } else if !json.starts_with('{') {
            let value = self.scalars.read(serde_json::from_str(json).map_err(to_fault)?, json);
            return value.map_err(|fault| fault.on_line(self.line_of(raw)));
        }
        let (entries, mut map) = (Deserializer::from_str(json).deserialize_map(Entries).map_err(to_fault)?, Map::new());
        for (index, (key, raw)) in entries.iter().enumerate() {
            let value = self.read(raw, key).map_err(|fault| duplicate_keys::prefix_path(key, fault))?;
            if map.get(key).is_some_and(|earlier| !duplicate_keys::is_harmless(name, key, earlier, &value)) {
                let earlier = entries[..index].iter().rfind(|(known, _)| known == key).map_or(raw, |(_, raw)| raw);
                let hint =
                    format!("the value on line {} would be lost: remove one or join the two", self.line_of(earlier));
                return Err(duplicate_keys::fault(key, self.line_of(raw)).with_hint(hint));
            }
            map.insert(key.clone(), value);
        }
        Ok(map.into())
    }

    fn line_of(&self, raw: &RawValue) -> u32 {
        self.line + text::line_at(self.json.as_bytes(), raw.get().as_ptr().addr() - self.json.as_ptr().addr()) - 1
    }
}

/// Collects a map's entries, including duplicates.
struct Entries;

impl<'a> Visitor<'a> for Entries {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn syntax_fault(error: &serde_json::Error, first_line: u32) -> Fault {
    let message = error.to_string();
    let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
    Fault::new(format!("this is not valid JSON: {problem} (column {})", error.column()))
        .on_line(first_line.saturating_add(u32::try_from(error.line()).unwrap_or(u32::MAX)) - 1)
}

/// The size of a JSON text, measured before it is parsed.
pub(crate) struct JsonSize {
    pub(crate) depth: usize,
    /// Counts keys too.
    values: usize,
    keys: usize,
}

impl JsonSize {
    pub(crate) fn of(json: &[u8]) -> Self {
        let (mut extent, mut depth, mut in_string) = (Self { depth: 0, values: 1, keys: 0 }, 0_usize, false);
        let mut bytes = json.iter();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => drop(bytes.next()),
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'{' | b'[' => (depth, extent.values) = (depth + 1, extent.values + 1),
                b'}' | b']' => depth = depth.saturating_sub(1),
                b',' => extent.values += 1,
                b':' => (extent.keys, extent.values) = (extent.keys + 1, extent.values + 1),
                _ => {}
            }
            extent.depth = extent.depth.max(depth);
        }
        extent
    }
}

/// `3.0` reaches the API as `3` when kubectl sends it.
fn whole_floats_to_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(entries) => entries.values_mut().for_each(whole_floats_to_integers),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().and_then(scalar::number).unwrap_or_default();
        }
        _ => {}
    }
}
