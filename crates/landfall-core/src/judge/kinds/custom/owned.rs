//! Judging a custom resource by what it owns, if its status does not say whether it is ready.

use crate::judge::pod::{self, Phase, RetriedBy};
use crate::judge::{Case, replicas};
use crate::object::{Object, is_custom_group};
use crate::rules::{self, Reading, Rule, Rulebook};
use crate::status::State;

/// Whether its workloads may decide. They may not if the operator has a word for ready, and does not use it now.
pub(super) fn may_decide(case: &mut Case<'_>, rule: Option<&Rule>, reading: &Reading, pods: &[&Object]) -> bool {
    case.memory.custom.has_said_ready |= reading.state == State::Ready;
    let before = case.write.and_then(|write| write.before.as_ref());
    reading.defers_to_workloads
        && case.context.is_live
        && !case.memory.custom.has_said_ready
        && before.is_none_or(|before| rules::read(rule, before).0.state != State::Ready)
        && pods.iter().any(|pod| replicas::is_active(pod) && pod::keeps_running(pod))
}

/// Whether every workload is complete, and every pod is ready and has soaked.
pub(super) fn are_ready(case: &mut Case<'_>, pods: &[&Object]) -> bool {
    let known = case.judgement.findings.len();
    let mut are_ready = case.cache.descendants(case.object).into_iter().all(is_complete);
    for pod in pods.iter().filter(|pod| replicas::is_active(pod)) {
        are_ready &= pod::examine(case, pod, RetriedBy::Node) == Phase::Ready;
    }
    // Their problems have been reported already.
    case.judgement.findings.truncate(known);
    are_ready
}

fn is_complete(owned: &Object) -> bool {
    let count = |key: &str| owned.at("status").key(key).count();
    let is_observed = owned.at("status.observedGeneration").int() >= owned.at("metadata.generation").int();
    let has = |keys: &[&str], wanted: u32| is_observed && keys.iter().all(|key| count(key) == wanted);
    let wanted = owned.at("spec.replicas").count_or(1);
    match owned.group_kind() {
        ("apps", "Deployment" | "StatefulSet") => has(&["replicas", "readyReplicas", "updatedReplicas"], wanted),
        ("apps", "ReplicaSet") => has(&["readyReplicas"], wanted),
        ("apps", "DaemonSet") => has(&["numberReady", "updatedNumberScheduled"], count("desiredNumberScheduled")),
        ("batch", "Job") if owned.controller().is_some_and(|owner| owner.key("kind").text() == "CronJob") => true,
        ("batch", "Job") => crate::job::is_complete(owned),
        ("", "PersistentVolumeClaim") => owned.at("status.phase").text() == "Bound",
        // A Job answers for its own pods.
        ("", "Pod") => {
            owned.at("status.phase").text() != "Failed"
                || owned.controller().is_some_and(|owner| owner.key("kind").text() == "Job")
        }
        (group, kind) if is_custom_group(group) => {
            let reading = rules::read(Rulebook::built_in(group, kind).as_deref(), owned).0;
            reading.state.has_landed() || reading.is_blank
        }
        _ => true,
    }
}
