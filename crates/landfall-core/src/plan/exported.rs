//! Strips server-set fields, so that the output of `kubectl get -o yaml` can be applied or compared.

use super::applied::APPLIED;
use super::ownership::MANAGED_AS;
use super::restart;
use crate::judge::STOPPED;
use crate::object::Object;
use crate::secrets::LAST_APPLIED;

const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

const CONTROLLER_ANNOTATIONS: [&str; 9] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "kubernetes.io/service-account.uid",
    "batch.kubernetes.io/job-tracking",
];

const JOB_LABELS: [&str; 4] =
    ["batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name", "controller-uid", "job-name"];

/// An object with a UID is an export, and also loses the fields that tie it to its original.
pub fn strip_server_fields(object: &mut Object) {
    let is_export = !object.uid().is_empty();
    for key in SERVER_METADATA {
        object.remove(&["metadata", key]);
    }
    object.remove(&["metadata", "labels", restart::OWED]);
    for key in [LAST_APPLIED, APPLIED, MANAGED_AS, STOPPED] {
        object.remove(&["metadata", "annotations", key]);
    }
    // A custom resource without the status subresource may set its status in the manifest.
    if is_export || !crate::object::is_custom_group(object.group()) {
        object.remove(&["status"]);
    }
    if !is_export {
        return;
    }
    // If the owner does not exist, the garbage collector would delete the object at once.
    object.remove(&["metadata", "ownerReferences"]);
    for key in CONTROLLER_ANNOTATIONS {
        object.remove(&["metadata", "annotations", key]);
    }
    match object.group_kind() {
        ("", "Service") if object.at("spec.clusterIP").text() != "None" => {
            object.remove(&["spec", "clusterIP"]);
            object.remove(&["spec", "clusterIPs"]);
        }
        ("batch", "Job") if !object.at("spec.manualSelector").is_true() => {
            object.remove(&["spec", "selector"]);
            for key in JOB_LABELS {
                object.remove(&["metadata", "labels", key]);
                object.remove(&["spec", "template", "metadata", "labels", key]);
            }
        }
        _ => {}
    }
}

/// A live object without the fields that the API server and controllers write.
pub(super) fn content(stored: &Object) -> Object {
    let mut object = stored.clone();
    strip_server_fields(&mut object);
    drop_empty_metadata(&mut object);
    object
}

pub(crate) fn drop_empty_metadata(object: &mut Object) {
    for path in [
        "metadata.annotations",
        "metadata.labels",
        "spec.template.metadata.annotations",
        "spec.template.metadata.labels",
        "spec.template.metadata",
    ] {
        if object.at(path).entries().next().is_none() {
            object.remove(&path.split('.').collect::<Vec<_>>());
        }
    }
}

/// Whether two versions of an object differ only in fields that the API server and controllers write.
pub fn is_same_content(a: &Object, b: &Object) -> bool {
    a == b || content(a) == content(b) && a.at("metadata.ownerReferences") == b.at("metadata.ownerReferences")
}

/// Whether `result`, from applying `desired`, differs from `live`. A field that the manifest sets counts even if the
/// server normally writes it.
pub fn would_change(live: &Object, result: &Object, desired: &Object) -> bool {
    if live == result {
        return false;
    }
    let mut desired = desired.clone();
    desired.remove(&["metadata", "annotations", MANAGED_AS]);
    drop_empty_metadata(&mut desired);
    let [before, after] = [live, result].map(|object| super::project(object.root(), desired.root()));
    before != after || !is_same_content(live, result)
}
