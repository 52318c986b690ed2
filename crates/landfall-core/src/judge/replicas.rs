//! The logic shared by Deployments, ReplicaSets, StatefulSets and DaemonSets.

use std::time::Duration;

use jiff::Timestamp;

use super::assessment::Assessment;
use super::pod::{self, Phase, RetriedBy};
use super::{Case, Finding, Weight, Write};
use crate::duration;
use crate::object::Object;
use crate::status::{CauseCode, State};
use crate::wording::shell_word;

/// A controller replaces a failed pod at once, so only repeated failures show that the template is at fault.
const FAILED_PODS_TOLERATED: usize = 2;

/// How long past its grace period a pod may still be expected to go.
const TERMINATION_SLACK: Duration = Duration::from_secs(10);
/// The scheduler's longest backoff for a pod that did not fit, plus a second for rounding.
const SCHEDULER_BACKOFF: Duration = Duration::from_secs(11);

/// Counts the pods of the current revision.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PodCounts {
    /// Neither ended nor being deleted.
    pub(super) active: u32,
    pub(super) ready: u32,
    pub(super) soaking: u32,
    /// Scheduled, and starting with no sign of failure.
    starting: u32,
}

impl PodCounts {
    /// For saved objects that come without their pods: the controller's own count.
    pub(super) fn reported(ready: u32) -> Self {
        Self { active: ready, ready, ..Self::default() }
    }
}

pub(super) fn is_active(pod: &Object) -> bool {
    !pod.is_terminating() && !pod::has_ended(pod)
}

/// Examines the pods of the current revision.
pub(super) fn examine(case: &mut Case<'_>, pods: &[&Object]) -> PodCounts {
    let mut counts = PodCounts::default();
    for pod in pods.iter().filter(|pod| is_active(pod)) {
        counts.active += 1;
        case.judgement.members.push(pod.reference());
        match pod::examine(case, pod, RetriedBy::Node) {
            Phase::Ready => counts.ready += 1,
            Phase::Soaking => counts.soaking += 1,
            Phase::Starting => counts.starting += 1,
            Phase::Blocked => {}
        }
    }
    case.judgement.pods = counts.active;
    examine_failed(case, pods);
    counts
}

fn examine_failed(case: &mut Case<'_>, pods: &[&Object]) {
    // A pod that is deleted or drained away also ends as `Failed`, but without a reason.
    let has_failed = |pod: &&&Object| pod::has_ended(pod) && pod.at("status.reason").exists();
    for pod in pods.iter().filter(has_failed).filter(|pod| case.context.is_new(pod.created())) {
        if !case.memory.failed_pods.iter().any(|uid| uid == pod.uid()) {
            case.memory.failed_pods.push(pod.uid().to_owned());
            case.memory.last_failure = Some(Box::new((None, pod::failure(case.cache, pod))));
        }
    }
    let failed = case.memory.failed_pods.len() - case.memory.overcome_failures;
    let is_failing_now = pods.iter().any(|pod| has_failed(&pod)) && case.judgement.findings.is_empty();
    if let Some((_, failure)) = case.memory.last_failure.as_deref().cloned() {
        let weight = if failed > FAILED_PODS_TOLERATED && is_failing_now { Weight::Ordinary } else { Weight::Evidence };
        let fact = if failed > FAILED_PODS_TOLERATED { "pod after pod" } else { "replaced" };
        case.report(Finding { outlives_pod: true, ..failure.fact(fact).weight(weight) });
    }
}

/// Pauses the patience of pods that lack capacity, while the rollout itself is about to free some.
pub(super) fn pause_for_rollout(case: &mut Case<'_>, counts: PodCounts, all: &[&Object]) {
    let has_old_pods = all.iter().filter(|pod| is_active(pod)).count() > counts.active as usize;
    // A pod's deletion timestamp is the end of its grace period.
    let leaving = all.iter().filter_map(|pod| pod.at("metadata.deletionTimestamp").time()).max();
    let is_leaving = leaving.is_some_and(|end| !case.has_elapsed(end, TERMINATION_SLACK));
    pause_for_capacity(case, (is_leaving || has_old_pods && counts.starting > 0).then_some("while old pods make room"));
}

/// Pauses the patience of pods that lack capacity, while there is a `reason` to expect some.
pub(super) fn pause_for_capacity(case: &mut Case<'_>, reason: Option<&'static str>) {
    let now = duration::whole_second(case.context.now);
    if reason.is_some() || case.memory.capacity_freed_at == Some(Timestamp::MAX) {
        case.memory.capacity_freed_at = Some(if reason.is_some() { Timestamp::MAX } else { now });
    }
    let is_unscheduled = case.judgement.findings.iter().any(|finding| finding.code == CauseCode::Unschedulable);
    let capacity_freed_at = case.memory.capacity_freed_at.filter(|_| is_unscheduled && reason.is_none());
    let is_backing_off = capacity_freed_at.is_some_and(|time| !case.has_elapsed(time, SCHEDULER_BACKOFF));
    let lacks_capacity = [CauseCode::Unschedulable, CauseCode::VolumeUnavailable, CauseCode::PodRejected];
    for finding in case.judgement.findings.iter_mut().filter(|finding| lacks_capacity.contains(&finding.code)) {
        // A controller whose pod was rejected backs off, and is not notified when quota is freed.
        let is_stale = finding.last_attempt.is_some() && finding.last_attempt < case.memory.capacity_freed_at;
        let is_stale = is_stale || is_backing_off && finding.code == CauseCode::Unschedulable;
        finding.pause = finding.pause.or(reason).or(is_stale.then_some("until the cluster tries again"));
    }
}

/// For a pod that is not ready, and that the update strategy does not replace.
pub(super) fn unready_old_pod(pod: &Object, hint: String) -> Finding {
    Finding::new(CauseCode::NotReady, "a pod of an earlier revision is not ready, and is not replaced")
        .cli_hint(hint)
        .in_pod(pod)
}

pub(super) fn deletion_hint(pod: &Object) -> String {
    let (namespace, name) = (shell_word(pod.namespace().unwrap_or("default")), shell_word(pod.name()));
    format!("apply with --no-rollback, and then run kubectl delete pod -n {namespace} {name}")
}

/// Fails if the pod template is no longer the one that was applied. What others merely add to it does not count.
pub(super) fn superseded(case: &mut Case<'_>) -> Option<Assessment> {
    let Write { before, after } = case.write?;
    let (applied, present) = (after.at("spec.template"), case.object.at("spec.template"));
    let is_undone = before.as_ref().is_some_and(|before| before.at("spec.template") == present);
    (applied != present && (is_undone || !applied.is_part_of(present))).then(|| {
        let finding = Finding::new(CauseCode::Superseded, "someone else has changed its pod template since the apply");
        case.fail(finding.cli_hint("another deploy or a rollback is under way; landfall wait follows that one"))
    })
}

/// `obstacle` is anything else that keeps the workload from being ready.
pub(super) fn conclude(case: &mut Case<'_>, counts: PodCounts, wanted: u32, obstacle: Option<String>) -> Assessment {
    case.count((counts.ready + counts.soaking).min(wanted), wanted);
    if counts.ready + counts.soaking < wanted {
        State::Progressing.with("")
    } else if let Some(obstacle) = obstacle {
        State::Progressing.with(obstacle)
    } else if counts.ready < wanted {
        State::Progressing.with("making sure that it stays up")
    } else {
        (case.memory.overcome_failures, case.memory.last_failure) = (case.memory.failed_pods.len(), None);
        if wanted == 0 {
            case.note("it wants no pod, so nothing was run");
        }
        State::Ready.with("")
    }
}

/// What the counters in the workload's status still lack, as a summary.
pub(super) fn unmet_counters(object: &Object, ready: u32, available: u32, wanted: u32) -> Option<String> {
    // Saved objects of the other kinds are often trimmed to the ready count.
    let counts_available = available > 0 || object.kind() == "Deployment";
    if ready >= wanted && available < wanted && object.at("spec.minReadySeconds").count() > 0 {
        Some("waiting out minReadySeconds".to_owned())
    } else if ready < wanted || available < wanted && counts_available {
        Some("waiting for its controller".to_owned())
    } else {
        None
    }
}
