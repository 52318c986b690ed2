//! Whether a workload runs, which comes before it is ready or has ended, and where.

use serde::Serialize;

use super::assessment::Assessment;
use super::pod::{self, Phase, Retry};
use super::{Case, Weight};
use crate::duration;
use crate::object::{Object, is_custom_group};
use crate::status::{CauseCode, State};

/// Where a workload runs: its one pod, its oldest, or the one that its rule names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MainPod {
    /// The pod's name.
    pub name: String,
    /// Its IP address.
    pub ip: String,
    /// Its node's name.
    pub node: String,
    /// Its node's IP address.
    #[serde(rename = "nodeIP")]
    pub node_ip: String,
}

/// An operator's word that a custom resource is ready does not shorten a soak that the user has set.
pub(super) fn soak_custom(case: &mut Case<'_>, assessment: Assessment) -> Assessment {
    let is_asked_for = case.is_soak_given && !case.soak.is_zero();
    if !is_asked_for || assessment.state != State::Ready || !is_custom_group(case.object.group()) {
        return assessment;
    }
    case.judgement.rests_on_pods = true;
    case.judgement.findings.clear();
    let (cache, members) = (case.cache, case.judgement.members.clone());
    let pods = members.iter().filter_map(|pod| cache.find("", "Pod", pod.namespace.as_deref(), &pod.name));
    let servers = pods.filter(|pod| pod::keeps_running(pod) && !pod::has_ended(pod));
    let phases: Vec<Phase> = servers.map(|pod| pod::examine(case, pod, Retry::ByNode)).collect();
    match phases.iter().all(|phase| *phase == Phase::Ready) {
        true => assessment,
        false => State::Progressing.with("making sure that it stays up"),
    }
}

/// Notes whether the object runs. Where no more is asked for, that is its success.
pub(super) fn consider(case: &mut Case<'_>, assessment: Assessment) -> Assessment {
    let (cache, is_custom) = (case.cache, is_custom_group(case.object.group()));
    let members = case.judgement.members.iter();
    let mut pods: Vec<&Object> = match case.object.group_kind() {
        ("", "Pod") => vec![case.object],
        _ => members.filter_map(|pod| cache.find("", "Pod", pod.namespace.as_deref(), &pod.name)).collect(),
    };
    pods.sort_by_key(|pod| (!pod::runs(pod), pod.created(), pod.name()));
    pods.dedup_by_key(|pod| pod.name());
    let main = pods.first().copied();
    let pods_run = main.is_some_and(pod::runs) && pods.iter().all(|pod| pod::runs(pod) || pod::has_ended(pod));
    // A pod that only prepares a custom resource is not that resource running, where that is what is waited for.
    case.judgement.has_started = assessment.state.has_landed() || pods_run || case.judgement.is_said_to_run;
    case.judgement.has_started &= !(is_custom && case.until_running);
    if !case.until_running {
        return assessment;
    }

    let text = |pod: &Object, path: &str| pod.at(path).text().to_owned();
    case.judgement.main_pod = main.filter(|pod| pod.at("spec.nodeName").exists()).map(|pod| MainPod {
        name: pod.name().to_owned(),
        ip: text(pod, "status.podIP"),
        node: text(pod, "spec.nodeName"),
        node_ip: text(pod, "status.hostIP"),
    });
    // The operator's word can come before the pod's on another watch. The pods may also be out of sight for good.
    let awaits_its_pod = is_custom && case.judgement.named_pods.has_main && !main.is_some_and(pod::runs);
    let is_up = case.judgement.is_said_to_run || is_custom && assessment.state == State::Ready;
    if is_up && awaits_its_pod && (cache.has_pods || !has_waited(case, super::case::CONTROLLER_GRACE)) {
        return State::Progressing.with("waiting for its pod");
    }
    let is_troubled = case.judgement.findings.iter().any(|finding| {
        finding.code != CauseCode::NotReady && (finding.weight != Weight::Evidence || finding.topic == "runs")
    });
    if assessment.state != State::Progressing || is_troubled || !(if is_custom { is_up } else { pods_run }) {
        case.memory.running_since = case.memory.running_since.filter(|_| is_up);
        return assessment;
    }
    // A server that crashes at once has run too.
    if (!is_custom || case.is_soak_given) && main.is_some_and(pod::keeps_running) && !has_waited(case, case.soak) {
        return State::Progressing.with("making sure that it stays up");
    }
    State::Ready.with("running")
}

fn has_waited(case: &mut Case<'_>, time: std::time::Duration) -> bool {
    let since = *case.memory.running_since.get_or_insert(case.context.now);
    case.has_passed(duration::after(since, time))
}
