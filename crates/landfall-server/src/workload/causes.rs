//! Adapts causes for the server's users, who launch a program and see no flags, manifests or Jobs.

use landfall_core::object::{Object, ObjectRef};
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::Report;

pub(super) fn adapt_for_user(cause: &Cause, pods: &[&Object]) -> Cause {
    let pod = pods.iter().find(|pod| Some(pod.name()) == cause.pod.as_deref());
    let has = |path: &str, text: &str| pod.is_some_and(|pod| pod.at(path).text() == text);
    let code = match cause.code {
        // The time limit is set on the pod, and the Job knows only that the pod has failed.
        CauseCode::JobFailed if has("status.reason", "DeadlineExceeded") => CauseCode::DeadlineExceeded,
        CauseCode::CrashLoop if has("spec.restartPolicy", "Never") => CauseCode::PodFailed,
        code => code,
    };
    let mut cause = cause.clone();
    // That hint is about a field which the user has not set.
    (cause.code, cause.hint) = (code, cause.hint.filter(|_| code != CauseCode::DeadlineExceeded));
    cause
}

/// `apply` counts a suspended object as landed. Here it is the reason why nothing runs.
pub(super) fn idle_cause(report: &Report) -> Option<Cause> {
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
