//! Which watched objects are cached, and which of their fields.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};

use super::descendants::Descendants;
use crate::field::{self, Field};
use crate::job::{EACH_NODE, is_daemon_job};
use crate::object::{Object, is_custom_group};

/// The API server cuts `generateName` to this length before it adds a random suffix.
const GENERATED_PREFIX: usize = 58;
/// Leaves room for the hash or index that a controller puts between its own name and that suffix.
const CUT_PREFIX: usize = 45;

/// Drops irrelevant objects, so that a busy namespace does not fill the cache.
///
/// It matches names and labels, because a pod can be seen before its owner. That keeps too much, never too little; the
/// judge then matches by UID.
#[derive(Debug, Default)]
pub struct ObjectFilter {
    is_universal: bool,
    names: HashSet<String>,
    cut_names: HashSet<String>,
    selectors: Vec<Value>,
    pvc_prefixes: HashSet<String>,
    services: Vec<Object>,
    /// A Job that is created from a CronJob by hand can have any name.
    has_cron_job: bool,
    has_daemon_job: bool,
    names_are_prefixes: bool,
    /// The ID of a run on every node.
    run: Option<String>,
    descendants: Mutex<Descendants>,
}

impl ObjectFilter {
    pub fn universal() -> Self {
        Self { is_universal: true, ..Self::default() }
    }

    /// Keeps `objects`, what they own, their PVCs and their events.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut filter = Self::default();
        for object in objects {
            let name = object.name();
            filter.names.insert(name.to_owned());
            filter.has_daemon_job |= is_daemon_job(object);
            if is_custom_group(object.group()) && !is_daemon_job(object) {
                filter.descendants().add_root(object);
                filter.names.extend(crate::rules::template_source(object).map(|source| source.name));
            }
            filter.cut_names.extend(name.get(..CUT_PREFIX).map(str::to_owned));
            if object.group_kind() == ("apps", "Deployment") {
                filter.selectors.push(object.at("spec.selector.matchLabels").0.clone());
            }
            let volumes = object.pod_spec().key("volumes").items();
            let pvcs = volumes.filter_map(|volume| volume.at("persistentVolumeClaim.claimName").nonempty());
            filter.pvc_prefixes.extend(pvcs.map(str::to_owned));
            let templates = object.at("spec.volumeClaimTemplates").items();
            filter.pvc_prefixes.extend(templates.map(|pvc| format!("{}-{name}", pvc.at("metadata.name").text())));
        }
        filter
    }

    /// The Jobs of a run on every node, with their pods and events, and the other Jobs of its owner.
    pub(crate) fn of_node_run(run: &str, job_prefix: &str, owner: &str) -> Self {
        Self { names: [job_prefix, owner].map(str::to_owned).into(), run: Some(run.to_owned()), ..Self::default() }
    }

    /// Keeps every object whose name starts with `prefix` and a dash.
    pub fn of_prefix(prefix: &str) -> Self {
        Self { names: [prefix.to_owned()].into(), names_are_prefixes: true, ..Self::default() }
    }

    /// Adds the pods of the Services and CronJobs among `objects`, which no verdict depends on.
    #[must_use]
    pub fn with_indirect_pods<'a>(self, objects: impl Iterator<Item = &'a Object> + Clone) -> Self {
        let has_cron_job = objects.clone().any(|object| object.kind() == "CronJob");
        Self { has_cron_job, services: objects.filter(|object| object.is_service()).cloned().collect(), ..self }
    }

    /// The parts of `object` that the judge reads, if it may matter.
    pub fn keep(&self, object: Object) -> Option<Object> {
        let is_wanted = self.is_universal || self.wants(&object);
        (self.descendants().admits(&object, is_wanted) || is_wanted).then(|| trimmed(object))
    }

    /// Whether [`super::Tracker::discoveries`] has anything new.
    pub fn has_discoveries(&self) -> bool {
        self.descendants().has_discoveries()
    }

    pub(super) fn descendants(&self) -> MutexGuard<'_, Descendants> {
        self.descendants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wants(&self, object: &Object) -> bool {
        let owner = object.controller().unwrap_or(Field::ABSENT);
        match object.group_kind() {
            ("", "Node") | ("storage.k8s.io", "StorageClass") => true,
            ("", "Event") => self.is_derived(object.at("involvedObject.name").text()),
            ("", "PersistentVolumeClaim") => self.is_derived(object.name()),
            _ if self.names_are_prefixes => self.is_derived(object.name()),
            _ if self.names.contains(object.name()) || self.names.contains(owner.key("name").text()) => true,
            _ if let Some(run) = object.label(EACH_NODE) => self.has_daemon_job || self.run.as_deref() == Some(run),
            ("", "Pod") if self.services.iter().any(|service| service.selects_pod(object)) => true,
            ("", "Pod") if owner.key("kind").text() == "Job" => self.has_cron_job,
            ("", "Pod") if owner.key("kind").text() == "ReplicaSet" => {
                self.selectors.iter().any(|selector| Field(selector).is_part_of(object.at("metadata.labels")))
            }
            _ => false,
        }
    }

    /// Whether `name` is one of ours, or one that a controller would make from it.
    fn is_derived(&self, name: &str) -> bool {
        let mut prefixes = name.match_indices('-').map(|(end, _)| &name[..end]).chain([name]);
        prefixes.any(|prefix| self.names.contains(prefix) || self.pvc_prefixes.contains(prefix))
            || name.len() > GENERATED_PREFIX && name.get(..CUT_PREFIX).is_some_and(|cut| self.cut_names.contains(cut))
    }
}

fn trim_node_run_pod(pod: &mut Object) {
    for path in [["spec", "tolerations"], ["status", "hostIPs"], ["status", "podIPs"]] {
        pod.remove(&path);
    }
    for list in
        ["/spec/containers", "/spec/initContainers", "/status/containerStatuses", "/status/initContainerStatuses"]
    {
        for container in pod.json_mut().pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            ["command", "args", "env", "volumeMounts", "user"]
                .into_iter()
                .for_each(|key| drop(field::remove(container, &[key])));
        }
    }
    if let Some(volumes) = pod.json_mut().pointer_mut("/spec/volumes").and_then(Value::as_array_mut) {
        volumes.retain(|volume| volume.get("projected").is_none());
    }
}

/// Reduces a `managedFields` entry to its time and its top-level fields.
fn outline(manager: Field<'_>) -> Value {
    let fields: Map<String, Value> =
        manager.key("fieldsV1").entries().map(|(key, _)| (key.into(), json!({}))).collect();
    json!({"time": manager.key("time").0, "subresource": manager.key("subresource").0, "fieldsV1": fields})
}

/// Drops `managedFields`, except for the times of the writes where the judge compares those with events.
pub fn trim_managed_fields(object: &mut Object) {
    let managers = object.remove(&["metadata", "managedFields"]);
    let needs_write_times = match object.kind() {
        "Service" => object.at("spec.type").text() == "LoadBalancer",
        kind => matches!(kind, "Ingress" | "PersistentVolumeClaim" | "CronJob") || is_custom_group(object.group()),
    };
    if let Some(managers) = managers.filter(|_| needs_write_times) {
        object.set(&["metadata", "managedFields"], Field(&managers).items().map(outline).collect::<Value>());
    }
}

/// Drops the bulky fields that no rule reads.
pub(super) fn trimmed(mut object: Object) -> Object {
    trim_managed_fields(&mut object);
    object.remove(&["metadata", "annotations", crate::secrets::LAST_APPLIED]);
    match object.group_kind() {
        ("", "Node") => {
            object.remove(&["metadata", "annotations"]);
            let ready = object.condition("Ready").map(|ready| ready.0.clone());
            object.set(&["status"], json!({"conditions": Vec::from_iter(ready)}));
        }
        ("", "ConfigMap" | "Secret") => {
            for section in ["data", "binaryData", "stringData"] {
                object.remove(&[section]);
            }
        }
        ("batch", "Job") if object.label(EACH_NODE).is_some() => {
            ["template", "selector"].into_iter().for_each(|key| drop(object.remove(&["spec", key])));
        }
        ("", "Pod") if object.label(EACH_NODE).is_some() => trim_node_run_pod(&mut object),
        _ if object.is_crd() => drop(object.remove(&["spec", "versions"])),
        _ => {}
    }
    object
}
