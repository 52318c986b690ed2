//! Kubernetes objects and references to them.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::field::{self, Field};

/// A clone shares the JSON until one of them is changed, so a plan, a record and a cache can hold the same object.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(Arc<Value>);

/// Prints only the reference, since the object may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Object").field(&self.reference()).finish()
    }
}

impl Object {
    pub fn new(json: Value) -> Self {
        Self(Arc::new(json))
    }

    /// A stub with only the API version, kind, namespace and name.
    pub fn named(object: &ObjectRef) -> Self {
        let metadata = serde_json::json!({"name": object.name, "namespace": object.namespace});
        Self::new(serde_json::json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": metadata}))
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    pub fn json_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }

    pub fn into_json(self) -> Value {
        Arc::unwrap_or_clone(self.0)
    }

    pub fn root(&self) -> Field<'_> {
        Field(self.json())
    }

    /// The field at a path of keys separated by dots.
    pub fn at(&self, path: &str) -> Field<'_> {
        self.root().at(path)
    }

    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        field::set(self.json_mut(), path, value.into());
    }

    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        // A shared object is not copied for a field that it lacks.
        path.iter().try_fold(self.json(), |value, key| value.get(*key))?;
        field::remove(self.json_mut(), path)
    }

    pub(crate) fn set_or_remove(&mut self, path: &[&str], value: Option<impl Into<Value>>) {
        match value {
            Some(value) => self.set(path, value),
            None => drop(self.remove(path)),
        }
    }

    /// The items of the list at a JSON pointer.
    pub(crate) fn items_mut(&mut self, pointer: &str) -> impl Iterator<Item = &mut Value> + use<'_> {
        self.json_mut().pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
    }

    /// The map at a JSON pointer.
    pub(crate) fn map_mut(&mut self, pointer: &str) -> Option<&mut Map<String, Value>> {
        self.json_mut().pointer_mut(pointer)?.as_object_mut()
    }

    pub fn api_version(&self) -> &str {
        self.at("apiVersion").text()
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn kind(&self) -> &str {
        self.at("kind").text()
    }

    pub fn group_kind(&self) -> (&str, &str) {
        (self.group(), self.kind())
    }

    pub fn name(&self) -> &str {
        self.at("metadata.name").text()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.at("metadata.namespace").nonempty()
    }

    /// Empty until the object is stored.
    pub fn uid(&self) -> &str {
        self.at("metadata.uid").text()
    }

    pub fn resource_version(&self) -> &str {
        self.at("metadata.resourceVersion").text()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels").key(key).0.as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations").key(key).0.as_str()
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.at("metadata.creationTimestamp").time()
    }

    pub fn is_terminating(&self) -> bool {
        self.at("metadata.deletionTimestamp").exists()
    }

    /// The owner reference of the object's controller.
    pub fn controller(&self) -> Option<Field<'_>> {
        self.at("metadata.ownerReferences").items().find(|owner| owner.key("controller").is_true())
    }

    pub fn condition(&self, name: &str) -> Option<Field<'_>> {
        self.at("status.conditions").find("type", name)
    }

    pub fn condition_with(&self, name: &str, status: &str) -> Option<Field<'_>> {
        self.condition(name).filter(|condition| condition.key("status").text() == status)
    }

    /// A Pod's own spec, or the spec in a workload's pod template.
    pub fn pod_spec(&self) -> Field<'_> {
        self.pod_spec_path().iter().fold(self.root(), |field, key| field.key(key))
    }

    /// A Pod's own metadata, or that of a workload's pod template.
    pub fn pod_metadata(&self) -> Field<'_> {
        let parents = self.pod_spec_path().split_last().map_or(&[][..], |(_, parents)| parents);
        parents.iter().fold(self.root(), |field, key| field.key(key)).key("metadata")
    }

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

    pub fn is_service(&self) -> bool {
        self.group_kind() == ("", "Service")
    }

    /// Whether this Service's selector matches the pod. One without a selector matches none.
    pub fn selects_pod(&self, pod: &Self) -> bool {
        let selector = self.at("spec.selector");
        selector.entries().next().is_some() && selector.is_part_of(pod.at("metadata.labels"))
    }

    pub fn is_crd(&self) -> bool {
        self.group_kind() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether this is the CRD of `other`'s kind.
    pub fn defines(&self, other: &ObjectRef) -> bool {
        self.is_crd()
            && self.at("spec.group").text() == other.group()
            && self.at("spec.names.kind").text() == other.kind
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.api_version(), self.kind(), self.namespace(), self.name())
    }
}

/// Empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The built-in groups under `k8s.io`. Any other group there comes from a CRD.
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

pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

/// A reference to an object. It is displayed in kubectl's form: `deployment/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectRef {
    /// `apps/v1`, or `v1` for the core group.
    pub api_version: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// `None` for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// Creates a reference.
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

/// A reference without the API version, since one object can be served in several versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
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
        let (group, kind, name) = (object.group().to_owned(), object.kind().to_owned(), object.name().to_owned());
        Self { group, kind, namespace: object.namespace().map(str::to_owned), name }
    }
}
