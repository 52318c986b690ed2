//! Checking names.

use crate::fault::InvalidValue;

/// Checks the name of a namespace or a release, which goes into labels and other names.
pub fn dns_label(what: &str, name: &str, longest: usize) -> Result<(), InvalidValue> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if (1..=longest).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name {
        return Ok(());
    }
    Err(InvalidValue::new(format!(
        "{name:?} is not a valid {what} name: use up to {longest} lower-case letters, digits and inner dashes"
    )))
}
