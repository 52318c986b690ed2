//! Bare pods.

use crate::judge::pod::{self, Phase, Retry};
use crate::judge::state::Standing;
use crate::judge::{Case, State};

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let pod = case.object;
    case.memory.was_interrupted |= pod.is_terminating() && !pod::has_ended(pod);
    let has_failure = pod::remember_failure(case, pod);
    // With one container failed for good, the others cannot save it.
    let is_doomed = has_failure && pod.at("spec.restartPolicy").text() == "Never" && !restarts_a_container(case);
    match pod.at("status.phase").text() {
        // A server that is deleted may well exit with 0.
        _ if pod.is_terminating() && !ended_by_itself(case) => return State::Terminating.with(""),
        "Succeeded" if !pod::keeps_running(pod) || !case.circumstances.is_live => return State::Succeeded.with(""),
        "Succeeded" | "Failed" => return case.fail(pod::failure(case.scene, pod)),
        _ if is_doomed => return case.fail(pod::failure(case.scene, pod)),
        _ => {}
    }
    let phase = pod::examine(case, pod, Retry::ByNode);
    let is_stale = pod.at("status.observedGeneration").exists() && !case.is_observed();
    match phase {
        Phase::Ready if pod::keeps_running(pod) && !is_stale => State::Ready.with(""),
        Phase::Soaking if pod::keeps_running(pod) => State::Progressing.with("making sure that it stays up"),
        _ => State::Progressing.with(pod::activity(pod)),
    }
}

fn ended_by_itself(case: &Case<'_>) -> bool {
    pod::has_ended(case.object) && !pod::keeps_running(case.object) && !case.memory.was_interrupted
}

fn restarts_a_container(case: &Case<'_>) -> bool {
    let mut containers = case.object.at("spec.containers").items();
    containers.any(|container| container.key("restartPolicy").exists())
}
