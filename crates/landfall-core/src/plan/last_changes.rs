//! The few lines by which a failed object and its config differ from what worked.

use serde_json::Value;

use super::change::with_context;
use super::restart::config_of;
use super::{Change, Step};
use crate::object::{Identity, Object, ObjectRef};
use crate::wording::{counted, cut};

const MAX_OBJECTS: usize = 6;
const MAX_LINES: usize = 14;
const MAX_LINE_BYTES: usize = 160;

/// `good` holds the last good revision's manifests or, with `is_live`, the objects as they were in the cluster.
pub fn last_changes(failed: &[&ObjectRef], manifests: &[&Object], good: &[&Object], is_live: bool) -> Vec<Change> {
    fn find<'a>(objects: &[&'a Object], name: &ObjectRef) -> Option<&'a Object> {
        objects.iter().copied().find(|it| it.name() == name.name && Identity::from(*it) == Identity::from(name))
    }
    let mut pairs: Vec<(&Object, &Object)> = Vec::new();
    let versions = |name: &ObjectRef| find(good, name).zip(find(manifests, name));
    for (old, new) in failed.iter().take(MAX_OBJECTS).filter_map(|name| versions(name)) {
        pairs.push((old, new));
        let (old_config, new_config) = (config_of(old), config_of(new));
        // Generated config gets a new name with each change.
        let mut replaced = old_config.iter().filter(|name| !new_config.contains(name));
        for name in &new_config {
            let earlier = if old_config.contains(name) { Some(name) } else { replaced.find(|it| it.kind == name.kind) };
            pairs.extend(earlier.and_then(|earlier| find(good, earlier)).zip(find(manifests, name)));
        }
        let is_selected = |it: &&&Object| old.is_service() && it.is_workload() && old.selects_pod(&pod_of(it));
        pairs.extend(good.iter().filter(is_selected).filter_map(|workload| versions(&workload.reference())));
    }
    let mut changes: Vec<Change> = Vec::new();
    for (old, new) in pairs {
        let (mut old, new) = (comparable(old), comparable(new));
        if is_live && old.at("spec").exists() {
            drop_defaults(old.json_mut(), new.json());
        }
        old.set(&["metadata", "name"], new.name());
        let mut change = with_context(Change::new(new.reference(), Step::Change, None), Some(&old), &new, 1);
        if !change.paths.is_empty() && changes.iter().all(|other| other.object != change.object) {
            change.diff = shortened(&change.diff);
            changes.push(change);
        }
    }
    changes.truncate(MAX_OBJECTS);
    changes
}

fn pod_of(workload: &Object) -> Object {
    Object::new(serde_json::json!({"metadata": workload.pod_metadata().0}))
}

/// Without the bookkeeping of Landfall and other tools, and the type that the API server gives a Secret.
fn comparable(object: &Object) -> Object {
    let mut object = object.clone();
    for pointer in ["/metadata/labels", "/spec/template/metadata/annotations"] {
        object.map_mut(pointer).into_iter().for_each(|map| map.retain(|key, _| !key.starts_with("landfall.dev/")));
    }
    object.remove(&["type"]);
    object
}

/// Removes the fields that the manifest does not set, since most are defaults. List entries stay.
fn drop_defaults(live: &mut Value, manifest: &Value) {
    match (live, manifest) {
        (Value::Object(live), Value::Object(manifest)) => live.retain(|key, value| {
            manifest.get(key).inspect(|wanted| drop_defaults(value, wanted)).is_some()
                || matches!(key.as_str(), "args" | "command" | "env" | "envFrom" | "volumeMounts" | "volumes")
        }),
        (Value::Array(live), Value::Array(manifest)) => {
            for (index, entry) in live.iter_mut().enumerate() {
                let wanted = match entry.get("name") {
                    Some(name) => manifest.iter().find(|other| other.get("name") == Some(name)),
                    None => manifest.get(index),
                };
                wanted.into_iter().for_each(|wanted| drop_defaults(entry, wanted));
            }
        }
        _ => {}
    }
}

fn shortened(diff: &str) -> String {
    let lines: Vec<&str> = diff.lines().filter(|line| !line.starts_with("@@")).collect();
    let rest = lines.iter().skip(MAX_LINES).filter(|line| line.starts_with(['+', '-'])).count();
    let shown = lines.iter().take(MAX_LINES).map(|line| cut(line, MAX_LINE_BYTES));
    shown.chain((rest > 0).then(|| format!("… and {}", counted(rest, "more line")))).map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(image: &str, config: &str, value: &str) -> [Object; 2] {
        let container = json!({"name": "app", "image": image, "envFrom": [{"secretRef": {"name": config}}]});
        let spec = json!({"template": {"spec": {"containers": [container]}}});
        [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": config}, "data": {"A": "c2FtZQ==", "B": value}}),
        ]
        .map(Object::new)
    }

    fn changed_lines(old: &[Object], new: &[Object], is_live: bool) -> Vec<String> {
        let changes = last_changes(&[&new[0].reference()], &Vec::from_iter(new), &Vec::from_iter(old), is_live);
        let lines = changes.iter().flat_map(|change| change.diff.lines()).filter(|line| !line.starts_with(' '));
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn renamed_config_is_compared_with_its_predecessor_and_secrets_are_masked() {
        let lines = changed_lines(&objects("v1", "c-1", "b2xk"), &objects("v1", "c-2", "bmV3"), false);
        assert_eq!(lines[..2], ["- name: c-1", "+ name: c-2"]);
        assert!(lines.len() == 4 && lines[3].contains("(changed)") && !lines.concat().contains("bmV3"), "{lines:?}");
    }

    #[test]
    fn string_data_is_masked_too() {
        let [old, new] = ["pin1", "pin2"].map(|value| {
            let mut objects = objects("v1", "c", "b2xk");
            objects[1].set(&["stringData", "PIN"], value);
            objects
        });
        let lines = changed_lines(&old, &new, false).concat();
        assert!(lines.contains("(changed)") && !lines.contains("pin"), "{lines}");
    }

    #[test]
    fn a_live_objects_defaults_are_no_change() {
        let mut live = objects("v1", "c", "b2xk");
        live[0].set(&["spec", "revisionHistoryLimit"], 10);
        assert_eq!(changed_lines(&live, &objects("v2", "c", "b2xk"), true), ["- image: v1", "+ image: v2"]);
    }
}
