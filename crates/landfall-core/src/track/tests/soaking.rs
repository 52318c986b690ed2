//! A soak that the user has set.

use super::*;

fn soaked(object: Object) -> Object {
    with(object, "metadata.annotations", json!({"landfall.dev/soak": "30s"}))
}

#[test]
fn a_soak_that_was_given_holds_for_pods_with_a_probe_whatever_owns_them() {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]});
    let daemons = json!({"observedGeneration": 1, "desiredNumberScheduled": 1, "numberReady": 1});
    for (api_version, kind, status) in [
        ("apps/v1", "ReplicaSet", counters(1, 1, 1, 1)),
        ("apps/v1", "StatefulSet", counters(1, 1, 1, 1)),
        ("apps/v1", "DaemonSet", daemons),
        ("example.com/v1", "Database", ready),
    ] {
        let owner = object(api_version, kind, "web", json!({"metadata": {"generation": 1}, "status": status}));
        for (owner, lands_at) in [(owner.clone(), 2), (soaked(owner), 32)] {
            let mut play = Play::applying(None, &owner);
            play.see(2, owned_by(&owner, pod("web-0", running(1, true))));
            assert_eq!((2..60).find(|second| play.at(*second) == Some(Ending::Succeeded)), Some(lands_at), "{kind}");
        }
    }
}

#[test]
fn a_soak_starts_again_when_the_probe_fails_and_a_crash_loop_in_it_fails() {
    let web = |status| soaked(pod("web", status));
    let mut play = Play::applying(None, &web(json!({})));
    for (second, is_ready) in [(2, true), (20, false), (25, true)] {
        assert_eq!(play.see(second, web(running(1, is_ready))), None);
    }
    assert_eq!((play.at(54), play.at(55)), (None, Some(Ending::Succeeded)));

    let mut play = Play::applying(None, &web(json!({})));
    assert_eq!((play.see(2, web(running(1, true))), play.see(29, web(crashed(3, 28)))), (None, Some(Ending::Failed)));
}

#[test]
fn a_wait_counts_the_soak_from_when_the_pod_became_ready() {
    for (ready_at, lands_at) in [(-10, 21), (-100, 0)] {
        let mut web = with(soaked(pod("web", running(-200, true))), "metadata.creationTimestamp", json!(time(-200)));
        web.json_mut()["status"]["conditions"][0]["lastTransitionTime"] = json!(time(ready_at));
        let mut play = Play::following(&[web]);
        assert_eq!((0..60).find(|second| play.at(*second).is_some()), Some(lands_at));
    }
}
