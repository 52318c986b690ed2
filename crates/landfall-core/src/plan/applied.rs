//! The annotation that records which fields the last applied manifest set.
//!
//! `managedFields` cannot tell: a hand edit takes the field from Landfall, and then looks like an addition by hand. The
//! annotation is written with the object, so it is correct even if Landfall is killed, and needs no release.

use serde_json::Value;

use crate::field::{self, Field};
use crate::object::Object;
use crate::secrets::{self, LAST_APPLIED};

pub(super) const APPLIED: &str = "landfall.dev/applied-fields";
/// A larger record is omitted. A CRD's schema can take megabytes.
const MAX_RECORD_LEN: usize = 16 << 10;
/// The API server's limit on the total size of an object's annotations.
const ANNOTATIONS_LIMIT: usize = 256 << 10;
/// The longest object name. Longer values are not worth recording.
const MAX_VALUE_LEN: usize = 253;

/// Annotates `desired` with the fields that `manifest` sets.
pub fn record(desired: &mut Object, manifest: &Object) {
    if let Some(record) = record_of(manifest) {
        desired.set(&["metadata", "annotations", APPLIED], record);
    }
}

/// Copies the annotation from `live`, so that it does not show up as a change in a dry run.
pub fn keep(desired: &mut Object, live: &Object) {
    if let Some(record) = live.annotation(APPLIED) {
        desired.set(&["metadata", "annotations", APPLIED], record);
    }
}

pub fn is_outdated(manifest: &Object, live: &Object) -> bool {
    live.annotation(APPLIED).is_some_and(|record| record_of(manifest).as_deref() != Some(record))
}

/// The fields that the last applied manifest set, from Landfall's annotation or else kubectl's.
pub(super) fn fields(live: &Object) -> Value {
    let parse = |key| serde_json::from_str(live.annotation(key)?).ok();
    parse(APPLIED).or_else(|| parse(LAST_APPLIED).map(|manifest| fields_of(&Object::new(manifest)))).unwrap_or_default()
}

fn record_of(manifest: &Object) -> Option<String> {
    let record = fields_of(manifest).to_string();
    let annotations = manifest.at("metadata.annotations").entries();
    let others: usize = annotations.map(|(key, value)| key.len() + value.text().len()).sum();
    (record.len() <= MAX_RECORD_LEN && others + 2 * MAX_RECORD_LEN <= ANNOTATIONS_LIMIT).then_some(record)
}

fn fields_of(manifest: &Object) -> Value {
    let mut manifest = manifest.clone();
    super::unmark(&mut manifest);
    super::restart::set_token(&mut manifest, None);
    super::exported::drop_empty_metadata(&mut manifest);
    let mut fields = outline(manifest.root(), false);
    // Users remove replicas or a Secret's key from the manifest in order to keep a value that was set by hand.
    let secret = secrets::is_secret(&manifest).then_some(["data", "stringData"]);
    let omitted = ["apiVersion", "kind", "metadata.name", "metadata.namespace", "spec.replicas"];
    for path in omitted.into_iter().chain(secret.into_iter().flatten()) {
        field::remove(&mut fields, &path.split('.').collect::<Vec<_>>());
    }
    fields
}

/// The structure of a value, with 0 for each leaf. List entries keep their short values, which identify them.
pub(super) fn outline(value: Field<'_>, is_in_a_list: bool) -> Value {
    match value.0 {
        Value::Object(_) => {
            let set = value.entries().filter(|(_, inner)| inner.exists());
            set.map(|(key, inner)| (key, outline(inner, is_in_a_list))).collect()
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            value.items().map(|item| outline(item, true)).collect()
        }
        Value::Array(_) => 0.into(),
        scalar if is_in_a_list && value.text().len() <= MAX_VALUE_LEN => scalar.clone(),
        _ => 0.into(),
    }
}
