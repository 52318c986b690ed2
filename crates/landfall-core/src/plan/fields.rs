//! Operations on `managedFields` sets (FieldsV1), and a local model of server-side apply.

use std::fmt;

use serde_json::{Value, json};

use crate::field::Field;

/// One path element in a `managedFields` set.
pub(super) enum Part<'a> {
    Key(&'a str),
    /// The list entry with this key or, in a set, this value.
    Entry(Value),
}

impl<'a> Part<'a> {
    /// `None` for `.`, which means that the parent itself is owned.
    pub(super) fn parse(step: &'a str) -> Option<Self> {
        match step.split_once(':')? {
            ("f", key) => Some(Self::Key(key)),
            (_, key) => serde_json::from_str(key).ok().map(Self::Entry),
        }
    }

    pub(super) fn of<'v>(&self, parent: Field<'v>) -> Field<'v> {
        match self {
            Self::Key(key) => parent.key(key),
            Self::Entry(key) => parent.items().find(|item| has_key(*item, key)).unwrap_or(Field::ABSENT),
        }
    }
}

/// Whether a set contains this field itself, and not only fields inside it.
pub(super) fn is_member(owned: Field<'_>) -> bool {
    owned.key(".").exists() || owned.exists() && owned.entries().next().is_none()
}

/// A field's path, as the keys of a `managedFields` set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    pub(super) fn of_keys(keys: &[&str]) -> Self {
        keys.iter().fold(Self::default(), |path, key| path.key(key))
    }

    pub(super) fn key(&self, key: &str) -> Self {
        self.step(&format!("f:{key}"))
    }

    pub(super) fn step(&self, step: &str) -> Self {
        Self(self.0.iter().cloned().chain([step.to_owned()]).collect())
    }

    pub(super) fn is_in(&self, owned: &Value) -> bool {
        self.0.iter().fold(Field(owned), |owned, step| owned.key(step)).exists()
    }

    pub(super) fn add_to(&self, owned: &mut Value) {
        let steps: Vec<&str> = self.0.iter().map(String::as_str).chain(["."]).collect();
        crate::field::set(owned, &steps, json!({}));
    }

    /// Removes the field and its children from the set, and any parents that this leaves empty.
    pub(super) fn remove_from(&self, owned: &mut Value) {
        fn remove(owned: &mut Value, steps: &[String]) {
            let (Some((step, rest)), Value::Object(entries)) = (steps.split_first(), owned) else { return };
            let Some(inner) =
                entries.get_mut(step).filter(|inner| rest.first().is_none_or(|next| inner.get(next).is_some()))
            else {
                return;
            };
            remove(inner, rest);
            if rest.is_empty() || Field(inner).entries().all(|(left, _)| left == "." && step.starts_with("f:")) {
                entries.remove(step);
            }
        }
        remove(owned, &self.0);
    }
}

/// The API server's format in conflict messages: `spec.ports[port=80,protocol="TCP"].name`.
impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |part| match part {
            Part::Key(key) => format!(".{key}"),
            Part::Entry(Value::Object(key)) => {
                format!("[{}]", key.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(","))
            }
            Part::Entry(value) => format!("[={value}]"),
        };
        let path: String = self.0.iter().filter_map(|step| Part::parse(step)).map(describe).collect();
        formatter.write_str(path.trim_start_matches('.'))
    }
}

/// Removes what a server-side apply would: the fields in `owned` that `desired` does not set and that are not in
/// `shared`. A map is removed whole, with its defaults, unless another manager owns a field in it.
pub(super) fn drop_unwanted(value: &mut Value, owned: Field<'_>, shared: Field<'_>, desired: Field<'_>) {
    for (step, inner) in owned.entries() {
        let Some(part) = Part::parse(step) else { continue };
        let (shared, desired) = (shared.key(step), part.of(desired));
        match (&part, &mut *value) {
            (Part::Key(key), Value::Object(entries)) if !desired.exists() && !shared.exists() => {
                entries.remove(*key);
            }
            (Part::Key(key), Value::Object(entries)) => {
                entries.get_mut(*key).into_iter().for_each(|field| drop_unwanted(field, inner, shared, desired));
            }
            (Part::Entry(key), Value::Array(items)) if !desired.exists() && !is_member(shared) => {
                items.retain(|item| !has_key(Field(item), key));
            }
            (Part::Entry(key), Value::Array(items)) => {
                let desired = desired.present().unwrap_or(Field(key));
                let item = items.iter_mut().find(|item| has_key(Field(item), key));
                item.into_iter().for_each(|item| drop_unwanted(item, inner, shared, desired));
            }
            _ => {}
        }
    }
}

/// A key field that the entry omits counts as defaulted. A port's protocol defaults to TCP.
pub(super) fn has_key(item: Field<'_>, key: &Value) -> bool {
    let matches = |(name, part): (&str, Field<'_>)| match item.key(name).present() {
        Some(own) => own == part,
        None => name != "protocol" || part.text() == "TCP",
    };
    if key.is_object() { Field(key).entries().all(matches) } else { item.0 == key }
}

/// The key of a list entry, using the same key fields as `example`.
pub(super) fn key_of(item: Field<'_>, example: &Value) -> Value {
    match example {
        Value::Object(names) => names.keys().map(|name| (name.clone(), item.key(name).0.clone())).collect(),
        _ => item.0.clone(),
    }
}

/// The part of `live` that is in the set `owned`, and that `desired` sets but `previous` did not.
pub(super) fn newly_set(live: Field<'_>, owned: Field<'_>, desired: Field<'_>, previous: Field<'_>) -> Option<Value> {
    if !live.exists() || !desired.exists() || owned.entries().next().is_none() {
        return (live.exists() && desired.exists() && !previous.exists()).then(|| live.0.clone());
    }
    let (mut entries, mut items) = (serde_json::Map::new(), Vec::new());
    for (step, inner) in owned.entries() {
        if let Some(key) = step.strip_prefix("f:") {
            entries.extend(
                newly_set(live.key(key), inner, desired.key(key), previous.key(key)).map(|part| (key.to_owned(), part)),
            );
        } else if let Some(key) = step.strip_prefix("k:").and_then(|key| serde_json::from_str::<Value>(key).ok()) {
            let [live, desired, previous] = [live, desired, previous]
                .map(|list| list.items().find(|item| has_key(*item, &key)).unwrap_or(Field::ABSENT));
            items.extend(newly_set(live, inner, desired, previous).map(|mut item| {
                overlay(&mut item, Field(&key), Field::ABSENT);
                item
            }));
        }
    }
    (!items.is_empty()).then(|| items.into()).or((!entries.is_empty()).then(|| entries.into()))
}

/// The values of `live` at the paths that `desired` sets. A list counts as one value.
pub(crate) fn project(live: Field<'_>, desired: Field<'_>) -> Value {
    if desired.entries().next().is_none() || !live.0.is_object() {
        return live.0.clone();
    }
    Value::Object(desired.entries().map(|(key, inner)| (key.to_owned(), project(live.key(key), inner))).collect())
}

/// Merges `desired` into `value` like a server-side apply. The set `owned` shows which maps and lists are atomic, and
/// the merge keys of the other lists.
pub(super) fn overlay(value: &mut Value, desired: Field<'_>, owned: Field<'_>) {
    let is_atomic = owned.exists() && owned.entries().next().is_none();
    let keys = || {
        owned.entries().filter_map(|(step, inner)| match Part::parse(step)? {
            Part::Entry(key) => Some((key, inner)),
            Part::Key(_) => None,
        })
    };
    match (&mut *value, desired.0, keys().next()) {
        (Value::Object(entries), Value::Object(_), _) if !is_atomic => {
            for (key, inner) in desired.entries() {
                overlay(entries.entry(key).or_insert(Value::Null), inner, owned.key(&format!("f:{key}")));
            }
        }
        (Value::Array(items), Value::Array(_), Some((example, _))) => {
            for wanted in desired.items() {
                let owned = keys().find(|(key, _)| has_key(wanted, key)).map_or(Field::ABSENT, |(_, inner)| inner);
                match items.iter_mut().find(|item| has_key(wanted, &key_of(Field(item), &example))) {
                    Some(item) => overlay(item, wanted, owned),
                    None => items.push(wanted.0.clone()),
                }
            }
        }
        // The server would fill the same defaults in again.
        (Value::Array(items), Value::Array(wanted), None)
            if items.len() == wanted.len()
                && desired.items().zip(&*items).all(|(wanted, item)| wanted.is_part_of(Field(item))) => {}
        (_, other, _) => *value = other.clone(),
    }
}
