//! One rule a kind. A new kind is a new file, and a line in [`built_in_rule`].

mod api_service;
mod autoscaler;
mod claim;
mod cron_job;
mod custom;
mod daemon_job;
mod daemon_set;
mod definition;
mod deployment;
mod disruption_budget;
mod ingress;
mod job;
mod namespace;
mod pod;
mod replica_set;
mod service;
mod stateful_set;

pub(super) use self::custom::Memory as CustomMemory;
use super::state::Standing;
use super::{Case, State};

type Rule = fn(&mut Case<'_>) -> Standing;

/// The groups with a dot in their name that Kubernetes itself serves. Others under `k8s.io` come from definitions.
const BUILT_IN_GROUPS: [&str; 17] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

fn built_in_rule(group: &str, kind: &str) -> Option<Rule> {
    Some(match (group, kind) {
        ("", "Namespace") => namespace::rule,
        ("", "PersistentVolumeClaim") => claim::rule,
        ("", "Pod") => pod::rule,
        ("", "ReplicationController") | ("apps", "ReplicaSet") => replica_set::rule,
        ("", "Service") => service::rule,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition::rule,
        ("apiregistration.k8s.io", "APIService") => api_service::rule,
        ("apps", "DaemonSet") => daemon_set::rule,
        ("apps", "Deployment") => deployment::rule,
        ("apps", "StatefulSet") => stateful_set::rule,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler::rule,
        ("batch", "CronJob") => cron_job::rule,
        ("batch", "Job") => job::rule,
        ("networking.k8s.io", "Ingress") => ingress::rule,
        ("policy", "PodDisruptionBudget") => disruption_budget::rule,
        _ => return None,
    })
}

/// Whether a built-in kind has a rule. The others are ready once they are stored.
pub fn has_rule(group: &str, kind: &str) -> bool {
    built_in_rule(group, kind).is_some()
}

/// Whether the group is not one of Kubernetes' own.
pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let (group, kind) = case.object.group_kind();
    match built_in_rule(group, kind) {
        Some(rule) => rule(case),
        None if crate::nodes::is_daemon_job(case.object) => daemon_job::rule(case),
        None if is_custom_group(group) && case.declares_status => custom::rule(case),
        None => State::Ready.with(""),
    }
}
