//! The filters that Landfall adds to Jinja's, and those that it changes.

use minijinja::value::Kwargs;
use minijinja::{Error, State, Value};
use sha2::{Digest, Sha256};

use super::builtins::{Builtin, table};
use super::meter::View::{Filled, Top, Typed};
use super::meter::{charge_making, check_size};
use super::slots::Slots;
use super::written::{Json, Written};
use super::{invalid, spelled};
use crate::input::limits::Budget;
use crate::input::parse_documents;
use crate::input::scalar::Scalars;
use crate::name::dns_label;
use crate::secrets;

const LONGEST_NAME: usize = 63;
const HASH_LENGTH: usize = 12;

pub(super) fn own(slots: &Slots) -> Vec<Builtin> {
    let slots = slots.clone();
    table! {
        // A value is text already, and nothing can make it markup.
        [Top, Top] => { "safe e escape": |value: Value| value }
        [Top, Typed] => {
            "indent": move |state: &State<'_, '_>, value: Value, width: Option<usize>, first: Option<bool>, named: Kwargs| {
                let width = width.or(named.get("width")?).unwrap_or(4).min(200);
                // A value's lines need no indenting: only the template's own do.
                indent(&slots.stand_in_for(state, &value)?, width, first.or(named.get("first")?) == Some(true))
            },
        }
        [Typed, Typed] => { "bool": to_bool }
        [Filled, Typed] => {
            "quote": |value: Value| to_text(&value),
            "dns_name": |value: Value| to_text(&value).map(|text| dns_name(&text)),
            "b64encode": |value: Value| to_text(&value).map(|text| secrets::encode(text.as_bytes())),
            "from_json from_yaml": structure,
            "tojson to_json": to_json,
        }
    }
}

fn to_text(value: &Value) -> Result<String, Error> {
    Written::of(value)?.text.map_err(invalid)
}

fn to_json(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    let written = Written::as_json(&value)?;
    charge_making(state, 2 * written.size).map(|()| Value::from_object(Json(written)))
}

/// Jinja takes any text but the empty one for true.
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

fn structure(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    let text = if value.is_none() { String::new() } else { to_text(&value)? };
    let mut budget = Budget::default();
    let documents = parse_documents(text.as_bytes(), Scalars::Spelled, &mut budget);
    charge_making(state, 2 * budget.size())?;
    let problem = "the value is not one document of JSON or YAML";
    match documents.as_deref() {
        Ok([]) => Ok(Value::from(())),
        Ok([document]) => Ok(spelled::for_a_template(&document.value)),
        Ok(_) => Err(invalid(problem)),
        Err(fault) => Err(invalid(format!("{problem}: {fault}"))),
    }
}

/// A valid name stays as it is. Any other text is cut down to one, and ends with its own hash so that it stays distinct.
pub fn dns_name(text: &str) -> String {
    let looks_hashed = text
        .rsplit_once("-x")
        .is_some_and(|(_, end)| end.len() == HASH_LENGTH && end.chars().all(|c| c.is_ascii_hexdigit()));
    // A Service's name must start with a letter.
    if dns_label("", text, LONGEST_NAME).is_ok() && text.starts_with(|c: char| c.is_ascii_lowercase()) && !looks_hashed
    {
        return text.to_owned();
    }
    let lower = text.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    if !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
        stem.insert(0, 'n');
    }
    stem.truncate(LONGEST_NAME - HASH_LENGTH - 2);
    let hash: String = Sha256::digest(text)[..HASH_LENGTH / 2].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}-x{hash}", stem.trim_end_matches('-'))
}
