//! The order in which kinds are written.

use crate::object::Object;

/// The objects of a wave are written concurrently, after all earlier waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wave {
    /// Namespaces and CRDs, which must be ready before the objects that need them are created.
    Foundations,
    /// What pods need: ServiceAccounts, roles, config, classes, quotas, and Services (for their environment variables).
    Prerequisites,
    /// Objects that need a prerequisite. The API server checks a binding against its role, and gives a PVC the default
    /// StorageClass.
    Bindings,
    Workloads,
    /// Webhook configurations and APIServices, which block requests until their workloads are up.
    Interceptors,
    /// Objects that a webhook may intercept, or whose operator may be one of the workloads.
    Dependents,
}

impl Wave {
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
