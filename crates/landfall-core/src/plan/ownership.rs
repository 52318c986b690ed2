//! Field ownership, from `managedFields`.

use serde_json::{Value, json};

use super::applied::APPLIED;
use super::exported::content;
use super::fields::{drop_unwanted, newly_set, overlay};
use super::restart;
use crate::field::Field;
use crate::object::Object;
use crate::secrets::{self, LAST_APPLIED};

/// Landfall's field manager name.
pub const MANAGER: &str = "landfall";

pub const HELM: &str = "helm";
/// On a chart's objects. Landfall applies them under Helm's name, so that neither tool conflicts with the other, and
/// each can remove the other's fields.
pub(super) const MANAGED_AS: &str = "landfall.dev/field-manager";

pub fn set_helm_as_manager(desired: &mut Object) {
    desired.set(&["metadata", "annotations", MANAGED_AS], HELM);
}

/// The field manager that applies this manifest.
pub fn manager_of(desired: &Object) -> &'static str {
    if desired.annotation(MANAGED_AS).is_some() { HELM } else { MANAGER }
}

/// Whether this manager has applied an earlier version of the manifest.
pub fn is_earlier_tool(live: &Object, manager: &str) -> bool {
    entries(live).any(|entry| entry.key("manager").text() == manager && is_from_manifest(live, entry))
}

pub(super) fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-") || manager == "before-first-apply"
}

/// Whether conflicts with this manager are forced without asking: kubectl's, as kubectl itself would, and Helm's, whose
/// objects only get this far in a chart or with `--adopt`.
pub fn may_override(manager: &str) -> bool {
    is_kubectl(manager) || manager.starts_with(MANAGER) || manager == HELM
}

pub(super) fn entries(live: &Object) -> impl Iterator<Item = Field<'_>> {
    live.at("metadata.managedFields").items()
}

/// Whether the entry comes from an earlier version of the manifest, and not from a hand edit, which is preserved.
pub(super) fn is_from_manifest(object: &Object, entry: Field<'_>) -> bool {
    let is_from_manifest = match entry.key("manager").text() {
        "kubectl-client-side-apply" | "kubectl-last-applied" | HELM => true,
        "kubectl" => entry.key("operation").text() == "Apply",
        // `kubectl create secret` is how users supply values that must stay out of the manifest.
        "kubectl-create" | "kubectl-replace" => !secrets::is_secret(object),
        // Landfall's own patches to a workload, such as an owed restart, last until the next apply.
        MANAGER => entry.key("operation").text() == "Apply" || object.group() == "apps",
        // As a library, such as in Terraform, Helm takes its host program's name.
        other => {
            !is_kubectl(other)
                && entry.at("fieldsV1.f:metadata.f:annotations").key("f:meta.helm.sh/release-name").exists()
        }
    };
    is_from_manifest && entry.key("subresource").nonempty().is_none()
}

pub(super) fn is_ours(entry: Field<'_>, desired: &Object) -> bool {
    entry.key("manager").text() == manager_of(desired) && entry.key("operation").text() == "Apply"
}

pub(super) fn owns_annotation(live: &Object, key: &str) -> bool {
    let step = format!("f:{key}");
    let is_landfalls = |entry: &Field<'_>| entry.key("manager").text() == MANAGER;
    entries(live).filter(is_landfalls).any(|entry| entry.at("fieldsV1.f:metadata.f:annotations").key(&step).exists())
}

pub fn has_same_owned_fields(a: &Object, b: &Object) -> bool {
    let [a, b] =
        [a, b].map(|object| entries(object).find(|entry| is_ours(*entry, b)).map(|entry| entry.key("fieldsV1")));
    a == b
}

/// The manifest that restores `live` after `desired` has been applied over it. It omits other managers' fields that
/// `desired` does not set, so they keep their owners.
pub fn original(live: &Object, desired: &Object) -> Object {
    let mut original = content(live);
    let (own, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
        entries(live).partition(|entry| is_from_manifest(live, *entry));
    let (own, mut theirs) = (union_of(own.into_iter()), union_of(others.into_iter()));
    subtract(&mut theirs, Field(&own));
    drop_unwanted(original.json_mut(), Field(&theirs), Field(&own), desired.root());
    live.label(restart::OWED).into_iter().for_each(|how| original.set(&["metadata", "labels", restart::OWED], how));
    for key in [LAST_APPLIED, APPLIED, MANAGED_AS] {
        if let Some(value) = live.annotation(key) {
            original.set(&["metadata", "annotations", key], value);
        }
    }
    original
}

/// A partial manifest with the other managers' values that `desired` overwrites and `previous` did not set. Rolling
/// back to `previous` alone would remove those fields instead of restoring them.
pub fn displaced(live: &Object, desired: &Object, previous: &Object) -> Option<Object> {
    let mut theirs = union_of(entries(live).filter(|entry| !is_ours(*entry, desired)));
    // Scaling records no manager if `spec.replicas` had none.
    crate::field::set(&mut theirs, &["f:spec", "f:replicas"], json!({}));
    let mut partial = Object::new(newly_set(live.root(), Field(&theirs), desired.root(), previous.root())?);
    overlay(partial.json_mut(), Object::named(&live.reference()).root(), Field::ABSENT);
    partial.set(&["metadata", "uid"], live.uid());
    Some(partial)
}

/// Removes the fields in `shared` from the set. A shared list item is removed from it as a whole.
fn subtract(fields: &mut Value, shared: Field<'_>) {
    let Value::Object(steps) = fields else { return };
    steps.retain(|step, inner| {
        let Some(shared) = shared.key(step).present() else { return true };
        subtract(inner, shared);
        step.starts_with("f:") && Field(inner).entries().next().is_some()
    });
}

pub(super) fn union_of<'a>(entries: impl Iterator<Item = Field<'a>>) -> Value {
    fn merge(fields: &mut Value, more: Field<'_>) {
        for (key, inner) in more.entries() {
            if !fields[key].is_object() {
                fields[key] = json!({});
            }
            merge(&mut fields[key], inner);
        }
    }
    let mut fields = json!({});
    entries.for_each(|entry| merge(&mut fields, entry.key("fieldsV1")));
    // A server-side apply of a Secret's `stringData` owns the keys under `stringData`, but they are stored in `data`.
    if let Some(keys) = crate::field::remove(&mut fields, &["f:stringData"]) {
        merge(&mut fields, Field(&json!({"f:data": keys})));
    }
    fields
}
