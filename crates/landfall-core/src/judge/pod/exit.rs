//! Explaining a run, or a pod, that has ended.

use super::container::{Container, Run};
use super::start;
use crate::judge::event::Event;
use crate::judge::{Cache, Case, Finding};
use crate::object::Object;
use crate::status::CauseCode;

/// After this many events about one pod, the kubelet drops all but one in five minutes.
const EVENT_BURST: u64 = 25;

/// Why `run` ended. `is_repeated` means that earlier runs have ended too.
pub(super) fn explain(container: Container<'_>, run: Run<'_>, events: &[Event<'_>], is_repeated: bool) -> Finding {
    let title = container.title();
    // Once the kubelet drops events, a run that a signal ended is assumed to have the same cause as an earlier one.
    let are_events_dropped = matches!(run.exit_code(), 137 | 143)
        && events.iter().map(|event| u64::from(event.count())).sum::<u64>() >= EVENT_BURST;
    let during_the_run = |reason: &str, phrase: &str| {
        events.iter().rfind(|event| {
            let is_in_time = are_events_dropped || event.time() >= run.started();
            event.reason() == reason
                && event.concerns(container.name())
                && event.message().contains(phrase)
                && is_in_time
        })
    };
    let failed_probe = [("liveness", "Liveness probe"), ("startup", "Startup probe")]
        .into_iter()
        .find(|(probe, _)| during_the_run("Killing", &format!("failed {probe} probe")).is_some());
    let limit = container.spec.at("resources.limits.memory").nonempty();
    // The runtime can miss the kernel's OOM notification when a process dies at once, and then reports only the signal.
    let was_oom_before =
        container.status.at("lastState.terminated.reason").text() == "OOMKilled" && run.exit_code() == 137;
    let finding = if run.reason() == "OOMKilled" || was_oom_before && failed_probe.is_none() {
        let finding = Finding::new(CauseCode::OutOfMemory, format!("{title} ran out of memory"));
        match limit {
            Some(limit) => finding
                .fact(format!("limit {limit}"))
                .hint("raise resources.limits.memory, or make the program use less"),
            None => finding
                .hint("the node itself ran low on memory: set resources.requests.memory to what the program needs"),
        }
    } else if let Some((probe, prefix)) = failed_probe {
        Finding::new(CauseCode::LivenessFailed, format!("{title} was killed by its {probe} probe"))
            .detail(during_the_run("Unhealthy", prefix).map_or("", |event| event.message()))
            .hint("check the probe's port and path; a slow-starting program needs a startupProbe that waits longer")
    } else if let Some(hook) = during_the_run("FailedPostStartHook", "") {
        Finding::new(CauseCode::CrashLoop, format!("{title} was killed because its postStart hook failed"))
            .detail(hook.message())
            .hint("check lifecycle.postStart")
    } else {
        let verb = match (run.exit_code(), is_repeated) {
            (0, true) => "keeps exiting",
            (_, true) => "keeps crashing",
            (_, false) => "exited",
        };
        let finding = Finding::new(CauseCode::CrashLoop, format!("{title} {verb}")).detail(run.message());
        match (run.exit_code(), limit) {
            (137, Some(limit)) => {
                finding.hint(format!("raise resources.limits.memory: at {limit}, it was most likely out of memory"))
            }
            (code, _) => exit_hint(code).into_iter().fold(finding, Finding::hint),
        }
    };
    let finding = Finding { exit_code: Some(run.exit_code()), log: Some(container.ended_log(run)), ..finding };
    container.attribute(finding.fact(format!("exit code {}", run.exit_code())))
}

/// A program that exits by itself gets none: its log is shown.
fn exit_hint(code: i32) -> Option<&'static str> {
    Some(match code {
        0 => "this container must keep running: keep its program in the foreground, or use a Job",
        126 => "a command could not be executed: check its permissions and the image's platform",
        127 => "a command was not found: check the script and the image's PATH",
        132 => "that is an illegal instruction: check that the image is built for the node's CPU",
        134..=136 | 139 => "that is a fatal signal, such as a segmentation fault: check its native libraries",
        137 | 143 => "that is a signal from outside: find out what sends it, starting with the pod's events",
        _ => return None,
    })
}

/// Why a pod has failed, or is bound to.
pub(in crate::judge) fn failure(cache: &Cache, pod: &Object) -> Finding {
    let exit = failed_container(pod).map(|(container, run)| {
        let never_started = start::examine(container).map(|finding| container.attribute(finding));
        never_started.unwrap_or_else(|| explain(container, run, &cache.events(pod), false))
    });
    let disruption = pod.condition_with("DisruptionTarget", "True");
    let detail = pod.at("status.message").nonempty().or(disruption.map(|condition| condition.key("message").text()));
    let reason = pod.at("status.reason").nonempty().or(disruption.map(|condition| condition.key("reason").text()));
    let (code, headline, hint) = match (reason, exit.as_ref()) {
        (None, Some(exit)) if exit.code == CauseCode::CannotStart => return exit.clone(),
        (None, Some(exit)) => return Finding { code: CauseCode::PodFailed, ..exit.clone() },
        (Some("DeadlineExceeded"), _) => {
            (CauseCode::DeadlineExceeded, "the pod ran past its deadline".to_owned(), "raise activeDeadlineSeconds")
        }
        (Some("Evicted"), _) => {
            (CauseCode::PodFailed, "the pod was evicted".to_owned(), "check the pod's requests and its storage limits")
        }
        (Some(reason), None) if disruption.is_none() => (
            CauseCode::PodRejected,
            format!("the node refused the pod: {reason}"),
            "check the pod's requests and settings against what the node allows",
        ),
        (reason, _) => (
            CauseCode::PodFailed,
            format!("the pod was stopped: {}", reason.unwrap_or("no reason given")),
            "run it again",
        ),
    };
    let evidence = exit.unwrap_or_else(|| Finding::new(code, "").in_pod(pod));
    Finding { code, headline, ..evidence }.detail(detail.unwrap_or_default()).hint(hint)
}

/// Keeps the pod's failure, if it is the latest, for when the pod is gone. Returns whether the pod has one.
pub(in crate::judge) fn remember_failure(case: &mut Case<'_>, pod: &Object) -> bool {
    let run = failed_container(pod).map(|(_, run)| run);
    if run.is_none() && pod.at("status.phase").text() != "Failed" {
        remember_interruption(case, pod);
        return false;
    }
    let time = run.and_then(Run::ended).or(pod.created());
    let is_preferred = match case.memory.last_failure.as_deref() {
        None => true,
        Some((_, known)) if known.exit_code.is_none() && run.is_some() => true,
        // An owner that gives up stops its other pods, and their exits are not the reason.
        Some(_) if pod.is_terminating() && run.is_some_and(|run| matches!(run.exit_code(), 137 | 143)) => false,
        Some((known, _)) => time >= *known,
    };
    if is_preferred {
        case.memory.last_failure = Some(Box::new((time, failure(case.cache, pod))));
    }
    true
}

/// The log of a running pod that is being deleted must be fetched before the pod is gone.
fn remember_interruption(case: &mut Case<'_>, pod: &Object) {
    let is_doomed = pod.is_terminating() || case.object.condition_with("FailureTarget", "True").is_some();
    let running = Container::all(pod).find(|container| container.is_running() && !container.is_sidecar());
    if let Some(container) = running.filter(|_| is_doomed && case.memory.last_failure.is_none()) {
        let mut log = container.current_log();
        log.is_about_to_be_deleted = true;
        let finding = Finding::new(CauseCode::PodFailed, format!("{} was stopped in mid-run", container.title()));
        case.memory.last_failure = Some(Box::new((None, container.attribute(Finding { log: Some(log), ..finding }))));
    }
}

/// The container that failed first, of those that have not succeeded since.
fn failed_container(pod: &Object) -> Option<(Container<'_>, Run<'_>)> {
    Container::all(pod)
        .filter(|container| !container.is_sidecar())
        .filter_map(|container| Some((container, container.last_run()?)))
        .filter(|(_, run)| run.exit_code() != 0)
        .min_by_key(|(_, run)| run.ended())
}
