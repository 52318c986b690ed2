//! Causes as the user of a server needs them, who has neither flags nor manifests, and asked for a program and not a Job.

use landfall_core::object::{Object, ObjectRef};
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::Report;

pub(super) fn for_the_user(cause: &Cause, pods: &[&Object]) -> Cause {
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

/// To a deploy, a suspended object has landed. Here it is the reason why nothing runs.
pub(super) fn idleness(report: &Report) -> Option<Cause> {
    let message = match (report.state, report.replicas) {
        (State::Suspended, _) => "it is suspended or paused in the cluster",
        (State::Ready, Some(replicas)) if replicas.wanted == 0 => "it is scaled to zero in the cluster",
        _ => return None,
    };
    let mut cause = Cause::new(CauseCode::NotReady, report.object.clone(), message.to_owned(), None);
    cause.patience = Outlook::Unlimited;
    Some(cause)
}

/// To a server's user, a pod that was deleted or evicted is their workload being deleted.
pub(super) fn interruption(job: &ObjectRef, (pod, reason): (Option<&str>, &str)) -> Cause {
    let message = format!("its pod was deleted or evicted before the program had ended\n{reason}");
    let mut cause = Cause::new(CauseCode::Deleted, job.clone(), message.trim_end().to_owned(), None);
    cause.pod = pod.map(str::to_owned);
    cause
}
