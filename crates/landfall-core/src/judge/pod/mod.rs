//! Examining one pod, for whatever owns it. Each file is one step of a pod's life.

mod command;
mod config;
mod container;
mod exit;
mod image;
mod readiness;
mod runs;
mod scheduling;
mod setup;
mod start;
mod stop;

pub use self::command::{CommandState, never_began};
pub(super) use self::config::missing_object;
use self::container::Container;
pub(super) use self::exit::{failure, remember_failure};
pub(crate) use self::scheduling::{examine_node, pinned_to};
pub(super) use self::scheduling::{is_provisioning, node_is_down, share_scale_up};
use self::start::ExecError;
pub(super) use self::stop::{History, Stop};
use super::{Case, CauseCode};
use crate::object::Object;

/// Who decides what an exit means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RetriedBy {
    /// The node restarts the container for ever, so the judge must be the one to give up.
    Node,
    /// The owner has a retry policy, so an exit is only evidence.
    Owner,
}

/// The progress of a pod or of one container, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// It has no node, or something is wrong.
    Blocked,
    /// Starting; or running, if it is meant to run to completion.
    Starting,
    /// Ready, but not yet for the whole soak.
    Soaking,
    Ready,
}

pub fn has_ended(pod: &Object) -> bool {
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed")
}

pub(super) fn is_ready(pod: &Object) -> bool {
    pod.condition_with("Ready", "True").is_some()
}

/// Whether the pod has an IP address, and each of its containers runs or has completed.
pub(super) fn runs(pod: &Object) -> bool {
    pod.at("status.phase").text() == "Running"
        && pod.at("status.podIP").exists()
        && Container::all(pod).all(|container| container.is_running() || container.has_finished())
}

/// Whether the pod's containers are meant to keep running.
pub(super) fn keeps_running(pod: &Object) -> bool {
    !matches!(pod.at("spec.restartPolicy").text(), "Never" | "OnFailure")
}

/// Examines a pod that has not ended, and reports what is wrong with it.
pub(super) fn examine(case: &mut Case<'_>, pod: &Object, retried_by: RetriedBy) -> Phase {
    if let Some(finding) = scheduling::examine(case, pod) {
        case.report(finding.in_pod(pod));
        return Phase::Blocked;
    }
    let reported = case.judgement.findings.len();
    let events = case.cache.events(pod);
    let mut phase = Phase::Ready;
    if let Some(finding) = setup::examine(pod, &events) {
        case.report(finding.in_pod(pod));
    }
    for container in Container::all(pod) {
        let known = case.judgement.findings.len();
        let obstacle = image::examine(container, &events, case.write).or_else(|| start::examine(container));
        phase = phase.min(match obstacle {
            Some(finding) => {
                case.report(container.attribute(finding));
                Phase::Blocked
            }
            None => runs::examine(case, container, &events, retried_by),
        });
        let has_crashed = case.judgement.findings[known..].iter().any(|finding| finding.exit_code.is_some());
        if !(has_crashed && runs::may_end_as_before(case, container))
            && let Some(finding) = readiness::examine_container(case, container, &events)
        {
            case.report(container.attribute(finding));
        }
    }
    if !is_ready(pod) {
        if let Some(finding) = readiness::examine_gates(pod).filter(|_| phase >= Phase::Soaking) {
            case.report(finding.in_pod(pod));
        }
        phase = phase.min(Phase::Starting);
    }
    let has_problem = case.judgement.findings[reported..].iter().any(|finding| finding.code != CauseCode::NotReady);
    if phase == Phase::Starting && (has_problem || !pod.at("spec.nodeName").exists()) { Phase::Blocked } else { phase }
}

/// A short summary of what a pod that is not ready is doing.
pub(super) fn activity(pod: &Object) -> String {
    if let Some(init) = Container::all(pod).find(|container| container.is_init() && container.is_running()) {
        format!("running init container {:?}", init.name())
    } else if pod.at("status.phase").text() == "Running" {
        "running".to_owned()
    } else if pod.at("spec.nodeName").exists() {
        "starting".to_owned()
    } else {
        "waiting for a node".to_owned()
    }
}
