//! Going back, after a failure and on request.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;
use crate::harness::proxy::{Answer, Proxy};

fn settings(mode: &str) -> String {
    config_map("settings", json!({"mode": mode}))
}

fn mode(namespace: &Namespace) -> Value {
    namespace.get("configmap/settings")["data"]["mode"].clone()
}

/// Makes a good revision that a rollback cannot bring back: `web` landed only since it was paused by hand.
fn land_and_break(namespace: &Namespace, web: &str) {
    namespace.kubectl_with(&["apply", "--server-side", "--field-manager=landfall", "-f", "-"], web);
    namespace.kubectl(&["rollout", "pause", "deployment/web"]);
    namespace.release(&(settings("good") + web), &[]).exits(0);
    namespace.kubectl(&["rollout", "resume", "deployment/web"]);
}

#[test]
fn a_failure_is_explained_and_then_undone() {
    let namespace = Namespace::new();
    namespace
        .release(&[settings("good"), deployment("web", SERVE), empty_config_maps(&["old"])].concat(), &[])
        .exits(0);
    let bad = [settings("bad"), deployment("web", "echo $((6*7)); exit 1"), empty_config_maps(&["new"])].concat();
    let verdict = namespace.release(&bad, &["-o", "json", "--patience", "crash-loop=0s"]).exits(1).verdict();
    assert_eq!(
        json!([verdict["verdict"], verdict["rollback"], verdict["causes"][0]["log"]]),
        json!(["failed", "succeeded", ["42"]])
    );
    assert_eq!(
        (mode(&namespace), namespace.config_maps()),
        (json!("good"), vec!["old".to_owned(), "settings".to_owned()])
    );
    assert_eq!(container(&mut namespace.get("deployment/web"))["command"][2], SERVE);
}

#[test]
fn a_timeout_is_undone_too_and_a_rollback_that_fails_says_so() {
    let namespace = Namespace::new();
    land_and_break(&namespace, &broken_deployment("web"));
    let flags = ["-o", "json", "--timeout", "20s", "--rollback-timeout", "2m"];
    let verdict = namespace.release(&(settings("bad") + &deployment("web", "sleep 600")), &flags).exits(3).verdict();
    assert_eq!(
        json!([verdict["rollback"], verdict["rollbackVerdict"]["causes"][0]["code"]]),
        json!(["failed", "unschedulable"])
    );
    assert_eq!(mode(&namespace), "good");
}

#[test]
fn a_first_revision_is_left_for_inspection_but_what_it_adopted_is_restored() {
    let namespace = Namespace::new();
    namespace.release(&broken_deployment("web"), &[]).exits(1).says("left for inspection");
    namespace.kubectl_apply(&settings("theirs"));
    namespace.release(&(settings("ours") + &broken_deployment("web")), &[]).exits(1).says("rolled back");
    assert_eq!((mode(&namespace), namespace.has("deployment/web")), (json!("theirs"), true));
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(namespace.config_maps(), ["settings"]);
}

#[test]
fn an_adopted_object_is_restored_and_not_deleted() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    namespace.kubectl_apply(&config_map("settings", json!({"mode": "theirs", "only": "theirs"})));
    let content = || {
        let stored = namespace.get("configmap/settings");
        json!([
            stored["data"],
            stored["metadata"]["labels"],
            stored["metadata"]["annotations"],
            stored["metadata"]["uid"]
        ])
    };
    let (before, adopting) =
        (content(), empty_config_maps(&["a"]) + &config_map("settings", json!({"mode": "ours", "added": "ours"})));
    namespace.release(&(adopting.clone() + &broken_deployment("web")), &[]).exits(1);
    assert_eq!(content(), before);
    namespace.release(&adopting, &[]).exits(0);
    namespace.landfall(&["rollback", "shop"]).exits(0);
    assert_eq!(content(), before);
    for revision in ["4", "1"] {
        namespace.landfall(&["rollback", "shop", revision]).exits(0);
    }
    assert_eq!(content(), before);
}

#[test]
fn without_a_release_what_existed_is_restored_and_nothing_is_recorded_or_pruned() {
    let namespace = Namespace::new();
    namespace.kubectl_apply(&(settings("good") + &deployment("web", SERVE)));
    let before = namespace.get("deployment/web")["spec"].clone();
    let bad = [settings("bad"), broken_deployment("web"), empty_config_maps(&["new"])].concat();
    namespace.apply(&bad, &[]).exits(1).says("rolled back to what was there before");
    assert_eq!((mode(&namespace), &namespace.get("deployment/web")["spec"]), (json!("good"), &before));
    assert!(namespace.has("configmap/new"));
    assert_eq!(namespace.names("secrets,leases"), "");
}

#[test]
fn a_rollback_reruns_no_job_and_leaves_a_running_one() {
    let namespace = Namespace::new();
    let early = |manifest: String| annotated(&manifest, "landfall.dev/stage", "-1");
    namespace.release(&[early(job("migrate", "echo one")), job("seed", "true")].concat(), &[]).exits(0);
    namespace.delete("job/seed");
    let (web, flags) = (deployment("web", "sleep 600"), ["--release", "shop"]);
    let mut apply =
        namespace.start("apply", &[early(job("migrate", "echo two")), job("long", "sleep 600"), web].concat(), &flags);
    apply.wait_for("job/long created, progressing 0/1 (running)");
    apply.wait_for("deployment/web created");
    namespace.delete("deployment/web");
    apply.end().exits(1).says("kept job/long: it is running");
    assert_eq!(namespace.kubectl(&["logs", "job/migrate"]), "two\n");
    assert!(namespace.has("job/long") && !namespace.has("job/seed"));
    namespace.landfall(&["wait", "shop"]).exits(0).says("job/seed is left out");
}

#[test]
fn nothing_is_rolled_back_on_an_unknown_verdict() {
    let mut namespace = Namespace::new();
    namespace.release(&settings("good"), &[]).exits(0);
    let proxy = Proxy::before(&mut namespace);
    let mut apply = namespace.start(
        "apply",
        &(settings("new") + &job("task", "sleep 600")),
        &["--release", "shop", "--timeout", "15s", "-o", "json"],
    );
    apply.wait_for("\"created\"");
    proxy.answer(|request| if request.contains("/pods") { Answer::Status(500) } else { Answer::Pass });
    proxy.close_connections();
    assert_eq!(apply.end().exits(4).verdict()["rollback"], "none");
    assert_eq!((mode(&namespace), namespace.history().pop().unwrap()), (json!("new"), "2 unknown".to_owned()));
}

#[test]
fn nothing_is_rolled_back_for_a_resource_that_never_got_a_status() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    namespace
        .apply(&definition(json!({"status": {"type": "object", "properties": {"phase": {"type": "string"}}}})), &[])
        .exits(0);
    namespace.release(&settings("good"), &[]).exits(0);
    namespace
        .release(&(settings("new") + &note("a", "")), &["--timeout", "20s"])
        .exits(3)
        .says("nothing is rolled back");
    assert_eq!(mode(&namespace), "new");
}

#[test]
fn an_interrupt_starts_no_rollback_and_leaves_no_lease() {
    let namespace = Namespace::new();
    namespace.release(&settings("good"), &[]).exits(0);
    let mut apply = namespace.start("apply", &(settings("new") + &job("task", "sleep 600")), &["--release", "shop"]);
    apply.wait_for("job/task created").signal("INT").end().exits(130);
    assert_eq!((mode(&namespace), namespace.has("lease/landfall.shop")), (json!("new"), false));
    assert_eq!(namespace.history(), ["1 succeeded", "2 interrupted"]);
}

#[test]
fn a_rollback_on_request_is_a_new_revision_of_the_last_good_one_before() {
    let namespace = Namespace::new();
    namespace.release(&settings("one"), &[]).exits(0);
    namespace.landfall(&["rollback", "shop"]).exits(2).says("no good revision before 1");
    namespace.release(&[claim("data"), settings("two"), empty_config_maps(&["extra"])].concat(), &[]).exits(0);
    namespace.release(&(settings("three") + &broken_deployment("web")), &[]).exits(1);
    namespace.landfall(&["rollback", "shop"]).exits(0).says("revision 5 (back to 1)");
    assert_eq!((mode(&namespace), namespace.has("configmap/extra")), (json!("one"), false));
    namespace.landfall(&["rollback", "shop", "2"]).exits(0);
    assert_eq!((mode(&namespace), namespace.has("configmap/extra")), (json!("two"), true));
    namespace.landfall(&["rollback", "shop", "99"]).exits(2).says("it has 6, 5, 4");
}

#[test]
fn values_set_by_hand_that_the_failed_revision_overwrote_come_back_and_stay() {
    let namespace = Namespace::new();
    let web = |change: fn(&mut Value)| {
        deployment_with("web", SERVE, |object| {
            object["spec"]["paused"] = true.into();
            change(object);
        })
    };
    let good = secret("db", json!({"a": "1"})) + &web(|_| {});
    namespace.release(&good, &[]).exits(0);
    namespace.kubectl(&["patch", "secret/db", "-p", r#"{"stringData": {"key": "precious"}}"#]);
    namespace.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    namespace.kubectl(&["set", "env", "deployment/web", "MODE=hand"]);
    let state = || json!([namespace.get("secret/db")["data"], namespace.get("deployment/web")["spec"]]);
    let before = state();
    let overwriting = web(|object| {
        object["spec"]["replicas"] = 2.into();
        container(object)["env"] = json!([{"name": "MODE", "value": "file"}]);
    });
    namespace
        .release(
            &[secret("db", json!({"a": "1", "key": "new"})), overwriting, broken_deployment("other")].concat(),
            &[],
        )
        .exits(1);
    assert_eq!(state(), before);
    namespace.diff(&good, &["--release", "shop"]).exits(0);
}

#[test]
fn no_pod_keeps_the_config_of_a_revision_that_was_rolled_back() {
    let namespace = Namespace::new();
    let web = deployment_with("web", SERVE, |object| {
        container(object)["envFrom"] = json!([{"configMapRef": {"name": "settings"}}])
    });
    namespace.release(&(settings("good") + &web), &[]).exits(0);
    namespace.kubectl(&["set", "image", "deployment/web", "app=busybox:latest"]);
    namespace.landfall(&["wait", "deploy/web"]).exits(0);
    let later = annotated(&broken_deployment("later"), "landfall.dev/stage", "1");
    namespace.release(&[settings("bad"), web, later].concat(), &[]).exits(1).says("rolled back");
    eventually("the other pods to go", || namespace.get("pods")["items"].as_array().unwrap().len() == 1);
    assert_eq!(namespace.kubectl(&["exec", "deploy/web", "--", "sh", "-c", "echo $mode"]), "good\n");
}

#[test]
fn what_cannot_be_restored_is_still_given_back() {
    let namespace = Namespace::new();
    namespace.release(&settings("good"), &[]).exits(0);
    let theirs = job("task", "true") + &claim("data");
    namespace.kubectl_apply(&theirs);
    namespace.release(&[settings("good"), theirs, broken_deployment("web")].concat(), &[]).exits(1);
    namespace.landfall(&["delete", "shop", "--yes", "--delete-data"]).exits(0);
    assert!(namespace.has("job/task"));
    assert_eq!(namespace.get("pvc/data")["metadata"]["labels"], Value::Null);
}

#[test]
fn not_waiting_does_not_make_a_failed_revision_good() {
    let namespace = Namespace::new();
    namespace.release(&broken_deployment("web"), &[]).exits(1);
    namespace.release(&broken_deployment("web"), &["--no-wait"]).exits(0);
    assert_eq!(namespace.history(), ["1 failed"]);
}

#[test]
fn a_rollback_has_a_timeout_of_its_own() {
    let namespace = Namespace::new();
    land_and_break(&namespace, &deployment("web", "sleep 600"));
    let flags = ["-o", "json", "--timeout", "none", "--rollback-timeout", "5s"];
    let verdict = namespace.release(&(broken_deployment("web") + &settings("new")), &flags).exits(1).verdict();
    assert_eq!(verdict["rollback"], "timed-out");
    // The prune may outlast that timeout, and must not lend its own two minutes to the wait.
    assert!(verdict["rollbackVerdict"]["seconds"].as_f64().unwrap() < 100.0, "{verdict}");
}

#[test]
fn a_revision_that_was_not_waited_for_is_passed_over_unless_it_has_been_seen_healthy() {
    let namespace = Namespace::new();
    let fail = || {
        let input = [settings("bad"), deployment("web", SERVE), broken_deployment("other")].concat();
        namespace.release(&input, &[]).exits(1).says("rolled back");
        mode(&namespace)
    };
    namespace.release(&(settings("judged") + &deployment("web", SERVE)), &[]).exits(0);
    namespace.release(&(settings("broken") + &broken_deployment("web")), &["--no-wait"]).exits(0);
    assert_eq!(namespace.landfall(&["history", "shop", "-o", "json"]).exits(0).lines()[1]["unjudged"], true);
    assert_eq!(fail(), "judged");

    namespace.release(&(settings("seen by the next apply") + &deployment("web", SERVE)), &["--no-wait"]).exits(0);
    assert_eq!(fail(), "seen by the next apply");

    namespace.release(&(settings("seen by wait") + &deployment("web", SERVE)), &["--no-wait"]).exits(0);
    namespace.landfall(&["wait", "shop"]).exits(0);
    namespace.delete("configmap/settings");
    assert_eq!(fail(), "seen by wait");
}

#[test]
fn an_unchanged_apply_gives_a_revision_that_was_not_waited_for_its_verdict() {
    let namespace = Namespace::new();
    namespace.release(&broken_deployment("web"), &["--no-wait"]).exits(0);
    namespace.release(&broken_deployment("web"), &[]).exits(1);
    assert_eq!(namespace.history(), ["1 failed"]);
}

#[test]
fn a_job_that_has_succeeded_is_not_run_again_because_a_later_stage_was_rolled_back() {
    let namespace = Namespace::new();
    let early = |manifest: String| annotated(&manifest, "landfall.dev/stage", "-1");
    let expiring = job_with("seed", "true", |object| object["spec"]["ttlSecondsAfterFinished"] = 0.into());
    let jobs = early(job("migrate", "true")) + &early(expiring);
    namespace.release(&settings("old"), &[]).exits(0);
    namespace
        .release(&[&jobs, &settings("new"), &*broken_deployment("web")].concat(), &[])
        .exits(1)
        .says("rolled back");
    assert!(!namespace.has("job/migrate"));
    namespace.release(&settings("between"), &[]).exits(0);
    let mended = jobs + &settings("new");
    namespace.release(&mended, &[]).exits(0).never_says("created");
    namespace.diff(&mended, &["--release", "shop", "--rerun"]).exits(1).says("create job/migrate");
    // Once they have left a revision that landed, they are new again.
    namespace.release(&settings("new"), &[]).exits(0);
    namespace.diff(&mended, &["--release", "shop"]).exits(1).says("create job/migrate").says("create job/seed");
}

#[test]
fn a_file_that_is_reverted_after_a_rollback_does_not_run_its_job_again() {
    let namespace = Namespace::new();
    let migration = |script| annotated(&job("migrate", script), "landfall.dev/stage", "-1");
    let first = migration("echo 1") + &settings("old");
    namespace.release(&first, &[]).exits(0);
    namespace.release(&(migration("echo 2") + &broken_deployment("web")), &[]).exits(1).says("rolled back");
    let second_run = namespace.uid("job/migrate");
    for _ in 0..2 {
        namespace.release(&first, &[]).exits(0);
        assert_eq!(namespace.uid("job/migrate"), second_run);
    }
    namespace.release(&migration("echo 3"), &[]).exits(0);
    namespace.diff(&first, &["--release", "shop"]).exits(1).says("replace job/migrate");
}

#[test]
fn a_rollback_keeps_an_edit_by_hand_that_the_file_had_caught_up_with() {
    let namespace = Namespace::new();
    namespace.release(&settings("first"), &[]).exits(0);
    namespace.kubectl(&["patch", "configmap/settings", "-p", r#"{"data": {"mode": "fixed"}}"#]);
    namespace.release(&settings("fixed"), &[]).exits(0).says("unchanged");
    namespace.release(&(settings("bad") + &broken_deployment("web")), &[]).exits(1).says("rolled back");
    assert_eq!(mode(&namespace), "fixed");
}
