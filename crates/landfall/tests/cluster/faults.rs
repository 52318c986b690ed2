//! The verdict stays right when the API server misbehaves.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{Running, eventually};
use crate::harness::proxy::{Answer, Proxy, is_write};

fn cut_off(proxy: &Proxy, answer: Answer) {
    proxy.answer(move |_| answer);
    proxy.close_connections();
}

fn expire_watches(request: &str) -> Answer {
    if request.contains("watch=true") { Answer::Expired } else { Answer::Pass }
}

/// A fault's name, its start, and whether it is an outage, which lasts until the proxy is mended.
type Fault = (&'static str, fn(&Proxy), bool);

const FAULTS: [Fault; 6] = [
    ("silent connections", Proxy::mute_connections, false),
    ("429", |proxy| cut_off(proxy, Answer::Status(429)), true),
    ("500", |proxy| cut_off(proxy, Answer::Status(500)), true),
    ("dropped connections", |proxy| cut_off(proxy, Answer::Drop), true),
    ("closed watches", Proxy::close_connections, false),
    (
        "watches that always expire",
        |proxy| {
            proxy.answer(expire_watches);
            proxy.close_connections();
        },
        false,
    ),
];

/// One Job ends while an apply waits for it behind each fault.
fn no_fault_changes_the_verdict(code: i32) {
    let mut namespace = Namespace::new();
    let task = job("task", &format!("{GATE}; echo $((6*7)); exit {code}"));
    let applies = FAULTS.map(|fault| {
        let proxy = Proxy::before(&mut namespace);
        let mut apply = namespace.start("apply", &task, &[]);
        apply.wait_for("(running)");
        (fault, proxy, apply)
    });
    applies.iter().for_each(|((_, start, _), proxy, _)| start(proxy));
    open_gate(&namespace, "job/task");
    let count = if code == 0 { "succeeded" } else { "failed" };
    eventually("the Job to end", || namespace.get("job/task")["status"][count] == 1);
    for ((name, _, is_an_outage), proxy, mut apply) in applies {
        eprintln!("behind {name}");
        if is_an_outage {
            apply.wait_for("the cluster is unreachable");
            proxy.answer(|_| Answer::Pass);
        }
        let ended = apply.end().exits(code);
        assert_eq!(ended.output().contains("│ 42"), code == 1, "{}", ended.output());
    }
}

#[test]
fn a_job_that_succeeds_during_a_fault_has_succeeded() {
    no_fault_changes_the_verdict(0);
}

#[test]
fn a_job_that_fails_during_a_fault_has_failed_and_shows_its_log() {
    no_fault_changes_the_verdict(1);
}

#[test]
fn every_request_may_be_throttled_or_fail_at_first() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut seen = std::collections::HashMap::<String, usize>::new();
    proxy.answer(move |request| {
        let attempts = seen.entry(request.to_owned()).and_modify(|count| *count += 1).or_default();
        [Answer::Status(429), Answer::Status(500)].get(*attempts).copied().unwrap_or(Answer::Pass)
    });
    namespace.apply(&deployment("web", SERVE), &[]).exits(0);
}

#[test]
fn a_write_whose_answer_is_lost_is_repeated_and_counted_once() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut is_first = true;
    proxy.answer(
        move |request| if is_write(request) && std::mem::take(&mut is_first) { Answer::Lose } else { Answer::Pass },
    );
    assert_eq!(
        namespace.apply(&job("task", "true"), &["-o", "json"]).exits(0).verdict()["objects"][0]["action"],
        "created"
    );
    assert_eq!(namespace.get("pods")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_soak_is_not_passed_on_a_silent_watch() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let script = format!("[ -e /tmp/open ] && exit 1; {GATE}; exit 1");
    let web = deployment_with("web", &script, |object| {
        container(object)["readinessProbe"].take();
        container(object)["volumeMounts"] = json!([{"name": "tmp", "mountPath": "/tmp"}]);
        object["spec"]["template"]["spec"]["volumes"] = json!([{"name": "tmp", "emptyDir": {}}]);
    });
    let mut apply = namespace.start("apply", &web, &["--soak", "8s"]);
    apply.wait_for("making sure that it stays up");
    proxy.answer(|_| Answer::Silence);
    proxy.mute_connections();
    open_gate(&namespace, "deploy/web");
    apply.wait_for("the cluster is unreachable");
    proxy.answer(|_| Answer::Pass);
    apply.end().exits(1).says("keeps crashing");
}

#[test]
fn what_has_landed_unseen_is_not_timed_out() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let balancer =
        "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: LoadBalancer, ports: [{port: 80}]}}";
    // The timeout comes before a silent watch is found out.
    let mut apply = namespace.start("apply", balancer, &["--timeout", "12s"]);
    apply.wait_for("waiting for an address");
    eventually("the watch", || proxy.count("services?fieldSelector=metadata.name%3Da&watch") > 0);
    proxy.mute_watches();
    namespace.patch_status("service/a", json!({"loadBalancer": {"ingress": [{"hostname": "a.example.com"}]}}));
    apply.end().exits(0);
}

#[test]
fn no_patience_runs_out_while_the_cluster_is_out_of_sight() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let web =
        deployment_with("web", SERVE, |object| container(object)["envFrom"] = json!([{"secretRef": {"name": "late"}}]));
    let mut apply = namespace.start("apply", &web, &["--patience", "missing-config=8s"]);
    apply.wait_for("does not exist");
    cut_off(&proxy, Answer::Status(500));
    proxy.take_requests();
    // Each of them is told to wait a second before the next.
    eventually("an outage longer than the patience", || proxy.count("/pods") > 10);
    namespace.put(&secret("late", json!({})));
    proxy.answer(|_| Answer::Pass);
    apply.end().exits(0);
}

#[test]
fn a_cluster_that_stays_out_of_sight_is_unknown_and_never_failed() {
    for fault in [
        |proxy: &Proxy| cut_off(proxy, Answer::Status(500)),
        |proxy: &Proxy| {
            proxy.answer(|_| Answer::Silence);
            proxy.mute_connections();
        },
    ] {
        let mut namespace = Namespace::new();
        let proxy = Proxy::before(&mut namespace);
        let mut apply = namespace.start("apply", &job("task", "sleep 600"), &["--timeout", "15s", "-o", "json"]);
        apply.wait_for("created");
        fault(&proxy);
        assert_eq!(apply.end().exits(4).verdict()["verdict"], "unknown");
    }
}

fn vanishing_job(namespace: &Namespace, proxy: &Proxy, code: i32) -> Running {
    let task = job_with("task", &format!("{GATE}; exit {code}"), |object| {
        object["spec"]["ttlSecondsAfterFinished"] = 0.into()
    });
    let mut apply = namespace.start("apply", &task, &[]);
    apply.wait_for("(running)");
    cut_off(proxy, Answer::Drop);
    open_gate(namespace, "job/task");
    eventually("the Job to go", || !namespace.has("job/task"));
    eventually("its last event", || {
        let events = namespace.get("events").to_string();
        ["Completed", "Backoff"].iter().any(|reason| events.contains(reason))
    });
    apply
}

#[test]
fn a_job_that_ends_and_vanishes_unseen_is_judged_by_its_events_or_not_at_all() {
    for (code, keeps_events, exit) in [(0, true, 0), (1, true, 1), (0, false, 4)] {
        let mut namespace = Namespace::new();
        let proxy = Proxy::before(&mut namespace);
        let mut apply = vanishing_job(&namespace, &proxy, code);
        if !keeps_events {
            namespace.delete("events");
        }
        proxy.answer(expire_watches);
        apply.end().exits(exit);
    }
}

#[test]
fn an_interrupt_names_the_write_that_has_no_answer() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    proxy.answer(
        |request| if is_write(request) && request.contains("/stuck?") { Answer::Silence } else { Answer::Pass },
    );
    let input = [config_map("done", json!({})), config_map("stuck", json!({})), job("later", "true")].concat();
    let mut apply = namespace.start("apply", &input, &["-o", "json"]);
    let verdict = apply.wait_for("created").signal("INT").end().exits(130).verdict();
    let actions: Vec<_> = verdict["objects"].as_array().unwrap().iter().map(|object| &object["action"]).collect();
    assert_eq!(json!([verdict["verdict"], actions]), json!(["interrupted", ["created", "unconfirmed", null]]));
    assert!(!namespace.has("job/later"));
}
