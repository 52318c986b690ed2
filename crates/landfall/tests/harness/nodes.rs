//! What the tests of runs on every node share: a counter on each node, DaemonJobs, and their controller.

use std::fs;
use std::sync::{LazyLock, Once};

use serde_json::{Value, json};

use super::controllers::lab;
use super::manifests::{document, pod_spec};
use super::namespace::{Namespace, kubectl};
use super::process::{self, Ended, Running, eventually, landfall};

/// For tests that count on the lab's three nodes.
pub fn on_the_lab() -> Namespace {
    super::needed("LAB");
    Namespace::new()
}

/// A script that counts its runs in the node's `/run`, which a DaemonJob's pod mounts there too.
pub fn counting(namespace: &Namespace, then: &str) -> String {
    format!("echo ran >>/run/{}; {then}", namespace.name)
}

/// Waits until the test calls [`release`].
pub fn held(namespace: &Namespace) -> String {
    format!("until [ -e /run/{}.open ]; do sleep 0.3; done", namespace.name)
}

pub fn release(namespace: &Namespace, nodes: &[u8]) {
    nodes.iter().for_each(|node| fs::write(in_run(*node, &format!("{}.open", namespace.name)), "").unwrap());
}

/// How often [`counting`] has run on each node.
pub fn runs(namespace: &Namespace) -> [usize; 3] {
    [1, 2, 3].map(|node| fs::read_to_string(in_run(node, &namespace.name)).map_or(0, |text| text.lines().count()))
}

fn in_run(node: u8, file: &str) -> String {
    static ROOTS: LazyLock<[String; 3]> = LazyLock::new(|| ["1", "2", "3"].map(|node| lab(&["root", node])));
    format!("{}/run/{file}", ROOTS[usize::from(node) - 1])
}

pub fn on_node(node: u8, script: &str) -> String {
    let mut command = std::process::Command::new(super::needed("LAB"));
    command.args(["node", &node.to_string(), "sh", "-c", script]);
    process::run(command, "").exits(0).stdout
}

pub fn start_on_each_node(namespace: &Namespace, flags: &[&str], script: &str) -> Running {
    let args = [&["run", "--each-node", "--image", "busybox:1.36"], flags, &["--", "sh", "-c", script]].concat();
    Running::start(namespace.command(&args), "")
}

pub fn on_each_node(namespace: &Namespace, flags: &[&str], script: &str) -> Ended {
    start_on_each_node(namespace, flags, script).end()
}

/// `node state`, and the first cause's code, for each node of a verdict or a status.
pub fn results(holder: &Value) -> Vec<String> {
    let line = |node: &Value| {
        let words = [&node["node"], &node["state"], &node["causes"][0]["code"]];
        words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
    };
    let mut lines: Vec<String> = holder["nodes"].as_array().into_iter().flatten().map(line).collect();
    lines.sort();
    lines
}

/// A DaemonJob whose pod has the node's `/run`, as `change` leaves its `spec`.
pub fn daemon_job(name: &str, script: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut pod = pod_spec(script);
    pod["volumes"] = json!([{"name": "run", "hostPath": {"path": "/run"}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "run", "mountPath": "/run"}]);
    pod["automountServiceAccountToken"] = false.into();
    let mut spec = json!({"template": {"metadata": {"labels": {"app": "same"}}, "spec": pod}});
    change(&mut spec);
    document(&json!({"apiVersion": "landfall.dev/v1", "kind": "DaemonJob", "metadata": {"name": name}, "spec": spec}))
}

/// The CRD stays for all tests, since each one's controller serves only its own namespace.
pub fn define_daemon_jobs() {
    static DEFINED: Once = Once::new();
    DEFINED.call_once(|| {
        let objects = process::run(landfall(&["controller", "manifests", "-o", "json"]), "").exits(0).lines();
        process::run(kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"]), objects[0].to_string())
            .exits(0);
        eventually("the kind to be served", || process::run(kubectl(&["get", "dj.landfall.dev"]), "").code == Some(0));
    });
}

pub fn start_controller(namespace: &Namespace, flags: &[&str]) -> Running {
    define_daemon_jobs();
    Running::start(namespace.command(&[&["controller", "run"], flags].concat()), "")
}

pub fn status_of(namespace: &Namespace, name: &str) -> Value {
    namespace.get(&format!("daemonjobs.landfall.dev/{name}"))["status"].clone()
}
