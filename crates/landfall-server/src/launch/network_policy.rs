//! Who may connect to a workload's pods.

use landfall_core::object::Object;
use serde_json::{Value, json};

use crate::config::{Identity, Template};
use crate::workload::{SERVER, WORKLOAD};

/// The NetworkPolicy that admits the server, and what `rules` admit.
pub(super) fn policy(identity: Identity<'_>, server_namespace: &str, rules: Vec<Value>) -> Object {
    let server = json!({"from": [{
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": server_namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": SERVER}},
    }]});
    let spec = json!({"podSelector": own_pods(identity), "policyTypes": ["Ingress"], "ingress": ([vec![server], rules].concat())});
    // A template may have a NetworkPolicy with the workload's name.
    let metadata = json!({"name": format!("{}-landfall", identity.name), "namespace": identity.namespace});
    Object::new(
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}),
    )
}

/// A template that says nothing about its peers is closed only to other workloads, so that its operator, its Ingress
/// and its load balancer still reach it.
pub(super) fn rules_of(template: &Template, identity: Identity<'_>, objects: &[Object]) -> Vec<Value> {
    let is_exposed = |it: &Object| it.is_service() && matches!(it.at("spec.type").text(), "LoadBalancer" | "NodePort");
    let no_workloads = json!({"matchExpressions": [{"key": WORKLOAD, "operator": "DoesNotExist"}]});
    let peers = match &template.peers {
        Some(peers) => peers.iter().map(|peer| json!(peer)).collect(),
        None if objects.iter().any(|object| object.kind() == "NetworkPolicy") => Vec::new(),
        None if objects.iter().any(is_exposed) => return vec![json!({})],
        None => vec![json!({"namespaceSelector": {}, "podSelector": no_workloads})],
    };
    vec![json!({"from": ([vec![json!({"podSelector": own_pods(identity)})], peers].concat())})]
}

/// Labels the pods of a built-in workload. Operators such as Dask's and Spark's copy their object's labels themselves.
pub(super) fn label_pods(object: &mut Object, id: &str) {
    if object.is_workload() || object.group_kind() == ("batch", "CronJob") {
        let parents = object.pod_spec_path().split_last().map_or(&[][..], |(_, parents)| parents);
        object.set(&[parents, &["metadata", "labels", WORKLOAD]].concat(), id);
    }
}

fn own_pods(identity: Identity<'_>) -> Value {
    json!({"matchLabels": {WORKLOAD: identity.id}})
}
