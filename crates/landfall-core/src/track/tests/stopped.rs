//! Jobs and pods that are stopped from outside. The states are those that a real cluster goes through.

use super::*;
use crate::judge::{STOPPED, why_stopped};

const LANDED: Option<Ending> = Some(Ending::Succeeded);
const FAILED: Option<Ending> = Some(Ending::Failed);

fn job(spec: Value) -> Object {
    object("batch/v1", "Job", "task", json!({"spec": spec}))
}

fn complete(job: &Object, second: i64, mut status: Value) -> Object {
    status["conditions"] = json!([{"type": "Complete", "status": "True"}]);
    status["completionTime"] = json!(time(second));
    with(job.clone(), "status", status)
}

fn working(name: &str, since: i64) -> Object {
    let pod = with(pod(name, running(since, true)), "spec.restartPolicy", "Never");
    owned_by(&job(json!({})), with(pod, "metadata.creationTimestamp", json!(time(since))))
}

fn exited(mut pod: Object, second: i64) -> Object {
    let state = &mut pod.json_mut()["status"]["containerStatuses"][0]["state"];
    *state =
        json!({"terminated": {"exitCode": 0, "startedAt": state["running"]["startedAt"], "finishedAt": time(second)}});
    with(pod, "status.phase", "Succeeded")
}

fn deleted(pod: Object, second: i64, grace: i64) -> Object {
    let pod = with(pod, "metadata.deletionTimestamp", json!(time(second + grace)));
    with(pod, "metadata.deletionGracePeriodSeconds", grace)
}

fn disrupted(pod: Object, second: i64, reason: &str) -> Object {
    let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": reason, "message": reason, "lastTransitionTime": time(second)});
    with(pod, "status.conditions", json!([condition]))
}

fn of_container(pod: &Object, second: i64, reason: &str, path: &str) -> Object {
    with(event(pod, second, reason, "Stopping container app"), "involvedObject.fieldPath", path)
}

fn killing(pod: &Object, second: i64) -> Object {
    of_container(pod, second, "Killing", "spec.containers{app}")
}

fn creation(pod: &Object, second: i64) -> Object {
    event(&job(json!({})), second, "SuccessfulCreate", &format!("Created pod: {}", pod.name()))
}

/// Shows a pod from its start, through its deletion at `second` and its exit with 0, until it is gone.
fn stop(play: &mut Play, pod: &Object, second: i64) {
    play.see(second, deleted(pod.clone(), second, 30));
    play.see_gone(second, deleted(exited(pod.clone(), second), second + 1, 0));
}

#[test]
fn however_a_pod_is_stopped_its_exit_with_0_does_not_make_its_job_a_success() {
    let (task, pod) = (job(json!({})), working("task-aaaaa", 0));
    let evicted = |reason| deleted(disrupted(pod.clone(), 10, reason), 10, 30);
    let shut_down = with(disrupted(exited(pod.clone(), 10), 12, "TerminationByKubelet"), "status.reason", "Terminated");
    for (states, detail) in [
        (vec![deleted(pod.clone(), 10, 30), deleted(exited(pod.clone(), 10), 12, 0)], "its pod was deleted"),
        (vec![deleted(pod.clone(), 10, 0), deleted(exited(pod.clone(), 10), 10, 0)], "its pod was deleted"),
        (vec![exited(deleted(pod.clone(), 10, 30), 11)], "its pod was deleted"),
        (vec![deleted(exited(evicted("EvictionByEvictionAPI"), 10), 11, 0)], "EvictionByEvictionAPI"),
        (vec![exited(evicted("PreemptionByScheduler"), 10)], "PreemptionByScheduler"),
        (vec![shut_down], "TerminationByKubelet"),
        // The node's clock is behind.
        (vec![killing(&pod, 7), exited(deleted(pod.clone(), 10, 30), 7)], "its pod was deleted"),
    ] {
        let mut play = Play::applying(None, &task);
        states.into_iter().for_each(|state| assert_eq!(play.see(12, state), None));
        assert_eq!(play.see(12, complete(&task, 12, json!({"succeeded": 1}))), FAILED, "{detail}");
        let cause = &play.report().causes[0];
        assert_eq!((cause.code, cause.pod.as_deref()), (CauseCode::PodFailed, Some("task-aaaaa")));
        let line = format!("container \"app\" was stopped from outside in pod task-aaaaa: {detail}");
        assert_eq!(play.tracker.all()[0].unannotated_stop(), Some(line));
    }
}

#[test]
fn a_pod_that_had_finished_before_it_was_told_to_stop_is_a_success() {
    let (task, pod) = (job(json!({})), working("task-aaaaa", 0));
    let finished = exited(pod.clone(), 10);
    let with_a_sidecar = with(finished.clone(), "status.phase", "Running");
    let sidecars_end = of_container(&pod, 11, "Killing", "spec.initContainers{app}");
    for (number, states) in [
        vec![finished.clone(), deleted(disrupted(finished.clone(), 10, "EvictionByEvictionAPI"), 10, 0)],
        vec![deleted(finished.clone(), 10, 0)],
        // Its status was late.
        vec![deleted(pod.clone(), 11, 30), exited(deleted(pod.clone(), 11, 30), 10)],
        vec![sidecars_end, deleted(with_a_sidecar, 12, 30), deleted(finished.clone(), 12, 30)],
        // An eviction that was never carried out.
        vec![exited(disrupted(pod.clone(), 5, "PreemptionByScheduler"), 10)],
        // An earlier run was killed, and this one was not.
        vec![killing(&pod, 3), of_container(&pod, 3, "Started", "spec.containers{app}"), finished.clone()],
    ]
    .into_iter()
    .enumerate()
    {
        let mut play = Play::applying(None, &task);
        states.iter().for_each(|state| assert_eq!(play.see(12, state.clone()), None));
        play.see_gone(12, states[states.len() - 1].clone());
        assert_eq!(play.see(12, complete(&task, 12, json!({"succeeded": 1}))), LANDED, "{number}");
    }
}

#[test]
fn a_job_whose_probe_killed_it_has_failed_and_its_success_waits_for_the_events() {
    let (task, mut pod) = (job(json!({})), working("task-aaaaa", 0));
    pod.json_mut()["spec"]["containers"][0]["livenessProbe"] = json!({});
    let mut play = Play::applying(None, &task);
    play.see(11, exited(pod.clone(), 10));
    play.see(12, complete(&task, 12, json!({"succeeded": 1})));
    assert!(
        play.tracker.all()[0].judgement.depends_on_pods
            && play.tracker.decision().unwrap().needs_sync_at == Some(time(12))
    );
    play.see(12, event(&pod, 10, "Unhealthy", "Liveness probe failed: refused"));
    assert_eq!((play.see(12, killing(&pod, 10)), play.report().causes[0].code), (FAILED, CauseCode::LivenessFailed));
}

#[test]
fn a_stopped_pod_that_was_replaced_by_one_that_finished_is_a_success() {
    // It was counted as failed, or the Job was suspended and it was not counted at all.
    for failed in [1, 0] {
        let task = job(json!({}));
        let mut play = Play::applying(None, &task);
        stop(&mut play, &working("task-aaaaa", 0), 10);
        play.see(30, exited(working("task-bbbbb", 20), 30));
        assert_eq!(play.see(31, complete(&task, 31, json!({"succeeded": 1, "failed": failed}))), LANDED);
        assert_eq!(play.tracker.decision().unwrap().needs_sync_at, None);
    }
}

#[test]
fn a_job_that_is_suspended_during_the_wait_is_waited_for() {
    let (task, suspended) = (job(json!({})), job(json!({"suspend": true})));
    assert_eq!(Play::applying(Some(task.clone()), &suspended).at(0), LANDED);
    let mut play = Play::applying(None, &task);
    play.see(0, working("task-aaaaa", 0));
    assert_eq!((play.see(10, suspended), play.at(999)), (None, None));
    assert_eq!(play.report().causes[0].code, CauseCode::NotReady);
}

#[test]
fn a_job_of_several_pods_needs_enough_that_finished() {
    let indexed = json!({"completions": 2, "parallelism": 2, "completionMode": "Indexed"});
    let with_policy = |rule: Value| with(job(indexed.clone()), "spec.successPolicy.rules", json!([rule]));
    for (task, finishers, completed, expected) in [
        (job(json!({"completions": 2})), &["task-bbbbb"][..], "", FAILED),
        (job(json!({"completions": 2})), &["task-bbbbb", "task-ccccc"], "", LANDED),
        (job(json!({"parallelism": 2})), &["task-bbbbb"], "", LANDED),
        (job(json!({"parallelism": 2})), &[], "", FAILED),
        (job(indexed.clone()), &["task-0-bbbbb", "task-0-ccccc"], "0,1", FAILED),
        (job(indexed.clone()), &["task-0-bbbbb", "task-1-ccccc"], "0-1", LANDED),
        (with_policy(json!({"succeededIndexes": "0"})), &["task-0-bbbbb"], "0,1", LANDED),
        (with_policy(json!({"succeededIndexes": "1"})), &["task-0-bbbbb"], "0,1", FAILED),
        (with_policy(json!({"succeededCount": 1})), &["task-0-bbbbb"], "0,1", LANDED),
        (with_policy(json!({"succeededCount": 1})), &[], "1", FAILED),
    ] {
        let mut play = Play::applying(None, &task);
        play.at(0);
        stop(&mut play, &working(if completed.is_empty() { "task-aaaaa" } else { "task-1-aaaaa" }, 0), 10);
        finishers.iter().for_each(|name| assert_eq!(play.see(30, exited(working(name, 20), 30)), None));
        let status = json!({"succeeded": 2, "completedIndexes": completed});
        assert_eq!(play.see(31, complete(&task, 31, status)), expected, "{} {finishers:?}", task.at("spec").0);
    }
}

#[test]
fn afterwards_the_events_or_the_annotation_tell_and_a_doubt_is_in_the_jobs_favour() {
    let [first, second] = [("task-aaaaa", 0), ("task-bbbbb", 20)].map(|(name, since)| working(name, since));
    let started = |pod, second| of_container(pod, second, "Started", "spec.containers{app}");
    let one = |failed: u32| complete(&job(json!({})), 9000, json!({"succeeded": 1, "failed": failed}));
    let many = |spec, failed: u32| complete(&job(spec), 9000, json!({"succeeded": 50, "failed": failed}));
    let by_the_controller = event(&one(0), 8000, "SuccessfulDelete", "Deleted pod: task-aaaaa");
    for (number, (task, left, is_stopped)) in [
        (one(0), vec![creation(&first, 0), killing(&first, 10)], true),
        // The events of its start have expired.
        (one(0), vec![killing(&first, 8999)], true),
        (one(1), vec![creation(&first, 0), creation(&second, 20), killing(&second, 30)], true),
        (many(json!({"completions": 50}), 0), vec![killing(&first, 8000)], true),
        (with(one(0), "metadata.annotations", json!({STOPPED: "evicted"})), vec![], true),
        (one(0), vec![], false),
        (one(0), vec![creation(&first, 0), started(&first, 1)], false),
        (one(1), vec![creation(&first, 0), killing(&first, 10), started(&second, 21)], false),
        // These are of an earlier Job of the name, and of another Job.
        (one(0), vec![started(&first, -50), killing(&first, 1)], false),
        (one(0), vec![killing(&first, 1)], false),
        (one(0), vec![killing(&working("task-two-aaaaa", 0), 8999)], false),
        (many(json!({"completions": 50}), 1), vec![killing(&first, 8000)], false),
        (many(json!({"completions": 50}), 0), vec![killing(&first, 8000), by_the_controller], false),
        (many(json!({"completions": 50, "podFailurePolicy": {}}), 0), vec![killing(&first, 8000)], false),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(why_stopped(&task, left.clone()).is_some(), is_stopped, "{number}");
        let mut play = Play::following(&[task]);
        left.into_iter().for_each(|event| _ = play.see(9100, event));
        assert_eq!(play.at(9100), if is_stopped { FAILED } else { LANDED }, "{number}");
        assert!(is_stopped || play.tracker.all()[0].judgement.depends_on_pods);
    }
}

#[test]
fn a_bare_pod_that_is_stopped_has_not_succeeded_and_one_that_is_deleted_afterwards_has() {
    let pod = with(working("task", 0), "metadata.ownerReferences", Value::Null);
    let finished = exited(pod.clone(), 10);
    for (states, expected) in [
        (vec![deleted(pod.clone(), 10, 30), deleted(finished.clone(), 11, 0)], FAILED),
        (vec![deleted(finished.clone(), 10, 30)], FAILED),
        (vec![disrupted(finished.clone(), 11, "TerminationByKubelet")], FAILED),
        (vec![killing(&pod, 10), finished.clone()], FAILED),
        (vec![finished.clone(), deleted(finished.clone(), 10, 0)], LANDED),
    ] {
        let mut play = Play::following(std::slice::from_ref(&pod));
        states.into_iter().for_each(|state| _ = play.see(12, state));
        assert_eq!(play.at(12), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// A success that needs a sync is followed by a relist, which here delivers all that is left.
    #[test]
    fn in_no_order_of_the_watches_is_a_stopped_job_certain_to_have_succeeded(
        turns in prop::collection::vec(0..3_usize, 0..10), is_replaced: bool,
    ) {
        let (task, pod, next) = (job(json!({})), working("task-aaaaa", 0), working("task-bbbbb", 20));
        let last = deleted(exited(pod.clone(), 10), 11, 0);
        let mut pods = vec![(pod.clone(), false), (deleted(pod.clone(), 10, 30), false), (last, true)];
        let mut events = vec![(creation(&pod, 0), false), (killing(&pod, 10), false)];
        if is_replaced {
            pods.extend([(next.clone(), false), (exited(next.clone(), 30), false)]);
            events.push((creation(&next, 20), false));
        }
        let jobs = vec![(complete(&task, 31, json!({"succeeded": 1, "failed": u32::from(is_replaced)})), false)];
        let mut watch_specs = [jobs, pods, events].map(Vec::into_iter);
        let mut play = Play::applying(None, &task);
        play.at(0);
        let expected = if is_replaced { LANDED } else { FAILED };
        for turn in turns.into_iter().chain([0, 1, 2].repeat(5)) {
            let Some((object, is_gone)) = watch_specs[turn].next() else { continue };
            let ending = if is_gone { play.see_gone(31, object) } else { play.see(31, object) };
            prop_assert!(ending == expected || play.tracker.decision().is_none_or(|it| it.needs_sync_at == Some(time(31))));
        }
        prop_assert_eq!(play.at(31), expected);
    }
}
