//! The marks that say whose an object is.

use std::fmt;

use super::applied::APPLIED;
use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::Object;
use crate::wording::shell_word;

const RELEASE: &str = "landfall.dev/release";
const RELEASE_NAMESPACE: &str = "landfall.dev/release-namespace";
/// The operation that made the object. It never changes, so that an unchanged object needs no write.
const OPERATION: &str = "landfall.dev/operation";
const HELM_RELEASE: &str = "meta.helm.sh/release-name";

/// A release's name, and the namespace that holds its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseName {
    /// The name.
    pub name: String,
    /// The namespace.
    pub namespace: String,
}

impl ReleaseName {
    /// The release that the object's marks name.
    pub fn of(object: &Object) -> Option<Self> {
        let namespace = object.annotation(RELEASE_NAMESPACE).or(object.namespace()).unwrap_or_default();
        Some(Self { name: object.label(RELEASE)?.to_owned(), namespace: namespace.to_owned() })
    }

    /// Marks `desired` as this release's, with the operation that made `live`.
    pub fn mark(&self, desired: &mut Object, live: Option<&Object>) {
        desired.set(&["metadata", "labels", RELEASE], self.name.as_str());
        desired.set(&["metadata", "annotations", RELEASE_NAMESPACE], self.namespace.as_str());
        desired.remove(&["metadata", "annotations", OPERATION]);
        if let Some(operation) = live.and_then(made_by) {
            mark_as_made_by(desired, operation);
        }
    }
}

/// Marks an object that `operation` is about to make.
pub fn mark_as_made_by(desired: &mut Object, operation: &str) {
    desired.set(&["metadata", "annotations", OPERATION], operation);
}

/// The operation that made the object.
pub fn made_by(object: &Object) -> Option<&str> {
    object.annotation(OPERATION)
}

/// Takes every mark off.
pub fn unmark(object: &mut Object) {
    object.remove(&["metadata", "labels", RELEASE]);
    for key in [RELEASE_NAMESPACE, OPERATION] {
        object.remove(&["metadata", "annotations", key]);
    }
}

/// The merge patch that takes every mark off.
pub fn unmarking() -> serde_json::Value {
    let annotations = serde_json::json!({RELEASE_NAMESPACE: null, OPERATION: null, APPLIED: null});
    serde_json::json!({"metadata": {"labels": {RELEASE: null}, "annotations": annotations}})
}

/// Whose an object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A release's.
    Release(ReleaseName),
    /// The Helm release's of this name.
    Helm(String),
}

impl Owner {
    /// The object's owner, if it has one.
    pub fn of(live: &Object, desired: &Object) -> Option<Self> {
        // A file that carries Helm's annotation itself, as an export does, put it there.
        let is_the_files =
            desired.annotation(HELM_RELEASE).is_some() && super::ownership::owns_annotation(live, HELM_RELEASE);
        let helm = live.annotation(HELM_RELEASE).filter(|_| !is_the_files);
        ReleaseName::of(live).map(Self::Release).or(helm.map(|name| Self::Helm(name.to_owned())))
    }

    /// The fault of a manifest that would be written over this owner's object.
    pub fn fault(&self, manifest: &Manifest) -> Fault {
        let way_out = match self {
            Self::Release(ReleaseName { name, namespace }) => {
                format!("pass --release {} -n {}", shell_word(name), shell_word(namespace))
            }
            Self::Helm(_) => "change it with Helm".to_owned(),
        };
        manifest
            .fault("", format!("it belongs to {self}"))
            .with_hint(format!("{way_out}, or take it over with --adopt"))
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
