//! Recognising Jobs and DaemonJobs, and reading their conditions.

use crate::object::Object;

/// The API group of Landfall's own DaemonJob.
pub const GROUP: &str = "landfall.dev";
/// The API group of the DaemonJob in Metacontroller's examples.
pub const METACONTROLLER_GROUP: &str = "ctl.example.com";
/// The label on the Jobs and pods of a per-node run. Its value is unique to the run.
pub const EACH_NODE: &str = "landfall.dev/each-node";
/// An annotation, since a node's name can be too long for a label.
pub(crate) const NODE: &str = "landfall.dev/node";

pub fn is_job(object: &Object) -> bool {
    object.group_kind() == ("batch", "Job")
}

/// Matches only DaemonJobs that Landfall's controller or Metacontroller hook manages.
pub fn is_daemon_job(object: &Object) -> bool {
    object.kind() == "DaemonJob"
        && ([GROUP, METACONTROLLER_GROUP].contains(&object.group()) || object.at("status.ledger").exists())
}

/// A release runs these kinds once, and then records them as done.
pub fn is_batch(object: &Object) -> bool {
    is_job(object) || is_daemon_job(object)
}

pub fn is_complete(job: &Object) -> bool {
    job.condition_with("Complete", "True").is_some()
}

pub fn has_ended(job: &Object) -> bool {
    is_complete(job) || has_failed(job)
}

pub fn has_failed(job: &Object) -> bool {
    ["Failed", "FailureTarget"].iter().any(|name| job.condition_with(name, "True").is_some())
}

/// The target node of a Job or pod in a per-node run.
pub fn node_of(object: &Object) -> Option<&str> {
    object.annotation(NODE)
}

/// Understands both Landfall's status format and that of Metacontroller's example hook.
pub fn daemon_job_is_complete(object: &Object) -> bool {
    let desired = object.at("status.desiredNumberScheduled").count();
    let by_counts = desired > 0 && desired == object.at("status.numberReady").count();
    is_complete(object) || by_counts && !object.at("status.ledger").exists()
}
