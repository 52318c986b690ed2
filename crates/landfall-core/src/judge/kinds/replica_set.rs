//! ReplicaSets, and ReplicationControllers, which differ only in their selector.

use crate::judge::assessment::Assessment;
use crate::judge::replicas::{self, PodCounts};
use crate::judge::{Case, creation};
use crate::object::Object;
use crate::wording::counted;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let set = case.object;
    if !case.is_observed() {
        return case.await_controller();
    }
    let wanted = set.at("spec.replicas").count_or(1);
    let status = |name: &str| set.at("status").key(name).count();
    let pods = case.cache.pods_of(set);
    let counts = if pods.is_empty() && !case.context.is_live {
        PodCounts::reported(status("readyReplicas"))
    } else {
        replicas::examine(case, &pods)
    };
    if counts.active < wanted {
        creation::examine(case, set, &pods);
    }
    let has_the_images = |pod: &&&Object| {
        let mut containers = set.pod_spec().key("containers").items();
        containers.all(|container| pod.at("spec.containers").find("image", container.key("image").text()).is_some())
    };
    let outdated = pods.iter().filter(|pod| replicas::is_active(pod) && !has_the_images(pod)).count();
    if outdated > 0 {
        case.note(format!("another image stays in {}: this kind never updates a pod", counted(outdated, "pod")));
    }
    let obstacle = match status("replicas").saturating_sub(wanted) {
        0 => replicas::unmet_counters(set, status("readyReplicas"), status("availableReplicas"), wanted),
        surplus => Some(format!("waiting for {} to go", counted(surplus, "pod"))),
    };
    replicas::conclude(case, counts, wanted, obstacle)
}
