//! Which manager owns which field, and taking over from kubectl.

use serde_json::{Value, json};

use crate::field::Field;
use crate::object::Object;
use crate::secrets;

/// The name under which Landfall owns fields.
pub const MANAGER: &str = "landfall";

/// Whether a field manager is one of kubectl's commands. Their fields are overridden without asking, as kubectl would.
pub fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-") || manager == "before-first-apply"
}

/// Whether the entry records what an earlier version of the file said, rather than an edit by hand, which stays.
pub(super) fn is_from_a_file(object: &Object, entry: Field<'_>) -> bool {
    let is_from_a_file = match entry.key("manager").text() {
        "kubectl-client-side-apply" | "kubectl-last-applied" => true,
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

/// The managed fields with kubectl's made Landfall's, if it has any. Without it a field that is dropped from the file
/// would keep its old owner, and so its value.
pub(super) fn takeover(live: &Object) -> Option<Value> {
    let entries = live.at("metadata.managedFields").items();
    let (merged, others): (Vec<Field<'_>>, Vec<Field<'_>>) =
        entries.partition(|entry| is_from_a_file(live, *entry) || is_ours(*entry));
    let model = merged.iter().find(|entry| !is_ours(**entry))?;
    let mut fields = json!({});
    merged.iter().for_each(|entry| unite(&mut fields, entry.key("fieldsV1")));
    if secrets::is_secret(live) {
        fold_string_data(&mut fields);
    }
    let mut ours = model.0.clone();
    (ours["manager"], ours["operation"], ours["fieldsV1"]) = (MANAGER.into(), "Apply".into(), fields);
    let entries: Vec<&Value> = [&ours].into_iter().chain(others.iter().map(|entry| entry.0)).collect();
    Some(json!(entries))
}

fn unite(fields: &mut Value, more: Field<'_>) {
    for (key, inner) in more.entries() {
        if !fields[key].is_object() {
            fields[key] = json!({});
        }
        unite(&mut fields[key], inner);
    }
}

/// A server-side apply of `stringData` owns keys there, though they are stored in `data`.
fn fold_string_data(fields: &mut Value) {
    if let Some(keys) = crate::field::remove(fields, &["f:stringData"]) {
        unite(fields, Field(&json!({"f:data": keys})));
    }
}
