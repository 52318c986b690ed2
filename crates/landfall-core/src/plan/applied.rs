//! The annotation that records which fields the last applied manifest set.
//!
//! Managed fields cannot tell: an edit by hand takes a field from Landfall, and it then looks as if it had been added by
//! hand. The annotation is written with the object, so it is right after a kill, and without a release too.

use serde_json::Value;

use crate::field::{self, Field};
use crate::object::Object;
use crate::secrets::{self, LAST_APPLIED};

pub(super) const APPLIED: &str = "landfall.dev/applied-fields";
/// A CRD's schema can be megabytes, and goes without.
const LONGEST_RECORD: usize = 16 << 10;
/// The API's limit on all annotations of an object together.
const ANNOTATIONS_LIMIT: usize = 256 << 10;
/// As long as a name. A longer value is not worth its space.
const LONGEST_VALUE: usize = 253;

/// Gives `desired` the record of `manifest`.
pub fn record(desired: &mut Object, manifest: &Object) {
    if let Some(record) = record_of(manifest) {
        desired.set(&["metadata", "annotations", APPLIED], record);
    }
}

/// Gives `desired` the record that `live` has, so that the record makes no difference in a dry run.
pub fn keep(desired: &mut Object, live: &Object) {
    if let Some(record) = live.annotation(APPLIED) {
        desired.set(&["metadata", "annotations", APPLIED], record);
    }
}

/// Whether `live` has a record, and it is not that of `manifest`.
pub fn is_outdated(manifest: &Object, live: &Object) -> bool {
    live.annotation(APPLIED).is_some_and(|record| record_of(manifest).as_deref() != Some(record))
}

/// The fields that the last applied manifest set, by Landfall's record or else by kubectl's.
pub(super) fn fields(live: &Object) -> Value {
    let parse = |key| serde_json::from_str(live.annotation(key)?).ok();
    parse(APPLIED).or_else(|| parse(LAST_APPLIED).map(|manifest| fields_of(&Object(manifest)))).unwrap_or_default()
}

fn record_of(manifest: &Object) -> Option<String> {
    let record = fields_of(manifest).to_string();
    let annotations = manifest.at("metadata.annotations").entries();
    let others: usize = annotations.map(|(key, value)| key.len() + value.text().len()).sum();
    (record.len() <= LONGEST_RECORD && others + 2 * LONGEST_RECORD <= ANNOTATIONS_LIMIT).then_some(record)
}

fn fields_of(manifest: &Object) -> Value {
    let mut manifest = manifest.clone();
    super::unmark(&mut manifest);
    super::restart::set_token(&mut manifest, None);
    super::exported::drop_empty_metadata(&mut manifest);
    let mut fields = outline(Field(&manifest.0), false);
    // A replica count or a Secret's value that was set by hand leaves the file so that it stays.
    let secret = secrets::is_secret(&manifest).then_some(["data", "stringData"]);
    let omitted = ["apiVersion", "kind", "metadata.name", "metadata.namespace", "spec.replicas"];
    for path in omitted.into_iter().chain(secret.into_iter().flatten()) {
        field::remove(&mut fields, &path.split('.').collect::<Vec<_>>());
    }
    fields
}

/// The keys of a value, with 0 for each leaf. Only list entries keep their short values, by which they are recognised.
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
        scalar if is_in_a_list && value.text().len() <= LONGEST_VALUE => scalar.clone(),
        _ => 0.into(),
    }
}
