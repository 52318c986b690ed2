//! Template values from files, flags and the environment.

use std::collections::HashMap;
use std::fmt;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::operands::RESERVED;
use super::spelled;
use crate::fault::Fault;
use crate::field;
use crate::input::limits::Budget;
use crate::input::scalar::Scalars;
use crate::input::{duplicate_keys, json, parse_documents};

/// Values for templates. Later values override earlier ones, and maps are merged.
///
/// No fault quotes a value.
#[derive(Clone)]
pub struct Values {
    /// Numbers and booleans are in the form of [`Scalars::Spelled`].
    pub(super) map: Value,
    pub(super) hint_for_undefined: &'static str,
}

impl Default for Values {
    fn default() -> Self {
        values_with_hint("pass it with --set, --set-json, --values or --env-prefix, or give it a | default(…)")
    }
}

/// Empty values. `hint_for_undefined` tells the user how to supply a missing one.
pub fn values_with_hint(hint_for_undefined: &'static str) -> Values {
    Values { map: json!({}), hint_for_undefined }
}

impl Values {
    /// Sets a string value. A dotted name, like `image.tag`, sets a field of a map.
    pub fn set(self, name: &str, text: &str) -> Result<Self, Fault> {
        self.put(name, text.into())
    }

    /// Like [`Self::set`], but parses the value as JSON.
    pub fn set_json(self, name: &str, json: &str) -> Result<Self, Fault> {
        let to_fault = |error: serde_json::Error| {
            Fault::new(format!("the value of {name} is not JSON (column {})", error.column()))
                .with_hint("text needs double quotes, or --set")
        };
        let raw: &RawValue = serde_json::from_str(json).map_err(to_fault)?;
        let document = json::document(raw, 1, Scalars::Spelled, &mut Budget::default());
        let document = document.map_err(|fault| Fault { line: None, ..duplicate_keys::prefix_path(name, fault) })?;
        self.put(name, document.value)
    }

    /// Merges in the values of a YAML or JSON map. `file` is only the name to show in faults.
    pub fn read(mut self, file: &str, bytes: &[u8]) -> Result<Self, Fault> {
        let documents = parse_documents(bytes, Scalars::Spelled, &mut Budget::default());
        for document in documents.map_err(|fault| fault.in_file(file))? {
            if !document.value.is_object() {
                let fault = Fault::new("this is not a map of names to values").in_file(file);
                return Err(fault.on_line(document.lines.line).with_hint("write each value as name: value"));
            }
            merge(&mut self.map, document.value);
        }
        Ok(self)
    }

    /// Sets each variable whose name starts with `prefix`, as a string under its full name in lower case.
    pub fn set_prefixed(
        mut self,
        prefix: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Fault> {
        if prefix.is_empty() {
            return Err(
                Fault::new("an empty prefix would pass the whole environment").with_hint("write it like KERNEL_")
            );
        }
        let mut seen = HashMap::new();
        for (name, text) in variables.into_iter().filter(|(name, _)| name.starts_with(prefix)) {
            let earlier = seen.insert(name.to_lowercase(), name.clone());
            if let Some(earlier) = earlier.filter(|earlier| *earlier != name && self.map[name.to_lowercase()] != text) {
                let fault = Fault::new(format!("the variables {earlier} and {name} differ only in case"));
                return Err(fault.with_hint("unset one of them"));
            }
            self.map[name.to_lowercase()] = text.into();
        }
        Ok(self)
    }

    pub(super) fn to_jinja(&self) -> minijinja::Value {
        let entries = self.map.as_object().into_iter().flatten().filter(|(name, _)| !name.starts_with(RESERVED));
        minijinja::Value::from_pairs(entries.map(|(name, value)| (name, spelled::to_jinja(value))))
    }

    fn put(mut self, name: &str, value: Value) -> Result<Self, Fault> {
        let path: Vec<&str> = name.split('.').collect();
        let is_a_variable = path[0].starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && path[0].chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_a_variable || path.contains(&"") || path.len() > 32 {
            return Err(Fault::new("a value's name is not a valid template variable")
                .with_hint("use letters, digits and \"_\", like image_tag or image.tag"));
        }
        field::set(&mut self.map, &path, value);
        Ok(self)
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Values").finish_non_exhaustive()
    }
}

fn merge(known: &mut Value, later: Value) {
    match (known, later) {
        (Value::Object(known), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(known.entry(key).or_insert(Value::Null), value))
        }
        (known, later) => *known = later,
    }
}
