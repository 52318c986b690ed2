//! `run --each-node`. What needs a cordon, a taint or a dead node is in `disruptive.rs`.

use serde_json::json;

use crate::harness::namespace::Namespace;
use crate::harness::nodes::*;
use crate::harness::process::{self, eventually};

fn leftovers(namespace: &Namespace) -> String {
    namespace.names("jobs,pods")
}

#[test]
#[ignore = "needs the lab"]
fn one_node_of_three_fails_and_equal_outputs_are_folded() {
    let namespace = on_the_lab();
    let folder = tempfile::tempdir().unwrap();
    let script = counting(&namespace, "echo same; [ $NODE_NAME != node2 ] || { echo boom >&2; exit 3; }");
    let report = folder.path().join("report");
    let flags = ["--host", "--output-dir", folder.path().to_str().unwrap(), "--report", report.to_str().unwrap()];
    let ended = on_each_node(&namespace, &flags, &script).exits(1).says("2 of 3 nodes succeeded, 1 failed");
    assert!(
        ended.stdout.starts_with("── node1, node3 (2 nodes)\nsame\n\n── node2\nsame\nboom\n\nNODE"),
        "{}",
        ended.stdout
    );

    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!((read("node1.log").as_str(), read("node2.log").len()), ("same\n", 10));
    let verdict: serde_json::Value = serde_json::from_str(read("report").lines().last().unwrap()).unwrap();
    assert_eq!(results(&verdict), ["node1 succeeded", "node2 failed job-failed", "node3 succeeded"]);
    assert_eq!((&verdict["nodes"][0]["exitCode"], &verdict["nodes"][1]["exitCode"]), (&json!(0), &json!(3)));
    assert_eq!((runs(&namespace), leftovers(&namespace).as_str()), ([1, 1, 1], ""));
}

#[test]
#[ignore = "needs the lab"]
fn a_command_is_on_the_host_only_when_asked_and_gets_its_words_as_typed() {
    let namespace = on_the_lab();
    let script = "[ \"$(hostname)\" = $NODE_NAME ] && echo host || echo pod; echo \"$A\"; seq 30000 | tail -n 1";
    on_each_node(&namespace, &["--node", "node1", "-e", "A=$(NODE_NAME) $$"], script)
        .exits(0)
        .says("── node1\npod\n$(NODE_NAME) $$\n30000\n");
    on_each_node(&namespace, &["--host", "--node", "node3"], script)
        .exits(0)
        .says("── node3\nhost\n")
        .says("2 skipped");
}

#[test]
#[ignore = "needs the lab"]
fn nodes_take_turns_and_none_starts_after_the_failures_that_are_allowed() {
    let namespace = on_the_lab();
    let flags = ["--host", "--parallelism", "34%", "--max-failures", "1", "-o", "json"];
    let verdict = on_each_node(&namespace, &flags, &counting(&namespace, "[ $NODE_NAME = node1 ]")).exits(1).verdict();
    assert_eq!(results(&verdict), ["node1 succeeded", "node2 failed job-failed", "node3 not-run"]);
    assert_eq!(runs(&namespace), [1, 1, 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_pause_goes_on_only_with_a_yes() {
    let namespace = on_the_lab();
    let args = [
        "run",
        "--each-node",
        "--image=busybox:1.36",
        "--parallelism=1",
        "--on-failure=pause",
        "-ojson",
        "--",
        "false",
    ];
    let verdict = process::run(namespace.command(&args), "y\n").exits(1).says("paused after 2 failures").verdict();
    assert_eq!(results(&verdict), ["node1 failed job-failed", "node2 failed job-failed", "node3 not-run"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_can_save_a_node_and_a_deadline_fails_one() {
    let namespace = on_the_lab();
    let script = counting(&namespace, &format!("echo try; [ $(wc -l </run/{}) = 2 ]", namespace.name));
    on_each_node(&namespace, &["--host", "--node=node1", "--retries=1"], &script).exits(0).says("── node1\ntry\ntry\n");
    let verdict =
        on_each_node(&namespace, &["--node=node2", "--node-timeout=2s", "-ojson"], "sleep 600").exits(1).verdict();
    assert_eq!(results(&verdict)[1], "node2 failed deadline-exceeded");
    assert_eq!((runs(&namespace), leftovers(&namespace).as_str()), ([2, 0, 0], ""));
}

#[test]
#[ignore = "needs the lab"]
fn a_pod_that_is_rejected_is_its_nodes_error_and_holds_no_place() {
    let mut namespace = on_the_lab();
    namespace.also_delete("validatingadmissionpolicy/$NS");
    namespace.also_delete("validatingadmissionpolicybinding/$NS");
    namespace.put(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {\
           matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, \
             resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}, \
           validations: [{expression: \"!object.metadata.name.contains('node1')\", message: not on the first node}]}}\n---\n\
         {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, \
           spec: {policyName: $NS, validationActions: [Deny]}}",
    );
    let probe = ["-n", &namespace.name, "run", "node1", "--image=a", "--dry-run=server"];
    eventually("the policy", || process::run(crate::harness::namespace::kubectl(&probe), "").code != Some(0));
    let verdict = on_each_node(&namespace, &["--parallelism=1", "-ojson"], "true")
        .exits(1)
        .says("not on the first node")
        .verdict();
    assert_eq!(results(&verdict), ["node1 failed pod-rejected", "node2 succeeded", "node3 succeeded"]);
}

#[test]
#[ignore = "needs the lab"]
fn what_cannot_run_anywhere_says_so_at_once() {
    let namespace = on_the_lab();
    let verdict = on_each_node(&namespace, &["--node-selector=disk=none", "-ojson"], "true").exits(1).verdict();
    assert_eq!(
        (&verdict["causes"][0]["code"], &verdict["nodes"][0]["reason"]),
        (&json!("unschedulable"), &json!("it lacks the label disk=none"))
    );
    on_each_node(&namespace, &["--node=node9"], "true").exits(2).says("there is no node \"node9\"");
    on_each_node(&namespace, &["--parallelism=0"], "true").exits(2).says("like 25%");
    on_each_node(&namespace, &["--tolerate=a:Never"], "true").exits(2).says("is not a taint");
    on_each_node(&namespace, &["--image=busybox:nope"], "true")
        .exits(1)
        .says("on node1, node2, node3: image \"busybox:nope\" was not found");
    namespace.limit("none", "count/jobs.batch", 0);
    on_each_node(&namespace, &[], "true").exits(2).says("quota").says("Nothing was changed");
    assert_eq!(leftovers(&namespace), "");
}

#[test]
#[ignore = "needs the lab"]
fn an_image_without_a_shell_runs_once_on_each_node() {
    let namespace = on_the_lab();
    let ended = namespace.landfall(&["run", "--each-node", "--image=shell-less:1", "--", "echo", "hi"]);
    assert!(ended.exits(0).says("has no /bin/sh").stdout.starts_with("── node1, node2, node3 (3 nodes)\nhi\n\n"));
    assert_eq!(leftovers(&namespace), "");
}

#[test]
#[ignore = "needs the lab"]
fn an_interrupt_stops_the_commands_and_says_which_had_not_begun() {
    let namespace = on_the_lab();
    let script = format!("trap 'echo bye; exit 0' TERM; {}", counting(&namespace, "sleep 600 & wait"));
    let mut running = start_on_each_node(&namespace, &["--host", "--parallelism=2", "-ojson"], &script);
    eventually("two nodes to run", || runs(&namespace) == [1, 1, 0]);
    let verdict = running.signal("INT").end().exits(130).verdict();
    assert_eq!(results(&verdict), ["node1 stopped", "node2 stopped", "node3 not-run"]);
    assert_eq!(leftovers(&namespace), "");
    let search = format!("grep -l '[/]run/{}' /proc/[0-9]*/cmdline 2>/dev/null || true", namespace.name);
    eventually("the commands on the host to be gone", || on_node(1, &search).is_empty());
}

#[test]
#[ignore = "needs the lab"]
fn detached_jobs_are_there_for_logs_and_wait() {
    let namespace = on_the_lab();
    let ended = on_each_node(&namespace, &["--detach"], "echo from $NODE_NAME").exits(0);
    let jobs: Vec<&str> = ended.stdout.lines().collect();
    namespace.landfall(&[&["wait"], &jobs[..]].concat()).exits(0).says("3 objects landed");
    namespace.landfall(&[&["logs"], &jobs[..]].concat()).exits(0).says("node2 │ from node2");
}

#[test]
#[ignore = "needs the lab"]
fn a_command_that_is_stopped_from_outside_has_failed_even_with_0() {
    let namespace = on_the_lab();
    let script = "trap 'echo aborted; exit 0' TERM; echo begun; sleep 600 & wait";
    let mut running = start_on_each_node(&namespace, &["--node=node1", "--retries=1", "-ojson"], script);
    running.wait_for("begun");
    namespace.delete("pods");
    let verdict = running.end().exits(1).says("stopped from outside").verdict();
    assert_eq!(results(&verdict)[0], "node1 failed pod-failed");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_keeps_its_place_while_its_command_on_the_host_winds_down() {
    let namespace = on_the_lab();
    let script = "trap 'sleep 3; echo done $NODE_NAME; exit 1' TERM; echo begun $NODE_NAME; sleep 600 & wait";
    let flags = ["--host", "--node=node1,node2", "--parallelism=1", "--node-timeout=20s", "-ojson"];
    let lines = on_each_node(&namespace, &flags, script).exits(1).says("raise --node-timeout").lines();
    let said: String =
        lines.iter().filter(|line| line["event"] == "output").filter_map(|line| line["text"].as_str()).collect();
    assert_eq!(said, "begun node1\ndone node1\nbegun node2\ndone node2\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_quota_that_fits_the_parallelism_fails_no_node_and_no_log_is_an_earlier_runs() {
    let namespace = on_the_lab();
    let folder = tempfile::tempdir().unwrap();
    namespace.limit("one", "pods", 1);
    let flags = ["--parallelism=1", "--max-failures=1", "--output-dir", folder.path().to_str().unwrap()];
    on_each_node(&namespace, &flags, "echo old").exits(0);
    on_each_node(&namespace, &flags, "echo new; false").exits(1);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_run_that_is_kept_has_its_pods_logs_after_an_interrupt() {
    let namespace = on_the_lab();
    let mut running =
        start_on_each_node(&namespace, &["--node=node1", "--keep", "--retries=3", "-ojson"], "echo begun; sleep 600");
    running.wait_for("begun");
    eventually("the pod to show as running", || namespace.get("pods")["items"][0]["status"]["phase"] == "Running");
    running.signal("INT").end().exits(130).says("landfall delete -l");
    namespace.kubectl(&["wait", "jobs", "--all", "--for=condition=Failed", "--timeout=3m"]);
    namespace.landfall(&["logs", "-l", "landfall.dev/each-node"]).exits(0).says("node1 │ begun");
}
