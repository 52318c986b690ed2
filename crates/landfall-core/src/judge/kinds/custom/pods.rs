//! The pods of a custom resource: all that it owns at any depth, and those that its rule names.

use crate::judge::pod::{self, RetriedBy};
use crate::judge::{Cache, Case, Finding, Weight, creation, replicas};
use crate::object::Object;
use crate::rules::NamedPods;
use crate::status::CauseCode;

/// Problems that are not fatal in a worker pod: the work only gets slower, and the main pod replaces a lost worker.
const TOLERATED_IN_WORKER: [CauseCode; 5] = [
    CauseCode::Unschedulable,
    CauseCode::VolumeUnavailable,
    CauseCode::NodeUnavailable,
    CauseCode::SandboxFailed,
    CauseCode::CannotStart,
];

/// Oldest first.
pub(super) fn find<'a>(case: &Case<'a>, named: &NamedPods) -> Vec<&'a Object> {
    let (object, cache) = (case.object, case.cache);
    let mut pods = cache.descendants(object);
    pods.retain(|member| member.group_kind() == ("", "Pod"));
    if !named.is_empty() {
        let others =
            cache.of_kind("", "Pod").filter(|pod| pod.namespace() == object.namespace() && named.includes(pod));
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
            // Where a rule says that the pods are the point, its operator will not notice a crash loop.
            let rests_on_pods = named.has_main || case.rule.is_ok_and(|rule| rule.is_some_and(|rule| rule.awaits_pods));
            let retried_by = if rests_on_pods && pod::keeps_running(pod) { RetriedBy::Node } else { RetriedBy::Owner };
            pod::examine(case, pod, retried_by);
            case.judgement.pods += 1;
            let findings = case.judgement.findings[known..].iter_mut();
            let tolerated =
                findings.filter(|finding| is_old || is_worker(pod) && TOLERATED_IN_WORKER.contains(&finding.code));
            tolerated.for_each(|finding| finding.weight = Weight::Evidence);
        }
    }
    if !has_landed {
        let descendants = cache.descendants(case.object);
        let owners = descendants.iter().filter(|member| member.is_workload() && lacks_pods(cache, member));
        owners.for_each(|owner| creation::examine(case, owner, &cache.pods_of(owner)));
        let remembered = case.memory.last_failure.iter_mut().map(|failure| &mut failure.1);
        remembered
            .chain(&mut case.judgement.findings)
            .flat_map(|finding| &mut finding.log)
            .for_each(|log| log.is_searched = true);
        report_last_failure(case, pods);
    }
    case.judgement.named_pods = named;
}

/// Reports the last failure until a replacement pod runs, so that its log is fetched in time.
fn report_last_failure(case: &mut Case<'_>, pods: &[&Object]) {
    let Some((time, failure)) = case.memory.last_failure.as_deref().cloned() else { return };
    let is_replaced = pods.iter().any(|pod| replicas::is_active(pod) && pod.created() >= time && pod::runs(pod));
    if case.judgement.findings.iter().all(|known| known.pod != failure.pod) && !is_replaced {
        // With `restartPolicy: Never`, a pod that cannot start is only ever seen as failed.
        let weight = if failure.code == CauseCode::CannotStart { Weight::Ordinary } else { Weight::Evidence };
        case.report(failure.weight(weight));
    }
}

fn is_from_before(case: &Case<'_>, pod: &Object) -> bool {
    case.memory
        .custom
        .old_pods
        .as_ref()
        .is_some_and(|old| old.iter().any(|uid| uid == pod.uid()) || !case.context.is_new(pod.created()))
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
    let active = cache.pods_of(workload).into_iter().filter(|pod| replicas::is_active(pod)).count();
    match workload.kind() {
        "ReplicaSet" | "StatefulSet" => active < workload.at("spec.replicas").count_or(1) as usize,
        "DaemonSet" => active < workload.at("status.desiredNumberScheduled").count() as usize,
        "Job" => active == 0 && !crate::job::has_ended(workload),
        _ => false,
    }
}

/// Whether no pod is pending or blocked from starting. Later failures are for the operator to handle.
pub(super) fn have_started(case: &Case<'_>) -> bool {
    let is_an_obstacle = |finding: &Finding| finding.weight != Weight::Evidence && finding.code != CauseCode::NotReady;
    !case.judgement.findings.iter().any(is_an_obstacle)
        && case.member_pods().into_iter().all(|pod| pod.at("status.phase").text() != "Pending")
}

/// Used when the status proves too little. With `needs_one`, having no pod is accepted only after a grace period.
pub(super) fn are_ready(case: &mut Case<'_>, needs_one: bool) -> bool {
    let active: Vec<&Object> = case.member_pods().into_iter().filter(|pod| replicas::is_active(pod)).collect();
    let is_blocked = case.judgement.findings.iter().any(|finding| finding.weight != Weight::Evidence);
    !is_blocked
        && active.iter().all(|pod| pod::is_ready(pod))
        && (!needs_one || !active.is_empty() || case.controller_is_overdue())
}
