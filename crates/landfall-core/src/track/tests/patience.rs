//! When a cause ends the wait.

use super::*;

#[test]
fn the_schedulers_back_off_after_room_was_made_uses_no_patience() {
    let web = object("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 1, "template": {}}}));
    let set =
        owned_by(&web, object("apps/v1", "ReplicaSet", "web-1", json!({"spec": {"replicas": 1, "template": {}}})));
    let mut old = owned_by(&set, pod("web-1-a", running(0, true)));
    old.set(&["metadata", "deletionTimestamp"], json!(time(30)));
    let mut play = Play::following(&[web]);
    for seen in [&set, &old, &owned_by(&set, unscheduled("web-1-b"))] {
        play.see(0, seen.clone());
    }
    play.tracker
        .observe(&WatchSpec::of_all(Resource::pods(), Some("shop"), Importance::Required), WatchEvent::Deleted(old));
    assert_eq!((20..200).find(|second| play.at(*second).is_some()), Some(20 + 11 + 60));
}

#[test]
fn a_probes_kill_stays_the_cause_once_the_kubelet_drops_events() {
    for (count, code) in [(3, CauseCode::CrashLoop), (25, CauseCode::LivenessFailed)] {
        let mut status = crashed(4, 30);
        status["state"]["terminated"]["exitCode"] = 137.into();
        let mut play = Play::following(&[pod("web", status)]);
        let about = json!({"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "web", "uid": "web"});
        let killing = json!({"involvedObject": about, "reason": "Killing", "count": count, "lastTimestamp": time(29),
            "message": "Container app failed liveness probe, will be restarted"});
        play.see(31, object("v1", "Event", "web.1", killing));
        assert_eq!(play.tracker.final_reports()[0].causes[0].code, code);
    }
}

#[test]
fn each_timed_cause_ends_the_wait_exactly_when_its_patience_is_over() {
    for (pod, code, seconds) in [
        (pod("web", lacking_a_secret()), CauseCode::MissingConfig, 30),
        (pod("web", waiting("CreateContainerConfigError", "will run as root")), CauseCode::InvalidContainer, 30),
        (pod("web", waiting("ErrImagePull", "401 Unauthorized")), CauseCode::ImageDenied, 30),
        (unscheduled("web"), CauseCode::Unschedulable, 60),
        (pod("web", waiting("ErrImagePull", "503 Service Unavailable")), CauseCode::RegistryUnavailable, 120),
    ] {
        let mut play = Play::following(&[pod]);
        let report = &play.tracker.final_reports()[0];
        assert_eq!((report.state, report.causes[0].code), (State::Degraded, code));
        assert_eq!(play.tracker.next_wake(), Some(time(seconds)));
        assert_eq!((play.at(seconds - 1), play.at(seconds)), (None, Some(Ending::Failed)), "{code}");
        assert_eq!(play.tracker.decision().unwrap().needs_sync_at, Some(time(seconds)));
    }
}

#[test]
fn the_third_ended_run_in_a_row_ends_the_wait_and_a_healthy_run_breaks_the_row() {
    let mut play = Play::following(&[pod("web", running(0, false)), pod("other", lacking_a_secret())]);
    assert_eq!(play.see(1, pod("web", crashed(2, 1))), None);
    let mut healthy = running(2, true);
    (healthy["restartCount"], healthy["lastState"]) = (2.into(), run(1, 0));
    play.see(2, pod("web", healthy));
    play.at(12);
    assert_eq!(play.see(13, pod("web", crashed(4, 13))), None);
    assert_eq!(play.outlook(), Outlook::Counted { runs: 1 });
    assert_eq!(play.see(14, pod("web", crashed(5, 14))), Some(Ending::Failed));
}

#[test]
fn a_probe_that_fails_between_two_crashes_is_a_cause_only_once_the_run_has_lasted() {
    let failed_probe = json!({
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "web", "uid": "web", "fieldPath": "spec.containers{app}"},
        "type": "Warning", "reason": "Unhealthy", "message": "Readiness probe failed: refused", "lastTimestamp": time(4),
    });
    let restarted = json!({"restartCount": 1, "state": {"running": {"startedAt": time(3)}}, "lastState": run(0, 2)});
    let mut play = Play::following(&[pod("web", restarted)]);
    play.see(4, object("v1", "Event", "web.1", failed_probe));
    let codes = |play: &mut Play| Vec::from_iter(play.tracker.final_reports()[0].causes.iter().map(|cause| cause.code));
    assert_eq!(codes(&mut play), [CauseCode::CrashLoop]);
    assert_eq!(play.tracker.next_wake(), Some(time(25)));
    play.at(25);
    assert_eq!(codes(&mut play), [CauseCode::CrashLoop, CauseCode::NotReady]);
}

#[test]
fn restarts_from_long_ago_are_not_in_the_row() {
    let mut play = Play::following(&[pod("web", json!({"restartCount": 40, "state": run(-9000, 8999)}))]);
    assert_eq!(play.outlook(), Outlook::Counted { runs: 2 });
}

#[test]
fn after_a_change_an_old_crash_loop_gets_one_more_run() {
    let looping = pod("web", crashed(9, -30));
    assert_eq!(Play::following(std::slice::from_ref(&looping)).at(0), Some(Ending::Failed));
    let mut play = Play::applying(Some(looping.clone()), &looping);
    assert_eq!(play.at(100), None);
    assert_eq!(play.see(101, pod("web", crashed(10, 101))), Some(Ending::Failed));
}

#[test]
fn a_new_pods_run_counts_even_in_the_second_of_the_write() {
    let mut play = Play::applying(None, &pod("web", json!({})));
    assert_eq!(play.see(1, pod("web", crashed(3, 0))), Some(Ending::Failed));
}

#[test]
fn with_no_change_an_old_crash_loop_is_ignored_only_for_a_while() {
    let mut play = Play::following(&[pod("web", crashed(9, -30))]);
    play.tracker.await_fresh_attempt();
    assert_eq!((play.at(1), play.tracker.next_wake()), (None, Some(time(45))));
    assert_eq!((play.at(44), play.at(45)), (None, Some(Ending::Failed)));
}

#[test]
fn a_refusal_from_before_the_old_pod_left_is_not_held_against_the_rollout() {
    let refused = |at| {
        let mut set = replica_set(2);
        set.set(&["status", "conditions"], json!([{"type": "ReplicaFailure", "status": "True", "message": "exceeded quota", "lastTransitionTime": time(at)}]));
        set
    };
    let mut leaving = owned_by(&replica_set(1), pod("old", running(-99, true)));
    leaving.set(&["metadata", "deletionTimestamp"], json!(time(45)));
    let mut play = Play::applying(None, &deployment(2, counters(2, 0, 0, 0)));
    [replica_set(1), leaving, refused(1)].into_iter().for_each(|object| assert_eq!(play.see(1, object), None));
    assert_eq!((play.at(55), play.at(100)), (None, None));
    assert_eq!((play.see(101, refused(101)), play.at(131)), (None, Some(Ending::Failed)));
}

#[test]
fn a_crash_is_tolerated_until_one_run_after_a_starting_peer_is_ready() {
    let mut play = Play::following(&[pod("web", running(0, false)), pod("db", running(0, false))]);
    assert_eq!(play.see(50, pod("web", crashed(4, 49))), None);
    assert_eq!(play.outlook(), Outlook::Paused { reason: "while pod/db comes up".into() });
    assert_eq!(play.see(60, pod("db", running(0, true))), None);
    assert_eq!(play.see(61, pod("web", crashed(5, 59))), None);
    assert_eq!(play.see(90, pod("web", crashed(6, 89))), Some(Ending::Failed));
}

#[test]
fn a_failing_peer_or_a_service_does_not_pause_patience() {
    let balancer = object("v1", "Service", "lb", json!({"spec": {"type": "LoadBalancer"}}));
    for other in [pod("db", crashed(1, 0)), pod("db", lacking_a_secret()), balancer] {
        let mut play = Play::following(&[pod("web", running(0, false)), other]);
        assert_eq!(play.see(12, pod("web", crashed(3, 12))), Some(Ending::Failed));
    }
}

#[test]
fn a_job_or_a_custom_resource_pauses_patience_for_two_minutes() {
    for other in [object("batch/v1", "Job", "task", json!({})), object("example.com/v1", "Widget", "a", json!({}))] {
        let mut play = Play::following(&[pod("web", running(0, false)), other]);
        assert_eq!(play.see(12, pod("web", crashed(3, 12))), None);
        assert_eq!(play.tracker.next_wake(), Some(time(120)));
        assert_eq!((play.at(119), play.at(120)), (None, Some(Ending::Failed)));
    }
}

#[test]
fn a_new_timestamp_on_an_old_status_counts_only_after_the_grace_period() {
    let export = |generation: u32, phase: &str, beat: i64| {
        let status = json!({"phase": phase, "checks": [{"at": time(beat)}]});
        object("example.com/v1", "ExportJob", "a", json!({"metadata": {"generation": generation}, "status": status}))
    };
    for (old, new, ending, by_the_old) in [
        ("Failed", "Succeeded", Ending::Succeeded, Ending::Failed),
        ("Succeeded", "Failed", Ending::Failed, Ending::Succeeded),
    ] {
        let changed = || Play::applying(Some(export(1, old, -9)), &export(2, old, -9));
        let mut play = changed();
        assert_eq!((play.see(1, export(2, old, 1)), play.see(4, export(2, new, 4))), (None, Some(ending)));
        let mut play = changed();
        assert_eq!((play.see(1, export(2, old, 1)), play.at(9), play.at(10)), (None, None, Some(by_the_old)));
        assert_eq!(changed().at(60), None);
    }
}

#[test]
fn a_container_without_a_probe_must_stay_up_and_outlive_its_last_crash() {
    let mut play = Play::following(&[pod("web", json!({}))]);
    assert_eq!((play.see(2, without_probe(pod("web", running(1, true)))), play.at(6)), (None, None));
    assert_eq!(play.at(7), Some(Ending::Succeeded));
    assert_eq!(play.tracker.decision().unwrap().needs_sync_at, Some(time(7)));

    let mut again = running(10, true);
    (again["restartCount"], again["lastState"]) = (1.into(), run(1, 8));
    assert_eq!((play.see(10, without_probe(pod("web", again))), play.at(27)), (None, None));
    assert_eq!(play.at(28), Some(Ending::Succeeded));
}

#[test]
fn neither_patience_nor_a_soak_runs_out_during_an_outage_or_just_after_it() {
    let mut play = Play::following(&[pod("web", lacking_a_secret())]);
    play.tracker.begin_outage(time(10), time(25));
    assert_eq!((play.at(25), play.at(100)), (None, None));
    play.tracker.end_outage(time(100));
    assert_eq!((play.at(100), play.at(112)), (None, None));
    assert_eq!(play.outlook(), Outlook::Timed { until: time(132).into() });

    let mut play = Play::following(&[without_probe(pod("web", running(0, true)))]);
    play.tracker.begin_outage(time(1), time(1));
    assert_eq!(play.at(50), None);
    play.tracker.end_outage(time(50));
    assert_eq!((play.at(61), play.at(62)), (None, Some(Ending::Succeeded)));
}

#[test]
fn an_outage_that_is_detected_late_is_not_taken_for_a_dropped_connection() {
    for (detected, succeeds) in [(8, 9), (14, 27)] {
        let mut play = Play::following(&[without_probe(pod("web", running(0, true)))]);
        play.tracker.begin_outage(time(1), time(detected));
        assert_eq!(play.at(detected), None);
        play.tracker.end_outage(time(detected + 1));
        assert_eq!((detected + 1..60).find(|second| play.at(*second).is_some()), Some(succeeds));
    }
}

#[test]
fn an_annotation_goes_before_the_flag() {
    let mut policy = Policy::default();
    policy.set("missing-config=never".parse().unwrap());
    let mut annotated = pod("web", json!({}));
    annotated.set(
        &["metadata", "annotations"],
        json!({"landfall.dev/patience": "missing-config=1s, not-ready=2m", "landfall.dev/soak": "1m"}),
    );
    let (own, errors) = policy.for_object(&annotated);
    assert_eq!((errors.len(), own.soak), (0, Some(Duration::from_secs(60))));
    assert_eq!(own.patience(CauseCode::MissingConfig), super::policy::Patience::Time(Duration::from_secs(1)));
    assert_eq!(policy.patience(CauseCode::MissingConfig), super::policy::Patience::Unlimited);
}

#[test]
fn a_missed_deadline_from_before_the_change_proves_nothing() {
    let with_deadline = |observed, at| {
        let mut status = counters(observed, 1, 1, 0);
        status["conditions"] = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": time(at)}]);
        deployment(2, status)
    };
    let mut play = Play::applying(Some(deployment(1, json!({}))), &with_deadline(1, -50));
    assert_eq!(play.see(1, with_deadline(2, -50)), None);
    assert_eq!(play.see(600, with_deadline(2, 600)), Some(Ending::Failed));
}

#[test]
fn evictions_fail_a_workload_only_if_it_was_not_ready_in_between() {
    for recovers in [true, false] {
        let status = json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
        let set = object("apps/v1", "ReplicaSet", "web", json!({"status": status}));
        let (mut play, mut ending) = (Play::following(std::slice::from_ref(&set)), None);
        for second in [100, 200, 300] {
            let pod = owned_by(&set, pod(&format!("web-{second}"), running(second - 50, recovers)));
            assert_eq!(play.see(second - 10, pod.clone()), recovers.then_some(Ending::Succeeded));
            ending = play.see(second, with(pod, "status", json!({"phase": "Failed", "reason": "Evicted"})));
        }
        assert_eq!(ending, (!recovers).then_some(Ending::Failed));
    }
}
