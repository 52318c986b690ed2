//! Name validation.

use crate::fault::InvalidValue;

/// Checks for an RFC 1123 label. Namespace and release names must be one: they go into labels and other names.
pub fn dns_label(what: &str, name: &str, max_len: usize) -> Result<(), InvalidValue> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if (1..=max_len).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name {
        return Ok(());
    }
    Err(InvalidValue::new(format!(
        "{name:?} is not a valid {what} name: use up to {max_len} lower-case letters, digits and inner dashes"
    )))
}
