//! Making fields Landfall's, so that a server-side apply removes them.
//!
//! An apply removes only what its manager alone owns. So before it, the managed fields are patched to give Landfall
//! what an earlier tool applied, what was edited by hand and has left the file, and stale defaults. The patch changes
//! no content, so the object still changes in one write.

use serde_json::{Value, json};

use super::fields::{FieldPath, Part, drop_unwanted, is_member, overlay};
use super::ownership::{MANAGER, entries, is_from_a_file, is_kubectl, is_ours, may_override, united};
use super::{defaults, hand_edits};
use crate::field::Field;
use crate::object::Object;

/// A field that another manager has added to an object of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignField {
    /// The field manager.
    pub manager: String,
    /// The field.
    pub path: FieldPath,
    /// Whether it may be removed without `--force-conflicts`, where the API refuses it beside the file's fields.
    pub may_be_removed: bool,
}

/// The managed fields that an object must get before a manifest is applied to it.
pub struct Takeover(Value);

impl Takeover {
    /// The takeover that `desired` needs, if any. It takes the fields in `also` too.
    pub fn of(desired: &Object, live: &Object, also: &[ForeignField]) -> Option<Self> {
        let (own, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
            entries(live).partition(|entry| is_ours(*entry) || is_from_a_file(live, *entry));
        let is_by_hand = |entry: &Field<'_>| is_kubectl(entry.key("manager").text()) && is_comparable(*entry, desired);
        let (mut ours, theirs) = (united(own.iter().copied()), united(others.iter().copied()));
        let mut taken = hand_edits::leaving(desired, live, &united(others.iter().copied().filter(is_by_hand)));
        taken.iter().chain(also.iter().map(|field| &field.path)).for_each(|path| path.add_to(&mut ours));
        let stale = defaults::stale(desired, live, &ours, &theirs);
        stale.iter().for_each(|path| path.add_to(&mut ours));
        taken.extend(stale);
        let earlier_tool = own.iter().find(|entry| !is_ours(**entry));
        if earlier_tool.is_none() && taken.is_empty() && also.is_empty() {
            return None;
        }

        let version =
            earlier_tool.or(own.first()).map_or(desired.api_version(), |entry| entry.key("apiVersion").text());
        let ours = json!({"manager": MANAGER, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": ours});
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

    /// The JSON patch that carries it out on `live`.
    pub fn patch(&self, live: &Object) -> Value {
        json!([{"op": "add", "path": "/metadata/managedFields", "value": self.0}, unchanged(live.resource_version())])
    }

    /// What `live` is after the takeover that `desired` needs.
    pub fn after(desired: &Object, live: &Object, also: &[ForeignField]) -> Object {
        let mut after = live.clone();
        if let Some(Self(managed_fields)) = Self::of(desired, live, also) {
            after.set(&["metadata", "managedFields"], managed_fields);
        }
        after
    }

    /// The other managers' fields that would stay beside those of `desired`.
    pub fn foreign_fields(desired: &Object, live: &Object) -> Vec<ForeignField> {
        let after = Self::after(desired, live, &[]);
        let ours = united(entries(&after).filter(|entry| is_ours(*entry)));
        let holds_data = matches!(desired.group_kind(), ("", "ConfigMap" | "Secret"));
        let mut found = Vec::new();
        for entry in entries(&after).filter(|entry| !is_ours(*entry) && is_comparable(*entry, desired)) {
            let (manager, mut paths) = (entry.key("manager").text(), Vec::new());
            unset(entry.key("fieldsV1"), Field(&ours), Field(&desired.0), &FieldPath::default(), &mut paths);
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

/// Whether the entry's paths are those of a manifest in this API version.
fn is_comparable(entry: Field<'_>, desired: &Object) -> bool {
    entry.key("apiVersion").text() == desired.api_version() && entry.key("subresource").text() != "status"
}

/// Collects the outermost fields in the set `theirs` that `desired` does not set, and that hold none of `ours`.
fn unset(theirs: Field<'_>, ours: Field<'_>, desired: Field<'_>, path: &FieldPath, found: &mut Vec<FieldPath>) {
    for (step, inner) in theirs.entries() {
        let Some(part) = Part::parse(step) else { continue };
        let (ours, desired) = (ours.key(step), part.of(desired));
        if !desired.exists() && (!ours.exists() || is_member(inner)) {
            found.push(path.step(step));
        } else {
            unset(inner, ours, desired, &path.step(step), found);
        }
    }
}

/// What applying `desired` would make of `live`, before the server's defaults. `merged` is the result of a dry run that
/// went by other managed fields, where there is one.
pub fn predict(live: &Object, desired: &Object, merged: Option<Object>) -> Object {
    let [ours, theirs] = [true, false].map(|own| united(entries(live).filter(|entry| is_ours(*entry) == own)));
    let is_merged = merged.is_some();
    let mut result = merged.unwrap_or_else(|| live.clone());
    drop_unwanted(&mut result.0, Field(&ours), Field(&theirs), Field(&desired.0));
    if !is_merged {
        overlay(&mut result.0, Field(&desired.0), Field(&united(entries(live))));
    }
    result
}

/// The step of a JSON patch that makes any change since this version a conflict.
pub fn unchanged(version: &str) -> Value {
    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
}
