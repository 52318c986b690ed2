//! Picking an object apart by who owns its fields, or by what a file sets.

use serde_json::Value;

use crate::field::Field;

/// Removes from `value` the fields in the managed-fields set `owned` that `desired` does not set.
///
/// A client-side apply also owns what the server defaulted, which would come back. `written` is then what its file
/// said, and only that is removed.
pub(super) fn drop_unwanted(value: &mut Value, owned: Field<'_>, desired: Field<'_>, written: Option<Field<'_>>) {
    let was_written = |written: Option<Field<'_>>| written.is_none_or(Field::exists);
    for (step, inner) in owned.entries() {
        match (step.split_once(':'), &mut *value) {
            (Some(("f", key)), Value::Object(entries)) => {
                let (desired, written) = (desired.key(key), written.map(|written| written.key(key)));
                let Some(field) = entries.get_mut(key) else { continue };
                if !desired.exists() && was_written(written) && is_wholly(field, inner) {
                    entries.remove(key);
                } else {
                    drop_unwanted(field, inner, desired, written);
                }
            }
            (Some((form @ ("k" | "v"), key)), Value::Array(items)) => {
                let Ok(key) = serde_json::from_str::<Value>(key) else { continue };
                let is_it = |item: &Field<'_>| if form == "k" { has_key(*item, &key) } else { item.0 == &key };
                let Some(index) = items.iter().position(|item| is_it(&Field(item))) else { continue };
                let written = written.map(|written| written.items().find(is_it).unwrap_or(Field::ABSENT));
                match desired.items().find(is_it) {
                    Some(desired) => drop_unwanted(&mut items[index], inner, desired, written),
                    None if was_written(written) => drop(items.remove(index)),
                    None => {}
                }
            }
            _ => {}
        }
    }
}

/// A part of the key that an item leaves out, such as a port's protocol, was defaulted.
fn has_key(item: Field<'_>, key: &Value) -> bool {
    Field(key).entries().all(|(name, part)| item.key(name).present().is_none_or(|own| own == part))
}

/// The part of `live` that is in the managed-fields set `owned`, and that `desired` sets while `previous` did not.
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
                overlay(&mut item, Field(&key));
                item
            }));
        }
    }
    (!items.is_empty()).then(|| items.into()).or((!entries.is_empty()).then(|| entries.into()))
}

/// Whether `owned` covers all that is directly in `value`.
fn is_wholly(value: &Value, owned: Field<'_>) -> bool {
    let steps = owned.entries().filter(|(step, _)| *step != ".").count();
    match value {
        _ if owned.entries().next().is_none() => true,
        Value::Object(entries) => entries
            .iter()
            .all(|(key, inner)| owned.key(&format!("f:{key}")).present().is_some_and(|owned| is_wholly(inner, owned))),
        Value::Array(items) => steps >= items.len(),
        _ => true,
    }
}

/// What `live` holds in the places that `desired` sets. A list is one place.
pub(crate) fn project(live: Field<'_>, desired: Field<'_>) -> Value {
    if desired.entries().next().is_none() || !live.0.is_object() {
        return live.0.clone();
    }
    Value::Object(desired.entries().map(|(key, inner)| (key.to_owned(), project(live.key(key), inner))).collect())
}

/// Lays `desired` over `value`: a guess at an apply's result, where no dry run can give it.
pub(super) fn overlay(value: &mut Value, desired: Field<'_>) {
    match (&mut *value, desired.0) {
        (Value::Object(entries), Value::Object(_)) => {
            desired.entries().for_each(|(key, inner)| overlay(entries.entry(key).or_insert(Value::Null), inner));
        }
        (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => {
            items.iter_mut().zip(desired.items()).for_each(|(item, inner)| overlay(item, inner));
        }
        (_, other) => *value = other.clone(),
    }
}
