//! Causes as the user of a server needs them, who has neither flags nor manifests, and asked for a program and not a Job.

use crate::follow::Report;
use crate::judge::{Cause, CauseCode, Finding, Outlook, State};
use crate::object::{Object, ObjectRef};

/// Hints with these words are for the command line.
const NOT_FOR_A_SERVER: [&str; 4] = [" --", "apply again", "landfall ", "pods are gone"];

pub(super) fn for_the_user(cause: &Cause, pods: &[&Object]) -> Cause {
    let pod = pods.iter().find(|pod| Some(pod.name()) == cause.pod.as_deref());
    let has = |path: &str, text: &str| pod.is_some_and(|pod| pod.at(path).text() == text);
    let code = match cause.code {
        // The time limit is set on the pod, and the Job knows only that the pod has failed.
        CauseCode::JobFailed if has("status.reason", "DeadlineExceeded") => CauseCode::DeadlineExceeded,
        CauseCode::CrashLoop if has("spec.restartPolicy", "Never") => CauseCode::PodFailed,
        code => code,
    };
    let is_of_use = |hint: &String| {
        code != CauseCode::DeadlineExceeded && !NOT_FOR_A_SERVER.iter().any(|words| hint.contains(words))
    };
    Cause { code, hint: cause.hint.clone().filter(is_of_use), ..cause.clone() }
}

/// To a deploy, a suspended object has landed. Here it is the reason why nothing runs.
pub(super) fn idleness(report: &Report) -> Option<Cause> {
    let message = match (report.state, report.replicas) {
        (State::Suspended, _) => "it is suspended or paused in the cluster",
        (State::Ready, Some(replicas)) if replicas.wanted == 0 => "it is scaled to zero in the cluster",
        _ => return None,
    };
    Some(Cause {
        patience: Outlook::Unlimited,
        ..Cause::new(CauseCode::NotReady, report.object.clone(), message.to_owned(), None)
    })
}

/// To a server's user, a pod that was deleted or evicted is their workload being deleted.
pub(super) fn interruption(job: &ObjectRef, stop: &Finding) -> Cause {
    let message = format!("its pod was deleted or evicted before the program had ended\n{}", stop.words);
    Cause { pod: stop.pod.clone(), ..Cause::new(CauseCode::Deleted, job.clone(), message.trim_end().to_owned(), None) }
}
