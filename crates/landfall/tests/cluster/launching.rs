//! `--until running`, `--start-timeout` and `--delete-on-failure`, as a notebook gateway uses them.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;
use crate::harness::proxy::{Answer, Proxy};

fn kernel(change: impl FnOnce(&mut serde_json::Value)) -> String {
    let mut spec = pod_spec("sleep 600");
    spec["restartPolicy"] = "Never".into();
    change(&mut spec);
    document(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kernel"}, "spec": spec}))
}

#[test]
fn a_launch_returns_with_the_pods_addresses_after_the_earlier_stages_have_ended() {
    let namespace = Namespace::new();
    let first = annotated(&job("prepare", GATE), "landfall.dev/stage", "-1");
    let mut applying = namespace.start("apply", &(first + &kernel(|_| {})), &["--until=running", "-ojson"]);
    applying.wait_for("\"summary\":\"running\"");
    assert!(!namespace.has("pod/kernel"));
    open_gate(&namespace, "job/prepare");
    let (verdict, pod) = (applying.end().exits(0).verdict(), namespace.get("pod/kernel"));
    let wanted = json!({"name": "kernel", "ip": pod["status"]["podIP"], "node": pod["spec"]["nodeName"], "nodeIP": pod["status"]["hostIP"]});
    assert_eq!(verdict["pod"], wanted);
    namespace
        .landfall(&["wait", "pod/kernel", "--until=running"])
        .exits(0)
        .says(&format!("pod: kernel at {}", wanted["ip"].as_str().unwrap()));
}

#[test]
fn a_server_runs_before_it_is_ready_but_not_while_it_crashes() {
    let namespace = Namespace::new();
    namespace.apply(&deployment("slow", "sleep 600"), &["--until=running"]).exits(0).says("pod: slow-");
    namespace
        .apply(&deployment("crashing", "sleep 1; exit 3"), &["--until=running", "--soak=20s"])
        .exits(1)
        .says("exit code 3");
}

#[test]
fn the_start_timeout_ends_with_the_start() {
    let namespace = Namespace::new();
    let nowhere = kernel(|spec| spec["nodeSelector"] = json!({"no": "where"}));
    namespace
        .apply(&nowhere, &["--start-timeout=20s", "--timeout=none"])
        .exits(3)
        .says("no node fits")
        .says("start timeout");
    namespace.apply(&job("long", "sleep 12"), &["--until=running"]).exits(0);
    namespace.landfall(&["wait", "job/long", "--start-timeout=8s"]).exits(0);
}

#[test]
fn a_failure_deletes_what_was_made_with_its_namespace_and_keeps_the_cause() {
    let namespace = Namespace::not_yet_made();
    let manifests = claim("scratch") + &job("task", "echo $((6*7)); exit 1");
    namespace
        .release(&manifests, &["--create-namespace", "--delete-on-failure"])
        .exits(1)
        .says("│ 42")
        .says("deleted job/task");
    // A busy cluster can take longer to empty it than Landfall waits.
    eventually("the namespace to go", || !namespace.has(&format!("namespace/{}", namespace.name)));
}

#[test]
fn an_interrupt_or_a_timeout_deletes_only_what_was_made_even_if_no_pod_appeared() {
    let namespace = Namespace::new();
    namespace.kubectl_apply(&config_map("old", json!({"a": "1"})));
    let podless =
        job_with("task", "true", |job| job["spec"]["template"]["spec"]["serviceAccountName"] = "absent".into());
    let manifests =
        [config_map("old", json!({"a": "2"})), config_map("new", json!({})), claim("data"), podless].concat();
    let mut applying =
        namespace.start("apply", &manifests, &["--delete-on-failure", "--patience=missing-config=never"]);
    applying.wait_for("missing-config").signal("TERM").end().exits(143).says("kept persistentvolumeclaim/data");
    assert_eq!((namespace.config_maps(), namespace.has("job/task")), (vec!["old".to_owned()], false));
    namespace.apply(&manifests, &["--delete-on-failure", "--start-timeout=20s"]).exits(3).says("absent");
    assert_eq!((namespace.config_maps(), namespace.has("job/task")), (vec!["old".to_owned()], false));
}

#[test]
fn a_grace_period_reaches_the_pods_and_no_wait_does_not_wait_for_them() {
    let namespace = Namespace::new();
    let stubborn = |name| {
        deployment_with(name, SERVE, |object| {
            object["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 3600.into()
        })
    };
    namespace.apply(&(stubborn("a") + &stubborn("b")), &[]).exits(0);
    namespace.landfall(&["delete", "deployment/a", "--yes", "--no-wait"]).exits(0).says("deleted deployment/a");
    namespace.landfall(&["delete", "deployment/b", "--yes", "--grace-period=1"]).exits(0);
    assert!(namespace.names("pods").lines().map(|pod| &pod[..6]).eq(["pod/a-"]));
    namespace.landfall(&["delete", "deployment/a", "--yes", "--grace-period=0"]).exits(0);
    assert_eq!(namespace.names("pods"), "");
}

#[test]
fn a_new_namespace_stays_if_another_launch_has_moved_in() {
    let namespace = Namespace::not_yet_made();
    let mut failing = namespace.start(
        "apply",
        &job("task", &format!("{GATE}; exit 1")),
        &["--create-namespace", "--delete-on-failure"],
    );
    eventually("the Job", || namespace.has("job/task"));
    namespace.apply(&kernel(|_| {}), &["--until", "running"]).exits(0);
    open_gate(&namespace, "job/task");
    failing.end().exits(1).says("deleted job/task").says("someone else has put pod/");
    assert_eq!(namespace.get(&format!("namespace/{}", namespace.name))["status"]["phase"], "Active");
}

#[test]
fn a_new_namespace_stays_if_its_pvcs_may_not_be_listed() {
    let mut namespace = Namespace::not_yet_made();
    let proxy = Proxy::before(&mut namespace);
    proxy
        .answer(|request| if request.contains("/persistentvolumeclaims") { Answer::Status(403) } else { Answer::Pass });
    let flags = ["--create-namespace", "--delete-on-failure"];
    namespace.apply(&broken_deployment("web"), &flags).exits(1).says("listing its persistentvolumeclaims is forbidden");
    assert_eq!(namespace.get(&format!("namespace/{}", namespace.name))["status"]["phase"], "Active");
}
