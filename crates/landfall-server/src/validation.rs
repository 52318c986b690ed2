//! Deserializing requests and the configuration, with errors that name the field.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use landfall_core::duration;
use landfall_core::fault::InvalidValue;
use landfall_core::wording::cut;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// It never quotes a value of the wrong type, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FieldError {
    pub(crate) field: String,
    pub(crate) message: String,
}

impl FieldError {
    pub(crate) fn new(field: impl Into<String>, message: impl Display) -> Self {
        Self { field: cut(&field.into(), 300), message: cut(&message.to_string(), 1000) }
    }
}

pub(crate) fn read<'de, T: Deserialize<'de>>(source: impl Deserializer<'de>) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, words) = (error.path().to_string(), error.inner().to_string());
        let path = path.trim_start_matches('.');
        if let Some(name) = words.strip_prefix("missing field `") {
            return FieldError::new(
                format!("{path}.{}", name.trim_end_matches('`')).trim_start_matches('.'),
                "is missing",
            );
        }
        let message = match words.rsplit_once(", expected ") {
            Some((_, known)) if words.starts_with("unknown field") => format!("there is no such field; write {known}"),
            Some((_, wanted)) if words.starts_with("invalid ") || words.starts_with("unknown variant") => {
                let is_quoted = words.starts_with("invalid type: string") && in_plain_words(wanted).contains("number");
                format!("must be {}{}", in_plain_words(wanted), if is_quoted { ", without quotes" } else { "" })
            }
            _ => words,
        };
        FieldError::new(path, message.replace('`', ""))
    })
}

fn in_plain_words(wanted: &str) -> &str {
    match wanted {
        "a string" => "text",
        "a sequence" => "a list",
        "a boolean" => "true or false",
        "u8" => "a whole number from 0 to 255",
        "a nonzero u16" => "a whole number from 1 to 65535",
        _ if wanted.starts_with("struct ") => "a map",
        _ if wanted.starts_with("a nonzero") => "a whole number above 0",
        "u32" | "u64" | "usize" | "i64" => "a whole number",
        other => other,
    }
}

/// A value that is parsed with `FromStr` from a string or a bare number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parsed<T>(pub(crate) T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match Value::deserialize(source)? {
            Value::String(text) => text.parse().map(Self).map_err(D::Error::custom),
            Value::Number(number) => number.to_string().parse().map(Self).map_err(D::Error::custom),
            _ => Err(D::Error::custom("must be text")),
        }
    }
}

impl<T: Display> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, sink: S) -> Result<S::Ok, S::Error> {
        sink.collect_str(&self.0)
    }
}

/// A duration of a second or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(pub(crate) Duration);

impl FromStr for Span {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let span = duration::parse(text)?;
        if span.as_secs() == 0 { Err(InvalidValue::new("must be a second or more")) } else { Ok(Self(span)) }
    }
}

impl Display for Span {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.as_secs() {
            seconds if seconds % 86_400 == 0 && seconds > 86_400 => write!(formatter, "{}d", seconds / 86_400),
            seconds if seconds % 3600 == 0 => write!(formatter, "{}h", seconds / 3600),
            seconds if seconds % 60 == 0 => write!(formatter, "{}m", seconds / 60),
            seconds => write!(formatter, "{seconds}s"),
        }
    }
}
