//! The sync response: a status, and a DaemonSet that runs the DaemonJob's containers as init containers.

use landfall_core::fault::InvalidValue;
use landfall_core::field::{self, Field};
use landfall_core::job::daemon_job_is_complete;
use landfall_core::nodes::DaemonJob;
use landfall_core::object::Object;
use serde_json::{Value, json};

const PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10.1";
const DAEMON_SETS: &str = "DaemonSet.apps/v1";
/// A DaemonSet must select its pods by some label.
const FALLBACK_LABEL: &str = "landfall.dev/daemon-job";

pub(super) fn answer(mut request: Value) -> Result<Value, InvalidValue> {
    let parent = Object::new(field::remove(&mut request, &["parent"]).unwrap_or_default());
    if parent.name().is_empty() {
        return Err(InvalidValue::new("the request needs a parent, with metadata.name"));
    }
    let children = Field(&request).key("children");
    let sets = children.key(DAEMON_SETS);
    let mut maps = [children, sets, parent.at("status")].into_iter().chain(sets.entries().map(|(_, set)| set));
    if maps.any(|map| map.exists() && !map.0.is_object()) {
        return Err(InvalidValue::new(format!(
            "children, children[{DAEMON_SETS:?}], each child and parent.status must be maps"
        )));
    }
    // Drop the child only after completion is stored in the parent, or the next sync would create it again.
    if daemon_job_is_complete(&parent) {
        return Ok(json!({"status": with_completion(parent.at("status"), true), "children": []}));
    }

    let name = format!("{}-dj", parent.name());
    let by_namespace = sets.key(&format!("{}/{name}", parent.namespace().unwrap_or_default()));
    let status = sets.key(&name).present().unwrap_or(by_namespace).key("status");
    let desired = status.key("desiredNumberScheduled").count();
    let is_complete = desired > 0 && desired == status.key("numberReady").count();
    Ok(json!({"status": with_completion(status, is_complete), "children": [daemon_set(&parent, &name)?]}))
}

fn with_completion(status: Field<'_>, is_complete: bool) -> Value {
    let word = if is_complete { "True" } else { "False" };
    let conditions = status.key("conditions");
    let known = conditions.find("type", "Complete").filter(|known| known.key("status").text() == word);
    let first = known.map_or_else(|| json!({"type": "Complete", "status": word}), |known| known.0.clone());
    let others = conditions.items().filter(|condition| condition.key("type").text() != "Complete");
    let mut status = status.0.clone();
    field::set(&mut status, &["conditions"], [first].into_iter().chain(others.map(|other| other.0.clone())).collect());
    status
}

fn daemon_set(parent: &Object, name: &str) -> Result<Value, InvalidValue> {
    let mut pod = DaemonJob(parent).template()?;
    if pod.at("metadata.labels").entries().next().is_none() {
        let name = parent.name();
        pod.set(&["metadata", "labels", FALLBACK_LABEL], if name.len() <= 63 { name } else { parent.uid() });
    }
    let mut work = DaemonJob(parent).sequential_containers();
    // Container names must be unique within a pod.
    let free =
        (1..).map(|n| format!("pause-{n}")).find(|name| work.iter().all(|container| container["name"] != **name));
    work.iter_mut()
        .filter(|container| container["name"] == "pause")
        .for_each(|container| container["name"] = json!(free));
    let image = parent.at("spec.pauseImage").nonempty().unwrap_or(PAUSE_IMAGE);
    pod.set(&["spec", "initContainers"], work);
    pod.set(
        &["spec", "containers"],
        json!([{"name": "pause", "image": image, "resources": {"requests": {"cpu": "10m"}}}]),
    );
    for key in ["restartPolicy", "activeDeadlineSeconds", "ephemeralContainers"] {
        pod.remove(&["spec", key]);
    }
    let labels = pod.at("metadata.labels").0;
    Ok(json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": pod.into_json()},
    }))
}
