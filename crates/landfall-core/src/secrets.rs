//! Keeps Secret values out of all output.

mod causes;
mod values;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

pub use self::causes::{mask_cause, withhold_output};
pub use self::values::SecretValues;
use crate::object::Object;

pub const MASK: &str = "***";

/// The annotation in which kubectl copies the whole manifest, including a Secret's values.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn is_secret(object: &Object) -> bool {
    object.group_kind() == ("", "Secret")
}

pub fn encode(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Decodes base64 as the API server does, ignoring line breaks.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Replaces a Secret's values with [`MASK`], and leaves any other object as it is.
pub fn mask(object: &mut Object) {
    if !is_secret(object) {
        return;
    }
    for section in ["/data", "/stringData"] {
        object.map_mut(section).into_iter().flatten().for_each(|(_, value)| *value = MASK.into());
    }
    if object.annotation(LAST_APPLIED).is_some() {
        object.set(&["metadata", "annotations", LAST_APPLIED], MASK);
    }
}

/// Moves `stringData` into `data`, since server-side apply never removes a key that was sent as `stringData`.
pub fn fold_string_data(object: &mut Object) {
    if !is_secret(object) {
        return;
    }
    if let Some(Value::Object(entries)) = object.remove(&["stringData"]) {
        for (key, value) in entries {
            object.set(&["data", &key], BASE64.encode(value.as_str().unwrap_or_default()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret() -> Object {
        Object::new(json!({"apiVersion": "v1", "kind": "Secret",
            "data": {"a": "aHVudGVyMjI="}, "stringData": {"b": "first-line\nsecond-line", "c": "on"}}))
    }

    #[test]
    fn string_data_becomes_data() {
        let mut object = secret();
        fold_string_data(&mut object);
        assert_eq!(object.at("data.c").text(), "b24=");
        assert_eq!(object.at("data.a").text(), "aHVudGVyMjI=");
        assert!(!object.at("stringData").exists());
    }
}
