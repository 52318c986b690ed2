//! Pods that cannot be scheduled, or whose node is down.

use std::time::Duration;

use crate::field::Field;
use crate::judge::case::CONTROLLER_GRACE;
use crate::judge::event::Event;
use crate::judge::{Cache, Case, Finding};
use crate::object::Object;
use crate::status::CauseCode;
use crate::wording::listed;

/// The cluster autoscaler's own limit for a node to appear.
const SCALE_UP_TIME: Duration = Duration::from_secs(15 * 60);

/// The event reasons with which the cluster autoscaler and Karpenter announce a new node.
const SCALE_UP_REASONS: [&str; 2] = ["TriggeredScaleUp", "Nominated"];
const WHILE_SCALING_UP: &str = "while an autoscaler adds a node";
/// Karpenter sends at most this many `Nominated` events at once, cluster-wide, and a dropped one two minutes later.
const KARPENTER_BURST: usize = 10;
const KARPENTER_RETRY: Duration = Duration::from_secs(135);

pub(super) fn examine(case: &mut Case<'_>, pod: &Object) -> Option<Finding> {
    // For a pending pod that is pinned to a node, the scheduler would only say that the node is tainted.
    let on_its_node = pinned_to(pod).and_then(|node| examine_node(case.cache, node));
    let is_scheduled = pod.at("spec.nodeName").nonempty().is_some();
    if is_scheduled { on_its_node } else { on_its_node.or_else(|| examine_unscheduled(case, pod)) }
}

/// Whether the node is known not to be ready.
pub(in crate::judge) fn node_is_down(cache: &Cache, name: &str) -> bool {
    cache.node(name).map_or(cache.has_nodes, |node| node.condition_with("Ready", "True").is_none())
}

pub(crate) fn examine_node(cache: &Cache, name: &str) -> Option<Finding> {
    let finding = node_is_down(cache, name).then(|| match cache.node(name) {
        Some(node) => Finding::new(CauseCode::NodeUnavailable, format!("node {name} is not ready"))
            .detail(node.condition("Ready").map_or("", |condition| condition.key("message").text()))
            .hint("bring the node back, or remove it so that its pods are replaced"),
        None => Finding::new(CauseCode::NodeUnavailable, format!("node {name} does not exist"))
            .hint("correct the pod template's node, or delete the pod so that it is replaced"),
    })?;
    Some(Finding { node: Some(name.to_owned()), ..finding })
}

fn examine_unscheduled(case: &mut Case<'_>, pod: &Object) -> Option<Finding> {
    let Some(condition) = pod.condition_with("PodScheduled", "False") else {
        return examine_unanswered(case, pod);
    };
    let detail = condition.key("message").text();
    if condition.key("reason").text() == "SchedulingGated" {
        let gates = pod.at("spec.schedulingGates").items().map(|gate| gate.key("name").text());
        let finding = Finding::new(CauseCode::NotReady, "a scheduling gate holds its pod back");
        return Some(finding.fact(listed(gates)).hint("check the controller that should lift the gate"));
    }
    // What follows is about preemption, and repeats the count of nodes.
    let detail = detail.split_once(" preemption: ").map_or(detail, |(reasons, _)| reasons);
    let detail = detail.trim_end_matches("no new claims to deallocate,");
    let lower = detail.to_lowercase();
    let is_about_a_volume = ["persistentvolume", "persistent volume", "volume node affinity", "volumebinding"];
    let finding = if is_about_a_volume.iter().any(|phrase| lower.contains(phrase)) {
        examine_pvcs(case.cache, pod, detail)
    } else {
        let hint = if lower.contains("insufficient") {
            "lower the pod's resource requests, or add a node that has room"
        } else {
            "check the pod's nodeSelector, affinity and tolerations against the nodes"
        };
        Finding::new(CauseCode::Unschedulable, "no node fits its pod").detail(detail).hint(hint)
    };
    Some(Finding { pause: finding.pause.or_else(|| capacity_is_coming(case, pod)), ..finding })
}

/// The pod has no `PodScheduled: False` condition: its scheduler may be busy, binding a volume, or not running.
fn examine_unanswered(case: &mut Case<'_>, pod: &Object) -> Option<Finding> {
    if !case.context.is_live || !case.has_elapsed(pod.created()?, CONTROLLER_GRACE) {
        return None;
    }
    if unbound_pvcs(case.cache, pod).next().is_some() {
        return Some(examine_pvcs(case.cache, pod, ""));
    }
    let scheduler = pod.at("spec.schedulerName").nonempty().unwrap_or("default-scheduler");
    let finding = Finding::new(CauseCode::NotReady, format!("the scheduler {scheduler:?} has not processed its pod"));
    Some(finding.hint("check schedulerName, and that this scheduler is running"))
}

fn capacity_is_coming(case: &mut Case<'_>, pod: &Object) -> Option<&'static str> {
    if pod.at("status.nominatedNodeName").nonempty().is_some() {
        return Some("while the scheduler preempts other pods");
    }
    let event = autoscaler_event(case.cache, pod).filter(|event| SCALE_UP_REASONS.contains(&event.reason()))?;
    let is_overdue = event.time().is_some_and(|time| case.has_elapsed(time, SCALE_UP_TIME));
    (!is_overdue).then_some(WHILE_SCALING_UP)
}

/// An autoscaler's latest event about the pod. Karpenter's failure has the same reason as the scheduler's.
fn autoscaler_event<'a>(cache: &'a Cache, pod: &Object) -> Option<Event<'a>> {
    cache.events(pod).into_iter().rfind(|event| match event.reason() {
        "FailedScheduling" => event.message().starts_with("Failed to schedule pod"),
        reason => SCALE_UP_REASONS.contains(&reason) || matches!(reason, "NotTriggerScaleUp" | "FailedScaleUp"),
    })
}

/// Pauses the patience of pods that have no autoscaler event, while a node is being added for others.
///
/// Karpenter drops its events beyond a burst, and the cluster autoscaler sends none for a pod that fits a node that is
/// already coming. Both do send an event for each pod that they cannot help.
pub(in crate::judge) fn share_scale_up(case: &mut Case<'_>) {
    let (cache, namespace) = (case.cache, case.object.namespace());
    let is_unanswered = |finding: &Finding| {
        let pod = finding.pod.as_ref().filter(|_| finding.code == CauseCode::Unschedulable && finding.pause.is_none());
        let pod = pod.and_then(|name| cache.pod(namespace, name));
        pod.is_some_and(|pod| autoscaler_event(cache, pod).is_none())
    };
    let findings = &case.judgement.findings;
    let has_sibling_scaling_up = findings.iter().any(|finding| finding.pause == Some(WHILE_SCALING_UP));
    if findings.iter().any(is_unanswered) && (has_sibling_scaling_up || is_karpenter_throttled(case)) {
        let unanswered = case.judgement.findings.iter_mut().filter(|finding| is_unanswered(finding));
        unanswered.for_each(|finding| finding.pause = Some(WHILE_SCALING_UP));
    }
}

/// Whether the cached events have used up Karpenter's burst, and it has not retried yet.
fn is_karpenter_throttled(case: &mut Case<'_>) -> bool {
    let events = case.cache.of_kind("", "Event").map(Event);
    let nominations = events.filter(|event| event.reason() == "Nominated").filter_map(Event::time);
    let mut times: Vec<_> = nominations.collect();
    times.sort_unstable();
    let burst = times.iter().rev().nth(KARPENTER_BURST - 1);
    burst.is_some_and(|time| !case.has_elapsed(*time, KARPENTER_RETRY))
}

fn examine_pvcs(cache: &Cache, pod: &Object, detail: &str) -> Finding {
    let pvcs: Vec<&Object> = unbound_pvcs(cache, pod).collect();
    let mut detail = vec![detail.to_owned()];
    for pvc in &pvcs {
        let event = cache.latest_event(pvc, &["ProvisioningFailed", "FailedBinding"]);
        let event = event.or_else(|| cache.latest_event(pvc, &["ExternalProvisioning"]));
        detail.extend(event.map(|event| format!("PersistentVolumeClaim {:?}: {}", pvc.name(), event.message())));
    }
    let is_acting = !pvcs.is_empty() && pvcs.iter().all(|pvc| is_provisioning(cache, pvc));
    let finding = Finding::new(CauseCode::VolumeUnavailable, "its pod is waiting for a volume")
        .detail(&detail.join("\n"))
        .hint("check that the PersistentVolumeClaim exists, and its class has a provisioner or a free volume");
    Finding { pause: is_acting.then_some("while a provisioner makes the volume"), ..finding }
}

/// Whether a provisioner reports progress. `ExternalProvisioning` only says that one was asked for.
pub(in crate::judge) fn is_provisioning(cache: &Cache, pvc: &Object) -> bool {
    let event = cache.latest_event(pvc, &["Provisioning", "ProvisioningSucceeded", "ProvisioningFailed"]);
    event.is_some_and(|event| event.reason() != "ProvisioningFailed")
}

fn unbound_pvcs<'a>(cache: &'a Cache, pod: &'a Object) -> impl Iterator<Item = &'a Object> {
    let names = pod.at("spec.volumes").items().filter_map(|volume| {
        let generated = || format!("{}-{}", pod.name(), volume.key("name").text());
        let named = volume.at("persistentVolumeClaim.claimName").nonempty().map(str::to_owned);
        named.or_else(|| volume.key("ephemeral").exists().then(generated))
    });
    names
        .filter_map(|name| cache.find("", "PersistentVolumeClaim", pod.namespace(), &name))
        .filter(|pvc| pvc.at("status.phase").text() != "Bound")
}

/// The node that a pod is on, or the only one that it can be scheduled to.
pub(crate) fn pinned_to(pod: &Object) -> Option<&str> {
    pod.at("spec.nodeName").nonempty().or_else(|| {
        let terms = pod
            .at("spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms")
            .0
            .as_array()
            .filter(|terms| terms.len() == 1)?;
        let pin = Field(&terms[0]).key("matchFields").find("key", "metadata.name")?;
        pin.key("values").items().next().filter(|_| pin.key("operator").text() == "In")?.nonempty()
    })
}
