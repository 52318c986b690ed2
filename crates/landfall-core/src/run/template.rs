//! The pod template for a command: an empty one, or a copy of a workload's.

use serde_json::{Map, Value, json};

use crate::fault::Fault;
use crate::field::{self, Field};
use crate::object::Object;
use crate::selector;
use crate::wording::listed;

pub(super) const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
/// Fields that place a replica among its peers, or that apply to one particular pod.
pub(crate) const DROPPED_POD_FIELDS: [&str; 11] = [
    "activeDeadlineSeconds",
    "affinity.podAntiAffinity",
    "ephemeralContainers",
    "hostname",
    "nodeName",
    "overhead",
    "priority",
    "readinessGates",
    "setHostnameAsFQDN",
    "subdomain",
    "topologySpreadConstraints",
];

/// A pod template with one main container, which runs the command. Any others are sidecars.
#[derive(Clone, Debug)]
pub struct Template {
    pub(super) pod: Object,
    /// Differences from the workload that the user should know about.
    pub notes: Vec<String>,
}

impl Template {
    pub fn bare() -> Self {
        let spec = json!({"containers": [{"name": "run"}], "terminationGracePeriodSeconds": 10});
        Self { pod: Object::new(json!({"spec": spec})), notes: Vec::new() }
    }

    pub fn container(&self) -> &str {
        self.pod.at("spec.containers").items().next().unwrap_or(Field::ABSENT).key("name").text()
    }

    pub fn may_have_a_shell(&self) -> bool {
        let systems = [self.pod.at("spec.os.name"), self.pod.at("spec.nodeSelector").key("kubernetes.io/os")];
        !systems.iter().any(|system| system.text() == "windows")
    }

    pub fn drop_sidecars(&mut self) {
        if let Some(containers) = self.pod.json_mut().pointer_mut("/spec/initContainers").and_then(Value::as_array_mut)
        {
            containers.retain(|container| container["restartPolicy"] != "Always");
        }
    }
}

/// Copies the workload's pod template so that it receives no traffic. If `services` is unknown, all labels are dropped.
pub fn template_from(
    workload: &Object,
    container: Option<&str>,
    services: Option<&[Object]>,
) -> Result<Template, Fault> {
    let metadata = workload.pod_metadata();
    let mut containers: Vec<Value> = workload.pod_spec().key("containers").items().map(|spec| spec.0.clone()).collect();
    if containers.is_empty() {
        let hint = "--from takes an app, or a workload like deployment/web";
        return Err(Fault::new(format!("{} has no pod to copy", workload.reference())).with_hint(hint));
    }
    let position = |name: &str| containers.iter().position(|spec| spec["name"] == name);
    let chosen = match container {
        Some(name) => position(name).ok_or_else(|| {
            let names = listed(containers.iter().map(|spec| Field(spec).key("name").text()));
            Fault::new(format!("{} has no container {name:?}", workload.reference()))
                .with_hint(format!("choose from {names}"))
        })?,
        None => position(metadata.key("annotations").key(DEFAULT_CONTAINER).text()).unwrap_or(0),
    };
    let mut main = containers.remove(chosen);
    remove_fields(&mut main, &["startupProbe", "lifecycle", "restartPolicy", "restartPolicyRules"]);
    remove_fields(&mut main, &["terminationMessagePath", "terminationMessagePolicy"]);

    // As native sidecars, the other containers neither keep the pod running nor affect its result.
    containers.iter_mut().for_each(|sidecar| sidecar["restartPolicy"] = "Always".into());
    containers.iter_mut().for_each(|sidecar| remove_fields(sidecar, &["startupProbe", "resizePolicy"]));
    let mut init_containers: Vec<Value> =
        workload.pod_spec().key("initContainers").items().map(|spec| spec.0.clone()).collect();
    init_containers.extend(containers);
    init_containers.iter_mut().chain([&mut main]).for_each(remove_probes_and_ports);

    let mut spec = workload.pod_spec().0.clone();
    remove_fields(&mut spec, &DROPPED_POD_FIELDS);
    (spec["containers"], spec["initContainers"]) = (json!([main]), init_containers.into());
    let notes = replace_pvc_templates(workload, &mut spec);
    let annotations = filter_keys(metadata.key("annotations"), |key| !is_controller_key(key));
    let labels = services.map(|services| unselected_labels(workload, metadata.key("labels"), services));
    Ok(Template {
        pod: Object::new(json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})),
        notes,
    })
}

/// A startup probe stays, because the command waits for it. So do the ports, which it may refer to by name.
fn remove_probes_and_ports(container: &mut Value) {
    remove_fields(container, &["readinessProbe", "livenessProbe"]);
    if container.get("startupProbe").is_none() {
        remove_fields(container, &["ports"]);
    }
    let ports = container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    ports.for_each(|port| remove_fields(port, &["hostPort"]));
}

/// Keeps the labels that no Service or controller selects by, since NetworkPolicies and workload identity may need
/// them.
fn unselected_labels(workload: &Object, labels: Field<'_>, services: &[Object]) -> Map<String, Value> {
    let pod = Object::new(json!({"metadata": {"labels": labels.0}}));
    let selectors = services.iter().filter(|service| service.selects_pod(&pod));
    let selectors: Vec<Field<'_>> = selectors
        .map(|service| service.at("spec.selector"))
        .chain([workload.at("spec.selector.matchLabels"), workload.at("spec.selector")])
        .collect();
    let expressions = workload.at("spec.selector.matchExpressions");
    filter_keys(labels, |key| {
        let is_selected = selectors.iter().any(|selector| selector.key(key).exists());
        !is_selected && expressions.find("key", key).is_none() && !is_controller_key(key)
    })
}

fn is_controller_key(key: &str) -> bool {
    selector::is_added_by_controller(key) || key.starts_with("landfall.dev/") || key == crate::secrets::LAST_APPLIED
}

/// Replaces `volumeClaimTemplates` with `emptyDir` volumes. A replica's PVC may hold a database that must not be opened
/// twice.
fn replace_pvc_templates(workload: &Object, spec: &mut Value) -> Vec<String> {
    let names = workload.at("spec.volumeClaimTemplates").items().map(|pvc| pvc.at("metadata.name").text());
    let others = workload.pod_spec().key("volumes").items();
    let others = others.filter(|volume| !names.clone().any(|name| name == volume.key("name").text()));
    let empty = names.clone().map(|name| json!({"name": name, "emptyDir": {}}));
    spec["volumes"] = others.map(|volume| volume.0.clone()).chain(empty).collect();
    let pod = workload.name();
    names.map(|name| format!("the volume {name:?} is empty here; --from pod/{pod}-0 mounts that replica's")).collect()
}

fn filter_keys(map: Field<'_>, is_kept: impl Fn(&str) -> bool) -> Map<String, Value> {
    map.entries().filter(|(key, _)| is_kept(key)).map(|(key, value)| (key.to_owned(), value.0.clone())).collect()
}

pub(crate) fn remove_fields(value: &mut Value, paths: &[&str]) {
    for path in paths {
        field::remove(value, &path.split('.').collect::<Vec<_>>());
    }
}
