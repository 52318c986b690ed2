use jiff::Timestamp;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::status::CauseCode;
use landfall_core::track::{Importance, Policy, Synced, Target, Tracker, WatchEvent, WatchSpec};
use serde_json::{Value, json};

use super::{LogCheckpoint, Observation, Progress};

const NOW: Timestamp = Timestamp::constant(1000, 0);

fn job(condition: &str) -> Object {
    Object::new(
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "namespace": "n", "uid": "j"},
        "spec": {"template": {"spec": {"restartPolicy": "Never"}}},
        "status": {"conditions": [{"type": condition, "status": "True"}]}}),
    )
}

fn pod(phase: &str, state: Value, grace: Option<u32>) -> Object {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j", "controller": true});
    let metadata = json!({"name": "p", "namespace": "n", "uid": "p", "ownerReferences": [owner],
        "deletionTimestamp": grace.map(|_| NOW), "deletionGracePeriodSeconds": grace});
    Object::new(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata,
        "spec": {"nodeName": "a", "restartPolicy": "Never", "containers": [{"name": "c"}]},
        "status": {"phase": phase, "containerStatuses": [{"name": "c", "state": state}]}}))
}

fn observe(job: Object, pod: Option<Object>, confirmed_until: Option<Timestamp>) -> Observation {
    let (mut tracker, main) = (Tracker::new(Policy::default(), NOW), job.reference());
    let pods = WatchSpec::of_all(Resource::pods(), None, Importance::Required);
    pod.into_iter().for_each(|pod| tracker.observe(&pods, WatchEvent::Stored(pod)));
    tracker.adopt(&Target::new(job, Resource::jobs(), &Policy::default()), NOW);
    tracker.advance(NOW);
    tracker.set_synced(Synced { listed_at: confirmed_until, is_complete: true, looked_up_at: None });
    Observation::of(&tracker, &main).unwrap()
}

fn ended(grace: Option<u32>) -> Option<Object> {
    Some(pod("Succeeded", json!({"terminated": {"exitCode": 0}}), grace))
}

#[test]
fn an_end_waits_for_a_fresh_list_unless_its_pod_is_seen_to_have_succeeded() {
    let running = || Some(pod("Running", json!({"running": {"startedAt": NOW}}), None));
    for (condition, pod, confirmed_until, wanted) in [
        ("None", running(), None, Progress::Running),
        ("Complete", ended(None), None, Progress::Succeeded),
        ("Complete", running(), None, Progress::Ending),
        ("Complete", None, None, Progress::Ending),
        ("Complete", None, Some(NOW), Progress::Succeeded),
        ("Failed", None, None, Progress::Ending),
        ("Failed", None, Some(NOW), Progress::Failed),
    ] {
        assert_eq!(observe(job(condition), pod, confirmed_until).progress, wanted, "{condition} {confirmed_until:?}");
    }
}

#[test]
fn a_pod_that_was_deleted_at_work_is_no_success_and_one_that_was_deleted_afterwards_is() {
    let interrupted = observe(job("None"), Some(pod("Running", json!({"running": {}}), Some(10))), None);
    for last in [ended(Some(0)), None] {
        let complete = observe(job("Complete"), last, Some(NOW));
        let ending = complete.clone().after(&interrupted);
        assert_eq!((ending.progress, ending.causes[0].code), (Progress::Failed, CauseCode::Deleted));
        let ending = complete.after(&observe(job("None"), ended(None), None));
        assert_eq!(
            (ending.progress, ending.exit_code, ending.pod.as_deref()),
            (Progress::Succeeded, Some(0), Some("p"))
        );
    }
}

#[test]
fn the_loss_of_a_log_is_told_once() {
    let (present, gone) = (observe(job("None"), ended(None), None), observe(job("Complete"), None, Some(NOW)));
    let mut checkpoint = LogCheckpoint::default();
    checkpoint.advance(&present.logs[0], vec![landfall_core::logs::Entry { time: NOW, bytes: b"half".to_vec() }]);
    assert_eq!(checkpoint.loss_notice(&present), None);
    assert!(checkpoint.loss_notice(&gone).unwrap().starts_with(b"\n[landfall: lines may be missing"));
    assert_eq!(checkpoint.loss_notice(&gone), None);
}
