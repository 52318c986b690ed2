//! A workload's check, on a trial pod or after the rollout, and Jobs that run with each change.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{await_next_second, eventually};

const ASK: &str = "answer=$(wget -qO- $LANDFALL_HOST:8080); echo got $answer; [ $answer != bad ]";

/// A Deployment that answers with the variable `ANSWER`.
fn web(answer: &str, check: &str, change: impl FnOnce(&mut Value)) -> String {
    let web = deployment_with("web", "echo $ANSWER >/tmp/index.html; exec httpd -f -p 8080 -h /tmp", |object| {
        reading("settings")(object);
        object["metadata"]["annotations"] = json!({"landfall.dev/check": check});
        change(object);
    });
    config_map("settings", json!({"ANSWER": answer})) + &web + &service("web", json!({"app": "web"}), json!(8080))
}

#[test]
fn bad_config_fails_on_a_trial_pod_and_touches_no_workload_of_that_image() {
    let namespace = Namespace::new();
    let input = |answer| web(answer, ASK, |_| {}) + &idle_deployment("worker", reading("settings"));
    namespace.release(&input("good"), &["--no-checks"]).exits(0).never_says("check");
    let state = || {
        (
            namespace.names("pods"),
            ["web", "worker"].map(|name| namespace.get(&format!("deploy/{name}"))["metadata"]["generation"].take()),
        )
    };
    let before = state();
    // A pod that started in the second of the write may have read it, and would be restarted.
    await_next_second();
    let verdict = namespace.release(&input("bad"), &["-o", "json"]).exits(1).verdict();
    let cause = &verdict["causes"][0];
    assert_eq!(
        json!([cause["code"], cause["object"]["name"], cause["exitCode"], cause["log"], verdict["rollback"]]),
        json!(["check-failed", "web", 1, ["got bad"], "succeeded"])
    );
    assert_eq!(verdict["changes"][0]["paths"], json!(["data.ANSWER"]));
    assert_eq!((state(), &namespace.get("configmap/settings")["data"]["ANSWER"]), (before.clone(), &json!("good")));
    namespace.release(&input("good"), &[]).exits(0).never_says("check");
    assert_eq!(state(), before);
    eventually("the Jobs to go", || !namespace.has("jobs"));
}

#[test]
fn a_check_after_the_rollout_stays_failed_until_it_passes_even_without_a_release() {
    let namespace = Namespace::new();
    let input = |answer| web(answer, ASK, |object| object["spec"]["strategy"] = json!({"type": "Recreate"}));
    namespace
        .apply(&input("bad"), &[])
        .exits(1)
        .says("after its rollout, since its strategy is Recreate")
        .says("│ got bad");
    namespace.apply(&input("bad"), &[]).exits(1).says("│ got bad");
    namespace.apply(&input("good"), &[]).exits(0).says("has passed its check");
    namespace.apply(&input("good"), &[]).exits(0).never_says("check");
}

#[test]
fn a_trial_pod_that_cannot_start_and_a_check_that_hangs_have_their_causes() {
    let namespace = Namespace::new();
    let unpullable = web("good", ASK, |object| container(object)["image"] = "busybox:1.366".into());
    let cause = namespace.apply(&unpullable, &["-o", "json"]).exits(1).verdict()["causes"][0].take();
    assert_eq!([&cause["code"], &cause["object"]["name"]], ["image-not-found", "web"]);
    let slow = web("good", "echo $((6*7)); sleep 600", |it| {
        it["metadata"]["annotations"]["landfall.dev/check-timeout"] = "2s".into()
    });
    namespace.apply(&slow, &[]).exits(1).says("has not ended within 2").says("│ 42");
    assert!(!namespace.has("deploy/web"));
    // A Job's pod that has been killed stays until the Job controller removes its finalizer.
    let pods = namespace.get("pods")["items"].take();
    assert!(pods.as_array().unwrap().iter().all(|pod| pod["metadata"]["deletionGracePeriodSeconds"] == 0), "{pods}");
    eventually("the pods to go", || !namespace.has("pods"));
}

#[test]
fn a_trial_pod_gets_no_traffic_and_goes_after_a_kill() {
    let namespace = Namespace::new();
    let mut applying = namespace.start("apply", &web("good", "sleep 600", |_| {}), &[]);
    applying.wait_for("job/web-check-");
    assert_eq!((namespace.names("pods app=web").as_str(), namespace.names("pods").contains("web-trial-")), ("", true));
    applying.signal("KILL").end();
    eventually("the cluster to remove them", || namespace.names("pods,jobs").is_empty());
}

#[test]
fn a_job_runs_with_each_change_if_it_asks_to_and_otherwise_says_that_it_has_not_run() {
    let namespace = Namespace::new();
    let jobs = annotated(&job("smoke", "true"), "landfall.dev/rerun", "on-change") + &job("once", "true");
    let apply = |config: &[&str]| {
        let verdict = namespace.release(&(empty_config_maps(config) + &jobs), &["-o", "json"]).exits(0).verdict();
        let report =
            |name| verdict["objects"].as_array().unwrap().iter().find(|it| it["object"]["name"] == name).unwrap();
        let summary = report("once")["summary"].as_str().unwrap_or_default();
        (report("smoke")["action"].as_str().unwrap().to_owned(), summary.contains("not run now"))
    };
    assert_eq!(apply(&["a", "b"]), ("created".to_owned(), false));
    assert_eq!(apply(&["a", "b"]), ("unchanged".to_owned(), true));
    assert_eq!(apply(&["a"]), ("rerun".to_owned(), true));
}
