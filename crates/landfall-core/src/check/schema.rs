//! Validates a custom resource against a CRD that is not applied yet.

use serde_json::Value;

use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::object::Object;
use crate::resource::served_version;
use crate::wording::{closest, listed};

/// Finds unknown and missing fields, wrong types, and values outside an enum. The API server checks the rest.
pub fn schema_faults(manifest: &Manifest, crd: &Object) -> Vec<Fault> {
    let mut faults = Vec::new();
    if let Some(version) = served_version(crd, &manifest.object.reference()) {
        check(manifest, manifest.object.root(), version.at("schema.openAPIV3Schema"), "", &mut faults);
    }
    faults
}

fn check(manifest: &Manifest, value: Field<'_>, schema: Field<'_>, path: &str, faults: &mut Vec<Fault>) {
    let expected = schema.key("type").text();
    let fits = match value.0 {
        Value::Null => return,
        Value::Bool(_) => expected == "boolean",
        Value::Number(number) => expected == "number" || expected == "integer" && !number.is_f64(),
        Value::String(_) => expected == "string",
        Value::Array(_) => expected == "array",
        Value::Object(_) => expected == "object",
    };
    if !fits && !expected.is_empty() {
        return faults.push(manifest.fault(path, format!("must be of type {expected}")));
    }
    let allowed = schema.key("enum");
    if allowed.exists() && !allowed.items().any(|option| option == value) {
        faults.push(manifest.fault(path, format!("must be one of {}", listed(allowed.items().map(|option| option.0)))));
    }
    for (index, item) in value.items().enumerate() {
        check(manifest, item, schema.key("items"), &format!("{path}[{index}]"), faults);
    }
    if value.0.is_object() && schema.exists() {
        check_fields(manifest, value, schema, path, faults);
    }
}

fn check_fields(manifest: &Manifest, value: Field<'_>, schema: Field<'_>, path: &str, faults: &mut Vec<Fault>) {
    let (properties, others) = (schema.key("properties"), schema.key("additionalProperties"));
    let is_resource = path.is_empty() || schema.key("x-kubernetes-embedded-resource").is_true();
    let is_standard = |key: &str| is_resource && matches!(key, "apiVersion" | "kind" | "metadata");
    for (key, field) in value.entries().filter(|(key, _)| !is_standard(key)) {
        let path = format!("{path}.{key}");
        match properties.key(key).present().or(others.present().filter(|others| others.0 != &Value::Bool(false))) {
            Some(schema) => check(manifest, field, schema, &path, faults),
            None if schema.key("x-kubernetes-preserve-unknown-fields").is_true() => {}
            None => {
                let hint = match closest(key, properties.entries().map(|(name, _)| name)) {
                    Some(name) => format!("did you mean {name}?"),
                    None => "remove it, or add it to the CRD's schema".to_owned(),
                };
                faults.push(manifest.fault(&path, "unknown field").with_hint(hint));
            }
        }
    }
    let required = schema.key("required").items().map(Field::text);
    for key in required.filter(|key| !value.key(key).exists() && !properties.key(key).key("default").exists()) {
        faults.push(manifest.fault(&format!("{path}.{key}"), "is required"));
    }
}
