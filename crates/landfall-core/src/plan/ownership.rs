//! Which manager owns which field.

use serde_json::{Value, json};

use super::applied::APPLIED;
use super::exported::content;
use super::fields::{drop_unwanted, newly_set, overlay};
use super::restart;
use crate::field::Field;
use crate::object::Object;
use crate::secrets::{self, LAST_APPLIED};

/// The name under which Landfall owns fields.
pub const MANAGER: &str = "landfall";

pub(super) fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-") || manager == "before-first-apply"
}

/// Whether a manager's fields are overridden without asking: kubectl's, as kubectl would, and Helm's, whose objects
/// only get this far when they are adopted.
pub fn may_override(manager: &str) -> bool {
    is_kubectl(manager) || manager.starts_with(MANAGER) || manager == "helm"
}

pub(super) fn entries(live: &Object) -> impl Iterator<Item = Field<'_>> {
    live.at("metadata.managedFields").items()
}

/// Whether the entry records what an earlier version of the file said, rather than an edit by hand, which stays.
pub(super) fn is_from_a_file(object: &Object, entry: Field<'_>) -> bool {
    let is_from_a_file = match entry.key("manager").text() {
        "kubectl-client-side-apply" | "kubectl-last-applied" | "helm" => true,
        "kubectl" => entry.key("operation").text() == "Apply",
        // `kubectl create secret` is how values that must stay out of the file get in.
        "kubectl-create" | "kubectl-replace" => !secrets::is_secret(object),
        // What Landfall has patched into a workload, such as an owed restart, lasts until the next apply.
        MANAGER => entry.key("operation").text() == "Update" && object.group() == "apps",
        _ => false,
    };
    is_from_a_file && entry.key("subresource").nonempty().is_none()
}

pub(super) fn is_ours(entry: Field<'_>) -> bool {
    entry.key("manager").text() == MANAGER && entry.key("operation").text() == "Apply"
}

pub(super) fn owns_annotation(live: &Object, key: &str) -> bool {
    let step = format!("f:{key}");
    entries(live).any(|entry| is_ours(entry) && entry.at("fieldsV1.f:metadata.f:annotations").key(&step).exists())
}

/// Whether Landfall owns the same fields in two versions of an object.
pub fn has_same_owned_fields(a: &Object, b: &Object) -> bool {
    let [a, b] = [a, b].map(|object| entries(object).find(|entry| is_ours(*entry)).map(|entry| entry.key("fieldsV1")));
    a == b
}

/// The manifest that puts `live` back as it is now, after `desired` has been applied over it. What other managers own,
/// and `desired` does not touch, is left out, and so stays theirs.
pub fn original(live: &Object, desired: &Object) -> Object {
    let mut original = content(live);
    let (own, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
        entries(live).partition(|entry| is_ours(*entry) || is_from_a_file(live, *entry));
    let (own, mut theirs) = (united(own.into_iter()), united(others.into_iter()));
    subtract(&mut theirs, Field(&own));
    drop_unwanted(&mut original.0, Field(&theirs), Field(&own), Field(&desired.0));
    for key in [LAST_APPLIED, APPLIED, restart::OWED] {
        if let Some(value) = live.annotation(key) {
            original.set(&["metadata", "annotations", key], value);
        }
    }
    original
}

/// The values of other managers that `desired` overwrites and `previous` left alone, as a partial manifest. Going back
/// to `previous` would drop those fields, and not give them their values back.
pub fn displaced(live: &Object, desired: &Object, previous: &Object) -> Option<Object> {
    let mut theirs = united(entries(live).filter(|entry| !is_ours(*entry)));
    // Scaling leaves no trace of its manager where the count had none.
    crate::field::set(&mut theirs, &["f:spec", "f:replicas"], json!({}));
    let mut partial = Object(newly_set(Field(&live.0), Field(&theirs), Field(&desired.0), Field(&previous.0))?);
    overlay(&mut partial.0, Field(&Object::named(&live.reference()).0), Field::ABSENT);
    partial.set(&["metadata", "uid"], live.uid());
    Some(partial)
}

/// Takes the fields in `shared` out of the set. A list item that is shared stays whole.
fn subtract(fields: &mut Value, shared: Field<'_>) {
    let Value::Object(steps) = fields else { return };
    steps.retain(|step, inner| {
        let Some(shared) = shared.key(step).present() else { return true };
        subtract(inner, shared);
        step.starts_with("f:") && Field(inner).entries().next().is_some()
    });
}

pub(super) fn united<'a>(entries: impl Iterator<Item = Field<'a>>) -> Value {
    fn unite(fields: &mut Value, more: Field<'_>) {
        for (key, inner) in more.entries() {
            if !fields[key].is_object() {
                fields[key] = json!({});
            }
            unite(&mut fields[key], inner);
        }
    }
    let mut fields = json!({});
    entries.for_each(|entry| unite(&mut fields, entry.key("fieldsV1")));
    // A server-side apply of a Secret's `stringData` owns keys there, though they are stored in `data`.
    if let Some(keys) = crate::field::remove(&mut fields, &["f:stringData"]) {
        unite(&mut fields, Field(&json!({"f:data": keys})));
    }
    fields
}
