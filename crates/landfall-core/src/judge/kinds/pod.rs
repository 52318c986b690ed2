//! Bare pods.

use crate::judge::Case;
use crate::judge::assessment::Assessment;
use crate::judge::pod::{self, Phase, RetriedBy};
use crate::status::State;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let pod = case.object;
    let history = (pod::has_ended(pod) && !pod::keeps_running(pod)).then(|| case.memory.history_of(pod));
    let stop = history.as_ref().and_then(|history| history.stop(&case.cache.events(pod)));
    let has_failure = pod::remember_failure(case, pod);
    // Once a container has failed for good, so has the pod, even if others still run.
    let is_doomed = has_failure && pod.at("spec.restartPolicy").text() == "Never" && !restarts_a_container(case);
    match pod.at("status.phase").text() {
        // A server that is deleted may well exit with 0.
        _ if pod.is_terminating() && (history.is_none() || stop.is_some()) => return State::Terminating.with(""),
        "Succeeded" if let Some(stop) = stop => return case.fail(stop.finding),
        "Succeeded" if history.is_some_and(|history| history.needs_events()) => {
            return case.succeed_once_confirmed(None);
        }
        "Succeeded" if !pod::keeps_running(pod) || !case.context.is_live => return State::Succeeded.with(""),
        "Succeeded" | "Failed" => return case.fail(pod::failure(case.cache, pod)),
        _ if is_doomed => return case.fail(pod::failure(case.cache, pod)),
        _ => {}
    }
    let phase = pod::examine(case, pod, RetriedBy::Node);
    let is_stale = pod.at("status.observedGeneration").exists() && !case.is_observed();
    match phase {
        Phase::Ready if pod::keeps_running(pod) && !is_stale => State::Ready.with(""),
        Phase::Soaking if pod::keeps_running(pod) => State::Progressing.with("making sure that it stays up"),
        _ => State::Progressing.with(pod::activity(pod)),
    }
}

fn restarts_a_container(case: &Case<'_>) -> bool {
    let mut containers = case.object.at("spec.containers").items();
    containers.any(|container| container.key("restartPolicy").exists())
}
