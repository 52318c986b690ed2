//! Jobs, and other objects that cannot be changed in place.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::{Namespace, kubectl};
use crate::harness::process::{self, eventually};

#[test]
fn a_job_that_succeeded_is_left_alone_unless_it_changes_or_is_asked_for() {
    let namespace = Namespace::new();
    namespace.apply(&job("task", "true"), &[]).exits(0);
    let first = namespace.uid("job/task");
    namespace.apply(&job("task", "true"), &[]).exits(0).says("unchanged");
    namespace.release(&annotated(&job("task", "true"), "chart", "2"), &[]).exits(0);
    assert_eq!(namespace.uid("job/task"), first);
    namespace.release(&job("task", "true"), &["--rerun"]).exits(0).says("rerun");
    assert_ne!(namespace.uid("job/task"), first);
    assert_eq!(namespace.get("pods")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_job_that_failed_is_run_again() {
    let namespace = Namespace::new();
    let task = job_with("task", "[ $STATE = mended ]", |object| {
        container(object)["envFrom"] = json!([{"configMapRef": {"name": "state"}}])
    });
    namespace.release(&(config_map("state", json!({"STATE": "broken"})) + &task), &[]).exits(1);
    namespace.release(&(config_map("state", json!({"STATE": "mended"})) + &task), &[]).exits(0).says("rerun");
}

#[test]
fn a_job_that_its_time_to_live_has_removed_is_not_run_again() {
    let namespace = Namespace::new();
    let task = |script| job_with("task", script, |object| object["spec"]["ttlSecondsAfterFinished"] = 0.into());
    namespace.release(&task("true"), &[]).exits(0);
    eventually("the Job to go", || !namespace.has("job/task"));
    namespace.diff(&task("true"), &["--release", "shop"]).exits(0);
    namespace.release(&task("true"), &[]).exits(0).says("removed since").never_says("created");
    assert_eq!(namespace.landfall(&["status", "shop", "-o", "json"]).exits(0).lines()[0]["state"], "succeeded");
    assert_eq!(namespace.history(), ["1 succeeded"]);
    namespace.release(&task("exit 3"), &[]).exits(1).says("exit code 3");
}

#[test]
fn a_running_job_is_waited_for_unless_it_may_be_killed() {
    let namespace = Namespace::new();
    let running =
        |script: &str| namespace.start("apply", &job("task", script), &[]).wait_for("(running)").signal("INT").end();
    running(GATE);
    let first = namespace.uid("job/task");
    let mut second = namespace.start("apply", &job("task", "true"), &[]);
    second.wait_for("its earlier run is still going");
    assert_eq!(namespace.uid("job/task"), first);
    open_gate(&namespace, "job/task");
    second.end().exits(0).says("replaced");

    running("sleep 600");
    namespace.apply(&job("task", "true"), &["--replace-running"]).exits(0).never_says("still going");
}

#[test]
fn a_job_that_never_started_does_not_block_its_own_fix() {
    let namespace = Namespace::new();
    namespace
        .release(&job_with("task", "true", |object| container(object)["image"] = "busybox:1.366".into()), &[])
        .exits(1);
    namespace.release(&job("task", "true"), &[]).exits(0).never_says("still going");
}

#[test]
fn a_replacement_waits_for_the_old_jobs_pods_and_for_no_others() {
    let namespace = Namespace::new();
    let held = job_with("task", "true", |object| {
        object["spec"]["template"]["metadata"] = json!({"finalizers": ["example.com/hold"]})
    });
    namespace.apply(&held, &[]).exits(0);
    let pod = namespace.names("pods");
    namespace.kubectl(&[
        "run",
        "lookalike",
        "--image=busybox:1.36",
        "--labels=job-name=task",
        "--restart=Never",
        "--",
        "true",
    ]);
    let mut apply = namespace.start("apply", &job("task", "true"), &[]);
    apply.wait_for("held by the finalizer example.com/hold");
    assert!(namespace.get("job/task")["metadata"]["deletionTimestamp"].is_string());
    namespace.patch(pod.trim(), json!({"metadata": {"finalizers": null}}));
    apply.end().exits(0);
    assert!(namespace.has("pod/lookalike"));
}

#[test]
fn another_immutable_change_is_refused_by_its_field_unless_it_may_be_replaced() {
    let namespace = Namespace::new();
    namespace.apply(&idle_deployment("web", |_| {}), &[]).exits(0);
    let relabelled = idle_deployment("web", |object| {
        object["spec"]["selector"]["matchLabels"]["tier"] = "front".into();
        object["spec"]["template"]["metadata"]["labels"]["tier"] = "front".into();
    }) + &empty_config_maps(&["other"]);
    namespace.apply(&relabelled, &[]).exits(2).says("spec.selector: field is immutable").says("--replace");
    assert!(!namespace.has("configmap/other"));
    namespace.apply(&relabelled, &["--replace"]).exits(0).says("replaced");
    assert_eq!(namespace.get("deployment/web")["spec"]["selector"]["matchLabels"]["tier"], "front");
}

#[test]
fn a_job_that_was_stopped_from_outside_is_run_again() {
    for is_followed in [true, false] {
        let namespace = Namespace::new();
        let task = job_with("task", "trap 'exit 0' TERM; echo begun; sleep 600 & wait", |object| {
            object["spec"]["podReplacementPolicy"] = "Failed".into();
            object["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 30.into();
        });
        let mut apply =
            namespace.start("apply", &task, if is_followed { &["--release", "shop"] } else { &["--no-wait"] });
        eventually("the command to begin", || {
            process::run(kubectl(&["-n", &namespace.name, "logs", "job/task"]), "").stdout.contains("begun")
        });
        namespace.kubectl(&["delete", "pods", "--all"]);
        apply.end().exits(is_followed.into());
        eventually("the Job to end", || namespace.get("job/task")["status"]["completionTime"].is_string());
        if is_followed {
            namespace.delete("events");
        }
        namespace.diff(&task, &[]).exits(1).says("rerun job/task").says("stopped from outside");
    }
}

#[test]
fn a_changed_job_that_fails_without_a_release_is_not_said_to_be_rolled_back() {
    let namespace = Namespace::new();
    namespace.apply(&job("task", "true"), &[]).exits(0);
    assert_eq!(namespace.apply(&job("task", "false"), &["-o", "json"]).exits(1).verdict()["rollback"], "none");
}
