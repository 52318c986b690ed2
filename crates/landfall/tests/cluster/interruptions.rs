//! Applies that are killed, cut off, or run at the same time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::harness::api;
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{Running, eventually};
use crate::harness::proxy::{Answer, Proxy, is_write};

const RELEASE: [&str; 2] = ["--release", "shop"];
const SEED: u64 = 0x5eed;

fn settings(names: &[&str], version: &str) -> String {
    names.iter().map(|name| config_map(name, json!({"version": version}))).collect()
}

fn versions(namespace: &Namespace) -> String {
    let version =
        |map: &Value| Some(format!("{}={}", map["metadata"]["name"].as_str()?, map["data"]["version"].as_str()?));
    namespace.get("configmaps")["items"].as_array().unwrap().iter().filter_map(version).collect::<Vec<_>>().join(" ")
}

/// Stands in for the 15 s that the next apply would wait.
fn expire_lease(namespace: &Namespace) {
    let patch = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
    // The killed apply's deletion of its Lease may still be under way.
    api::request("PATCH", &api::path_of(&namespace.name, "lease/landfall.shop").unwrap(), Some(patch));
}

/// Kills an apply at its `nth` write, which may or may not arrive. Answers false if it has fewer.
fn kill_at(namespace: &Namespace, proxy: &Proxy, input: &str, nth: usize, arrives: bool) -> bool {
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    proxy.answer(move |request| {
        let is_renewal = request.starts_with("PATCH") && request.contains("/leases/");
        let counts = is_write(request) && !is_renewal;
        match counted.fetch_add(counts.into(), Ordering::SeqCst) {
            before if before == nth && counts && arrives => Answer::Lose,
            before if before > nth || before == nth && counts => Answer::Silence,
            _ => Answer::Pass,
        }
    });
    let mut apply = namespace.start("apply", input, &RELEASE);
    eventually("the write", || apply.has_ended() || writes.load(Ordering::SeqCst) > nth);
    drop(apply);
    proxy.close_connections();
    proxy.answer(|_| Answer::Pass);
    expire_lease(namespace);
    writes.load(Ordering::SeqCst) > nth
}

#[test]
fn after_a_kill_at_any_write_the_next_apply_leaves_exactly_its_own_objects() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let (mut random, mut kills) = (fastrand::Rng::with_seed(SEED), 0);
    loop {
        namespace.release(&settings(&["a", "b", "c"], "1"), &[]).exits(0);
        assert_eq!(versions(&namespace), "a=1 b=1 c=1", "after the kill at write {kills}");
        let killed = settings(&["a", "d", "e"], "2") + &idle_deployment("web", |_| {});
        if !kill_at(&namespace, &proxy, &killed, kills, random.bool()) {
            break;
        }
        let (next, expected) =
            if random.bool() { (["a", "b", "d"], "a=3 b=3 d=3") } else { (["a", "e", "f"], "a=3 e=3 f=3") };
        namespace.release(&settings(&next, "3"), &[]).exits(0);
        assert_eq!(
            (versions(&namespace).as_str(), namespace.has("deployment/web")),
            (expected, false),
            "killed at write {kills}"
        );
        kills += 1;
    }
    // The lease, the intent, four objects, two prunes, the verdict and the lease again, at the least.
    assert!(kills >= 10, "{kills}");
}

#[test]
fn a_restart_that_a_killed_apply_still_owed_is_made_by_the_next() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let user = idle_deployment("web", |object| container(object)["envFrom"] = json!([{"configMapRef": {"name": "a"}}]));
    namespace.release(&(settings(&["a"], "1") + &user), &[]).exits(0);
    let is_an_apply = |request: &str| is_write(request) && request.contains("force=");
    proxy.answer(move |request| {
        if is_an_apply(request) && request.contains("/deployments/") { Answer::Silence } else { Answer::Pass }
    });
    let input = settings(&["a"], "2") + &user;
    namespace.start("apply", &input, &RELEASE).wait_for("configmap/a changed").signal("KILL").end();
    proxy.answer(|_| Answer::Pass);
    // This one waits for the lease to expire by itself.
    namespace.release(&input, &[]).exits(0).says("waiting for the release").says("restarted");
    assert_eq!(namespace.history(), ["1 succeeded", "2 interrupted", "3 succeeded"]);
}

#[test]
fn of_applies_that_start_together_none_mixes_its_objects_with_anothers() {
    let namespace = Namespace::new();
    let start = |version: &str| {
        namespace.start("apply", &settings(&["a", "b", "c", &format!("only-{version}")], version), &RELEASE)
    };
    let applies = ["1", "2", "3"].map(start);
    applies.into_iter().for_each(|mut apply| drop(apply.end().exits(0)));
    let found = versions(&namespace);
    assert!(["1", "2", "3"].iter().any(|v| found == format!("a={v} b={v} c={v} only-{v}={v}")), "{found}");
    assert_eq!(namespace.history(), ["1 succeeded", "2 succeeded", "3 succeeded"]);
}

/// An apply that holds the lease until the gate of `job/first` is opened, and then writes `configmap/later`.
fn held_up(namespace: &Namespace) -> Running {
    let input = annotated(&job("first", GATE), "landfall.dev/stage", "-1") + &settings(&["later"], "1");
    let mut apply = namespace.start("apply", &input, &RELEASE);
    apply.wait_for("(running)");
    apply
}

#[test]
fn the_second_apply_waits_and_says_for_whom() {
    let namespace = Namespace::new();
    let mut first = held_up(&namespace);
    let holder = namespace.get("lease/landfall.shop")["spec"]["holderIdentity"].clone();
    let mut second = namespace.start("apply", &settings(&["later"], "2"), &RELEASE);
    second.wait_for(holder.as_str().unwrap());
    open_gate(&namespace, "job/first");
    first.end().exits(0);
    second.end().exits(0);
    assert_eq!((versions(&namespace).as_str(), namespace.has("job/first")), ("later=2", false));
}

#[test]
fn an_apply_whose_lease_is_taken_stops_writing() {
    let namespace = Namespace::new();
    let mut apply = held_up(&namespace);
    namespace.patch("lease/landfall.shop", json!({"spec": {"holderIdentity": "somebody else"}}));
    open_gate(&namespace, "job/first");
    apply.end().exits(1).says("somebody else has taken the release over");
    assert!(!namespace.has("configmap/later") && namespace.has("lease/landfall.shop"));
    assert_eq!(namespace.history(), ["1 pending"]);
}

#[test]
fn a_lease_that_merely_expired_in_an_outage_is_renewed() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut apply = held_up(&namespace);
    proxy.answer(|_| Answer::Drop);
    proxy.close_connections();
    apply.wait_for("the cluster is unreachable");
    expire_lease(&namespace);
    open_gate(&namespace, "job/first");
    proxy.answer(|_| Answer::Pass);
    apply.end().exits(0);
    assert_eq!(namespace.history(), ["1 succeeded"]);
}

#[test]
fn every_write_of_a_release_may_lose_its_first_answer() {
    let mut namespace = Namespace::new();
    namespace.release(&settings(&["a", "b"], "1"), &[]).exits(0);
    let proxy = Proxy::before(&mut namespace);
    let mut seen = std::collections::HashSet::new();
    proxy.answer(
        move |request| if is_write(request) && seen.insert(request.to_owned()) { Answer::Lose } else { Answer::Pass },
    );
    namespace.release(&settings(&["a", "c"], "2"), &[]).exits(0).never_says("the next apply fixes this");
    assert_eq!((versions(&namespace).as_str(), namespace.history().len()), ("a=2 c=2", 2));
}

#[test]
fn a_migration_that_a_killed_apply_saw_succeed_is_not_run_again() {
    let namespace = Namespace::new();
    let migration = job_with("migrate", "true", |object| object["spec"]["ttlSecondsAfterFinished"] = 0.into());
    let input = annotated(&migration, "landfall.dev/stage", "-1") + &job("long", "sleep 600");
    namespace.start("apply", &input, &RELEASE).wait_for("job/long created").signal("KILL").end();
    eventually("the migration to go", || !namespace.has("job/migrate"));
    namespace.diff(&input, &RELEASE).exits(0);
}

#[test]
fn a_job_of_the_last_stage_whose_time_to_live_removes_it_is_remembered_before_the_verdict() {
    let namespace = Namespace::new();
    let migration = job_with("migrate", "true", |object| object["spec"]["ttlSecondsAfterFinished"] = 0.into());
    let input = migration + &job("long", "sleep 600");
    let mut apply = namespace.start("apply", &input, &RELEASE);
    apply.wait_for("job/migrate created, succeeded");
    eventually("the migration to go", || !namespace.has("job/migrate"));
    eventually("its success to be recorded", || namespace.diff(&input, &RELEASE).code == Some(0));
    assert!(!apply.has_ended());
}
