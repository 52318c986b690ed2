//! Converts a template value to the forms in which it goes into a manifest.

use std::fmt::{self, Write as _};
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind};
use serde_json::Value;

use super::spelled::{Spelled, plain_spelling};
use super::{NULL_AS_TEXT, invalid};
use crate::input::limits::{MAX_DEPTH, NODE_SIZE};
use crate::input::scalar;

/// Such a number may be a file mode or an image tag, and a JSON number can preserve neither.
const LEADING_ZERO: &str =
    "a number that starts with 0 would change in JSON text: put it in quotes, or write it in decimal";

#[derive(Clone, Debug)]
pub(super) struct Output {
    /// Used when the value is a whole unquoted scalar. `None` if it contains a number that would lose digits.
    pub(super) typed: Option<Value>,
    /// Used inside other text. The error says why the value has no text form.
    pub(super) text: Result<String, &'static str>,
    pub(super) size: usize,
}

/// The result of `tojson`: the value itself as a whole scalar, and its JSON inside other text.
#[derive(Debug)]
pub(super) struct Json(pub(super) Output);

impl Object for Json {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.text.as_deref().unwrap_or_default())
    }
}

impl Output {
    /// The value must have been read as `View::Filled`, which bounds its size.
    pub(super) fn of(value: &minijinja::Value) -> Result<Self, Error> {
        if let Some(Json(output)) = value.downcast_object_ref() {
            return Ok(output.clone());
        } else if let Some(text) = value.as_str() {
            return Ok(Self { typed: Some(text.into()), text: Ok(text.to_owned()), size: text.len() });
        }
        let json = Self::as_json(value)?;
        Ok(match value.downcast_object_ref::<Spelled>() {
            Some(spelled) => Self { text: Ok(spelled.spelling.clone()), ..json },
            None if value.is_none() => Self { text: Err(NULL_AS_TEXT), ..json },
            None => json,
        })
    }

    pub(super) fn as_json(value: &minijinja::Value) -> Result<Self, Error> {
        let mut writer = JsonWriter::default();
        let typed = Some(writer.write(value, 0)?).filter(|_| !writer.loses_digits);
        let size = writer.text.len() + writer.inner_values * NODE_SIZE;
        Ok(Self { typed, size, text: if writer.has_leading_zero { Err(LEADING_ZERO) } else { Ok(writer.text) } })
    }
}

/// Writes a number as it was spelled, where JSON allows that.
#[derive(Default)]
struct JsonWriter {
    text: String,
    inner_values: usize,
    loses_digits: bool,
    has_leading_zero: bool,
}

impl JsonWriter {
    fn write(&mut self, value: &minijinja::Value, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH / 2 {
            return Err(invalid(format!("a value's nesting goes past the depth limit of {} levels", MAX_DEPTH / 2)));
        }
        self.inner_values += usize::from(depth > 0);
        if let Some(Json(output)) = value.downcast_object_ref() {
            self.text += output.text.as_deref().unwrap_or_default();
            self.inner_values += output.size / NODE_SIZE;
            self.loses_digits |= output.typed.is_none();
            self.has_leading_zero |= output.text.is_err();
            return Ok(output.typed.clone().unwrap_or_default());
        }
        let spelled = value.downcast_object_ref::<Spelled>();
        let value = spelled.map_or(value, |spelled| &spelled.value);
        let json = match value.kind() {
            ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
            ValueKind::None => Value::Null,
            ValueKind::Bool => value.is_true().into(),
            ValueKind::String => value.as_str().into(),
            ValueKind::Number => {
                let plain = plain_spelling(value);
                let spelling = spelled.map_or(&plain, |spelled| &spelled.spelling);
                self.loses_digits |= scalar::loses_digits(spelling);
                self.has_leading_zero |= matches!(spelling.as_bytes(), [b'0', b'0'..=b'9', ..]);
                self.text += if spelling.parse::<serde_json::Number>().is_ok() { spelling } else { &plain };
                return plain.parse().map_err(|_| invalid("the number is not finite"));
            }
            ValueKind::Seq | ValueKind::Iterable => {
                return self.enclose(['[', ']'], value, |writer, item| writer.write(&item, depth + 1));
            }
            ValueKind::Map => {
                return self.enclose(['{', '}'], value, |writer, key| {
                    let name = Output::of(&key)?.text.map_err(invalid)?;
                    let _ = write!(writer.text, "{}:", Value::from(name.as_str()));
                    Ok((name, writer.write(&value.get_item(&key)?, depth + 1)?))
                });
            }
            _ => return Err(invalid("this is not a value that a manifest can hold")),
        };
        let _ = write!(self.text, "{json}");
        Ok(json)
    }

    fn enclose<T>(
        &mut self,
        [open, close]: [char; 2],
        value: &minijinja::Value,
        write: impl Fn(&mut Self, minijinja::Value) -> Result<T, Error>,
    ) -> Result<Value, Error>
    where
        Value: FromIterator<T>,
    {
        self.text.push(open);
        let items = value.try_iter()?.enumerate().map(|(index, item)| {
            self.text.extend((index > 0).then_some(','));
            write(self, item)
        });
        let all = items.collect();
        self.text.push(close);
        all
    }
}
