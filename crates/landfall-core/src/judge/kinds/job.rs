//! Jobs. Their own retry policy decides what an exit means, so only their conditions end them.

use std::time::Duration;

use crate::judge::assessment::Assessment;
use crate::judge::completion::{self, Completion};
use crate::judge::pod::{self, History, RetriedBy};
use crate::judge::{Case, Finding, Weight, creation, replicas};
use crate::object::Object;
use crate::status::{CauseCode, State};
use crate::wording::counted;

const FAILURE_REASONS: [&str; 5] =
    ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"];

/// How far the pod watch may lag behind the Job watch before a relist, which loses the states in between.
const WATCH_LAG: Duration = Duration::from_secs(2);

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let job = case.object;
    let (succeeded, failed) = (job.at("status.succeeded").count(), job.at("status.failed").count());
    case.count(succeeded, job.at("spec.completions").count_or(succeeded.max(1)));
    let pods = case.cache.pods_of(job);
    case.judgement.members = pods.iter().filter(|pod| !pod.is_terminating()).map(|pod| pod.reference()).collect();
    note_interruption(case);
    if let Some(assessment) = super::command::rule(case) {
        return assessment;
    }
    if crate::job::is_complete(job) {
        return complete(case);
    }
    case.memory.was_incomplete = true;
    for pod in &pods {
        pod::remember_failure(case, pod);
    }
    // `FailureTarget` comes first, and is as final: `Failed` only waits for the pods to stop.
    if let Some(condition) = job.condition_with("Failed", "True").or(job.condition_with("FailureTarget", "True")) {
        return fail(case, condition.key("reason").text(), condition.key("message").text());
    }
    if case.missed_deletion {
        return recover_result(case);
    }
    if job.at("spec.suspend").is_true() {
        return suspended(case, "it is suspended, so nothing runs until it is resumed");
    }
    if job.at("spec.parallelism").int() == Some(0) && job.at("spec.completions").int() != Some(0) {
        return suspended(case, "its parallelism is 0, so nothing runs until that is raised");
    }
    case.memory.was_active = true;
    let active: Vec<&Object> = pods.iter().copied().filter(|pod| replicas::is_active(pod)).collect();
    for pod in &active {
        pod::examine(case, pod, RetriedBy::Owner);
    }
    case.judgement.pods = u32::try_from(active.len()).unwrap_or(u32::MAX);
    if active.is_empty() {
        creation::examine(case, job, &pods);
    }
    let has_scheduled_pod = active.iter().any(|pod| pod.at("spec.nodeName").exists());
    replicas::pause_for_capacity(case, has_scheduled_pod.then_some("while its other pods finish"));
    if let Some((_, failure)) =
        case.memory.last_failure.as_deref().cloned().filter(|_| case.judgement.findings.is_empty())
    {
        // With `restartPolicy: Never`, a pod that cannot start is only ever seen as failed.
        let weight = if failure.code == CauseCode::CannotStart { Weight::Ordinary } else { Weight::Evidence };
        case.report(failure.weight(weight));
    }
    // The Job controller is about to say the same.
    if job.at("spec.backoffLimit").int() == Some(0) && !job.at("spec.podFailurePolicy").exists() {
        let exits =
            case.judgement.findings.iter_mut().filter(|it| it.code == CauseCode::PodFailed && it.exit_code.is_some());
        exits.for_each(|finding| finding.code = CauseCode::JobFailed);
    }
    if let Some(manager) = job.at("spec.managedBy").nonempty().filter(|name| *name != "kubernetes.io/job-controller") {
        return State::Progressing.with(format!("managed by {manager}"));
    }
    let activity = active.first().map_or_else(|| "waiting for a pod".to_owned(), |pod| pod::activity(pod));
    State::Progressing.with(match failed {
        0 => activity,
        _ => format!("{activity}, after {}", counted(failed, "failed attempt")),
    })
}

/// A Job that someone suspends during the wait has its work half done, so it is waited for.
fn suspended(case: &mut Case<'_>, why: &str) -> Assessment {
    if case.memory.was_active && case.context.awaits_verdict() {
        let finding = Finding::new(CauseCode::NotReady, "it was suspended before it had finished").detail(why);
        case.report(finding.hint("resume it, or find out what suspends it"));
        return State::Progressing.with("suspended");
    }
    case.note(why);
    State::Suspended.with("")
}

fn complete(case: &mut Case<'_>) -> Assessment {
    let (job, cache, context) = (case.object, case.cache, case.context);
    let is_seen_from_the_start =
        context.is_live && context.outage.is_none() && case.memory.was_incomplete && context.is_new(job.created());
    let completion = completion::examine(job, cache, case.memory, is_seen_from_the_start);
    if !matches!(completion, Completion::Proven) && case.memory.was_incomplete {
        let seen_at = *case.memory.succeeded_at.get_or_insert(context.now);
        let is_behind = cache.pods_of(job).into_iter().any(|pod| !pod::has_ended(pod));
        if is_behind && !case.has_elapsed(seen_at, WATCH_LAG) {
            return State::Progressing.with("waiting for its pods' last status");
        }
    }
    match completion {
        Completion::Proven => State::Succeeded.with(""),
        Completion::Unproven => case.succeed_once_confirmed(job.at("status.completionTime").time()),
        Completion::Stopped(finding) => {
            case.judgement.replicas = None;
            case.judgement.interruption = (finding.code == CauseCode::PodFailed).then(|| (*finding).clone());
            case.fail(*finding)
        }
    }
}

/// Records that the Job's only pod was deleted or evicted, unless the Job controller did it.
fn note_interruption(case: &mut Case<'_>) {
    let job = case.object;
    if !completion::has_one_pod(job) || job.is_terminating() || job.at("spec.suspend").is_true() {
        return;
    }
    case.memory.record_pods_of(job, case.cache);
    let last =
        case.memory.pods_of(job).max_by_key(|history| (history.pod.created(), history.stop_requested_at.is_none()));
    let deleted = last.filter(|history| history.stop_requested_at.is_some() && history.pod.is_terminating());
    if let Some(history) = deleted.filter(|history| history.pod.at("spec.restartPolicy").text() == "Never") {
        let stop = history.stop(&case.cache.events(&history.pod));
        case.judgement.interruption = stop.map(|stop| stop.finding).filter(|_| !crate::job::is_complete(job));
        case.judgement.saw_pod_deletion = true;
    }
}

fn fail(case: &mut Case<'_>, reason: &str, message: &str) -> Assessment {
    let job = case.object;
    let finding = if reason == "DeadlineExceeded" {
        // Pods that never started are the likeliest reason.
        for pod in case.cache.pods_of(job).into_iter().filter(|pod| pod.at("status.phase").text() == "Pending") {
            pod::examine(case, pod, RetriedBy::Owner);
        }
        let seconds = job.at("spec.activeDeadlineSeconds").count();
        Finding::new(CauseCode::DeadlineExceeded, format!("it ran past its deadline of {seconds} s"))
            .hint("raise activeDeadlineSeconds, or find what held it up")
    } else {
        Finding::new(CauseCode::JobFailed, "it gave up")
    };
    let mut finding = case.with_last_failure(finding.detail(message));
    if let Some(indexes) = job.at("status.failedIndexes").nonempty() {
        finding = finding.fact(format!("failed indexes {indexes}"));
    }
    case.memory.record_pods_of(job, case.cache);
    let attempts: Vec<&History> = case.memory.pods_of(job).collect();
    case.judgement.is_fully_explained = attempts.len() > job.at("spec.backoffLimit").count_or(6) as usize
        && attempts.iter().all(|attempt| pod::has_ended(&attempt.pod) && !attempt.needs_events());
    if finding.log.is_none() {
        finding = finding.or_cli_hint("its pods are gone; run it again to see their logs");
    }
    case.fail(finding)
}

/// A Job with a short TTL can finish and be deleted during an outage. Its events outlive it.
fn recover_result(case: &mut Case<'_>) -> Assessment {
    let events = case.cache.events(case.object);
    if events.iter().any(|event| event.reason() == "Completed") {
        return complete(case);
    }
    if let Some(event) = events.iter().rfind(|event| FAILURE_REASONS.contains(&event.reason())) {
        return fail(case, event.reason(), event.message());
    }
    if case.object.at("spec.ttlSecondsAfterFinished").exists() {
        case.judgement.is_result_lost = true;
        case.note("it was removed while the cluster was unreachable, and left no record of how it ended");
    }
    State::Missing.with("")
}
