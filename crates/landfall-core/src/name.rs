//! Name validation, and the hashes that go into names.

use sha2::{Digest, Sha256};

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

/// The first hexadecimal digits of the SHA-256. `digits` must be even.
pub(crate) fn short_hash(data: impl AsRef<[u8]>, digits: usize) -> String {
    Sha256::digest(data).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}
