//! A job from its launch to its record's deletion.

use serde_json::{Value, json};

use crate::harness::manifests::{GATE, open_gate};
use crate::harness::process::{self, eventually, landfall};
use crate::harness::server::*;

fn phases(record: &Value) -> Vec<&str> {
    let mut phases: Vec<&str> =
        record["history"].as_array().unwrap().iter().map(|moment| moment["phase"].as_str().unwrap()).collect();
    phases.dedup();
    phases
}

#[test]
fn with_no_configuration_it_says_how_to_make_a_token_and_results_outlive_their_pods() {
    let site = Site::with_sqlite("");
    let at_home = |mut command: std::process::Command| {
        command.env("HOME", site.folder.path()).env_remove("XDG_DATA_HOME").env_remove("LANDFALL_DATABASE");
        command
    };
    let mut server = Server::start(at_home(site.namespace.command(&["serve", "--listen", "127.0.0.1:0"])));
    server.process.wait_for("landfall token create NAME");
    let token = process::run(at_home(landfall(&["token", "create", "ann"])), "").exits(0).stdout.trim().to_owned();
    let ann = User { token, ..server.anyone() };
    let [good, bad, unpullable, missing] = [
        with(job(""), json!({"command": ["printf", "%s|", "$(HOME)", "$$", ""]})),
        job("echo $((6*7)) >&2; exit 3"),
        with(job(""), json!({"image": "busybox:nope"})),
        with(job(""), json!({"command": ["no-such-program"]})),
    ]
    .map(|request| ann.launch(&request));

    assert_eq!(phases(&ann.ends_as(&good, "succeeded")), ["queued", "starting", "running", "succeeded"]);
    for (id, code, exit_code) in [
        (&bad, "job-failed", json!(3)),
        (&unpullable, "image-not-found", json!(null)),
        (&missing, "cannot-start", json!(127)),
    ] {
        let record = ann.ends_as(id, "failed");
        assert_eq!((&record["causes"][0]["code"], &record["exitCode"]), (&json!(code), &exit_code), "{record}");
    }
    assert_eq!(phases(&ann.record(&unpullable)), ["queued", "starting", "failed"]);
    site.awaits_no_objects();
    assert_eq!([&good, &bad, &unpullable].map(|id| ann.log(id)), ["$(HOME)|$$||", "42\n", ""]);
    let record = ann.record(&good);
    assert!(
        record["exitCode"] == 0 && ["pod", "node", "startedAt", "finishedAt"].iter().all(|key| record[key].is_string()),
        "{record}"
    );
    assert_eq!(server.metric("workloads_ended_total{phase=\"failed\"}"), 3);
    assert!(site.folder.path().join(".local/share/landfall/server.db").is_file());
    let ended = server.process.signal("TERM").end().exits(0);
    assert!(ended.stderr.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{}", ended.stderr);
}

#[test]
fn a_log_and_the_events_are_live_and_the_events_can_be_resumed() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let mut events = ann.get("/v1/events").is(200);
    let id = ann.launch(&job(&format!("echo first; {GATE}; echo last")));
    let (first_event, ..) = events.event().unwrap();
    let mut log = ann.get(&format!("/v1/workloads/{id}/logs?follow=true")).is(200);
    assert_eq!(log.line().unwrap(), "first");
    assert_eq!(ann.get(&format!("/v1/workloads/{id}?wait=1s")).is(200).json()["phase"], "running");
    ann.send("DELETE", &format!("/v1/workloads/{id}"), &[], "").problem(409);
    open_gate(&site.namespace, &format!("job/lf-{id}"));
    assert_eq!(log.text(), "last\n");

    let until_the_end = |events: &mut Reply| {
        let mut all = vec![events.event().unwrap()];
        while all[all.len() - 1].2["phase"] != "succeeded" {
            all.extend(events.event());
        }
        all
    };
    let mut resumed = ann.send("GET", "/v1/events", &[("last-event-id", &first_event)], "").is(200);
    assert_eq!(until_the_end(&mut resumed), until_the_end(&mut events));
    ann.send("DELETE", &format!("/v1/workloads/{id}"), &[], "").is(204);
    assert!(matches!(events.event().unwrap(), (_, name, data) if name == "deleted" && data["id"] == id));
    ann.get(&format!("/v1/workloads/{id}/logs")).problem(404);
}

#[test]
fn the_queue_keeps_its_limits_and_a_stop_keeps_the_last_words() {
    let site = Site::with_sqlite("limits: {runningPerUser: 1, queuedPerUser: 2}");
    let server = site.serve();
    let [ann, bob] = ["ann", "bob"].map(|name| site.user(&server, &[name]));
    let first = ann.launch(&job("trap 'echo bye; exit 0' TERM; echo hi; sleep 1000 & wait"));
    eventually("the trap", || ann.log(&first) == "hi\n");
    let [second, third] = ["second", "third"].map(|name| ann.launch(&with(job("true"), json!({"name": name}))));
    ann.send("POST", "/v1/workloads", &[], &job("true").to_string()).problem(429);
    bob.ends_as(&bob.launch(&job("true")), "succeeded");

    let ids = |query: &str| {
        let page = ann.get(&format!("/v1/workloads?{query}")).is(200).json();
        (
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["id"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>(),
            page["next"].clone(),
        )
    };
    let (newest, next) = ids("phase=queued&limit=1");
    assert_eq!(newest, [third.as_str()]);
    assert_eq!(
        ids(&format!("phase=queued&limit=1&cursor={}", next.as_str().unwrap())),
        (vec![second.clone()], Value::Null)
    );
    assert_eq!([ids("name=second").0.len(), ids("kind=job").0.len(), ids("kind=service").0.len()], [1, 3, 0]);

    assert_eq!(phases(&ann.stop(&second)), ["queued", "stopped"]);
    ann.stop(&first);
    let stopped = ann.ends_as(&first, "stopped");
    assert_eq!(
        (&stopped["causes"], &stopped["stoppedBy"], ann.log(&first).as_str()),
        (&json!([]), &json!("ann"), "hi\nbye\n")
    );
    let ended = ann.ends_as(&third, "succeeded");
    assert_eq!(ann.stop(&third), ended);
    site.awaits_no_objects();
}

#[test]
fn retries_deadlines_deletions_and_a_missing_node_each_have_their_cause() {
    let site = Site::with_sqlite(
        "profiles: {default: {}, far: {nodeSelector: {planet: mars}}, safe: {nonRoot: true}}\npatience: [unschedulable=never, invalid-container=1s]",
    );
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let [retried, late, deleted, waiting, root] = [
        with(job("echo try; exit 4"), json!({"retries": 1})),
        with(job("trap 'exit 1' TERM; sleep 1000 & wait"), json!({"timeLimit": "2s"})),
        job("echo before; exec sleep 1000"),
        with(job("true"), json!({"profile": "far"})),
        with(job("true"), json!({"profile": "safe"})),
    ]
    .map(|request| ann.launch(&request));
    assert_eq!(ann.once(&waiting, |record| record["causes"][0]["code"] == "unschedulable")["phase"], "starting");
    ann.stop(&waiting);
    ann.running(&deleted);
    eventually("its log to be read", || ann.log(&deleted) == "before\n");
    site.namespace.delete(&format!("job/lf-{deleted}"));
    for (id, code) in
        [(&retried, "job-failed"), (&late, "deadline-exceeded"), (&deleted, "deleted"), (&root, "invalid-container")]
    {
        assert_eq!(ann.ends_as(id, "failed")["causes"][0]["code"], code);
    }
    ann.ends_as(&waiting, "stopped");
    let pod = ann.record(&retried)["pod"].clone();
    assert_eq!(ann.log(&retried), format!("try\n[landfall: pod {}, container main]\ntry\n", pod.as_str().unwrap()));
    assert_eq!(ann.log(&deleted), "before\n");
}

#[test]
fn a_job_whose_pod_is_deleted_has_failed_whatever_it_exits_with_and_keeps_its_last_words() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    for (target, code) in [("pods", 0), ("pods", 5), ("jobs", 0)] {
        let id = ann.launch(&job(&format!("trap 'sleep 1; echo bye; exit {code}' TERM; echo hi; sleep 1000 & wait")));
        eventually("the trap", || ann.log(&id) == "hi\n");
        site.namespace.kubectl(&["delete", target, "--wait=false", "-l", &format!("landfall.dev/workload={id}")]);
        assert_eq!(ann.ends_as(&id, "failed")["causes"][0]["code"], "deleted");
        assert_eq!(ann.log(&id), "hi\nbye\n");
    }
}

#[test]
fn a_full_quota_and_a_suspension_are_causes_that_heal() {
    let site = Site::with_sqlite("");
    site.namespace.limit("none", "count/jobs.batch", 0);
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&job("exec sleep 1000"));
    let has_the_cause = |words: &str| ann.once(&id, |record| record["causes"].to_string().contains(words));
    assert_eq!(has_the_cause("exceeded quota")["phase"], "starting");
    site.namespace.delete("quota/none");
    assert_eq!(ann.running(&id)["causes"], json!([]));
    site.namespace.patch(&format!("job/lf-{id}"), json!({"spec": {"suspend": true}}));
    has_the_cause("it is suspended");
}

#[test]
fn a_log_has_a_cap_and_an_age() {
    let site = Site::with_sqlite("limits: {logSize: 8KB}");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    // A busy runtime drops what it has not read when a container ends.
    let id = ann.launch(&job(&format!("seq 100000; {GATE}")));
    eventually("the last line", || ann.log(&id).ends_with("\n100000\n"));
    open_gate(&site.namespace, &format!("job/lf-{id}"));
    ann.ends_as(&id, "succeeded");
    let log = ann.log(&id);
    assert!(
        log.starts_with("1\n2\n") && log.ends_with("\n100000\n") && log.contains("bytes are cut") && log.len() < 9000,
        "{log}"
    );
    server.kill();
    for (keep, path, status) in [("logs", "/logs", 410), ("records", "", 404)] {
        site.write("serve.yaml", &format!("keep: {{{keep}: 1s}}"));
        let server = site.serve();
        eventually(keep, || ann.at(&server).get(&format!("/v1/workloads/{id}{path}")).status == status);
    }
}
