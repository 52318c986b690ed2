//! Compares `observedGeneration` with the object's generation.

use crate::field::Field;
use crate::object::{Object, ObjectRef};

/// Whether a status describes the current spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StatusGeneration {
    Current,
    Behind,
    /// Neither the status nor any condition has an observed generation.
    Unstated,
}

pub(in crate::rules) fn status_generation(object: &Object) -> StatusGeneration {
    let status = object.at("status");
    let stated = super::conditions::all(object).map(|(_, condition)| condition).chain([status]);
    let mut stated = stated.filter(|holder| observed_generation(*holder).is_some()).peekable();
    if stated.peek().is_none() {
        StatusGeneration::Unstated
    } else if stated.all(|holder| is_behind(object, holder)) {
        StatusGeneration::Behind
    } else {
        StatusGeneration::Current
    }
}

/// The Deployment from which a custom resource, such as Argo's Rollout, takes its pod template.
pub(crate) fn template_source(object: &Object) -> Option<ObjectRef> {
    let source = object.at("spec.workloadRef");
    (source.key("kind").text() == "Deployment")
        .then(|| ObjectRef::new("apps/v1", "Deployment", object.namespace(), source.key("name").text()))
}

/// Whether the status describes an earlier generation of the Deployment in `spec.workloadRef`.
pub(crate) fn is_behind_workload_ref(object: &Object, source: &Object) -> bool {
    let observed = object.at("status.workloadObservedGeneration").text().parse().ok();
    observed.is_some() && observed < source.at("metadata.generation").int()
}

/// `holder` is the status or one of its conditions.
pub(in crate::rules) fn is_behind(object: &Object, holder: Field<'_>) -> bool {
    observed_generation(holder).is_some_and(|observed| Some(observed) < object.at("metadata.generation").int())
}

/// Some operators write the number as a string. Others always write 0 in conditions, so that is ignored.
pub(super) fn observed_generation(holder: Field<'_>) -> Option<i64> {
    let observed =
        ["observedGeneration", "lastObservedGeneration"].into_iter().find_map(|key| holder.key(key).present())?;
    observed
        .int()
        .or_else(|| observed.text().parse().ok())
        .filter(|observed| *observed != 0 || !holder.key("type").exists())
}
