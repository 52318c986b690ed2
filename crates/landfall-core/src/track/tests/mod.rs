//! Tracker tests, with constructed objects and a simulated clock.

mod answers;
mod caching;
mod orders;
mod patience;
mod scaling;
mod soaking;
mod states;
mod stopped;

use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::object::Object;
use crate::resource::Resource;
use crate::status::{CauseCode, Outlook, State};

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Object {
    let mut object = Object::new(rest);
    object.set(&["apiVersion"], api_version);
    object.set(&["kind"], kind);
    for (key, value) in [("name", name), ("namespace", "shop"), ("uid", name)] {
        object.set(&["metadata", key], value);
    }
    object.json_mut()["metadata"].as_object_mut().unwrap().entry("creationTimestamp").or_insert(json!(time(0)));
    object
}

fn owned_by(owner: &Object, mut object: Object) -> Object {
    let reference = json!({"apiVersion": owner.api_version(), "kind": owner.kind(), "name": owner.name(), "uid": owner.uid(), "controller": true});
    object.set(&["metadata", "ownerReferences"], json!([reference]));
    object
}

fn pod(name: &str, mut status: Value) -> Object {
    status["name"] = "app".into();
    let ready = json!({"type": "Ready", "status": if status["ready"] == true { "True" } else { "False" }});
    let spec = json!({"nodeName": "node1", "containers": [{"name": "app", "image": "app:1", "readinessProbe": {"periodSeconds": 999}}]});
    object(
        "v1",
        "Pod",
        name,
        json!({"spec": spec, "status": {"phase": "Running", "conditions": [ready], "containerStatuses": [status]}}),
    )
}

fn without_probe(mut pod: Object) -> Object {
    pod.json_mut()["spec"]["containers"][0]["readinessProbe"].take();
    pod
}

fn running(since: i64, is_ready: bool) -> Value {
    json!({"ready": is_ready, "state": {"running": {"startedAt": time(since)}}})
}

fn run(started: i64, seconds: i64) -> Value {
    json!({"terminated": {"exitCode": 1, "startedAt": time(started), "finishedAt": time(started + seconds)}})
}

fn crashed(runs: u32, started: i64) -> Value {
    json!({"restartCount": runs - 1, "state": run(started, 0)})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"state": {"waiting": {"reason": reason, "message": message}}})
}

fn lacking_a_secret() -> Value {
    waiting("CreateContainerConfigError", "secret \"db\" not found")
}

struct Play {
    tracker: Tracker,
    version: u64,
}

impl Play {
    fn following(objects: &[Object]) -> Self {
        let mut play = Self { tracker: Tracker::new(Policy::default(), time(0)), version: 0 };
        objects.iter().for_each(|object| play.tracker.follow(&target(object)));
        play.at(0);
        play
    }

    fn applying(before: Option<Object>, after: &Object) -> Self {
        let mut play = Self::following(&[]);
        play.tracker.expect(&target(after), before.clone());
        play.tracker.written(before, after.clone(), Action::Changed, time(0));
        play
    }

    fn see(&mut self, second: i64, mut object: Object) -> Option<Ending> {
        self.version += 1;
        object.set(&["metadata", "resourceVersion"], self.version.to_string());
        self.tracker.observe(
            &WatchSpec::of_all(target(&object).resource, Some("shop"), Importance::Required),
            WatchEvent::Stored(object),
        );
        self.at(second)
    }

    fn at(&mut self, second: i64) -> Option<Ending> {
        self.tracker.advance(time(second));
        self.tracker.decision().map(|decision| decision.ending)
    }

    fn see_gone(&mut self, second: i64, mut object: Object) -> Option<Ending> {
        self.version += 1;
        object.set(&["metadata", "resourceVersion"], self.version.to_string());
        let spec = WatchSpec::of_all(target(&object).resource, Some("shop"), Importance::Required);
        self.tracker.observe(&spec, WatchEvent::Deleted(object));
        self.at(second)
    }

    fn report(&mut self) -> Report {
        self.tracker.final_reports().remove(0)
    }

    fn outlook(&mut self) -> Outlook {
        self.tracker.final_reports()[0].causes[0].patience.clone()
    }
}

fn target(object: &Object) -> Target {
    Target::new(object.clone(), Resource::built_in(object.api_version(), object.kind(), "", true), &Policy::default())
}

fn event(about: &Object, second: i64, reason: &str, message: &str) -> Object {
    let involved =
        json!({"apiVersion": about.api_version(), "kind": about.kind(), "name": about.name(), "uid": about.uid()});
    let rest = json!({"involvedObject": involved, "type": "Normal", "reason": reason, "message": message, "lastTimestamp": time(second)});
    object("v1", "Event", &format!("{}.{reason}.{second}", about.name()), rest)
}

fn with(mut object: Object, path: &str, value: impl Into<Value>) -> Object {
    object.set(&Vec::from_iter(path.split('.')), value);
    object
}

fn unscheduled(name: &str) -> Object {
    let mut unscheduled = pod(name, json!({}));
    unscheduled.remove(&["spec", "nodeName"]);
    unscheduled.set(
        &["status", "conditions"],
        json!([{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}]),
    );
    unscheduled
}

fn deployment(generation: u32, status: Value) -> Object {
    let spec = json!({"replicas": 1, "template": {"spec": {"containers": [{"image": format!("app:{generation}")}]}}});
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"metadata": {"generation": generation}, "spec": spec, "status": status}),
    )
}

fn replica_set(generation: u32) -> Object {
    let owner = deployment(generation, json!({}));
    owned_by(&owner, object("apps/v1", "ReplicaSet", &format!("web-{generation}"), json!({"spec": owner.at("spec").0})))
}

fn counters(observed: u32, replicas: u32, updated: u32, ready: u32) -> Value {
    json!({"observedGeneration": observed, "replicas": replicas, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready})
}
