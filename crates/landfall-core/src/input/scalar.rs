//! Resolves unquoted YAML scalars as kubectl does: YAML 1.1, as implemented by Go's library.

use serde_json::{Number, Value};

use crate::fault::Fault;

/// How a document's numbers and booleans are read.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Scalars {
    /// As kubectl does.
    #[default]
    Typed,
    /// The same, and as leniently as Helm: a chart's user cannot correct a duplicate key or a stray tag.
    OfAChart,
    /// For template values: each becomes the list `[value, source text]`. That cannot be confused with a real list,
    /// whose own numbers and booleans are wrapped in the same way.
    Spelled,
}

impl Scalars {
    pub(super) fn read(self, value: Value, spelling: &str) -> Result<Value, Fault> {
        match (self, &value) {
            (Self::Typed, Value::Number(_)) if loses_digits(spelling) => Err(too_many_digits()),
            (Self::Spelled, Value::Number(_) | Value::Bool(_)) => Ok(vec![value, spelling.into()].into()),
            _ => Ok(value),
        }
    }
}

/// Whether this is an integer that overflows 64 bits, and whose digits a float would change.
pub(super) fn loses_digits(spelling: &str) -> bool {
    const SURELY_EXACT: usize = 15;
    let is_whole = || spelling.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let digits = || spelling.trim_start_matches(['-', '+', '0']).replace('_', "");
    spelling.len() > SURELY_EXACT
        && is_whole()
        && matches!(resolve(spelling), Scalar::Float(float) if float.abs().to_string() != digits())
}

pub(super) fn too_many_digits() -> Fault {
    Fault::new("this whole number does not fit 64 bits, and would lose digits").with_hint("put it in quotes")
}

#[derive(Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(Number),
    Float(f64),
    Text,
}

pub(super) fn resolve(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') => float(text).map_or(Scalar::Text, Scalar::Float),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+') => {
            let digits = text.replace('_', "");
            integer(&digits).map(Scalar::Int).or_else(|| float(&digits).map(Scalar::Float)).unwrap_or(Scalar::Text)
        }
        _ => Scalar::Text,
    }
}

/// kubectl's conversion to JSON turns a whole float into an integer. `None` for infinity and NaN, which JSON lacks.
pub(super) fn number(float: f64) -> Option<Value> {
    match float.to_string().parse::<i64>() {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_f64(float).map(Value::Number),
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(magnitude).map(Number::from) } else { Some(magnitude.into()) }
}

fn float(text: &str) -> Option<f64> {
    let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    text.parse::<f64>().ok().filter(|float| is_decimal && float.is_finite())
}
