//! Takes ownership of fields, so that a server-side apply removes them.
//!
//! An apply removes only fields that its manager alone owns. So `managedFields` is patched first, to give Landfall the
//! fields that an earlier tool applied, hand-edited fields that the manifest no longer sets, and stale defaults. The
//! patch changes no content, so the object still changes in one write.

use serde_json::{Value, json};

use super::fields::{FieldPath, Part, drop_unwanted, is_member, overlay};
use super::ownership::{entries, is_from_manifest, is_kubectl, is_ours, manager_of, may_override, union_of};
use super::{defaults, hand_edits};
use crate::field::Field;
use crate::object::Object;

/// A field that another field manager has added to an applied object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignField {
    pub manager: String,
    pub path: FieldPath,
    /// Whether it may be removed without `--force-conflicts`, if the API server rejects it together with the manifest's
    /// fields.
    pub may_be_removed: bool,
}

/// The `managedFields` that an object needs before a manifest is applied to it.
pub struct Takeover(Value);

impl Takeover {
    /// `None` if `desired` needs no takeover. The fields in `also` are taken over too.
    pub fn of(desired: &Object, live: &Object, also: &[ForeignField]) -> Option<Self> {
        let (own, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
            entries(live).partition(|entry| is_from_manifest(live, *entry));
        let is_by_hand = |entry: &Field<'_>| is_kubectl(entry.key("manager").text()) && is_comparable(*entry, desired);
        let (mut ours, theirs) = (union_of(own.iter().copied()), union_of(others.iter().copied()));
        let mut taken = hand_edits::to_remove(desired, live, &union_of(others.iter().copied().filter(is_by_hand)));
        taken.iter().chain(also.iter().map(|field| &field.path)).for_each(|path| path.add_to(&mut ours));
        let stale = defaults::stale(desired, live, &ours, &theirs);
        stale.iter().for_each(|path| path.add_to(&mut ours));
        taken.extend(stale);
        let earlier_tool = own.iter().find(|entry| !is_ours(**entry, desired));
        if earlier_tool.is_none() && taken.is_empty() && also.is_empty() {
            return None;
        }

        let version =
            earlier_tool.or(own.first()).map_or(desired.api_version(), |entry| entry.key("apiVersion").text());
        let ours = json!({"manager": manager_of(desired), "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": ours});
        let reduced = |entry: &Field<'_>| {
            let own = also.iter().filter(|field| field.manager == entry.key("manager").text()).map(|field| &field.path);
            let mut reduced = entry.0.clone();
            for path in taken.iter().filter(|_| is_by_hand(entry)).chain(own) {
                path.remove_from(&mut reduced["fieldsV1"]);
            }
            reduced
        };
        Some(Self([ours].into_iter().chain(others.iter().map(reduced)).collect()))
    }

    /// A JSON patch that conflicts if `live` has changed.
    pub fn patch(&self, live: &Object) -> Value {
        json!([{"op": "add", "path": "/metadata/managedFields", "value": self.0}, version_precondition(live.resource_version())])
    }

    /// `live` as it would be after the takeover.
    pub fn after(desired: &Object, live: &Object, also: &[ForeignField]) -> Object {
        let mut after = live.clone();
        if let Some(Self(managed_fields)) = Self::of(desired, live, also) {
            after.set(&["metadata", "managedFields"], managed_fields);
        }
        after
    }

    /// The other managers' fields that would remain after applying `desired`.
    pub fn foreign_fields(desired: &Object, live: &Object) -> Vec<ForeignField> {
        let after = Self::after(desired, live, &[]);
        let ours = union_of(entries(&after).filter(|entry| is_ours(*entry, desired)));
        let holds_data = matches!(desired.group_kind(), ("", "ConfigMap" | "Secret"));
        let mut found = Vec::new();
        for entry in entries(&after).filter(|entry| !is_ours(*entry, desired) && is_comparable(*entry, desired)) {
            let (manager, mut paths) = (entry.key("manager").text(), Vec::new());
            collect_unset(entry.key("fieldsV1"), Field(&ours), desired.root(), &FieldPath::default(), &mut paths);
            let may_be_removed = may_override(manager) && !holds_data;
            found.extend(paths.into_iter().map(|path| ForeignField {
                manager: manager.to_owned(),
                path,
                may_be_removed,
            }));
        }
        found
    }
}

/// Whether the entry's paths can be compared with the manifest's: same API version, and not the status subresource.
fn is_comparable(entry: Field<'_>, desired: &Object) -> bool {
    entry.key("apiVersion").text() == desired.api_version() && entry.key("subresource").text() != "status"
}

/// Collects the outermost fields of `theirs` that `desired` does not set and that contain none of `ours`.
fn collect_unset(theirs: Field<'_>, ours: Field<'_>, desired: Field<'_>, path: &FieldPath, found: &mut Vec<FieldPath>) {
    for (step, inner) in theirs.entries() {
        let Some(part) = Part::parse(step) else { continue };
        let (ours, desired) = (ours.key(step), part.of(desired));
        if !desired.exists() && (!ours.exists() || is_member(inner)) {
            found.push(path.step(step));
        } else {
            collect_unset(inner, ours, desired, &path.step(step), found);
        }
    }
}

/// Predicts the result of applying `desired` to `live`, before defaulting. `merged` is the result of a dry run that
/// used different `managedFields`, if there was one.
pub fn predict(live: &Object, desired: &Object, merged: Option<Object>) -> Object {
    let [ours, theirs] =
        [true, false].map(|own| union_of(entries(live).filter(|entry| is_ours(*entry, desired) == own)));
    let is_merged = merged.is_some();
    let mut result = merged.unwrap_or_else(|| live.clone());
    drop_unwanted(result.json_mut(), Field(&ours), Field(&theirs), desired.root());
    if !is_merged {
        overlay(result.json_mut(), desired.root(), Field(&union_of(entries(live))));
    }
    result
}

/// A JSON patch operation that makes the patch conflict unless the object still has this `resourceVersion`.
pub fn version_precondition(version: &str) -> Value {
    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
}
