//! Which manager owns which field, and taking over from kubectl and Helm.

use serde_json::{Value, json};

use super::exported::content;
use super::fields::{drop_unwanted, newly_set};
use crate::field::Field;
use crate::object::Object;
use crate::secrets::{self, LAST_APPLIED};

/// The name under which Landfall owns fields.
pub const MANAGER: &str = "landfall";

fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-") || manager == "before-first-apply"
}

/// Whether a manager's fields are overridden without asking: kubectl's, as kubectl would, and Helm's, whose objects
/// only get this far when they are adopted.
pub fn may_override(manager: &str) -> bool {
    is_kubectl(manager) || manager.starts_with(MANAGER) || manager == "helm"
}

fn entries(live: &Object) -> impl Iterator<Item = Field<'_>> {
    live.at("metadata.managedFields").items()
}

/// Whether the entry records what an earlier version of the file said, rather than an edit by hand, which stays.
pub(super) fn is_from_a_file(object: &Object, entry: Field<'_>) -> bool {
    let is_from_a_file = match entry.key("manager").text() {
        "kubectl-client-side-apply" | "kubectl-last-applied" | "helm" => true,
        "kubectl" => entry.key("operation").text() == "Apply",
        // `kubectl create secret` is how values that must stay out of the file get in.
        "kubectl-create" | "kubectl-replace" => !secrets::is_secret(object),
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

/// The managed fields with the earlier tool's made Landfall's, if it has any. Without that, a field that is dropped
/// from the file would keep its old owner, and so its value.
pub(super) fn takeover(live: &Object) -> Option<Value> {
    let (merged, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
        entries(live).partition(|entry| is_from_a_file(live, *entry) || is_ours(*entry));
    let mut ours = merged.iter().find(|entry| !is_ours(**entry))?.0.clone();
    (ours["manager"], ours["operation"], ours["fieldsV1"]) =
        (MANAGER.into(), "Apply".into(), united(merged.into_iter()));
    Some([&ours].into_iter().chain(others.iter().map(|entry| entry.0)).cloned().collect())
}

/// Removes from a dry run's `result` what the takeover is going to let the real write remove. With `is_guessed`, no dry
/// run has removed what Landfall itself no longer sets either.
pub fn drop_taken_over(result: &mut Object, live: &Object, desired: &Object, is_guessed: bool) {
    let last_applied = live.annotation(LAST_APPLIED).and_then(|json| serde_json::from_str(json).ok());
    let mut last_applied = Object(last_applied.unwrap_or_default());
    secrets::fold_string_data(&mut last_applied);
    for entry in entries(live).filter(|entry| is_from_a_file(live, *entry) || is_guessed && is_ours(*entry)) {
        let has_no_defaults = live.group_kind() == ("", "ConfigMap");
        let written = (entry.key("operation").text() != "Apply" && !has_no_defaults).then_some(Field(&last_applied.0));
        drop_unwanted(&mut result.0, Field(&united([entry].into_iter())), Field(&desired.0), written);
    }
}

/// The manifest that puts `live` back as it is now, after `desired` has been applied over it. What other managers own,
/// and `desired` does not touch, is left out, and so stays theirs.
pub fn original(live: &Object, desired: &Object) -> Object {
    let mut original = content(live);
    let (own, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
        entries(live).partition(|entry| is_ours(*entry) || is_from_a_file(live, *entry));
    let mut theirs = united(others.into_iter());
    subtract(&mut theirs, Field(&united(own.into_iter())));
    drop_unwanted(&mut original.0, Field(&theirs), Field(&desired.0), None);
    if let Some(last_applied) = live.annotation(LAST_APPLIED) {
        original.set(&["metadata", "annotations", LAST_APPLIED], last_applied);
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
    super::fields::overlay(&mut partial.0, Field(&Object::named(&live.reference()).0));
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

fn united<'a>(entries: impl Iterator<Item = Field<'a>>) -> Value {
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
