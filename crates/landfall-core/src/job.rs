//! Telling Jobs and DaemonJobs from other objects, and reading their conditions.

use crate::object::Object;

/// The API group of Landfall's own DaemonJob.
pub const GROUP: &str = "landfall.dev";
/// The API group of the DaemonJob in Metacontroller's examples.
pub const METACONTROLLER_GROUP: &str = "ctl.example.com";
/// The label of a run's Jobs and pods. Its value tells the run from every other.
pub const EACH_NODE: &str = "landfall.dev/each-node";
/// An annotation, since a node's name can be too long for a label.
pub(crate) const NODE: &str = "landfall.dev/node";

/// Whether the object is a Job.
pub fn is_job(object: &Object) -> bool {
    object.group_kind() == ("batch", "Job")
}

/// Whether the object is a DaemonJob that Landfall's controller or hook serves.
pub fn is_daemon_job(object: &Object) -> bool {
    object.kind() == "DaemonJob"
        && ([GROUP, METACONTROLLER_GROUP].contains(&object.group()) || object.at("status.ledger").exists())
}

/// Whether the object is a Job or a DaemonJob, which a release runs once and then remembers as done.
pub fn is_batch(object: &Object) -> bool {
    is_job(object) || is_daemon_job(object)
}

/// Whether the Job has succeeded.
pub fn is_complete(job: &Object) -> bool {
    job.condition_with("Complete", "True").is_some()
}

/// Whether the Job has ended, well or badly.
pub fn has_ended(job: &Object) -> bool {
    is_complete(job) || has_failed(job)
}

pub(crate) fn has_failed(job: &Object) -> bool {
    ["Failed", "FailureTarget"].iter().any(|name| job.condition_with(name, "True").is_some())
}

/// The node that a Job or a pod of such a run is for.
pub fn node_of(object: &Object) -> Option<&str> {
    object.annotation(NODE)
}

/// Whether a DaemonJob's status says that it has succeeded, in Landfall's format or that of Metacontroller's hook.
pub fn daemon_job_is_complete(object: &Object) -> bool {
    let desired = object.at("status.desiredNumberScheduled").count();
    let by_counts = desired > 0 && desired == object.at("status.numberReady").count();
    is_complete(object) || by_counts && !object.at("status.ledger").exists()
}
