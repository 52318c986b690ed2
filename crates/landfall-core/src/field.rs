//! Reading fields of JSON objects whose shape is not guaranteed.

use jiff::Timestamp;
use serde_json::{Map, Value};

/// A field of an object. One that is absent or has the wrong type reads as empty.
///
/// The judge uses this instead of generated types, so that one binary works with every Kubernetes version, with custom
/// resources, and with saved objects that lack fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<'a>(pub &'a Value);

impl<'a> Field<'a> {
    pub const ABSENT: Field<'static> = Field(&Value::Null);

    /// Follows a path of keys separated by dots.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::key)
    }

    /// Follows one key, which may contain dots.
    pub fn key(self, key: &str) -> Self {
        self.0.get(key).map_or(Field::ABSENT, Field)
    }

    /// Null counts as absent.
    pub fn exists(self) -> bool {
        !self.0.is_null()
    }

    pub fn present(self) -> Option<Self> {
        self.exists().then_some(self)
    }

    pub fn text(self) -> &'a str {
        self.0.as_str().unwrap_or_default()
    }

    pub fn nonempty(self) -> Option<&'a str> {
        self.0.as_str().filter(|text| !text.is_empty())
    }

    pub fn int(self) -> Option<i64> {
        self.0.as_i64()
    }

    /// The API server omits a counter that is zero.
    pub fn count(self) -> u32 {
        self.count_or(0)
    }

    pub fn count_or(self, default: u32) -> u32 {
        self.int().map_or(default, |number| u32::try_from(number.max(0)).unwrap_or(u32::MAX))
    }

    pub fn is_true(self) -> bool {
        self.0.as_bool() == Some(true)
    }

    pub fn time(self) -> Option<Timestamp> {
        self.0.as_str()?.parse().ok()
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> + Clone {
        self.0.as_array().into_iter().flatten().map(Field)
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.0.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), Field(value)))
    }

    /// The first list item whose `key` equals `text`.
    pub fn find(self, key: &str, text: &str) -> Option<Self> {
        self.items().find(|item| item.key(key).text() == text)
    }

    /// Whether this is a recursive subset of `whole`.
    pub fn is_part_of(self, whole: Field<'_>) -> bool {
        match self.0 {
            Value::Null => true,
            Value::Object(_) => self.entries().all(|(key, value)| value.is_part_of(whole.key(key))),
            Value::Array(_) => self.items().all(|item| whole.items().any(|other| item.is_part_of(other))),
            scalar => scalar == whole.0,
        }
    }

    /// Whether the two are equal, ignoring timestamps.
    pub fn eq_ignoring_timestamps(self, other: Field<'_>) -> bool {
        match (self.0, other.0) {
            (Value::Object(own), Value::Object(others)) => own
                .keys()
                .chain(others.keys().filter(|key| !own.contains_key(*key)))
                .all(|key| self.key(key).eq_ignoring_timestamps(other.key(key))),
            (Value::Array(own), Value::Array(others)) => {
                own.len() == others.len() && self.items().zip(other.items()).all(|(a, b)| a.eq_ignoring_timestamps(b))
            }
            _ => self.0 == other.0 || [self, other].iter().all(|each| !each.exists() || each.time().is_some()),
        }
    }
}

/// Creates missing parent maps, and overwrites a parent that is not a map.
pub fn set(value: &mut Value, path: &[&str], new: Value) {
    let Some((key, rest)) = path.split_first() else {
        *value = new;
        return;
    };
    if !value.is_object() {
        *value = Value::Object(Map::new());
    }
    set(&mut value[*key], rest, new);
}

pub fn remove(value: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents.iter().try_fold(value, |value, key| value.get_mut(*key))?.as_object_mut()?.remove(*last)
}
