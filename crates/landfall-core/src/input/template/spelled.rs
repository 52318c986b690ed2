//! Numbers and booleans that keep their spelling, so that the tag `1.10` is not written as `1.1`.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{DynObject, Object, ObjectRepr, Serde};
use serde_json::Value as Json;

/// Acts as `value` in calculations and as a whole scalar, and as `spelling` inside text.
#[derive(Debug)]
pub(super) struct Spelled {
    pub(super) value: Value,
    pub(super) spelling: String,
}

impl Spelled {
    /// A number or a boolean, spelled as in JSON.
    pub(super) fn plainly(value: &Value) -> Value {
        Value::from_object(Self { value: value.clone(), spelling: plain_spelling(value) })
    }
}

impl Object for Spelled {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.value.is_true()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.value.cmp(&other.downcast_ref::<Self>()?.value))
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.spelling)
    }
}

/// Jinja would write `True`.
pub(super) fn plain_spelling(value: &Value) -> String {
    value.to_string().to_ascii_lowercase()
}

/// Converts a document that was parsed with [`Scalars::Spelled`](crate::input::scalar::Scalars).
pub(super) fn to_jinja(json: &Json) -> Value {
    match json {
        Json::Array(items) => match items.as_slice() {
            [value @ (Json::Bool(_) | Json::Number(_)), Json::String(spelling)] => {
                // `format` writes other floats with an exponent, as Python does.
                let is_moderate = |float: f64| float == 0.0 || (1e-4..1e16).contains(&float.abs());
                let has_one_form = !value.is_f64() || value.as_f64().is_some_and(is_moderate);
                let value = Value::from(Serde(value));
                let is_plain = has_one_form && plain_spelling(&value) == *spelling;
                if is_plain { value } else { Value::from_object(Spelled { value, spelling: spelling.clone() }) }
            }
            items => items.iter().map(to_jinja).collect(),
        },
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| (Value::from(key), to_jinja(value)));
            Value::from_object(entries.collect::<BTreeMap<_, _>>())
        }
        Json::String(text) => text.into(),
        _ => ().into(),
    }
}
