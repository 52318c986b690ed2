//! Pods that wait for an autoscaler's node.

use super::*;

/// Two ReplicaSets, of which the first has one pod and the second has `count`. None fits a node.
fn pending(count: usize) -> (Play, Vec<Object>) {
    let sets = ["api", "web"].map(|name| object("apps/v1", "ReplicaSet", name, json!({})));
    let mut pods = vec![owned_by(&sets[0], unscheduled("api-0"))];
    pods.extend((0..count).map(|number| owned_by(&sets[1], unscheduled(&format!("web-{number}")))));
    let mut play = Play::following(&sets);
    pods.iter().for_each(|pod| _ = play.see(0, pod.clone()));
    (play, pods)
}

fn failed(play: &mut Play, second: i64) -> Vec<String> {
    play.at(second);
    let reports = play.tracker.final_reports().into_iter();
    reports.filter(|report| report.state == State::Failed).map(|report| report.object.name).collect()
}

#[test]
fn a_node_that_is_promised_to_one_pod_pauses_its_siblings_unless_they_are_refused() {
    for (promise, refusal, detail) in [
        ("Nominated", "FailedScheduling", "Failed to schedule pod, all available instance types exceed limits"),
        ("TriggeredScaleUp", "NotTriggerScaleUp", "pod didn't trigger scale-up"),
    ] {
        let (mut play, pods) = pending(3);
        play.see(0, event(&pods[1], 0, promise, ""));
        play.see(0, event(&pods[2], 0, "FailedScheduling", "0/3 nodes are available"));
        assert_eq!(failed(&mut play, 100), ["api"]);
        play.see(100, event(&pods[3], 100, refusal, detail));
        assert_eq!(failed(&mut play, 160), ["api", "web"]);
    }
}

#[test]
fn a_full_burst_of_nominations_pauses_other_workloads_until_karpenter_has_tried_again() {
    let (mut play, pods) = pending(10);
    pods[1..].iter().for_each(|pod| _ = play.see(0, event(pod, 0, "Nominated", "")));
    assert_eq!((failed(&mut play, 135).len(), failed(&mut play, 194).len()), (0, 0));
    assert_eq!(failed(&mut play, 195), ["api"]);
}
