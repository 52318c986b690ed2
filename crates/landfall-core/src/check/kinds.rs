//! Error messages for kinds that the cluster does not serve.

use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::is_custom_group;
use crate::resource::Resource;
use crate::wording::closest;

/// The current API version of each built-in kind. It is only a hint: discovery decides what is served.
const API_VERSIONS: [(&str, &[&str]); 19] = [
    (
        "v1",
        &[
            "ConfigMap",
            "Endpoints",
            "LimitRange",
            "Namespace",
            "Node",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
            "PodTemplate",
            "ReplicationController",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    (
        "admissionregistration.k8s.io/v1",
        &[
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    ("apps/v1", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("certificates.k8s.io/v1", &["CertificateSigningRequest"]),
    ("coordination.k8s.io/v1", &["Lease"]),
    ("discovery.k8s.io/v1", &["EndpointSlice"]),
    ("events.k8s.io/v1", &["Event"]),
    ("flowcontrol.apiserver.k8s.io/v1", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io/v1", &["Ingress", "IngressClass", "NetworkPolicy"]),
    ("node.k8s.io/v1", &["RuntimeClass"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
    ("resource.k8s.io/v1", &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate"]),
    ("scheduling.k8s.io/v1", &["PriorityClass"]),
    ("storage.k8s.io/v1", &["CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttachment"]),
];

/// The API version of a built-in kind. Case and a trailing "s" are ignored.
pub fn usual_api_version(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let is_called =
        |kind: &&str| [word.as_str(), word.trim_end_matches('s')].iter().any(|word| kind.eq_ignore_ascii_case(word));
    API_VERSIONS.iter().find(|(_, kinds)| kinds.iter().any(is_called)).map(|(api_version, _)| *api_version)
}

/// Why the manifest's kind is not served. `siblings` are the kinds in every version of its API group.
pub fn unknown_kind(manifest: &Manifest, siblings: &[Resource]) -> Fault {
    let (api_version, group, kind) = (manifest.object.api_version(), manifest.object.group(), manifest.object.kind());
    let built_in = API_VERSIONS.iter().flat_map(|(version, kinds)| kinds.iter().map(move |kind| (*version, *kind)));
    let built_in = built_in.filter(|_| {
        !is_custom_group(group) || siblings.is_empty() && group.ends_with("k8s.io") && !group.contains("x-k8s")
    });
    let known: Vec<(&str, &str)> = siblings
        .iter()
        .map(|resource| (resource.api_version.as_str(), resource.kind.as_str()))
        .chain(built_in)
        .collect();
    let version_of = |kind: &str| {
        let mut versions = known.iter().filter(|(_, known)| *known == kind).map(|(version, _)| *version);
        versions.clone().find(|version| *version == api_version).or(versions.next())
    };
    if kind == "PodSecurityPolicy" {
        let fault = manifest.fault("kind", "PodSecurityPolicy was removed in Kubernetes 1.25");
        return fault.with_hint("its successor is Pod Security Admission, set by labels on a namespace");
    }
    if let Some(version) = version_of(kind).filter(|version| *version != api_version) {
        let is_prerelease = api_version.contains("alpha") || api_version.contains("beta");
        let problem = if is_prerelease { "has been removed, or is switched off," } else { "is not served" };
        let fault = manifest.fault("apiVersion", format!("{api_version} {problem} for {kind}; use {version}"));
        return fault.with_hint(format!("write apiVersion: {version}, and adapt the fields that differ"));
    }
    let by_alias = siblings.iter().find(|resource| resource.is_called(kind)).map(|resource| resource.kind.as_str());
    let meant = by_alias.or_else(|| closest(kind, known.iter().map(|(_, kind)| *kind))).filter(|meant| *meant != kind);
    match meant.and_then(|meant| Some((meant, version_of(meant)?))) {
        Some((meant, version)) => {
            let elsewhere = if version == api_version { String::new() } else { format!(", in {version}") };
            manifest.fault("kind", format!("unknown kind {kind}; did you mean {meant}{elsewhere}?"))
        }
        None => {
            let hint = if is_custom_group(group) {
                "its operator seems not to be installed: install it, or add its CustomResourceDefinition to the input"
            } else {
                "kubectl api-resources lists the kinds that it serves"
            };
            manifest.fault("kind", format!("the cluster does not serve {kind} in {api_version}")).with_hint(hint)
        }
    }
}
