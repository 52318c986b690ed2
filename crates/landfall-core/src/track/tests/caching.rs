//! What is kept in memory.

use super::*;

#[test]
fn only_what_may_belong_to_the_targets_is_kept() {
    let mut web = deployment(1, json!({}));
    web.set(&["spec", "selector", "matchLabels", "app"], "web");
    let filter = ObjectFilter::of([&web]);
    let labelled = |app: &str| {
        let mut pod = owned_by(&replica_set(1), pod("a", json!({})));
        pod.set(&["metadata", "labels", "app"], app);
        pod
    };
    let event = |about: &str| object("v1", "Event", "e", json!({"involvedObject": {"kind": "Pod", "name": about}}));
    let kept = [labelled("web"), labelled("other"), pod("bare", json!({})), event("web-1-x"), event("webshop-1-x")];
    assert_eq!(kept.map(|object| filter.keep(object).is_some()), [true, false, false, true, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each kind comes on a watch of its own, so any of them may be far ahead of the others.
    #[test]
    fn however_the_watches_interleave_a_rollout_is_judged_by_its_new_pod(turns in prop::collection::vec(0..3_usize, 0..12), works: bool) {
        let (old, new) = (|status| owned_by(&replica_set(1), pod("old", status)), |status| owned_by(&replica_set(2), pod("new", status)));
        let last = if works { running(1, true) } else { waiting("ErrImagePull", "not found") };
        let mut watch_specs = [
            vec![deployment(2, counters(2, 1, 0, 1)), deployment(2, counters(2, 2, 1, 1)), deployment(2, counters(2, 1, 1, u32::from(works)))],
            vec![replica_set(1), replica_set(2)],
            vec![old(running(-99, true)), new(running(1, false)), old(crashed(7, 1)), new(last)],
        ].map(Vec::into_iter);
        let mut play = Play::applying(Some(deployment(1, counters(1, 1, 1, 1))), &deployment(2, counters(1, 1, 1, 1)));
        let expected = Some(if works { Ending::Succeeded } else { Ending::Failed });
        for turn in turns.into_iter().chain([0, 1, 2].repeat(4)) {
            let Some(object) = watch_specs[turn].next() else { continue };
            let ending = play.see(2, object);
            prop_assert!(ending.is_none() || ending == expected && watch_specs[2].len() == 0);
        }
        prop_assert_eq!(play.at(2), expected);
    }
}

#[test]
fn a_whole_namespace_reports_a_deletion_and_then_forgets_the_object() {
    let (mut play, web) = (Play::following(&[]), pod("web", running(0, true)));
    play.tracker.track_everything();
    play.see(1, web.clone());
    play.see_gone(2, web.clone());
    assert_eq!(play.report().state, State::Missing);
    play.at(3);
    assert!(play.tracker.all().is_empty());
    play.see(4, web);
    assert_eq!(play.report().state, State::Ready);
}
