//! The trial pod: one pod of a Deployment's new template, which gets no traffic.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::field::Field;
use crate::object::Object;
use crate::run::{DROPPED_POD_FIELDS, remove_fields};
use crate::selector;

/// It has no requests to finish, and the rollout may be waiting for its resources.
const MAX_GRACE_PERIOD: u32 = 10;
/// Every way to drop labels is tried, so only this many are considered.
const MAX_SELECTED_LABELS: usize = 12;

/// The namespace's objects, in the cluster and in the input. `None` where they cannot be listed.
#[derive(Default)]
pub struct NamespaceObjects {
    pub services: Option<Vec<Object>>,
    /// Those of other namespaces too, where they can be listed.
    pub network_policies: Option<Vec<Object>>,
    pub pvcs: Vec<Object>,
}

impl NamespaceObjects {
    /// Whether pods on several nodes can mount this PVC.
    pub(super) fn is_shareable(&self, name: &str) -> bool {
        let modes =
            self.pvcs.iter().filter(|pvc| pvc.name() == name).flat_map(|pvc| pvc.at("spec.accessModes").items());
        modes.map(Field::text).any(|mode| mode.ends_with("Many"))
    }
}

/// The error says why a second pod is not safe, as a clause.
pub fn trial_pod(workload: &Object, name: &str, around: &NamespaceObjects) -> Result<Object, String> {
    check_second_pod(workload, around)?;
    let mut spec = workload.pod_spec().0.clone();
    let peer_fields: Vec<&str> = DROPPED_POD_FIELDS.into_iter().filter(|field| *field != "nodeName").collect();
    remove_fields(&mut spec, &peer_fields);
    let grace_period = workload.pod_spec().key("terminationGracePeriodSeconds").count_or(30);
    spec["terminationGracePeriodSeconds"] = grace_period.min(MAX_GRACE_PERIOD).into();
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        if container.pointer("/lifecycle/preStop/sleep").is_some() {
            remove_fields(container, &["lifecycle.preStop"]);
        }
    }
    let (labels, annotations) = (labels(workload, around)?, workload.pod_metadata().key("annotations").0);
    let metadata =
        json!({"name": name, "namespace": workload.namespace(), "labels": labels, "annotations": annotations});
    Ok(Object::new(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})))
}

fn check_second_pod(workload: &Object, around: &NamespaceObjects) -> Result<(), String> {
    let (spec, surge) = (workload.pod_spec(), workload.at("spec.strategy.rollingUpdate.maxSurge"));
    let containers = spec.key("containers").items().chain(spec.key("initContainers").items());
    let mut ports = containers.flat_map(|container| container.key("ports").items());
    let pvcs = spec.key("volumes").items().filter_map(|it| it.at("persistentVolumeClaim.claimName").nonempty());
    Err(if workload.kind() != "Deployment" {
        format!("it is a {}", workload.kind())
    } else if workload.at("spec.strategy.type").text() == "Recreate" {
        "its strategy is Recreate".to_owned()
    } else if surge.int() == Some(0) || surge.text() == "0%" {
        "its maxSurge is 0".to_owned()
    } else if spec.key("hostNetwork").is_true() || ports.any(|port| port.key("hostPort").count() > 0) {
        "its pods use their node's ports".to_owned()
    } else if let Some(pvc) = pvcs.into_iter().find(|pvc| !around.is_shareable(pvc)) {
        format!("only one node can mount persistentvolumeclaim/{pvc}")
    } else {
        return Ok(());
    })
}

/// The template's labels, without the fewest that keep the Services and the Deployment from selecting the pod.
fn labels(workload: &Object, around: &NamespaceObjects) -> Result<Value, String> {
    let services = around.services.as_ref().ok_or("listing Services is forbidden")?;
    let policies = around.network_policies.as_ref().ok_or("listing NetworkPolicies is forbidden")?;
    let (real, own) = (workload.pod_metadata().key("labels"), workload.at("spec.selector"));
    let is_selected = |service: &Object, labels: Field<'_>| {
        let selector = service.at("spec.selector");
        selector.entries().next().is_some() && selector.is_part_of(labels)
    };
    let selectors = services.iter().filter(|it| is_selected(it, real)).map(|service| service.at("spec.selector"));
    let keys = selectors.chain([own.key("matchLabels")]).flat_map(Field::entries).map(|(key, _)| key);
    let keys: BTreeSet<&str> = keys.chain(own.key("matchExpressions").items().map(|it| it.key("key").text())).collect();
    let keys: Vec<&str> = keys.into_iter().take(MAX_SELECTED_LABELS).collect();
    let mut choices: Vec<u32> = (0..1 << keys.len()).collect();
    choices.sort_by_key(|choice| choice.count_ones());
    let without = |choice: u32| {
        let is_dropped = |key: &str| keys.iter().position(|it| *it == key).is_some_and(|bit| choice >> bit & 1 == 1);
        let kept = real.entries().filter(|(key, _)| !is_dropped(key));
        Value::Object(kept.map(|(key, value)| (key.to_owned(), value.0.clone())).collect::<Map<_, _>>())
    };
    let mut obstacle = "no labels would keep a trial pod from being selected".to_owned();
    for labels in choices.into_iter().map(without) {
        if selector::matches(own, Field(&labels)) || services.iter().any(|it| is_selected(it, Field(&labels))) {
            continue;
        }
        let tells_apart = |policy: &&Object| {
            pod_selectors(policy, workload)
                .any(|it| selector::matches(it, real) != selector::matches(it, Field(&labels)))
        };
        match policies.iter().find(tells_apart) {
            Some(policy) => obstacle = format!("{} would treat a trial pod differently", policy.reference()),
            None => return Ok(labels),
        }
    }
    Err(obstacle)
}

/// The policy's selectors that may apply to pods in the workload's namespace.
fn pod_selectors<'a>(policy: &'a Object, workload: &Object) -> impl Iterator<Item = Field<'a>> {
    let is_local = policy.namespace() == workload.namespace();
    let rules = policy.at("spec.ingress").items().chain(policy.at("spec.egress").items());
    let peers = rules.flat_map(|rule| rule.key("from").items().chain(rule.key("to").items()));
    let peers = peers.filter(move |peer| is_local || peer.key("namespaceSelector").exists());
    peers.map(|peer| peer.key("podSelector")).chain(is_local.then(|| policy.at("spec.podSelector")))
}
