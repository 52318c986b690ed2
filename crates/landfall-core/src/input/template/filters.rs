//! The filters that Landfall adds to Jinja's, and those that it changes.

use minijinja::value::Kwargs;
use minijinja::{Error, State, Value};

use super::builtins::{Builtin, table};
use super::meter::View::{Filled, Top, Typed};
use super::meter::{charge_producing, check_size};
use super::output::{Json, Output};
use super::placeholders::Placeholders;
use super::{invalid, spelled};
use crate::input::limits::Budget;
use crate::input::parse_documents;
use crate::input::scalar::Scalars;
use crate::name::{dns_label, short_hash};
use crate::secrets;

const MAX_NAME_LEN: usize = 63;
const HASH_LENGTH: usize = 12;

pub(super) fn custom(placeholders: &Placeholders) -> Vec<Builtin> {
    let placeholders = placeholders.clone();
    table! {
        // Values need no escaping, and no filter may turn one into template text.
        [Top, Top] => { "safe e escape": |value: Value| value }
        [Top, Typed] => {
            "indent": move |state: &State<'_, '_>, value: Value, width: Option<usize>, first: Option<bool>,
                            named: Kwargs| {
                let width = width.or(named.get("width")?).unwrap_or(4).min(200);
                // Only the template's own lines need indenting, not those inside a value.
                let text = placeholders.placeholder_for(state, &value)?;
                indent(&text, width, first.or(named.get("first")?) == Some(true))
            },
        }
        [Typed, Typed] => { "bool": to_bool }
        [Filled, Typed] => {
            "quote": |value: Value| to_text(&value),
            "dns_name": |value: Value| to_text(&value).map(|text| dns_name(&text)),
            "b64encode": |value: Value| to_text(&value).map(|text| secrets::encode(text.as_bytes())),
            "from_json from_yaml": from_yaml,
            "tojson to_json": to_json,
        }
    }
}

fn to_text(value: &Value) -> Result<String, Error> {
    Output::of(value)?.text.map_err(invalid)
}

fn to_json(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    let output = Output::as_json(&value)?;
    charge_producing(state, 2 * output.size).map(|()| Value::from_object(Json(output)))
}

/// Jinja treats every non-empty string as true.
fn to_bool(value: Value) -> Result<bool, Error> {
    match value.to_string().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" | "" => Ok(false),
        _ => Err(invalid("| bool takes true, false, yes, no, on, off, 1 or 0")),
    }
}

fn indent(text: &str, width: usize, starts_indented: bool) -> Result<Value, Error> {
    check_size(text.len() + text.matches('\n').count() * width)?;
    let margin = " ".repeat(width);
    let lead = if starts_indented { margin.as_str() } else { "" };
    Ok(Value::from_safe_string(format!("{lead}{}", text.trim_end_matches('\n').replace('\n', &format!("\n{margin}")))))
}

fn from_yaml(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    let text = if value.is_none() { String::new() } else { to_text(&value)? };
    let mut budget = Budget::default();
    let documents = parse_documents(text.as_bytes(), Scalars::Spelled, &mut budget);
    charge_producing(state, 2 * budget.size())?;
    let problem = "the value is not one document of JSON or YAML";
    match documents.as_deref() {
        Ok([]) => Ok(Value::from(())),
        Ok([document]) => Ok(spelled::to_jinja(&document.value)),
        Ok(_) => Err(invalid(problem)),
        Err(fault) => Err(invalid(format!("{problem}: {fault}"))),
    }
}

/// Returns a valid DNS label unchanged. Other text is sanitised, and gets a hash suffix to keep it distinct.
pub fn dns_name(text: &str) -> String {
    let looks_hashed = text
        .rsplit_once("-x")
        .is_some_and(|(_, end)| end.len() == HASH_LENGTH && end.chars().all(|c| c.is_ascii_hexdigit()));
    // A Service's name must start with a letter.
    if dns_label("", text, MAX_NAME_LEN).is_ok() && text.starts_with(|c: char| c.is_ascii_lowercase()) && !looks_hashed
    {
        return text.to_owned();
    }
    let lower = text.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    if !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
        stem.insert(0, 'n');
    }
    stem.truncate(MAX_NAME_LEN - HASH_LENGTH - 2);
    format!("{}-x{}", stem.trim_end_matches('-'), short_hash(text, HASH_LENGTH))
}
