//! In whatever order watch events arrive, a rollout lands only if the cluster really reached that state.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PODS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    Custom,
}

/// What is in one replica's place.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    /// The pod from before the change, which does well.
    Old,
    Starting,
    Ready,
    Crashed,
}

/// The cluster's history, from before a change of the template.
struct Past {
    kind: Kind,
    changes: Vec<WatchEvent>,
    /// Whether at some moment every replica was new and ready.
    has_landed: bool,
    places: [Place; PODS],
}

impl Kind {
    /// The workload as a truthful controller reports it. Each generation of a Job is an object of its own.
    fn workload(self, generation: u32, observed: u32, places: [Place; PODS]) -> Object {
        let count = |wanted: &[Place]| places.iter().filter(|place| wanted.contains(place)).count();
        let ready = count(&[Place::Old, Place::Ready]);
        let updated = if observed == 1 { PODS } else { PODS - count(&[Place::Old]) };
        let condition = |name, holds| json!([{"type": name, "status": if holds { "True" } else { "False" }}]);
        let (api_version, status) = match self {
            Self::Deployment | Self::StatefulSet => (
                "apps/v1",
                json!({"replicas": PODS, "updatedReplicas": updated,
                "readyReplicas": ready, "availableReplicas": ready, "updateRevision": observed.to_string()}),
            ),
            Self::DaemonSet => (
                "apps/v1",
                json!({"desiredNumberScheduled": PODS, "currentNumberScheduled": PODS,
                "updatedNumberScheduled": updated, "numberReady": ready, "numberAvailable": ready}),
            ),
            Self::Job => (
                "batch/v1",
                json!({"conditions": condition("Complete", generation == 1 || places == [Place::Ready; PODS])}),
            ),
            Self::Custom => {
                ("example.com/v1", json!({"conditions": condition("Ready", ready == PODS && updated == PODS)}))
            }
        };
        let spec =
            json!({"replicas": PODS, "template": {"spec": {"containers": [{"image": format!("app:{generation}")}]}}});
        let annotations = json!({"deprecated.daemonset.template.generation": generation.to_string()});
        let rest =
            json!({"metadata": {"generation": generation, "annotations": annotations}, "spec": spec, "status": status});
        let mut workload = object(api_version, &format!("{self:?}"), "web", rest);
        workload.set(&["status", "observedGeneration"], observed);
        if self == Self::Job {
            workload.set(&["metadata", "uid"], format!("job-{generation}"));
        }
        workload
    }

    fn replica_set(self, generation: u32) -> Object {
        let owner = self.workload(generation, generation, [Place::Old; PODS]);
        owned_by(
            &owner,
            object("apps/v1", "ReplicaSet", &format!("web-{generation}"), json!({"spec": owner.at("spec").0})),
        )
    }

    fn pod(self, index: usize, place: Place) -> Object {
        let generation = if place == Place::Old { 1 } else { 2 };
        let name = if self == Self::StatefulSet { format!("web-{index}") } else { format!("web-{generation}-{index}") };
        let mut pod =
            pod(&name, if place == Place::Crashed { crashed(1, 1) } else { running(1, place != Place::Starting) });
        pod.set(&["metadata", "uid"], format!("{generation}-{index}"));
        if self == Self::Job && place == Place::Ready {
            pod.set(&["status", "phase"], "Succeeded");
        }
        for label in ["controller-revision-hash", "pod-template-generation"] {
            pod.set(&["metadata", "labels", label], generation.to_string());
        }
        let workload = self.workload(generation, generation, [Place::Old; PODS]);
        owned_by(&if self == Self::Deployment { self.replica_set(generation) } else { workload }, pod)
    }
}

impl Past {
    /// Each step puts one place in a new state, and says whether the controller reports on it.
    fn of(kind: Kind, steps: &[(usize, Place, bool)]) -> (Self, Object) {
        let mut past = Self { kind, changes: Vec::new(), has_landed: false, places: [Place::Old; PODS] };
        past.add(WatchEvent::Stored, kind.workload(1, 1, past.places));
        past.add(WatchEvent::Stored, kind.replica_set(1));
        for index in 0..PODS {
            past.add(WatchEvent::Stored, kind.pod(index, Place::Old));
        }
        let written = past.add(WatchEvent::Stored, kind.workload(2, 1, past.places));
        past.add(WatchEvent::Stored, kind.replica_set(2));
        steps.iter().for_each(|step| past.step(*step));
        past.add(WatchEvent::Stored, kind.workload(2, 2, past.places));
        (past, written)
    }

    fn step(&mut self, (index, place, is_reported): (usize, Place, bool)) {
        if std::mem::replace(&mut self.places[index], place) == Place::Old {
            self.add(WatchEvent::Deleted, self.kind.pod(index, Place::Old));
        }
        self.add(WatchEvent::Stored, self.kind.pod(index, place));
        self.has_landed |= self.places == [Place::Ready; PODS];
        if is_reported {
            self.add(WatchEvent::Stored, self.kind.workload(2, 2, self.places));
        }
    }

    fn add(&mut self, change: fn(Object) -> WatchEvent, mut object: Object) -> Object {
        object.set(&["metadata", "resourceVersion"], (self.changes.len() + 1).to_string());
        self.changes.push(change(object.clone()));
        object
    }

    fn deliver(&self, index: usize, play: &mut Play) -> Option<Ending> {
        let (object, change) = match &self.changes[index % self.changes.len()] {
            WatchEvent::Stored(object) => (object, WatchEvent::Stored(object.clone())),
            WatchEvent::Deleted(object) => (object, WatchEvent::Deleted(object.clone())),
            WatchEvent::Listed(..) => return None,
        };
        play.tracker.observe(&WatchSpec::of_all(target(object).resource, Some("shop"), Importance::Required), change);
        play.at(2)
    }
}

fn kinds() -> impl Strategy<Value = Kind> {
    prop::sample::select(&[Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::Job, Kind::Custom][..])
}

fn steps() -> impl Strategy<Value = Vec<(usize, Place, bool)>> {
    let place = prop::sample::select(&[Place::Starting, Place::Ready, Place::Ready, Place::Ready, Place::Crashed][..]);
    prop::collection::vec((0..PODS, place, any::<bool>()), 0..10)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_repeat_or_omission_of_events_gives_a_success_that_the_cluster_never_had(
        kind in kinds(), steps in steps(), order in prop::collection::vec(0..1000_usize, 0..60),
    ) {
        let (past, written) = Past::of(kind, &steps);
        let mut play = Play::applying(Some(kind.workload(1, 1, [Place::Old; PODS])), &written);
        for index in order {
            prop_assert!(past.deliver(index, &mut play) != Some(Ending::Succeeded) || past.has_landed);
        }
    }

    #[test]
    fn stale_and_repeated_events_do_not_keep_a_success_from_being_seen(
        kind in kinds(), mut steps in steps(), order in prop::collection::vec(0..1000_usize, 0..30),
    ) {
        steps.extend((0..PODS).map(|index| (index, Place::Ready, false)));
        let (past, written) = Past::of(kind, &steps);
        let mut play = Play::applying(Some(kind.workload(1, 1, [Place::Old; PODS])), &written);
        for index in order.into_iter().chain(0..past.changes.len()) {
            past.deliver(index, &mut play);
        }
        prop_assert_eq!(play.at(2), Some(Ending::Succeeded));
    }
}
