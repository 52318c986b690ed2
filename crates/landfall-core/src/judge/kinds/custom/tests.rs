//! Custom resources over time, with a simulated operator and clock.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::Object;
use crate::resource::Resource;
use crate::track::{
    Action, Ending, Importance, ObjectFilter, Policy, Report, Target, Tracker, WatchEvent, WatchSpec, watch_specs,
};

const LANDED: Option<Ending> = Some(Ending::Succeeded);
const FAILED: Option<Ending> = Some(Ending::Failed);

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// `kind` is like `example.com/v1/Db`. The object is old, unless `rest` says otherwise.
fn object(kind: &str, name: &str, rest: Value) -> Object {
    let (mut object, (api_version, kind)) = (Object::new(rest), kind.rsplit_once('/').unwrap());
    (object.json_mut()["apiVersion"], object.json_mut()["kind"]) = (api_version.into(), kind.into());
    let created = object.created().unwrap_or(time(-999)).to_string();
    for (key, value) in [("name", name), ("namespace", "shop"), ("uid", name), ("creationTimestamp", &created)] {
        object.set(&["metadata", key], value);
    }
    object
}

fn resource(kind: &str, generation: u32, spec: Value, status: Value) -> Object {
    object(kind, "db", json!({"metadata": {"generation": generation}, "spec": spec, "status": status}))
}

fn reference(object: &Object) -> Value {
    json!({"apiVersion": object.api_version(), "kind": object.kind(), "name": object.name(), "uid": object.uid(), "namespace": object.namespace()})
}

/// A pod that is ready, or else cannot get its image.
fn pod(owner: &Object, name: &str, image: &str, created: i64, is_ready: bool) -> Object {
    let state = match is_ready {
        true => json!({"running": {"startedAt": time(created)}}),
        false => json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
    };
    let status = json!({
        "phase": if is_ready { "Running" } else { "Pending" },
        "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
        "containerStatuses": [{"name": "postgres", "ready": is_ready, "state": state}],
    });
    let spec = json!({"nodeName": "node1", "containers": [{"name": "postgres", "image": image, "readinessProbe": {}}]});
    let metadata = json!({"creationTimestamp": time(created), "ownerReferences": [reference(owner)]});
    object("v1/Pod", name, json!({"metadata": metadata, "spec": spec, "status": status}))
}

fn target(object: &Object) -> Target {
    let resource = Resource::built_in(object.api_version(), object.kind(), "", true);
    Target::new(object.clone(), resource, &Policy::default())
}

fn spec(object: &Object) -> WatchSpec {
    WatchSpec::of_all(target(object).resource, Some("shop"), Importance::Required)
}

struct Operation(Tracker);

impl Operation {
    fn wait(object: &Object) -> Self {
        let mut tracker = Tracker::new(Policy::default(), time(0));
        tracker.follow(&target(object));
        Self(tracker)
    }

    /// An apply that has written `after` over `before`, while the cluster holds `others`.
    fn apply(before: &Object, after: &Object, others: &[Object]) -> Self {
        let (mut tracker, before) = (Tracker::new(Policy::default(), time(0)), Some(before.clone()));
        tracker.expect(&target(after), before.clone());
        others.iter().for_each(|other| tracker.observe(&spec(other), WatchEvent::Stored(other.clone())));
        tracker.written(before, after.clone(), Action::Changed, time(0));
        tracker.advance(time(0));
        Self(tracker)
    }

    fn see(&mut self, second: i64, object: Object) -> Option<Ending> {
        self.0.observe(&spec(&object), WatchEvent::Stored(object));
        self.at(second)
    }

    fn see_go(&mut self, second: i64, object: Object) -> Option<Ending> {
        self.0.observe(&spec(&object), WatchEvent::Deleted(object));
        self.at(second)
    }

    fn at(&mut self, second: i64) -> Option<Ending> {
        self.0.advance(time(second));
        self.0.decision().map(|decision| decision.ending)
    }

    fn report(&mut self) -> Report {
        self.0.final_reports().remove(0)
    }
}

fn db(generation: u32, phase: &str, noted: &str) -> Object {
    let spec = json!({"size": generation});
    resource("example.com/v1/Db", generation, spec, json!({"phase": phase, "noted": noted}))
}

fn postgres(generation: u32, noted: u32) -> Object {
    let status = json!({"phase": "Cluster in healthy state", "readyInstances": 1, "image": format!("pg:{noted}")});
    let spec = json!({"instances": 1, "imageName": format!("pg:{generation}")});
    resource("postgresql.cnpg.io/v1/Cluster", generation, spec, status)
}

#[test]
fn a_changed_status_with_the_same_state_counts_only_after_the_grace_period() {
    let changed = || Operation::apply(&db(1, "Ready", "a"), &db(2, "Ready", "a"), &[]);
    let mut apply = changed();
    assert_eq!((apply.see(4, db(2, "Ready", "b")), apply.at(13), apply.at(14)), (None, None, LANDED));

    let mut apply = changed();
    assert_eq!((apply.see(1, db(2, "Ready", "b")), apply.see(8, db(2, "Upgrading", "b"))), (None, None));
    assert_eq!(apply.see(9, db(2, "Ready", "b")), LANDED);
}

#[test]
fn the_end_of_the_last_run_is_no_answer_because_another_field_has_moved() {
    let run = |generation, phase, noted| {
        resource("example.com/v1/ExportJob", generation, json!({}), json!({"phase": phase, "noted": noted}))
    };
    for (old, new, ending) in [("Failed", "Succeeded", LANDED), ("Succeeded", "Failed", FAILED)] {
        let mut apply = Operation::apply(&run(1, old, "a"), &run(2, old, "a"), &[]);
        assert_eq!((apply.see(1, run(2, old, "b")), apply.see(5, run(2, new, "b"))), (None, ending));
    }
}

#[test]
fn a_postgres_cluster_lands_only_once_its_pods_have_the_new_image() {
    let old = pod(&postgres(1, 1), "db-1", "pg:1", -99, true);
    for (works, ending) in [(true, LANDED), (false, FAILED)] {
        let mut apply = Operation::apply(&postgres(1, 1), &postgres(2, 1), std::slice::from_ref(&old));
        assert_eq!((apply.see(1, postgres(2, 2)), apply.at(60)), (None, None));
        assert!(apply.report().causes[0].message.contains("the earlier image \"pg:1\" is still in 1 pod"));
        assert_eq!(apply.see_go(61, old.clone()), None);
        apply.see(62, pod(&postgres(2, 2), "db-2", "pg:2", 62, works));
        assert_eq!(apply.at(65), ending);
    }
    let mut wait = Operation::wait(&postgres(2, 2));
    assert_eq!((wait.see(0, old.clone()), wait.at(60), wait.see_go(61, old)), (None, None, LANDED));
}

#[test]
fn a_pod_with_the_image_or_the_tag_that_a_change_replaced_holds_any_kind_back() {
    for (before, after, image, ending) in [
        (json!({"nodes": [{"image": "db:1"}]}), json!({"nodes": [{"image": "db:2"}]}), "db:1", None),
        (json!({"image": "db:1"}), json!({"image": "db:2"}), "mirror.example/db:1@sha256:a", None),
        (json!({"dbVersion": "1"}), json!({"dbVersion": "2"}), "db:1", None),
        (json!({"dbVersion": "1"}), json!({"dbVersion": "2"}), "db:11", LANDED),
        (json!({"shards": "1"}), json!({"shards": "2"}), "db:1", LANDED),
        (json!({"image": "db:1"}), json!({}), "db:1", LANDED),
        (
            json!({"image": "db:1", "b": {"image": "db:1"}}),
            json!({"image": "db:2", "b": {"image": "db:1"}}),
            "db:1",
            LANDED,
        ),
    ] {
        let with = |generation, spec: &Value| {
            resource("example.com/v1/Db", generation, spec.clone(), json!({"phase": "Ready"}))
        };
        let old = pod(&with(1, &before), "db-1", image, -99, true);
        assert_eq!(Operation::apply(&with(1, &before), &with(2, &after), &[old]).at(60), ending, "{after} {image}");
    }
}

#[test]
fn a_ray_cluster_lands_though_its_observed_generation_lags_and_waits_for_pods_only_if_they_are_replaced() {
    let ray = |generation: u32, strategy: &str| {
        let spec = json!({"upgradeStrategy": {"type": strategy}, "image": format!("ray:{generation}")});
        resource("ray.io/v1/RayCluster", generation, spec, json!({"observedGeneration": 1, "state": "ready"}))
    };
    let head = [pod(&ray(1, "None"), "head", "ray:1", -99, true)];
    let mut apply = Operation::apply(&ray(1, "None"), &ray(2, "None"), &head);
    assert_eq!((apply.at(9), apply.at(10)), (None, LANDED));
    assert!(apply.report().notes.iter().any(|note| note.contains("replaces only pods that are deleted")));
    assert_eq!(Operation::apply(&ray(1, "Recreate"), &ray(2, "Recreate"), &head).at(60), None);
    assert_eq!(Operation::wait(&ray(2, "None")).at(0), LANDED);
}

#[test]
fn a_rollout_waits_until_it_has_seen_the_change_to_the_deployment_that_it_refers_to() {
    let rollout = |observed: &str| {
        let status = json!({"phase": "Healthy", "observedGeneration": "1", "workloadObservedGeneration": observed});
        resource(
            "argoproj.io/v1alpha1/Rollout",
            1,
            json!({"workloadRef": {"kind": "Deployment", "name": "web"}}),
            status,
        )
    };
    let web = object("apps/v1/Deployment", "web", json!({"metadata": {"generation": 2}}));
    let mut wait = Operation::wait(&rollout("1"));
    wait.at(0);
    assert_eq!((wait.see(0, web.clone()), wait.at(60), wait.see(61, rollout("2"))), (None, None, LANDED));
    assert!(watch_specs([&target(&rollout("1"))]).iter().any(|spec| spec.resource.kind == "Deployment"));
    assert!(ObjectFilter::of([&rollout("1")]).keep(web).is_some());
}

#[test]
fn a_resource_that_an_annotation_resumes_is_not_taken_for_suspended() {
    let topic = |managed: &str, condition: &str| {
        let status = json!({"observedGeneration": 1, "conditions": [{"type": condition, "status": "True"}]});
        let mut topic = resource("kafka.strimzi.io/v1beta2/KafkaTopic", 1, json!({}), status);
        topic.set(&["metadata", "annotations", "strimzi.io/managed"], managed);
        topic
    };
    let mut apply = Operation::apply(&topic("false", "Unmanaged"), &topic("true", "Unmanaged"), &[]);
    assert_eq!((apply.at(1), apply.see(2, topic("true", "Ready"))), (None, LANDED));
    let mut apply = Operation::apply(&topic("true", "Ready"), &topic("false", "Ready"), &[]);
    assert_eq!(apply.see(1, topic("false", "Unmanaged")), LANDED);
}

/// An apply that has just created `object`.
fn create(object: &Object) -> Operation {
    let mut tracker = Tracker::new(Policy::default(), time(0));
    tracker.expect(&target(object), None);
    tracker.written(None, object.clone(), Action::Created, time(0));
    Operation(tracker)
}

#[test]
fn a_status_with_no_known_word_lands_once_what_it_owns_has_stayed_ready() {
    let afloat = db(1, "Afloat", "a");
    let mut apply = create(&afloat);
    assert_eq!((apply.at(0), apply.at(30)), (None, None));
    assert_eq!((apply.see(31, pod(&afloat, "db-1", "pg:1", 31, true)), apply.at(39)), (None, None));
    let mut unprobed = pod(&afloat, "db-2", "pg:1", 40, true);
    unprobed.json_mut()["spec"]["containers"][0]["readinessProbe"] = Value::Null;
    assert_eq!((apply.see(40, unprobed), apply.at(45), apply.at(54), apply.at(55)), (None, None, None, LANDED));
    assert!(apply.report().notes.iter().any(|note| note.contains("all the workloads that it owns are")));
}

#[test]
fn ready_pods_do_not_speak_for_a_resource_that_may_not_be_ready() {
    let end = |mut apply: Operation, owned: &[Object]| {
        owned.iter().for_each(|object| _ = apply.see(1, object.clone()));
        (apply.at(30), apply.at(60)).1
    };
    let ready_pod = |owner: &Object| pod(owner, "db-1", "pg:1", 1, true);
    for (kind, status, ending) in [
        ("Db", json!({"size": "large"}), LANDED),
        ("Db", json!({}), None),
        ("Db", json!({"phase": "Joining"}), None),
        ("Db", json!({"conditions": [{"type": "Quorum", "status": "False"}]}), None),
        ("DbBackup", json!({"phase": "Afloat"}), None),
    ] {
        let owner = resource(&format!("example.com/v1/{kind}"), 1, json!({}), status.clone());
        assert_eq!(end(create(&owner), &[ready_pod(&owner)]), ending, "{kind} {status}");
    }

    let afloat = db(2, "Afloat", "a");
    for (before, ending) in [("Adrift", LANDED), ("Ready", None)] {
        let apply = Operation::apply(&db(1, before, "a"), &db(2, before, "a"), &[]);
        assert_eq!(end(apply, &[afloat.clone(), ready_pod(&afloat)]), ending, "{before}");
    }
    for (wanted, ending) in [(1, LANDED), (2, None)] {
        let status = json!({"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
        let metadata = json!({"ownerReferences": [reference(&afloat)]});
        let rest = json!({"metadata": metadata, "spec": {"replicas": wanted}, "status": status});
        let set = object("apps/v1/StatefulSet", "set", rest);
        assert_eq!(end(create(&afloat), &[set.clone(), ready_pod(&set)]), ending, "{wanted}");
    }
}
