//! Kubernetes objects and their names.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::field::{self, Field};

/// Any Kubernetes object.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(pub Value);

/// Names only: the object may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Object").field(&self.reference()).finish()
    }
}

impl Object {
    /// An object that is nothing but its name.
    pub fn named(object: &ObjectRef) -> Self {
        let metadata = serde_json::json!({"name": object.name, "namespace": object.namespace});
        Self(serde_json::json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": metadata}))
    }

    /// The field at a path of keys separated by dots.
    pub fn at(&self, path: &str) -> Field<'_> {
        Field(&self.0).at(path)
    }

    /// Sets a field.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        field::set(&mut self.0, path, value.into());
    }

    /// Takes a field out.
    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        field::remove(&mut self.0, path)
    }

    /// `apps/v1`, or `v1` for the core group.
    pub fn api_version(&self) -> &str {
        self.at("apiVersion").text()
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    /// The kind.
    pub fn kind(&self) -> &str {
        self.at("kind").text()
    }

    /// The group and the kind, to match on.
    pub fn group_kind(&self) -> (&str, &str) {
        (self.group(), self.kind())
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.at("metadata.name").text()
    }

    /// The namespace, if one is set.
    pub fn namespace(&self) -> Option<&str> {
        self.at("metadata.namespace").nonempty()
    }

    /// The UID; empty before the object is stored.
    pub fn uid(&self) -> &str {
        self.at("metadata.uid").text()
    }

    /// The version of the stored object.
    pub fn resource_version(&self) -> &str {
        self.at("metadata.resourceVersion").text()
    }

    /// A label's value.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels").key(key).0.as_str()
    }

    /// An annotation's value.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations").key(key).0.as_str()
    }

    /// When the object was made.
    pub fn created(&self) -> Option<Timestamp> {
        self.at("metadata.creationTimestamp").time()
    }

    /// Whether the object is marked for deletion.
    pub fn is_terminating(&self) -> bool {
        self.at("metadata.deletionTimestamp").exists()
    }

    /// The owner reference of the object's controller.
    pub fn controller(&self) -> Option<Field<'_>> {
        self.at("metadata.ownerReferences").items().find(|owner| owner.key("controller").is_true())
    }

    /// The status condition of this type.
    pub fn condition(&self, name: &str) -> Option<Field<'_>> {
        self.at("status.conditions").find("type", name)
    }

    /// The status condition of this type, if it has this status.
    pub fn condition_with(&self, name: &str, status: &str) -> Option<Field<'_>> {
        self.condition(name).filter(|condition| condition.key("status").text() == status)
    }

    /// The specification of the pods that the object is, or makes.
    pub fn pod_spec(&self) -> Field<'_> {
        self.pod_spec_path().iter().fold(Field(&self.0), |field, key| field.key(key))
    }

    /// The keys that lead to [`Self::pod_spec`].
    pub fn pod_spec_path(&self) -> &'static [&'static str] {
        match self.group_kind() {
            ("", "Pod") => &["spec"],
            ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template", "spec"],
            _ => &["spec", "template", "spec"],
        }
    }

    /// Whether this is a built-in kind that runs pods as soon as it exists.
    pub fn is_workload(&self) -> bool {
        matches!(
            self.group_kind(),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("batch", "Job")
                | ("", "Pod" | "ReplicationController")
        )
    }

    /// Whether this is a Service.
    pub fn is_service(&self) -> bool {
        self.group_kind() == ("", "Service")
    }

    /// Whether this Service's selector matches the pod. One without a selector matches none.
    pub fn sends_traffic_to(&self, pod: &Self) -> bool {
        let selector = self.at("spec.selector");
        selector.entries().next().is_some() && selector.is_part_of(pod.at("metadata.labels"))
    }

    /// Whether this is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.group_kind() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether this is the CustomResourceDefinition of `other`'s kind.
    pub fn defines(&self, other: &ObjectRef) -> bool {
        self.is_crd()
            && self.at("spec.group").text() == other.group()
            && self.at("spec.names.kind").text() == other.kind
    }

    /// What names this object.
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.api_version(), self.kind(), self.namespace(), self.name())
    }
}

/// The group of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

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

/// Whether the group is not one of Kubernetes' own.
pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

/// Names an object. It is displayed as kubectl takes it: `deployment/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectRef {
    /// `apps/v1`, or `v1` for the core group.
    pub api_version: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// Absent for an object of the whole cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// Names an object.
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        }
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// What makes two references the same object: all but the API version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace.
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

impl From<&ObjectRef> for Identity {
    fn from(object: &ObjectRef) -> Self {
        let ObjectRef { kind, namespace, name, .. } = object.clone();
        Self { group: object.group().to_owned(), kind, namespace, name }
    }
}

impl From<&Object> for Identity {
    fn from(object: &Object) -> Self {
        Self::from(&object.reference())
    }
}
