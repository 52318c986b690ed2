//! DaemonSets.

use std::collections::BTreeSet;

use crate::judge::assessment::Assessment;
use crate::judge::pod::{is_ready, node_is_down};
use crate::judge::replicas::{self, PodCounts};
use crate::judge::{Case, Finding, creation, pinned_to};
use crate::object::Object;
use crate::status::CauseCode;
use crate::wording::{counted, listed};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let (set, cache) = (case.object, case.cache);
    if let Some(assessment) = replicas::superseded(case) {
        return assessment;
    }
    if !case.is_observed()
        || !set.at("status.desiredNumberScheduled").exists() && !set.at("status.observedGeneration").exists()
    {
        return case.await_controller();
    }
    let status = |name: &str| set.at("status").key(name).count();
    let desired = status("desiredNumberScheduled");
    let is_on_delete = set.at("spec.updateStrategy.type").text() == "OnDelete";
    let all = cache.pods_of(set);
    if all.is_empty() && !case.context.is_live {
        let updated = if is_on_delete { desired } else { status("updatedNumberScheduled") };
        let obstacle = replicas::unmet_counters(set, status("numberReady"), status("numberAvailable"), desired);
        return replicas::conclude(case, PodCounts::reported(updated.min(status("numberReady"))), desired, obstacle);
    }

    let (lost, reachable): (Vec<&Object>, Vec<&Object>) =
        all.iter().partition(|pod| pinned_to(pod).is_some_and(|node| node_is_down(cache, node)));
    let lost_nodes: BTreeSet<&str> = lost.iter().filter_map(|pod| pinned_to(pod)).collect();
    // The controller counts a node that is down for as long as the template tolerates its taints.
    let still_counted = lost_nodes.iter().filter_map(|name| cache.node(name));
    let still_counted = still_counted.filter(|node| is_tolerated(set, node)).count();
    let wanted = desired.saturating_sub(u32::try_from(still_counted).unwrap_or(u32::MAX));

    let (current, outdated): (Vec<&Object>, Vec<&Object>) =
        reachable.iter().partition(|pod| is_updated(set, &all, pod));
    let outdated: Vec<&Object> = outdated.into_iter().filter(|pod| replicas::is_active(pod)).collect();
    let mut counts = replicas::examine(case, &current);
    if current.len() + outdated.len() < wanted as usize {
        creation::examine(case, set, &all);
    }
    replicas::pause_for_rollout(case, counts, &reachable);

    let unreachable = unreachable_nodes(case, lost_nodes);
    let mut obstacle = replicas::unmet_counters(set, status("numberReady"), status("numberAvailable"), wanted);
    if is_on_delete && !outdated.is_empty() {
        counts.ready += outdated.iter().map(|pod| u32::from(is_ready(pod))).sum::<u32>();
        if let Some(pod) = outdated.iter().find(|pod| !is_ready(pod)) {
            case.report(replicas::unready_old_pod(pod, replicas::deletion_hint(pod)));
        }
        let pods = counted(outdated.len(), "pod");
        case.note(format!("the earlier revision stays in {pods}, until deleted (strategy OnDelete)"));
    } else if !outdated.is_empty() {
        obstacle = Some(format!("waiting for {} to go", counted(outdated.len(), "old pod")));
    } else if counts.ready + counts.soaking < counts.active {
        obstacle = Some(String::new());
    }
    let is_held_up = still_counted > 0 && !is_on_delete && !outdated.is_empty() && counts.ready == counts.active;
    if is_held_up || wanted == 0 && !unreachable.is_empty() {
        let finding = Finding::new(CauseCode::NodeUnavailable, "nodes that are not ready hold up its rollout")
            .fact(listed(&unreachable))
            .hint("bring the nodes back or remove them; a higher maxUnavailable lets the other nodes go on");
        case.report(Finding { node: unreachable.first().map(|node| (*node).to_owned()), ..finding });
        obstacle = obstacle.or(Some(String::new()));
    } else if !unreachable.is_empty() {
        case.note(format!("not updated on nodes that are not ready: {}", listed(&unreachable)));
    }
    replicas::conclude(case, counts, wanted, obstacle)
}

/// A pod from an earlier generation is up to date too if the template has been reverted to that generation's.
fn is_updated(set: &Object, all: &[&Object], pod: &Object) -> bool {
    let generation = set.annotation("deprecated.daemonset.template.generation");
    let is_this_generation = |pod: &Object| generation.is_none() || pod.label("pod-template-generation") == generation;
    let hash = |pod: &Object| pod.label("controller-revision-hash").map(str::to_owned);
    if is_this_generation(pod) {
        return true;
    }
    match all.iter().find(|pod| is_this_generation(pod)) {
        Some(model) => hash(model).is_some() && hash(model) == hash(pod),
        None => {
            let updated = set.at("status.updatedNumberScheduled").count();
            updated > 0
                && updated >= set.at("status.currentNumberScheduled").count()
                && all.iter().all(|other| !replicas::is_active(other) || hash(other) == hash(pod))
        }
    }
}

fn is_tolerated(set: &Object, node: &Object) -> bool {
    let blocking = node.at("spec.taints").items().filter(|taint| taint.key("effect").text() == "NoSchedule");
    let mut down = blocking
        .map(|taint| taint.key("key").text())
        .filter(|key| key.ends_with("/not-ready") || key.ends_with("/unreachable"));
    down.all(|key| {
        set.pod_spec().key("tolerations").items().any(|toleration| {
            matches!(toleration.key("effect").text(), "" | "NoSchedule")
                && ["", key].contains(&toleration.key("key").text())
        })
    })
}

/// The nodes that are down and either have one of its pods, or would get one by their labels.
fn unreachable_nodes<'a>(case: &Case<'a>, mut nodes: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let spec = case.object.pod_spec();
    if !spec.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution").exists() {
        let selected = case
            .cache
            .of_kind("", "Node")
            .filter(|node| spec.key("nodeSelector").is_part_of(node.at("metadata.labels")));
        nodes.extend(selected.map(|node| node.name()).filter(|name| node_is_down(case.cache, name)));
    }
    nodes
}
