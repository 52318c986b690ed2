//! Tests that disturb the whole lab, and so run alone, one after the other.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod harness;

use std::process::Command;

use harness::manifests::*;
use harness::namespace::{Namespace, kubeconfig, kubectl};
use harness::process::{self, eventually, landfall};
use serde_json::json;

fn lab(args: &[&str]) {
    let mut command = Command::new(std::env::var_os("LAB").expect("these tests need the lab: run scripts/test"));
    assert!(command.args(args).status().unwrap().success());
}

#[test]
fn verdicts_survive_a_crash_of_the_api_server() {
    let (good, bad) = (Namespace::new(), Namespace::new());
    good.grant("dev", "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let mut landing = good.start("apply", &deployment("web", &format!("{GATE}; {SERVE}")), &["--as", "dev"]);
    let mut failing = bad.start("apply", &job("task", &format!("{GATE}; echo $((6*7)); exit 1")), &[]);
    landing.wait_for("fails its readiness probe");
    failing.wait_for("(running)");
    lab(&["restart-api"]);
    landing.wait_for("lost sight of the cluster");
    open_gate(&good, "deploy/web");
    open_gate(&bad, "job/task");
    landing.end().exits(0);
    failing.end().exits(1).says("│ 42");
}

/// It is here because an API that is down holds up the deletion of every namespace.
#[test]
fn an_api_service_that_is_down_is_explained_and_harms_no_other_kind() {
    let mut namespace = Namespace::new();
    namespace.also_delete("apiservice/v1.$NS.example.com");
    let service = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}, spec: {group: $NS.example.com, \
                   version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: $NS, name: absent}}}";
    namespace.apply(service, &["--patience", "not-ready=0s"]).exits(1).says("ServiceNotFound");
    namespace.apply(&idle_deployment("web", |_| {}), &[]).exits(0);
    namespace.landfall(&["status"]).exits(0).says("deployment/web");
}

/// Cuts a node's kubelet off from the API server, for as long as it lives.
struct Partition;

impl Partition {
    fn set(action: &str) {
        lab(&["node", "3", "iptables", action, "OUTPUT", "-p", "tcp", "--dport", "6443", "-j", "DROP"]);
    }

    fn node_is_tainted() -> bool {
        process::run(kubectl(&["get", "node/node3", "-o", "jsonpath={.spec.taints}"]), "").stdout.contains("NoSchedule")
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        Self::set("-D");
        eventually("the node to be back", || !Self::node_is_tainted());
    }
}

#[test]
fn a_node_that_is_down_is_named_and_holds_up_only_what_needs_it() {
    let namespace = Namespace::new();
    let daemon = |name: &str, version: &str, tolerations| {
        deployment_with(name, &format!("echo {version}; {SERVE}"), |object| {
            object["kind"] = "DaemonSet".into();
            object["spec"]["updateStrategy"] = json!({"rollingUpdate": {"maxUnavailable": 2}});
            object["spec"]["template"]["spec"]["tolerations"] = tolerations;
        })
    };
    let daemons =
        |version| daemon("plain", version, json!([])) + &daemon("tolerant", version, json!([{"operator": "Exists"}]));
    namespace.apply(&daemons("v1"), &[]).exits(0).says("3/3");
    Partition::set("-I");
    let _partition = Partition;
    eventually("the node to be marked", Partition::node_is_tainted);

    let verdict = namespace.apply(&daemons("v2"), &["-o", "json"]).exits(0).verdict();
    for object in verdict["objects"].as_array().unwrap() {
        assert_eq!(object["replicas"], json!({"ready": 2, "wanted": 2}), "{object}");
        assert_eq!(object["notes"], json!(["not updated on nodes that are not ready: node3"]));
    }
    let pinned =
        deployment_with("web", SERVE, |object| object["spec"]["template"]["spec"]["nodeName"] = "node3".into());
    namespace.apply(&pinned, &["--patience", "node-unavailable=0s"]).exits(1).says("node node3 is not ready");
}

#[test]
fn real_applications_apply_without_drift_and_fail_only_for_their_images() {
    let Some(corpus) = harness::corpus() else { return };
    for app in ["microservices-demo", "argo-cd-install", "ingress-nginx"] {
        let (namespace, file) = (Namespace::new(), corpus.join(format!("apps/{app}.yaml")));
        let file = file.to_str().unwrap();
        // ingress-nginx names a namespace of its own.
        let scope = if app == "ingress-nginx" { "ingress-nginx" } else { &namespace.name };
        let run = |args: &[&str]| {
            let mut command = landfall(&[args, &["-f", file, "-n", scope, "-o", "json"]].concat());
            command.env("KUBECONFIG", kubeconfig());
            process::run(command, "")
        };
        let (ended, difference) = (run(&["apply"]), run(&["diff"]));
        process::run(kubectl(&["delete", "-n", scope, "-f", file, "--wait=false", "--ignore-not-found"]), "");
        assert_eq!(difference.exits(0).lines()[0]["changes"], json!([]), "{app}");
        let verdict = ended.exits(1).verdict();
        assert_eq!(verdict["causes"][0]["code"], "image-not-found", "{app}: {}", verdict["causes"]);
        assert!(verdict["objects"].as_array().unwrap().iter().all(|object| object["action"] == "created"), "{app}");
    }
}
