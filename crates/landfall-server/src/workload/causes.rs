//! Adapts causes for the server's users, who launch a program and see no flags, manifests or Jobs.

use std::time::Duration;

use landfall_core::duration;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::Report;

use super::MAIN_CONTAINER;
use super::helper::is_helper;

/// `None` for a helper that waits, as it should.
pub(super) fn adapt_for_user(cause: &Cause, pods: &[&Object]) -> Option<Cause> {
    if cause.code == CauseCode::NotReady && cause.container.as_deref().is_some_and(is_helper) {
        return None;
    }
    let pod = pods.iter().copied().find(|pod| Some(pod.name()) == cause.pod.as_deref()).or(pods.last().copied());
    let mut cause = cause.clone();
    // The time limit is set on the pod, and the Job knows only that the pod has failed.
    let has_timed_out = pod.is_some_and(|pod| pod.at("status.reason").text() == "DeadlineExceeded");
    if has_timed_out && matches!(cause.code, CauseCode::JobFailed | CauseCode::PodFailed) {
        cause.code = CauseCode::DeadlineExceeded;
    }
    // That hint is about a field which the user has not set.
    cause.hint.take_if(|_| cause.code == CauseCode::DeadlineExceeded);
    if let Some((message, hint)) = pod.and_then(|pod| user_facing_message(&cause, pod)) {
        (cause.message, cause.hint) = (message, hint.map(str::to_owned));
    }
    Some(cause)
}

/// The message and the hint, where the usual ones speak of Jobs, probes or limits.
fn user_facing_message(cause: &Cause, pod: &Object) -> Option<(String, Option<&'static str>)> {
    let main = pod.at("spec.containers").find("name", MAIN_CONTAINER)?;
    let state = pod.at("status.containerStatuses").find("name", MAIN_CONTAINER).map(|status| status.key("state"));
    let is_oom_killed = state.is_some_and(|state| state.at("terminated.reason").text() == "OOMKilled");
    let is_of_the_program = cause.container.as_deref().is_none_or(|name| name == MAIN_CONTAINER);
    let seconds = pod.at("spec.activeDeadlineSeconds").count();
    let port = main.at("readinessProbe.tcpSocket").exists().then(|| main.key("ports").items().next()).flatten();
    Some(match cause.code {
        CauseCode::DeadlineExceeded if seconds > 0 => (time_limit_reached(seconds.into()), None),
        _ if is_oom_killed || cause.code == CauseCode::OutOfMemory => {
            let limit = main.at("resources.limits.memory").nonempty().map(|limit| format!("its {limit} of "));
            let message = format!("the program has run out of {}memory", limit.unwrap_or_default());
            (message, Some("choose a profile with more memory"))
        }
        CauseCode::NotReady | CauseCode::DeadlineExceeded if state?.key("running").exists() => (
            format!("nothing accepts connections on port {}", port?.key("containerPort").count()),
            Some("set the port that the program listens on, and have it listen on 0.0.0.0"),
        ),
        CauseCode::JobFailed | CauseCode::PodFailed if is_of_the_program => {
            (format!("the program exited with code {}", cause.exit_code.filter(|code| *code != 0)?), None)
        }
        CauseCode::CrashLoop => (format!("the program keeps exiting, last with code {}", cause.exit_code?), None),
        _ => return None,
    })
}

pub(crate) fn time_limit_reached(seconds: u64) -> String {
    format!("it has reached its time limit of {}", duration::display(Duration::from_secs(seconds)))
}

/// `apply` counts a suspended object as landed. Here it is the reason why nothing runs.
pub(super) fn suspension_cause(report: &Report) -> Option<Cause> {
    let message = match (report.state, report.replicas) {
        (State::Suspended, _) => "it is suspended or paused in the cluster",
        (State::Ready, Some(replicas)) if replicas.wanted == 0 => "it is scaled to zero in the cluster",
        _ => return None,
    };
    let mut cause = Cause::new(CauseCode::NotReady, report.object.clone(), message.to_owned(), None);
    cause.patience = Outlook::Unlimited;
    Some(cause)
}

/// To a user of the server, a deleted or evicted pod means that their workload was deleted.
pub(super) fn interruption(job: &ObjectRef, (pod, reason): (Option<&str>, &str)) -> Cause {
    let message = format!("its pod was deleted or evicted before the program had ended\n{reason}");
    let mut cause = Cause::new(CauseCode::Deleted, job.clone(), message.trim_end().to_owned(), None);
    cause.pod = pod.map(str::to_owned);
    cause
}
