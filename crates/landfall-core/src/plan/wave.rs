//! The order in which kinds are written.

use crate::object::Object;

/// Objects of one wave are written side by side, after all those of the waves before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wave {
    /// Namespaces and definitions, which must be ready before anything can be put in them.
    Foundations,
    /// What pods need: accounts, roles, config, classes, quotas, and Services, whose addresses pods get as variables.
    Prerequisites,
    /// What needs a prerequisite itself. The API checks a binding against its role, and gives a claim the default
    /// class.
    Bindings,
    /// Workloads.
    Workloads,
    /// Webhooks and API services, which block requests until their workloads answer.
    Interceptors,
    /// What a webhook may intercept, or a workload be the operator of.
    Dependents,
}

impl Wave {
    /// The wave of an object.
    pub fn of(object: &Object) -> Self {
        match object.group_kind() {
            ("", "Namespace") => Self::Foundations,
            _ if object.is_crd() => Self::Foundations,
            ("", "Secret") if object.at("type").text() == "kubernetes.io/service-account-token" => Self::Bindings,
            ("", "PersistentVolumeClaim") | ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
                Self::Bindings
            }
            _ if object.is_workload() => Self::Workloads,
            ("batch", "CronJob") => Self::Workloads,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptors,
            ("networking.k8s.io", "Ingress") | ("autoscaling" | "policy", _) => Self::Dependents,
            (group, _) if crate::object::is_custom_group(group) => Self::Dependents,
            _ => Self::Prerequisites,
        }
    }
}
