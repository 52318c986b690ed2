//! One rule per kind. A new kind needs a file, and a line in [`built_in_rule`].

mod api_service;
mod command;
mod crd;
mod cron_job;
mod custom;
mod daemon_job;
mod daemon_set;
mod deployment;
mod hpa;
mod ingress;
mod job;
mod namespace;
mod pdb;
mod pod;
mod pvc;
mod replica_set;
mod service;
mod stateful_set;

pub(super) use self::custom::Memory as CustomMemory;
use super::assessment::Assessment;
use super::{Case, State};
use crate::object::is_custom_group;

type Rule = fn(&mut Case<'_>) -> Assessment;

fn built_in_rule(group: &str, kind: &str) -> Option<Rule> {
    Some(match (group, kind) {
        ("", "Namespace") => namespace::rule,
        ("", "PersistentVolumeClaim") => pvc::rule,
        ("", "Pod") => pod::rule,
        ("", "ReplicationController") | ("apps", "ReplicaSet") => replica_set::rule,
        ("", "Service") => service::rule,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd::rule,
        ("apiregistration.k8s.io", "APIService") => api_service::rule,
        ("apps", "DaemonSet") => daemon_set::rule,
        ("apps", "Deployment") => deployment::rule,
        ("apps", "StatefulSet") => stateful_set::rule,
        ("autoscaling", "HorizontalPodAutoscaler") => hpa::rule,
        ("batch", "CronJob") => cron_job::rule,
        ("batch", "Job") => job::rule,
        ("networking.k8s.io", "Ingress") => ingress::rule,
        ("policy", "PodDisruptionBudget") => pdb::rule,
        _ => return None,
    })
}

/// Whether a built-in kind has a rule. The others are ready once they are stored.
pub fn has_rule(group: &str, kind: &str) -> bool {
    built_in_rule(group, kind).is_some()
}

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let (group, kind) = case.object.group_kind();
    match built_in_rule(group, kind) {
        Some(rule) => rule(case),
        None if crate::job::is_daemon_job(case.object) => daemon_job::rule(case),
        None if is_custom_group(group) && case.declares_status => custom::rule(case),
        None => State::Ready.with(""),
    }
}
