//! Planning for Jobs, which run once and are mostly immutable.

use super::Step;
use super::exported::content;
use crate::fault::Fault;
use crate::input::Manifest;
use crate::job::{has_ended, has_failed, is_batch, is_daemon_job};
use crate::object::Object;
use crate::rules::Rulebook;

/// Whether creating the object runs a command once, so that a rollback must not recreate it.
pub fn runs_once(object: &Object) -> bool {
    is_batch(object)
        || Rulebook::built_in(object.group(), object.kind()).is_some_and(|rule| rule.runs_once(object))
        || object.group_kind() == ("", "Pod") && matches!(object.at("spec.restartPolicy").text(), "Never" | "OnFailure")
}

/// Whether a live Job must be replaced or rerun to become `result`, and why. `None` if an update in place is enough.
pub fn job_step(
    live: &Object,
    result: &Object,
    is_stopped: bool,
    is_forced: bool,
) -> Option<(Step, Option<&'static str>)> {
    if is_daemon_job(live) {
        // The controller runs a new template itself. A failed run needs `--rerun`: most nodes may have succeeded.
        return (is_forced && has_ended(live)).then_some((Step::Rerun, Some("--rerun asks for it")));
    }
    let (before, after) = (content(live), content(result));
    // Changing `suspend` or `parallelism` updates a Job that is running. For a finished Job, any change to the spec
    // means a new run.
    let part = if has_ended(live) { "spec" } else { "spec.template" };
    if before.at(part) != after.at(part) {
        Some((Step::Replace, None))
    } else if has_failed(live) {
        Some((Step::Rerun, Some("its last run failed")))
    } else if is_stopped {
        Some((Step::Rerun, Some("its last run was stopped from outside")))
    } else {
        is_forced.then_some((Step::Rerun, Some("--rerun asks for it")))
    }
}

/// Whether deleting the Job would interrupt work. A Job in which no container has ever started is not running.
pub fn is_running(job: &Object, pods: &[&Object]) -> bool {
    let has_started = |pod: &&Object| {
        let mut statuses =
            pod.at("status.initContainerStatuses").items().chain(pod.at("status.containerStatuses").items());
        statuses.any(|status| {
            let ended = [status.at("state.terminated"), status.at("lastState.terminated")];
            let has_run = ended.iter().any(|run| run.exists() && !crate::judge::never_began(*run));
            has_run || status.at("state.running").exists()
        })
    };
    let ended_pods = job.at("status.succeeded").count().saturating_add(job.at("status.failed").count());
    let has_unseen_pods = ended_pods as usize > pods.len();
    let is_idle = job.at("spec.suspend").is_true()
        && pods.iter().all(|pod| matches!(pod.at("status.phase").text(), "Succeeded" | "Failed"));
    !has_ended(job) && !is_idle && (pods.iter().any(has_started) || has_unseen_pods)
}

const RERUN: &str = "landfall.dev/rerun";

/// Whether the Job runs with each revision that changes anything.
pub fn reruns_on_change(job: &Object) -> bool {
    is_batch(job) && job.annotation(RERUN) == Some("on-change")
}

pub(crate) fn rerun_fault(manifest: &Manifest) -> Option<Fault> {
    let object = &manifest.object;
    let why = if is_batch(object) { "the only value is on-change" } else { "only a Job can be run again" };
    (object.annotation(RERUN).is_some() && !reruns_on_change(object))
        .then(|| manifest.fault(&format!("metadata.annotations[{RERUN}]"), why))
}
