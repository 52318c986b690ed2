//! StatefulSets.

use crate::judge::assessment::Assessment;
use crate::judge::pod::is_ready;
use crate::judge::replicas::{self, PodCounts};
use crate::judge::{Case, creation};
use crate::object::Object;
use crate::wording::counted;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let set = case.object;
    if let Some(assessment) = replicas::superseded(case) {
        return assessment;
    }
    if !case.is_observed() {
        return case.await_controller();
    }
    let wanted = set.at("spec.replicas").count_or(1);
    let status = |name: &str| set.at("status").key(name).count();
    let is_on_delete = set.at("spec.updateStrategy.type").text() == "OnDelete";
    let partition = if is_on_delete { wanted } else { set.at("spec.updateStrategy.rollingUpdate.partition").count() };
    let first = set.at("spec.ordinals.start").count();
    let index = |pod: &Object| pod.name().rsplit_once('-')?.1.parse::<u32>().ok()?.checked_sub(first);
    let is_updated = |pod: &Object| {
        let revision = set.at("status.updateRevision").nonempty();
        revision.is_none() || pod.label("controller-revision-hash") == revision
    };

    let all = case.cache.pods_of(set);
    let in_range = all.iter().copied().filter(|pod| index(pod).is_some_and(|index| index < wanted));
    let (current, outdated): (Vec<&Object>, Vec<&Object>) = in_range.partition(|pod| is_updated(pod));
    let (spared, due): (Vec<&Object>, Vec<&Object>) =
        outdated.iter().filter(|pod| replicas::is_active(pod)).partition(|pod| index(pod) < Some(partition));

    let has_no_saved_pods = all.is_empty() && !case.context.is_live;
    let mut counts = if has_no_saved_pods {
        PodCounts::reported(status("readyReplicas"))
    } else {
        replicas::examine(case, &current)
    };
    if current.len() + outdated.len() < wanted as usize {
        creation::examine(case, set, &all);
    }
    replicas::pause_for_rollout(case, counts, &all);
    for pod in &spared {
        counts.ready += u32::from(is_ready(pod));
    }
    // The controller replaces no pod while another is down, even one of the revision that is to be replaced.
    if let Some(pod) = spared.iter().chain(&due).find(|pod| !is_ready(pod)) {
        let is_below_partition = !is_on_delete && index(pod) < Some(partition);
        let hint = if is_below_partition {
            "lower the partition, or fix that revision".to_owned()
        } else {
            replicas::deletion_hint(pod)
        };
        case.report(replicas::unready_old_pod(pod, hint));
    }
    case.judgement.stuck_pods = due.iter().filter(|pod| !is_ready(pod)).map(|pod| (*pod).clone()).collect();
    if !spared.is_empty() {
        let why = if is_on_delete { "until deleted (strategy OnDelete)" } else { "below the partition" };
        case.note(format!("the earlier revision stays in {}, {why}", counted(spared.len(), "pod")));
    }

    let has_one_revision = set.at("status.currentRevision").present() == Some(set.at("status.updateRevision"));
    let obstacle = if status("replicas") > wanted {
        Some(format!("waiting for {} to go", counted(status("replicas") - wanted, "pod")))
    } else if has_no_saved_pods && !has_one_revision && status("updatedReplicas") < wanted.saturating_sub(partition) {
        Some("updating its pods".to_owned())
    } else {
        replicas::unmet_counters(set, status("readyReplicas"), status("availableReplicas"), wanted)
    };
    replicas::conclude(case, counts, wanted, obstacle)
}
