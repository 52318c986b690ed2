//! Tests the node plan against a simulated cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::field::Field;
use crate::job::node_of;
use crate::judge::pinned_to;
use crate::object::Object;
use crate::resource::Resource;
use crate::status::{CauseCode, NodeResult, NodeState, State, results_in_status};
use crate::track::{Action, PatienceRule, Policy, Synced, Target, Tracker, WatchEvent, judge_saved, node_watch_specs};

fn node(name: &str, is_ready: bool) -> Object {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }});
    Object::new(
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "uid": name}, "status": {"conditions": [ready]}}),
    )
}

fn daemon_job(mut spec: Value) -> Object {
    spec["template"] = json!({"spec": {"containers": [{"name": "work", "image": "a"}]}});
    let metadata = json!({"name": "sweep", "namespace": "ops", "uid": "u", "generation": 1});
    Object::new(json!({"apiVersion": "landfall.dev/v1", "kind": "DaemonJob", "metadata": metadata, "spec": spec}))
}

/// A cluster, and a controller that can be restarted.
struct World {
    object: Object,
    nodes: BTreeMap<String, Object>,
    jobs: BTreeMap<String, Object>,
    /// The node of each Job that was ever made.
    made: Vec<String>,
    second: i64,
    controller: Option<(Tracker, NodePlan, RunRecord)>,
}

impl World {
    fn new(spec: Value, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let nodes = names.into_iter().map(|name| (name.to_string(), node(&name.to_string(), true))).collect();
        let mut world = Self {
            object: daemon_job(spec),
            nodes,
            jobs: BTreeMap::new(),
            made: Vec::new(),
            second: 0,
            controller: None,
        };
        world.restart();
        world
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + self.second).unwrap()
    }

    fn show(&self, tracker: &mut Tracker) {
        for spec in node_watch_specs(Some("ops")) {
            let all = self.nodes.values().chain(self.jobs.values());
            let objects = all.filter(|object| object.kind() == spec.resource.kind).cloned().collect();
            tracker.observe(&spec, WatchEvent::Listed(objects, String::new()));
        }
        tracker.advance(self.now());
    }

    fn restart(&mut self) {
        let mut policy = Policy::default();
        policy.set("node-unavailable=120s".parse::<PatienceRule>().unwrap());
        let (mut tracker, object) = (Tracker::new(policy, self.now()), DaemonJob(&self.object));
        tracker.judge_independently();
        self.show(&mut tracker);
        let (run, recorded) = match object.due(self.now()).unwrap() {
            Due::Begin(run) => (run, None),
            Due::Resume(run, recorded) => (run, Some(recorded)),
            Due::Nothing => return self.controller = None,
        };
        let plan = NodePlan::new(object.job_template(&run).unwrap(), object.policy().unwrap(), &mut tracker, recorded);
        self.controller = Some((tracker, plan, run));
        self.record();
    }

    fn record(&mut self) {
        let now = self.now();
        let Some((_, plan, run)) = &mut self.controller else { return };
        let status = status(DaemonJob(&self.object), run, plan, now, |_| {});
        self.object.set(&["status"], status);
        for (node, job) in plan.unstopped().map(|(node, job)| (node.to_owned(), job.name.clone())).collect::<Vec<_>>() {
            self.jobs
                .get_mut(&job)
                .unwrap()
                .set(&["status", "conditions"], json!([{"type": "Failed", "status": "True"}]));
            plan.stopped(&node);
        }
    }

    /// Steps until nothing more happens, and writes no status.
    fn step(&mut self) {
        let Some((mut tracker, mut plan, run)) = self.controller.take() else { return };
        let mut calm = 0;
        self.show(&mut tracker);
        while calm < 2 {
            tracker.advance(self.now());
            tracker.set_synced(Synced { listed_at: Some(self.now()), is_complete: true, looked_up_at: None });
            let actions = plan.advance(&mut tracker);
            calm = if actions.jobs.is_empty() && actions.strays.is_empty() { calm + 1 } else { 0 };
            for stray in actions.strays {
                self.jobs.remove(stray.name());
                self.show(&mut tracker);
            }
            for mut job in actions.jobs {
                job.set(&["metadata", "uid"], job.name().to_owned());
                job.set(&["metadata", "creationTimestamp"], json!(self.now()));
                if !self.jobs.contains_key(job.name()) {
                    self.made.push(node_of(&job).unwrap().to_owned());
                }
                let stored = self.jobs.entry(job.name().to_owned()).or_insert(job).clone();
                tracker.forget(&stored.reference());
                tracker.expect(&Target::new(stored.clone(), Resource::jobs(), tracker.policy()), None);
                tracker.written(None, stored, Action::Created, self.now());
            }
        }
        self.controller = Some((tracker, plan, run));
    }

    fn settle(&mut self) -> &mut Self {
        for _ in 0..2 {
            self.step();
            self.record();
        }
        self
    }

    fn after(&mut self, seconds: i64) -> &mut Self {
        self.second += seconds;
        self.settle()
    }

    fn running(&self) -> Vec<String> {
        let running = self.jobs.values().filter(|job| !crate::job::has_ended(job));
        running.map(|job| node_of(job).unwrap().to_owned()).collect()
    }

    fn end(&mut self, node: &str, condition: &str) -> &mut Self {
        let job = self.jobs.values_mut().find(|job| node_of(job) == Some(node)).unwrap();
        job.set(&["status", "conditions"], json!([{"type": condition, "status": "True"}]));
        self
    }

    fn change(&mut self, key: &str, value: Value) -> &mut Self {
        self.object.set(&["spec", key], value);
        self.object.set(&["metadata", "generation"], self.object.at("metadata.generation").count() + 1);
        self.restart();
        self.settle()
    }

    fn reason(&self) -> &str {
        self.object.condition("Complete").unwrap().key("reason").text()
    }

    fn result(&self, node: &str) -> NodeResult {
        results_in_status(&self.object).into_iter().find(|result| result.node == node).unwrap()
    }

    fn state(&self) -> State {
        judge_saved(vec![self.object.clone()], &Policy::default(), self.now())[0].state
    }
}

#[test]
fn eligibility_is_a_daemon_sets() {
    let mut target = node("a", true);
    target.set(&["metadata", "labels"], json!({"disk": "ssd", "cores": "8"}));
    let affinity = |terms: Value| json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}});
    let rule = |key: &str, operator: &str, values: &[&str]| {
        affinity(json!([{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]))
    };
    let taint = |key: &str, effect: &str| json!([{"key": key, "value": "x", "effect": effect}]);
    let tolerating = |text: &str| {
        let mut pod = Object::new(json!({}));
        tolerate(&mut pod, &text.parse().unwrap());
        pod.at("spec").0.clone()
    };
    let cases = [
        (json!({"nodeSelector": {"disk": "ssd"}}), json!([]), true),
        (json!({"nodeSelector": {"disk": ""}}), json!([]), false),
        (json!({"nodeName": "b"}), json!([]), false),
        (rule("disk", "In", &["hdd", "ssd"]), json!([]), true),
        (rule("gpu", "NotIn", &["a"]), json!([]), true),
        (rule("disk", "DoesNotExist", &[]), json!([]), false),
        (rule("cores", "Gt", &["10"]), json!([]), false),
        (rule("cores", "Lt", &["10"]), json!([]), true),
        (affinity(json!([{}])), json!([]), false),
        (
            affinity(json!([{}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}])),
            json!([]),
            true,
        ),
        (json!({}), taint("gpu", "NoSchedule"), false),
        (json!({}), taint("gpu", "NoExecute"), false),
        (json!({}), taint("gpu", "PreferNoSchedule"), true),
        (json!({}), taint("node.kubernetes.io/unschedulable", "NoSchedule"), true),
        (json!({}), taint("node.kubernetes.io/unreachable", "NoSchedule"), true),
        (json!({}), taint("node.kubernetes.io/network-unavailable", "NoSchedule"), false),
        (json!({"hostNetwork": true}), taint("node.kubernetes.io/network-unavailable", "NoSchedule"), true),
        (tolerating("gpu"), taint("gpu", "NoExecute"), true),
        (tolerating("all"), taint("gpu", "NoExecute"), true),
        (tolerating("gpu=y"), taint("gpu", "NoExecute"), false),
        (tolerating("gpu=x:NoSchedule"), taint("gpu", "NoExecute"), false),
    ];
    for (spec, taints, is_eligible) in cases {
        target.set(&["spec", "taints"], taints.clone());
        let job_template = JobTemplate::new(daemon_job(json!({})).reference(), "r", Object::new(json!({"spec": spec})));
        assert_eq!(job_template.exclusion_reason(&target).is_none(), is_eligible, "{spec} on {taints}");
    }
}

#[test]
fn long_node_names_that_start_alike_get_valid_and_distinct_jobs() {
    let names = ["a", "b"].map(|end| format!("ip-10-0-0-1-and-then-a-{}.{end}", "x".repeat(200)));
    let mut world = World::new(json!({}), &names);
    assert_eq!(world.settle().jobs.len(), 2);
    for (name, job) in &world.jobs {
        crate::name::dns_label("Job", name, 57).unwrap();
        assert_eq!(pinned_to(&Object::new(job.at("spec.template").0.clone())), node_of(job));
    }
}

#[test]
fn a_node_that_is_down_takes_no_place_and_has_until_its_turn() {
    for (skips, state, reason) in [(false, NodeState::Failed, "Failed"), (true, NodeState::Skipped, "Succeeded")] {
        let mut world = World::new(json!({"parallelism": 1, "skipUnavailable": skips}), ["a", "b", "c"]);
        world.nodes.insert("a".to_owned(), node("a", false));
        assert_eq!(world.settle().running(), ["b"]);
        assert_eq!(world.after(500).result("a").state, NodeState::Pending);
        world.end("b", "Complete").settle().end("c", "Complete").settle();
        let result = world.result("a");
        assert_eq!((result.state, result.causes[0].code, world.reason()), (state, CauseCode::NodeUnavailable, reason));
        assert_eq!(world.made, ["b", "c"]);
    }
}

#[test]
fn a_run_on_no_node_is_no_success() {
    let mut world = World::new(json!({"skipUnavailable": true}), ["a"]);
    world.nodes.insert("a".to_owned(), node("a", false));
    assert_eq!(world.settle().after(119).reason(), "Running");
    assert_eq!((world.after(2).state(), world.reason()), (State::Failed, "NoNodes"));
}

#[test]
fn a_node_that_is_removed_while_the_controller_is_away_is_unavailable() {
    let mut world = World::new(json!({"parallelism": 1}), ["a", "b"]);
    world.settle().nodes.clear();
    world.nodes.insert("late".to_owned(), node("late", true));
    world.end("a", "Failed").restart();
    world.settle().after(121);
    assert_eq!(["a", "b"].map(|name| world.result(name).causes[0].code), [CauseCode::NodeUnavailable; 2]);
    assert_eq!((world.result("late").state, world.made.len()), (NodeState::Skipped, 1));
}

#[test]
fn a_job_that_someone_deletes_is_not_made_again() {
    let mut world = World::new(json!({"parallelism": 2}), ["a", "b", "c"]);
    world.settle().end("a", "Complete").settle().jobs.clear();
    world.restart();
    assert_eq!(
        (world.settle().result("a").state, world.result("b").causes[0].code),
        (NodeState::Succeeded, CauseCode::Deleted)
    );
    assert_eq!(world.made, ["a", "b", "c"]);
}

#[test]
fn a_pause_has_failed_and_goes_on_when_the_limit_is_raised() {
    let mut world = World::new(json!({"parallelism": "34%", "onFailure": "Pause"}), ["a", "b", "c"]);
    world.settle().end("a", "Failed").settle();
    assert_eq!((world.reason(), world.state(), world.running().len()), ("Paused", State::Failed, 0));
    assert_eq!(world.change("maxFailures", json!(2)).running(), ["b"]);
    assert_eq!(
        world.change("onFailure", json!("Stop")).end("b", "Failed").settle().result("c").state,
        NodeState::NotRun
    );
    assert_eq!(world.change("maxFailures", json!(9)).made, ["a", "b"]);
}

#[test]
fn a_template_that_comes_back_is_a_new_run_and_other_changes_are_not() {
    let mut world = World::new(json!({}), ["a"]);
    let template = world.object.at("spec.template").0.clone();
    assert_eq!(world.settle().end("a", "Complete").settle().change("retries", json!(2)).made.len(), 1);
    world
        .change("template", json!({"spec": {"containers": [{"name": "other", "image": "a"}]}}))
        .change("template", template);
    assert_eq!((world.made.len(), world.jobs.len(), world.reason()), (3, 1, "Running"));
}

#[test]
fn covering_new_nodes_runs_on_one_that_takes_anothers_name_and_forgets_the_old() {
    let mut world = World::new(json!({"coverNewNodes": true}), ["a"]);
    assert_eq!(world.settle().end("a", "Complete").settle().state(), State::Succeeded);
    world.nodes.get_mut("a").unwrap().set(&["metadata", "uid"], "another");
    world.nodes.insert("b".to_owned(), node("b", true));
    assert_eq!((world.settle().state(), world.jobs.len()), (State::Progressing, 2));
    assert_eq!(world.made, ["a", "b", "a"], "the new node waits for the old Job of its name to go");
}

#[test]
fn the_status_of_five_thousand_nodes_fits_and_has_the_failures_first() {
    for failing in [3, 5000] {
        let names: Vec<String> = (0..5000).map(|index| format!("{}.{index:04}", "n".repeat(240))).collect();
        let mut world = World::new(json!({"suspend": true}), &names);
        let (_, plan, run) = world.controller.take().unwrap();
        let mut cause =
            crate::status::Cause::new(CauseCode::JobFailed, world.object.reference(), "\"".repeat(9000), Some("hint"));
        cause.log = vec!["\u{1}".repeat(4096); 10];
        let results = names.iter().rev().enumerate().map(|(index, name)| match index < failing {
            true => NodeResult { causes: vec![cause.clone()], ..NodeResult::new(name, NodeState::Failed) },
            false => NodeResult::new(name, NodeState::Succeeded),
        });
        let results: BTreeMap<String, NodeResult> = results.map(|result| (result.node.clone(), result)).collect();
        let states = plan.ledger().zip(results.values()).map(|((key, _), result)| (key, result.state)).collect();
        let (mut tracker, object) = (Tracker::new(Policy::default(), world.now()), DaemonJob(&world.object));
        world.show(&mut tracker);
        let plan = NodePlan::new(
            object.job_template(&run).unwrap(),
            RunPolicy::default(),
            &mut tracker,
            Some(Recorded { states, results }),
        );
        let status = status(object, &run, &plan, world.now(), |_| {});
        assert!(status.to_string().len() < 500_000);
        let (status, listed) = (Field(&status), status["nodes"].as_array().unwrap().len());
        assert!(listed >= 3 && status.key("nodes").items().all(|result| result.key("state").text() == "failed"));
        assert_eq!(
            ["failed", "succeeded", "unlisted"].map(|key| status.key(key).count() as usize),
            [failing, 5000 - failing, 5000 - listed]
        );
    }
}

/// Users have such objects in their clusters. Never change this one.
#[test]
fn a_run_that_format_1_left_half_done_goes_on_with_the_same_jobs() {
    let stored: Value = serde_json::from_str(include_str!("../../fixtures/daemon-job-format-1.json")).unwrap();
    let mut world = World::new(json!({}), ["a", "b", "c", "d"]);
    world.object = Object::new(stored["daemonJob"].clone());
    world.jobs = Field(&stored)
        .key("jobs")
        .items()
        .map(|job| (job.at("metadata.name").text().to_owned(), Object::new(job.0.clone())))
        .collect();
    world.restart();
    assert_eq!(world.settle().end("c", "Complete").settle().made, ["d"]);
    assert_eq!(
        ["a", "b", "c"].map(|name| world.result(name).state),
        [NodeState::Succeeded, NodeState::Failed, NodeState::Succeeded]
    );
    assert_eq!(world.result("b").causes[0].code, CauseCode::JobFailed);
}

#[derive(Clone, Debug)]
enum Happening {
    Step,
    Record,
    Restart,
    End(usize, bool),
    Node(usize, bool),
    Time(i64),
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        3 => Just(Happening::Step),
        1 => Just(Happening::Record),
        1 => Just(Happening::Restart),
        2 => (0..6_usize, prop::bool::weighted(0.85)).prop_map(|(index, well)| Happening::End(index, well)),
        1 => (0..6_usize, prop::bool::weighted(0.7)).prop_map(|(index, up)| Happening::Node(index, up)),
        1 => (1..90_i64).prop_map(Happening::Time),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 150, ..ProptestConfig::default() })]

    #[test]
    fn no_restart_runs_a_node_twice_or_passes_the_limit_or_invents_a_success(
        limit in 1..7_usize,
        happenings in prop::collection::vec(happening(), 0..40),
    ) {
        let (mut world, mut succeeded) = (World::new(json!({"parallelism": limit}), 0..6), 0);
        let mut end = |world: &mut World, node: &str, is_well: bool| {
            world.end(node, if is_well { "Complete" } else { "Failed" });
            succeeded += usize::from(is_well);
        };
        for happening in happenings {
            match happening {
                Happening::Step => world.step(),
                Happening::Record => world.record(),
                Happening::Restart => world.restart(),
                Happening::End(index, is_well) => world.running().get(index).into_iter().for_each(|node| end(&mut world, node, is_well)),
                Happening::Node(index, is_ready) => drop(world.nodes.insert(index.to_string(), node(&index.to_string(), is_ready))),
                Happening::Time(seconds) => world.second += seconds,
            }
            prop_assert!(world.running().len() <= limit);
        }
        for _ in 0..8 {
            world.after(121).running().iter().for_each(|node| end(&mut world, node, true));
        }
        let made: std::collections::BTreeSet<&String> = world.made.iter().collect();
        prop_assert_eq!(made.len(), world.made.len());
        prop_assert_eq!(world.object.at("status.succeeded").count() as usize, succeeded);
        prop_assert_eq!(world.state(), if succeeded == 6 { State::Succeeded } else { State::Failed });
    }
}
