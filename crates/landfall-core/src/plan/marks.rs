//! The labels and annotations that record which release owns an object.

use std::fmt;

use super::applied::APPLIED;
use super::ownership::{HELM, manager_of};
use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::Object;
use crate::wording::shell_word;

const RELEASE: &str = "landfall.dev/release";
const RELEASE_NAMESPACE: &str = "landfall.dev/release-namespace";
/// The ID of the operation that created the object. It never changes, so an unchanged object needs no write.
const OPERATION: &str = "landfall.dev/operation";
const HELM_RELEASE: &str = "meta.helm.sh/release-name";
const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// A release's name, and the namespace that holds its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseName {
    pub name: String,
    pub namespace: String,
}

impl ReleaseName {
    pub fn of(object: &Object) -> Option<Self> {
        let namespace = object.annotation(RELEASE_NAMESPACE).or(object.namespace()).unwrap_or_default();
        Some(Self { name: object.label(RELEASE)?.to_owned(), namespace: namespace.to_owned() })
    }

    /// Whether the object has this release's marks: Landfall's, or else Helm's.
    pub fn has_marked(&self, live: &Object) -> bool {
        let helms = [HELM_RELEASE, HELM_NAMESPACE].map(|key| live.annotation(key));
        Self::of(live).map_or(helms == [Some(&*self.name), Some(&*self.namespace)], |owner| owner == *self)
    }

    /// Marks `desired` as part of this release, keeping the operation that created `live`.
    pub fn mark(&self, desired: &mut Object, live: Option<&Object>) {
        if manager_of(desired) == HELM {
            unmark(desired);
            desired.set(&["metadata", "labels", "app.kubernetes.io/managed-by"], "Helm");
            desired.set(&["metadata", "annotations", HELM_RELEASE], self.name.as_str());
            desired.set(&["metadata", "annotations", HELM_NAMESPACE], self.namespace.as_str());
        } else {
            desired.set(&["metadata", "labels", RELEASE], self.name.as_str());
            desired.set(&["metadata", "annotations", RELEASE_NAMESPACE], self.namespace.as_str());
        }
        desired.set_or_remove(&["metadata", "annotations", OPERATION], live.and_then(created_by));
    }
}

pub fn mark_created_by(desired: &mut Object, operation: &str) {
    desired.set(&["metadata", "annotations", OPERATION], operation);
}

pub fn created_by(object: &Object) -> Option<&str> {
    object.annotation(OPERATION)
}

pub fn unmark(object: &mut Object) {
    object.remove(&["metadata", "labels", RELEASE]);
    for key in [RELEASE_NAMESPACE, OPERATION] {
        object.remove(&["metadata", "annotations", key]);
    }
}

/// A merge patch that removes the marks, and the record of applied fields.
pub fn unmark_patch() -> serde_json::Value {
    let annotations = serde_json::json!({RELEASE_NAMESPACE: null, OPERATION: null, APPLIED: null});
    serde_json::json!({"metadata": {"labels": {RELEASE: null}, "annotations": annotations}})
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Release(ReleaseName),
    Helm(String),
}

impl Owner {
    pub fn of(live: &Object, desired: &Object) -> Option<Self> {
        // If the manifest itself has Helm's annotation, as an export does, Landfall wrote it and Helm is not the owner.
        let is_from_manifest =
            desired.annotation(HELM_RELEASE).is_some() && super::ownership::owns_annotation(live, HELM_RELEASE);
        let helm = live.annotation(HELM_RELEASE).filter(|_| !is_from_manifest);
        ReleaseName::of(live).map(Self::Release).or(helm.map(|name| Self::Helm(name.to_owned())))
    }

    /// The fault for a manifest that would overwrite this owner's object.
    pub fn fault(&self, manifest: &Manifest) -> Fault {
        let remedy = match self {
            Self::Release(ReleaseName { name, namespace }) => {
                format!("pass --release {} -n {}", shell_word(name), shell_word(namespace))
            }
            Self::Helm(name) => format!("pass --release {} with --chart", shell_word(name)),
        };
        manifest.fault("", format!("it belongs to {self}")).with_hint(format!("{remedy}, or take it over with --adopt"))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(ReleaseName { name, namespace }) => {
                write!(formatter, "the release {name:?} in the namespace {namespace:?}")
            }
            Self::Helm(name) => write!(formatter, "the Helm release {name:?}"),
        }
    }
}
