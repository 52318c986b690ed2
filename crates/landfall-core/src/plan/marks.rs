//! The marks that say whose an object is.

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

/// Why `live` may not be written by `release`, or by an apply without one.
pub fn foreign_owner(manifest: &Manifest, live: &Object, release: Option<&ReleaseName>) -> Option<Fault> {
    let fault = |owner: String, way_out: String| {
        manifest
            .fault("", format!("it belongs to {owner}"))
            .with_hint(format!("{way_out}, or take it over with --adopt"))
    };
    match ReleaseName::of(live) {
        Some(owner) if Some(&owner) == release => None,
        Some(ReleaseName { name, namespace }) => Some(fault(
            format!("the release {name:?} in the namespace {namespace:?}"),
            format!("pass --release {} -n {}", shell_word(&name), shell_word(&namespace)),
        )),
        None => {
            // A file that carries the annotation itself, as an export does, put it there.
            let name =
                live.annotation(HELM_RELEASE).filter(|_| !super::ownership::owns_annotation(live, HELM_RELEASE))?;
            Some(fault(format!("the Helm release {name:?}"), "change it with Helm".to_owned()))
        }
    }
}
