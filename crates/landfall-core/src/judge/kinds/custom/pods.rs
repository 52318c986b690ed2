//! The pods of a custom resource: all that it owns at any depth, and those that its rule names.

use crate::duration;
use crate::judge::pod::{self, Retry};
use crate::judge::{Cache, Case, Finding, Weight, creation, replicas};
use crate::object::Object;
use crate::rules::NamedPods;
use crate::status::CauseCode;

/// A worker that lacks room only makes the work slower, and the main pod asks for another if one is lost.
const OF_ONE_WORKER: [CauseCode; 5] = [
    CauseCode::Unschedulable,
    CauseCode::VolumeUnavailable,
    CauseCode::NodeUnavailable,
    CauseCode::SandboxFailed,
    CauseCode::CannotStart,
];

/// The pods, the oldest first.
pub(super) fn find<'a>(case: &Case<'a>, named: &NamedPods) -> Vec<&'a Object> {
    let (object, cache) = (case.object, case.cache);
    let mut pods = cache.descendants(object);
    pods.retain(|member| member.group_kind() == ("", "Pod"));
    if !named.is_empty() {
        let others = cache
            .of_kind("", "Pod")
            .map(|pod| &**pod)
            .filter(|pod| pod.namespace() == object.namespace() && named.includes(pod));
        // A pod of that name may be left over from an earlier object.
        pods.extend(others.filter(|pod| pod.created() >= object.created() || pod.created().is_none()));
    }
    pods.sort_by_key(|pod| (pod.created(), pod.name()));
    pods.dedup_by_key(|pod| pod.name());
    pods
}

/// Reports the pods that cannot start, and keeps the evidence of those that have failed.
pub(super) fn examine(case: &mut Case<'_>, pods: &[&Object], named: NamedPods, has_landed: bool) {
    let cache = case.cache;
    if case.has_new_spec() {
        case.memory.custom.old_pods.get_or_insert_with(|| pods.iter().map(|pod| pod.uid().to_owned()).collect());
    }
    let is_main = |pod: &Object| named.main.as_deref() == Some(pod.name());
    let is_worker = |pod: &Object| named.main.is_some() && !is_main(pod);

    for pod in pods.iter().copied() {
        let is_old = is_from_before(case, pod) || is_of_an_earlier_revision(cache, pod);
        if !is_worker(pod) && (!is_old || has_landed) && !pod.is_terminating() {
            case.judgement.members.push(pod.reference());
        }
        if has_landed {
            continue;
        }
        if !is_old && !is_worker(pod) {
            pod::remember_failure(case, pod);
        }
        if replicas::is_active(pod) {
            let known = case.judgement.findings.len();
            pod::examine(case, pod, Retry::ByOwner);
            case.judgement.pods += 1;
            let findings = case.judgement.findings[known..].iter_mut();
            let excused = findings.filter(|finding| is_old || is_worker(pod) && OF_ONE_WORKER.contains(&finding.code));
            excused.for_each(|finding| finding.weight = Weight::Evidence);
        }
    }
    if !has_landed {
        let family = cache.descendants(case.object);
        let makers = family.iter().filter(|member| member.is_workload() && lacks_pods(cache, member));
        makers.for_each(|maker| creation::examine(case, maker, &cache.owned(maker, "Pod")));
        let remembered = case.memory.last_failure.iter_mut().map(|(_, failure)| failure);
        remembered
            .chain(&mut case.judgement.findings)
            .flat_map(|finding| &mut finding.log)
            .for_each(|log| log.is_searched = true);
        report_last_failure(case, pods);
    }
    case.judgement.named_pods = named;
}

/// While the pod is there or nothing has taken its place, so that its log is read in time.
fn report_last_failure(case: &mut Case<'_>, pods: &[&Object]) {
    let Some((time, failure)) = case.memory.last_failure.clone() else { return };
    let is_overtaken = pods.iter().any(|pod| replicas::is_active(pod) && pod.created() >= time && pod::runs(pod));
    if case.judgement.findings.iter().all(|known| known.pod != failure.pod) && !is_overtaken {
        // A pod that is never restarted fails before it can be seen unable to start.
        let weight = if failure.code == CauseCode::CannotStart { Weight::Ordinary } else { Weight::Evidence };
        case.report(failure.weight(weight));
    }
}

fn is_from_before(case: &Case<'_>, pod: &Object) -> bool {
    case.memory.custom.old_pods.as_ref().is_some_and(|old| {
        old.iter().any(|uid| uid == pod.uid()) || pod.created() < Some(duration::whole_second(case.context.began))
    })
}

fn is_of_an_earlier_revision(cache: &Cache, pod: &Object) -> bool {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let Some(owner) = cache.owner_of(pod) else { return false };
    match owner.group_kind() {
        ("apps", "ReplicaSet") => cache
            .owner_of(owner)
            .is_some_and(|deployment| deployment.annotation(REVISION) != owner.annotation(REVISION)),
        ("apps", "StatefulSet") => owner
            .at("status.updateRevision")
            .nonempty()
            .is_some_and(|wanted| pod.label("controller-revision-hash") != Some(wanted)),
        _ => false,
    }
}

fn lacks_pods(cache: &Cache, workload: &Object) -> bool {
    let active = cache.owned(workload, "Pod").into_iter().filter(|pod| replicas::is_active(pod)).count();
    match workload.kind() {
        "ReplicaSet" | "StatefulSet" => active < workload.at("spec.replicas").count_or(1) as usize,
        "DaemonSet" => active < workload.at("status.desiredNumberScheduled").count() as usize,
        "Job" => active == 0 && !crate::job::has_ended(workload),
        _ => false,
    }
}

/// Whether no pod is still on its way, or kept from starting. What becomes of one that has started is the operator's matter.
pub(super) fn have_started(case: &Case<'_>) -> bool {
    let is_an_obstacle = |finding: &Finding| finding.weight != Weight::Evidence && finding.code != CauseCode::NotReady;
    !case.judgement.findings.iter().any(is_an_obstacle)
        && members(case).all(|pod| pod.at("status.phase").text() != "Pending")
}

fn members<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Object> {
    let cache = case.cache;
    case.judgement.members.iter().filter_map(move |pod| cache.find("", "Pod", pod.namespace.as_deref(), &pod.name))
}

/// For a status that says too little. With `needs_one`, having no pod is only believed after a while.
pub(super) fn are_ready(case: &mut Case<'_>, needs_one: bool) -> bool {
    let active: Vec<&Object> = members(case).filter(|pod| replicas::is_active(pod)).collect();
    let is_blocked = case.judgement.findings.iter().any(|finding| finding.weight != Weight::Evidence);
    !is_blocked
        && active.iter().all(|pod| pod.condition_with("Ready", "True").is_some())
        && (!needs_one || !active.is_empty() || case.controller_is_overdue())
}
