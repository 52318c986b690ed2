//! Crashes, replicas and outages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::manifests::{GATE, open_gate};
use crate::harness::process::eventually;
use crate::harness::proxy::{Answer, Proxy, is_write};
use crate::harness::server::*;

/// A Job's controller posts an event for each pod that it makes, which outlives the Job.
fn restart_and_go_on(site: Site) {
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let script = format!("seq 3; {GATE}; seq 4 6; exit 7");
    let [ends_meanwhile, goes_on, is_deleted] = [(); 3].map(|()| ann.launch(&job(&script)));
    let keyed = |user: &User, script: &str| {
        user.send("POST", "/v1/workloads", &[("idempotency-key", "k")], &job(script).to_string())
    };
    let queued = keyed(&ann, "echo queued").is(201).json()["id"].as_str().unwrap().to_owned();
    eventually("the first lines", || {
        [&ends_meanwhile, &goes_on, &is_deleted].iter().all(|id| ann.log(id) == "1\n2\n3\n")
    });
    assert_eq!(ann.record(&queued)["phase"], "queued");
    server.kill();
    open_gate(&site.namespace, &format!("job/lf-{ends_meanwhile}"));
    site.namespace.delete(&format!("job/lf-{is_deleted}"));
    site.namespace.kubectl(&["wait", "--for=condition=Failed", "--timeout=3m", &format!("job/lf-{ends_meanwhile}")]);

    let server = site.serve();
    let ann = ann.at(&server);
    assert_eq!(keyed(&ann, "echo queued").is(200).json()["id"], queued);
    assert_eq!(keyed(&ann, "echo other").problem(422)["field"], "Idempotency-Key");
    assert_eq!(ann.ends_as(&is_deleted, "failed")["causes"][0]["code"], "deleted");
    assert!(ann.log(&is_deleted).starts_with("1\n2\n3\n[landfall: lines may be missing"));
    open_gate(&site.namespace, &format!("job/lf-{goes_on}"));
    for id in [&ends_meanwhile, &goes_on] {
        assert_eq!((&ann.ends_as(id, "failed")["exitCode"], ann.log(id).as_str()), (&json!(7), "1\n2\n3\n4\n5\n6\n"));
    }
    ann.ends_as(&queued, "succeeded");
    site.awaits_no_objects();
    assert_eq!([ends_meanwhile, goes_on, is_deleted, queued].map(|id| site.pods_made(&id)), [1; 4]);
}

#[test]
fn after_a_kill_it_launches_what_was_queued_adopts_what_runs_and_records_what_ended_on_sqlite() {
    restart_and_go_on(Site::with_sqlite("limits: {running: 3}"));
}

#[test]
fn after_a_kill_it_launches_what_was_queued_adopts_what_runs_and_records_what_ended_on_postgres() {
    restart_and_go_on(Site::with_postgres("limits: {running: 3}"));
}

#[test]
fn a_kill_after_each_write_to_the_cluster_runs_a_job_once_and_leaves_nothing() {
    let mut site = Site::with_sqlite("");
    let proxy = Proxy::before(&mut site.namespace);
    let mut launched: Option<(User, String)> = None;
    for write in ["POST /api/v1/", "POST /apis/batch/", "PATCH /apis/batch/", "DELETE /apis/batch/", "DELETE /api/v1/"]
    {
        let has_written = Arc::new(AtomicBool::new(false));
        let flag = has_written.clone();
        proxy.answer(move |request| match flag.load(Ordering::SeqCst) {
            true => Answer::Drop,
            false if request.starts_with(write) && !flag.swap(true, Ordering::SeqCst) => Answer::Lose,
            false => Answer::Pass,
        });
        let server = site.serve();
        launched.get_or_insert_with(|| {
            let ann = site.user(&server, &["ann"]);
            let id = ann.launch(&with(job("echo $K; exit 9"), json!({"env": {"K": "v"}})));
            (ann, id)
        });
        eventually(write, || has_written.load(Ordering::SeqCst));
        server.kill();
    }
    proxy.answer(|_| Answer::Pass);
    let (server, (ann, id)) = (site.serve(), launched.unwrap());
    let ann = ann.at(&server);
    assert_eq!(
        (&ann.ends_as(&id, "failed")["exitCode"], ann.log(&id).as_str(), site.pods_made(&id)),
        (&json!(9), "v\n", 1)
    );
    site.awaits_no_objects();
}

#[test]
fn replicas_share_the_work_and_one_that_freezes_is_replaced_and_does_no_harm_when_it_wakes() {
    let site = Site::with_postgres("");
    let [mut first, second] = [site.serve(), site.serve()];
    let ann = site.user(&second, &["ann"]);
    let mut ids = Vec::new();
    eventually("both to have work", || {
        ids.push(ann.launch(&job(&format!("echo a; {GATE}; echo b"))));
        ann.running(&ids[ids.len() - 1]);
        first.metric("workloads_tended") > 0 && second.metric("workloads_tended") > 0
    });
    first.process.signal("STOP");
    ids.iter().for_each(|id| open_gate(&site.namespace, &format!("job/lf-{id}")));
    let records: Vec<_> = ids.iter().map(|id| ann.ends_as(id, "succeeded")).collect();
    first.process.signal("CONT");
    eventually("the first to let go", || first.metric("workloads_tended") == 0);
    site.awaits_no_objects();
    for (id, record) in ids.iter().zip(records) {
        assert_eq!((ann.at(&first).record(id), ann.log(id).as_str(), site.pods_made(id)), (record, "a\nb\n", 1));
    }
}

#[test]
fn without_the_database_it_answers_503_and_deletes_nothing() {
    let mut site = Site::with_postgres("");
    let switch = site.relay_the_database();
    let mut server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&job(&format!("echo a; {GATE}; echo b")));
    ann.running(&id);
    switch(false);
    ann.get(&format!("/v1/workloads/{id}")).problem(503);
    ann.send("POST", "/v1/workloads", &[], &job("true").to_string()).problem(503);
    assert_eq!(["/readyz", "/healthz"].map(|path| server.anyone().get(path).status), [503, 200]);
    open_gate(&site.namespace, &format!("job/lf-{id}"));
    server.process.wait_for("a workload is held up");
    site.namespace.kubectl(&["wait", "--for=condition=Complete", "--timeout=3m", &format!("job/lf-{id}")]);
    switch(true);
    eventually("readiness", || server.anyone().get("/readyz").status == 200);
    ann.ends_as(&id, "succeeded");
    assert_eq!(ann.log(&id), "a\nb\n");
}

#[test]
fn without_the_cluster_no_phase_changes_and_watches_do_not_grow_with_workloads() {
    let mut site = Site::with_sqlite("");
    let proxy = Proxy::before(&mut site.namespace);
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let ids = [(); 4].map(|()| ann.launch(&job(&format!("echo a; {GATE}; echo b"))));
    ids.iter().for_each(|id| drop(ann.running(id)));
    let lists = proxy
        .take_requests()
        .into_iter()
        .filter(|request| request.contains("/pods?") && !request.contains("watch=true"));
    assert!(lists.count() < ids.len());

    proxy.answer(|_| Answer::Status(502));
    proxy.close_connections();
    eventually("the outage to show", || server.anyone().get("/readyz").status == 503);
    let queued = ann.launch(&job("true"));
    for id in &ids {
        open_gate(&site.namespace, &format!("job/lf-{id}"));
    }
    site.namespace.kubectl(&["wait", "--for=condition=Complete", "--timeout=3m", "jobs", "--all"]);
    assert_eq!([&ann.record(&queued)["phase"], &ann.record(&ids[0])["phase"]], ["queued", "running"]);
    assert!(!proxy.take_requests().iter().any(|request| is_write(request)));
    proxy.answer(|_| Answer::Pass);
    for id in &ids {
        ann.ends_as(id, "succeeded");
        assert_eq!(ann.log(id), "a\nb\n");
    }
    ann.ends_as(&queued, "succeeded");
}

#[test]
fn a_result_from_while_no_server_ran_goes_before_a_time_limit_that_has_passed_since() {
    let site = Site::with_sqlite("templates: {t: {file: t.yaml.j2}}");
    site.write("t.yaml.j2", &crate::harness::manifests::job("{{ workload.name }}", &format!("{GATE}; exit 6")));
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&json!({"kind": "template", "template": "t", "timeLimit": "1h"}));
    ann.running(&id);
    server.kill();
    open_gate(&site.namespace, &format!("job/lf-t-{id}"));
    site.namespace.kubectl(&["wait", "--for=condition=Failed", "--timeout=3m", "jobs", "--all"]);
    let mut turn_the_clock = std::process::Command::new("python3");
    let update = "UPDATE workloads SET status = json_set(status, '$.expiresAt', '2000-01-01T00:00:00Z')";
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2])";
    turn_the_clock.args(["-c", script, &site.database["sqlite:".len()..], update]);
    crate::harness::process::run(turn_the_clock, "").exits(0);
    let server = site.serve();
    let record = ann.at(&server).ends_as(&id, "failed");
    assert!(record["exitCode"] == 6 && record["expiresAt"] == "2000-01-01T00:00:00Z", "{record}");
    assert!(!record["history"].to_string().contains("stopping"), "{record}");
}

#[test]
fn what_starts_at_once_is_adopted_after_a_kill_and_is_never_sent_again() {
    let mut site = Site::with_sqlite("templates: {t: {file: t.yaml.j2}}");
    let spec = crate::harness::manifests::pod_spec("exit 6");
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "{{ workload.name }}"}, "spec": spec});
    pod["spec"]["restartPolicy"] = "Never".into();
    site.write("t.yaml.j2", &pod.to_string());
    let proxy = Proxy::before(&mut site.namespace);
    let creates_a_pod = |request: &str| request.starts_with("POST") && request.contains("/pods");
    // The server never learns what has become of its pods.
    proxy.answer(move |request| match request {
        _ if creates_a_pod(request) => Answer::Lose,
        _ if request.contains("/pods/lf-") => Answer::Drop,
        _ => Answer::Pass,
    });
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let [stays, goes] = [(); 2].map(|()| ann.launch(&json!({"kind": "template", "template": "t"})));
    eventually("the pods", || [&stays, &goes].iter().all(|id| site.namespace.has(&format!("pod/lf-t-{id}"))));
    server.kill();
    site.namespace.kubectl(&["delete", &format!("pod/lf-t-{goes}")]);

    proxy.answer(|_| Answer::Pass);
    let server = site.serve();
    let ann = ann.at(&server);
    assert_eq!(ann.ends_as(&stays, "failed")["exitCode"], 6);
    let record = ann.ends_as(&goes, "failed");
    assert!(record["causes"][0]["message"].as_str().unwrap().contains("is not known"), "{record}");
    assert_eq!(proxy.take_requests().iter().filter(|request| creates_a_pod(request)).count(), 2);
}

#[test]
fn a_stop_keeps_the_last_words_even_if_the_log_is_slow_to_open() {
    let mut site = Site::with_sqlite("");
    let proxy = Proxy::before(&mut site.namespace);
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&job("trap 'echo bye; exit 0' TERM; echo hi; sleep 1000 & wait"));
    eventually("the trap", || ann.log(&id) == "hi\n");
    // The first request stores the log so far, and ends its stream.
    let mut numbers = 0..;
    let mut is_refused = move |request: &str| request.contains("/log?") && matches!(numbers.next(), Some(1..=4));
    proxy.answer(move |request| if is_refused(request) { Answer::Status(429) } else { Answer::Pass });
    ann.stop(&id);
    ann.ends_as(&id, "stopped");
    assert_eq!(ann.log(&id), "hi\nbye\n");
}
