//! `logs`, and `apply --logs`.

use serde_json::json;

use crate::harness::manifests::{GATE, SERVE, deployment, deployment_with, document, open_gate, pod_spec};
use crate::harness::namespace::Namespace;
use crate::harness::process::{Running, eventually};
use crate::harness::proxy::{Answer, Proxy};

fn pod(name: &str, policy: &str, script: &str) -> String {
    let mut spec = pod_spec(script);
    spec["restartPolicy"] = policy.into();
    document(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "x"}}, "spec": spec}),
    )
}

fn follow(namespace: &Namespace, args: &[&str]) -> Running {
    Running::start(namespace.command(&[&["logs", "--follow"], args].concat()), "")
}

#[test]
fn finished_and_failed_pods_are_shown_in_the_order_of_time_behind_their_names() {
    let namespace = Namespace::new();
    namespace.put(&pod("b", "Never", &format!("echo 1; {GATE}; printf 'tab\\t\\033[2J3'")));
    eventually("the first line", || namespace.landfall(&["logs", "pod/b"]).stdout == "1\n");
    namespace.apply(&pod("a", "Never", "echo 2; exit 1"), &[]).exits(1);
    open_gate(&namespace, "b");
    namespace.landfall(&["wait", "pod/b"]).exits(0);
    let logs = |args: &[&str]| namespace.landfall(&[&["logs"], args].concat()).exits(0).stdout;
    assert_eq!(logs(&["-l", "app=x"]), "b │ 1\na │ 2\nb │ tab\t\\u{1b}[2J3\n");
    assert_eq!(logs(&["pod/b", "--tail", "1", "--since", "1h"]), "tab\t\\u{1b}[2J3\n");
    assert_eq!([logs(&["pod/a", "--tail", "0"]), logs(&["pod/a", "--since", "1ms"])], ["", ""]);
    let line = namespace.landfall(&["logs", "pod/a", "-o", "json"]).exits(0).lines().remove(0);
    assert_eq!([&line["event"], &line["pod"], &line["container"], &line["text"]], ["log", "a", "app", "2"]);
}

#[test]
fn each_container_is_shown_unless_one_is_chosen() {
    let namespace = Namespace::new();
    let workload = deployment_with("web", &format!("echo main; {SERVE}"), |object| {
        let init = json!([{"name": "prepare", "image": "busybox:1.36", "command": ["echo", "init"]}]);
        object["spec"]["template"]["spec"]["initContainers"] = init;
    });
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}";
    namespace.release(&format!("{workload}{service}"), &[]).exits(0);
    for target in ["shop", "deploy/web", "svc/web"] {
        namespace.landfall(&["logs", target]).exits(0).says("/prepare │ init\n").says("│ main\n");
    }
    assert_eq!(namespace.landfall(&["logs", "shop", "-c", "prepare"]).exits(0).stdout, "init\n");
    namespace.landfall(&["logs", "shop", "-c", "none"]).exits(2).says("app, prepare");
    namespace.landfall(&["logs", "shop", "--previous"]).exits(0).says("no container has restarted");
    namespace.landfall(&["logs", "deploy/none"]).exits(2).says("was not found");
    namespace.landfall(&["logs", "configmap/kube-root-ca.crt"]).exits(2).says("no pod can belong");
}

#[test]
fn a_cron_jobs_pods_are_found_and_a_pod_that_has_not_started_says_why() {
    let namespace = Namespace::new();
    namespace.kubectl(&[
        "create",
        "cronjob",
        "tick",
        "--image=busybox:1.36",
        "--schedule=0 0 1 1 *",
        "--",
        "echo",
        "tock",
    ]);
    let mut following = follow(&namespace, &["cronjob/tick"]);
    following.wait_for("there is no pod");
    namespace.kubectl(&["create", "job", "by-hand", "--from=cronjob/tick"]);
    eventually("the Job to run", || namespace.get("job/by-hand")["status"]["succeeded"] == 1);
    following.wait_for("tock\n");
    assert_eq!(namespace.landfall(&["logs", "cronjob/tick"]).exits(0).stdout, "tock\n");
    namespace.apply(&pod("a", "Never", "").replace("1.36", "0.0-none"), &[]).exits(1);
    namespace.landfall(&["logs", "pod/a"]).exits(0).says("no container has started: image");
}

#[test]
fn following_picks_up_restarts_and_new_pods_and_repeats_nothing() {
    let namespace = Namespace::new();
    namespace.put(&deployment(
        "web",
        &format!("echo start $(cat /proc/sys/kernel/random/uuid); {GATE}; echo dying; exit 1"),
    ));
    let mut following = follow(&namespace, &["deploy/web"]);
    following.wait_for("start ");
    open_gate(&namespace, "deploy/web");
    eventually("the second run", || following.output().matches("start ").count() == 2);
    namespace.landfall(&["logs", "deploy/web", "--previous"]).exits(0).says("dying");
    namespace.kubectl(&["scale", "deploy/web", "--replicas=2"]);
    eventually("the second pod", || following.output().matches("start ").count() == 3);
    namespace.delete("deploy/web");
    let ended = following.end().exits(0).never_says("gap:");
    let lines: std::collections::HashSet<&str> = ended.stdout.lines().collect();
    assert_eq!((lines.len(), ended.stdout.lines().count()), (4, 4), "{}", ended.stdout);
}

#[test]
fn following_resumes_after_dropped_and_silent_connections() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let script = "n=0; until [ -e /tmp/open ]; do n=$((n + 1)); echo $n; echo same; sleep 0.05; done; echo end";
    namespace.put(&pod("a", "Never", script));
    let mut following = follow(&namespace, &["pod/a"]);
    for fault in [Proxy::close_connections, Proxy::mute_connections, Proxy::close_connections] {
        let lines = following.output().lines().count();
        eventually("more lines", || following.output().lines().count() > lines + 20);
        fault(&proxy);
    }
    open_gate(&namespace, "a");
    let ended = following.end().exits(0).never_says("gap:");
    assert_eq!(ended.stdout, namespace.kubectl(&["logs", "a"]));
}

#[test]
fn the_last_words_are_read_though_the_log_can_no_longer_be_asked_for() {
    let namespace = Namespace::new();
    let script = "trap 'echo leaving; sleep 3; echo bye; sleep 1; exit' TERM; echo hi; sleep 1000 & wait";
    namespace.put(&pod("a", "Never", script));
    let mut following = follow(&namespace, &["pod/a"]);
    following.wait_for("hi\n");
    namespace.kubectl(&["delete", "pod/a", "--wait=false", "--grace-period=60"]);
    following.wait_for("leaving\n");
    namespace.kubectl(&["delete", "pod/a", "--force", "--grace-period=0"]);
    assert_eq!(following.end().exits(0).never_says("gap:").stdout, "hi\nleaving\nbye\n");
}

#[test]
fn the_removed_log_of_a_pod_that_is_being_deleted_is_a_gap_and_no_failure() {
    let namespace = Namespace::new();
    namespace.put(&pod("a", "Never", "trap exit TERM; echo hi; sleep 1000 & wait"));
    follow(&namespace, &["pod/a"]).wait_for("hi\n");
    namespace.patch("pod/a", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    namespace.delete("pod/a");
    eventually("the log to be removed", || namespace.landfall(&["logs", "pod/a"]).exits(0).stderr.contains("gap:"));
    namespace.patch("pod/a", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn lines_that_a_rotation_took_are_reported_as_a_gap() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let flood = "head -c 11000000 /dev/zero | tr '\\0' x | fold -w 10000; echo";
    let script =
        format!("echo first; {GATE}; rm /tmp/open; {flood}; until [ -e /tmp/open ]; do echo later; sleep 0.5; done");
    namespace.put(&pod("a", "Never", &script));
    let mut following = follow(&namespace, &["pod/a"]);
    following.wait_for("first\n");
    proxy.answer(|_| Answer::Drop);
    proxy.close_connections();
    open_gate(&namespace, "a");
    eventually("the rotation", || matches!(&*namespace.kubectl(&["logs", "a", "--limit-bytes=5"]), "later" | "xxxxx"));
    proxy.answer(|_| Answer::Pass);
    following.wait_for("later\n");
    open_gate(&namespace, "a");
    let ended = following.end().exits(0).says("gap: lines of pod/a (app) may be missing");
    assert_eq!((ended.stdout.matches("first").count(), ended.stderr.matches("gap:").count()), (1, 1));
}

#[test]
fn an_apply_streams_its_pods_logs_to_their_end_and_masks_its_secrets() {
    let namespace = Namespace::new();
    let mut spec = pod_spec(&format!("echo early $TOKEN; {GATE}; seq 2000"));
    (spec["restartPolicy"], spec["containers"][0]["envFrom"]) = ("Never".into(), json!([{"secretRef": {"name": "s"}}]));
    let job = document(
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": {"template": {"spec": spec}}}),
    );
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {TOKEN: hunter22}}";
    let mut applying = namespace.start("apply", &format!("{job}{secret}"), &["--logs"]);
    applying.wait_for("│ early ***\n");
    open_gate(&namespace, "job/work");
    let ended = applying.end().exits(0).never_says("hunter22");
    // A runtime under load can drop the end of the output before it reaches the log.
    let logged = namespace.kubectl(&["logs", "job/work"]).lines().count();
    assert!(logged > 1000 && ended.stdout.matches(" │ ").count() == logged, "{logged}");
}

#[test]
fn logs_that_may_not_be_read_are_an_error_and_do_not_stop_a_wait() {
    let namespace = Namespace::new();
    namespace.apply(&pod("a", "Never", "echo hi"), &[]).exits(0);
    namespace.grant("viewer", "[{apiGroups: [''], resources: [pods, configmaps], verbs: [get, list, watch]}]");
    for flags in [&[][..], &["--follow"]] {
        namespace.landfall(&[&["logs", "pod/a", "--as", "viewer"], flags].concat()).exits(4).says("pods/log");
    }
    namespace.landfall(&["wait", "pod/a", "--logs", "--as", "viewer"]).exits(0).says("reading logs is forbidden");
}
