//! Controllers that answer a change with an event, and leave the old status standing.

use super::*;

const LANDED: Option<Ending> = Some(Ending::Succeeded);

/// An Ingress and a Service with an address from long ago, whose certificate was set at `second`.
fn balanced(certificate: &str, second: i64) -> [Object; 2] {
    let managers = json!([{"time": time(second)}, {"time": time(-500), "subresource": "status"}]);
    let metadata = json!({"annotations": {"certificate": certificate}, "managedFields": managers, "creationTimestamp": time(-600), "resourceVersion": "0"});
    let rest = json!({"metadata": metadata, "spec": {"type": "LoadBalancer"}, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
    [("networking.k8s.io/v1", "Ingress"), ("v1", "Service")]
        .map(|(version, kind)| object(version, kind, "web", rest.clone()))
}

fn changed() -> impl Iterator<Item = (Play, Object)> {
    let pairs = balanced("old", -600).into_iter().zip(balanced("new", 0));
    pairs.map(|(before, after)| (Play::applying(Some(before), &after), after))
}

fn warning(about: &Object, second: i64, reason: &str, message: &str) -> Object {
    with(event(about, second, reason, message), "type", "Warning")
}

#[test]
fn a_warning_after_a_change_counts_against_an_old_address_until_its_sender_reports_success() {
    for (mut play, web) in changed() {
        let from = |event: Object, sender: &str| with(event, "source.component", sender);
        assert_eq!(play.at(0), None);
        play.see(0, from(warning(&web, 0, "FailedDeployModel", "CertificateNotFound"), "balancer"));
        play.see(1, from(event(&web, 1, "CreateCertificate", ""), "issuer"));
        play.see(2, from(event(&web, 2, "EnsuringLoadBalancer", ""), "balancer"));
        assert_eq!((play.at(119), play.at(120)), (None, Some(Ending::Failed)));
        assert!(play.report().causes[0].message.ends_with("CertificateNotFound"));
        assert_eq!(play.see(121, from(event(&web, 121, "SuccessfullyReconciled", ""), "balancer")), LANDED);
    }
}

#[test]
fn a_change_lands_with_its_controllers_word_or_after_a_while_without_one() {
    for (mut play, web) in changed() {
        play.see(0, warning(&web, -1, "FailedDeployModel", "of the change before"));
        play.see(1, warning(&web, 1, "FailedToUpdateEndpointSlices", "the object has been modified"));
        assert_eq!((play.at(4), play.at(5)), (None, LANDED));
    }
    for (mut play, web) in changed() {
        assert_eq!((play.see(1, event(&web, 1, "EnsuringLoadBalancer", "")), play.at(40)), (None, None));
        assert_eq!(play.see(41, event(&web, 41, "EnsuredLoadBalancer", "")), LANDED);
    }
}

#[test]
fn an_unchanged_object_lands_at_once_unless_a_warning_stands() {
    for web in balanced("new", -1) {
        let mut play = Play::applying(Some(web.clone()), &web);
        assert_eq!((play.at(0), play.tracker.decision().unwrap().needs_sync_at), (LANDED, None));

        let mut play = Play::following(std::slice::from_ref(&web));
        assert_eq!(play.report().state, State::Ready);
        play.see(0, with(warning(&web, 0, "FailedDeployModel", "CertificateNotFound"), "count", 2));
        assert_eq!(play.report().state, State::Degraded);
        assert_eq!(play.at(20 * 60), LANDED);
    }
}

#[test]
fn a_change_of_only_labels_leaves_a_warning_standing() {
    for (before, after) in balanced("new", -60).into_iter().zip(balanced("new", 0)) {
        let mut play = Play::applying(Some(before), &with(after.clone(), "metadata.labels.version", "2"));
        assert_eq!(play.see(0, warning(&after, -59, "FailedDeployModel", "CertificateNotFound")), None);
        assert_eq!(play.report().state, State::Degraded);
    }
}

#[test]
fn a_wait_gives_the_controller_time_to_answer_what_another_tool_has_just_applied() {
    for (second, lands_at) in [(-1, 5), (-100, 0)] {
        let mut play = Play::following(&[]);
        play.tracker.await_fresh_attempt();
        play.tracker.follow(&target(&balanced("new", second)[0]));
        assert_eq!((0..20).find(|second| play.at(*second).is_some()), Some(lands_at));
    }
}

#[test]
fn a_load_balancer_that_is_still_being_made_has_until_the_timeout() {
    let web = object("v1", "Service", "web", json!({"spec": {"type": "LoadBalancer"}}));
    for (detail, code) in [
        ("load-balancer is currently being created", CauseCode::NotReady),
        ("load-balancer is not yet active - current status: pending", CauseCode::NotReady),
        ("waiting for load balancer to become ready", CauseCode::NotReady),
        ("load balancer is not ready", CauseCode::NotReady),
        ("load-balancer is not yet active (current status: errored)", CauseCode::ResourceDegraded),
        ("timed out waiting for the condition", CauseCode::ResourceDegraded),
        ("quota exceeded", CauseCode::ResourceDegraded),
    ] {
        let mut play = Play::applying(None, &web);
        let detail = format!("Error syncing load balancer: failed to ensure load balancer: {detail}");
        play.see(1, warning(&web, 1, "SyncLoadBalancerFailed", &detail));
        assert_eq!((play.at(280).is_none(), play.report().causes[0].code), (code == CauseCode::NotReady, code));
    }
}

#[test]
fn an_autoscaler_with_a_new_target_does_not_land_on_its_word_about_the_old_one() {
    let scaler = |name: &str, is_able: &str| {
        let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}});
        let status = json!({"conditions": [{"type": "AbleToScale", "status": is_able}]});
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", json!({"spec": spec, "status": status}))
    };
    let retargeted = || Play::applying(Some(scaler("old", "True")), &scaler("web", "True"));
    let mut play = retargeted();
    assert_eq!((play.at(14), play.see(15, scaler("web", "False")), play.at(135)), (None, None, Some(Ending::Failed)));
    let mut play = retargeted();
    assert_eq!((play.at(0), play.see(0, deployment(1, json!({})))), (None, LANDED));
    assert_eq!(retargeted().at(20), LANDED);
}

#[test]
fn a_bound_pvc_has_not_landed_while_its_change_fails() {
    let pvc = |spec: Value, mut status: Value| {
        status["phase"] = "Bound".into();
        object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec, "status": status}))
    };
    let modified = |class: &str| {
        pvc(json!({"volumeAttributesClassName": "fast"}), json!({"currentVolumeAttributesClassName": class}))
    };
    let resizing = pvc(json!({}), json!({"conditions": [{"type": "Resizing", "status": "True"}]}));
    for (pvc, reason) in [(modified("slow"), "VolumeModifyFailed"), (resizing, "VolumeResizeFailed")] {
        let mut play = Play::applying(None, &pvc);
        assert_eq!((play.at(0), play.see(1, warning(&pvc, 1, reason, "over the limit"))), (None, None));
        assert_eq!(play.at(61), Some(Ending::Failed));
        assert!(play.report().causes[0].message.ends_with("over the limit"));
    }
    assert_eq!(Play::applying(None, &modified("fast")).at(0), LANDED);
}

#[test]
fn a_cron_job_that_cannot_make_its_jobs_says_so() {
    let nightly = object("batch/v1", "CronJob", "nightly", json!({}));
    assert_eq!(Vec::from_iter(watch_specs([&target(&nightly)]).iter().map(|spec| &*spec.resource.kind)), ["Event"]);
    let mut play = Play::following(std::slice::from_ref(&nightly));
    play.see(60, warning(&nightly, 60, "FailedCreate", "exceeded quota"));
    assert_eq!(play.report().notes, ["its controller reports trouble: exceeded quota"]);
}

#[test]
fn a_controller_has_its_time_from_the_write_even_in_a_late_stage() {
    let service = |port: u32| {
        let status = json!({"conditions": [{"type": "Available", "status": "True"}]});
        object("apiregistration.k8s.io/v1", "APIService", "api", json!({"spec": {"port": port}, "status": status}))
    };
    let mut play = Play::following(&[]);
    play.tracker.expect(&target(&service(2)), Some(service(1)));
    play.tracker.written(Some(service(1)), service(2), Action::Changed, time(100));
    assert_eq!((play.at(109), play.at(110)), (None, LANDED));
}

#[test]
fn an_ingress_that_gets_no_address_is_not_held_up_by_a_warning_from_before_its_change() {
    let [before, after] =
        [("old", -600), ("new", 0)].map(|(it, second)| with(balanced(it, second)[0].clone(), "status", json!({})));
    for (second, ending) in [(-30, LANDED), (1, None)] {
        let mut play = Play::applying(Some(before.clone()), &after);
        play.see(1, warning(&after, second, "Rejected", "the annotation is not valid"));
        assert_eq!(play.at(20), ending);
    }
}
