//! Whether and where a workload is running, which comes before it is ready or has ended.

use serde::Serialize;

use super::assessment::Assessment;
use super::pod::{self, Phase, RetriedBy};
use super::{Case, Weight};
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

/// Applies a soak that the user has set to a custom resource's pods, even if its operator reports it ready.
pub(super) fn soak_custom(case: &mut Case<'_>, assessment: Assessment) -> Assessment {
    let is_asked_for = case.is_soak_explicit && !case.soak.is_zero();
    if !is_asked_for || assessment.state != State::Ready || !is_custom_group(case.object.group()) {
        return assessment;
    }
    case.judgement.depends_on_pods = true;
    case.judgement.findings.clear();
    let servers = case.member_pods().into_iter().filter(|pod| pod::keeps_running(pod) && !pod::has_ended(pod));
    let phases: Vec<Phase> = servers.map(|pod| pod::examine(case, pod, RetriedBy::Node)).collect();
    match phases.iter().all(|phase| *phase == Phase::Ready) {
        true => assessment,
        false => State::Progressing.with("making sure that it stays up"),
    }
}

/// Records whether the object is running. With `until_running`, that makes it ready.
pub(super) fn examine(case: &mut Case<'_>, assessment: Assessment) -> Assessment {
    let (cache, is_custom) = (case.cache, is_custom_group(case.object.group()));
    let mut pods = if case.object.group_kind() == ("", "Pod") { vec![case.object] } else { case.member_pods() };
    pods.sort_by_key(|pod| (!pod::runs(pod), pod.created(), pod.name()));
    pods.dedup_by_key(|pod| pod.name());
    let main = pods.first().copied();
    let pods_run = main.is_some_and(pod::runs) && pods.iter().all(|pod| pod::runs(pod) || pod::has_ended(pod));
    // With `until_running`, a pod that only prepares a custom resource does not count as that resource running.
    case.judgement.has_started = pods_run || case.judgement.is_reported_running;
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
    // The operator's status can arrive before the pod's, and RBAC may forbid listing pods at all.
    let awaits_its_pod = is_custom && case.judgement.named_pods.has_main && !main.is_some_and(pod::runs);
    let is_up = case.judgement.is_reported_running || is_custom && assessment.state == State::Ready;
    if is_up && awaits_its_pod && (cache.has_pods || !has_waited(case, super::case::CONTROLLER_GRACE)) {
        return State::Progressing.with("waiting for its pod");
    }
    let has_problem = case.judgement.findings.iter().any(|finding| {
        finding.code != CauseCode::NotReady && (finding.weight != Weight::Evidence || finding.topic == "runs")
    });
    if assessment.state != State::Progressing || has_problem || !(if is_custom { is_up } else { pods_run }) {
        case.memory.running_since = case.memory.running_since.filter(|_| is_up);
        return assessment;
    }
    // Soak first: a server that crashes at once is briefly running too.
    if (!is_custom || case.is_soak_explicit) && main.is_some_and(pod::keeps_running) && !has_waited(case, case.soak) {
        return State::Progressing.with("making sure that it stays up");
    }
    State::Ready.with("running")
}

fn has_waited(case: &mut Case<'_>, time: std::time::Duration) -> bool {
    let since = *case.memory.running_since.get_or_insert(case.context.now);
    case.has_elapsed(since, time)
}
