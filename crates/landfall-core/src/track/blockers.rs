//! What an operation waits for before it can replace an object. Each is reported as that object's cause.

use std::collections::BTreeSet;

use super::tracked::Status;
use super::{Tracked, Tracker};
use crate::judge::Finding;
use crate::object::{Object, ObjectRef};
use crate::plan::is_running;
use crate::status::CauseCode;
use crate::wording::listed;

/// Whether deleting this Job would cut a run short.
pub fn must_wait_for_job(tracker: &mut Tracker, job: &ObjectRef) -> bool {
    let live = tracker.get(job).and_then(Tracked::live).filter(|live| !live.is_terminating());
    let must_wait = live.is_some_and(|live| is_running(live, &tracker.cache().pods_of(live)));
    if must_wait {
        let finding = Finding::new(CauseCode::NotReady, "its earlier run is still going, and is waited for");
        tracker.block(job, finding.hint("--replace-running stops it"));
    } else {
        tracker.set_status(job, Status::Queued);
    }
    must_wait
}

/// Whether `old`, which has been deleted, or one of its pods still exists.
pub fn old_object_remains(tracker: &mut Tracker, old: &Object) -> bool {
    let (reference, cache) = (old.reference(), tracker.cache());
    let live = tracker.get(&reference).and_then(Tracked::live).filter(|live| live.uid() == old.uid());
    let sets = cache.owned(old, "ReplicaSet");
    let pods = sets.iter().copied().chain([old]).flat_map(|owner| cache.pods_of(owner));
    let remains: Vec<&Object> = live.into_iter().chain(pods).collect();
    let finalizers = (remains.iter().filter(|object| object.is_terminating()))
        .flat_map(|object| object.at("metadata.finalizers").items().chain(object.at("spec.finalizers").items()))
        .map(|name| name.text())
        // Kubernetes uses these two only to wait for pods.
        .filter(|name| !matches!(*name, "foregroundDeletion" | "batch.kubernetes.io/job-tracking"));
    let (is_there, finalizers) = (!remains.is_empty(), listed(finalizers.collect::<BTreeSet<_>>()));
    if finalizers.is_empty() {
        tracker.set_status(&reference, if is_there { Status::Deleting } else { Status::Queued });
    } else {
        let finding = Finding::new(CauseCode::NotReady, format!("its deletion is held by the finalizer {finalizers}"));
        let hint = "check the controller that should remove the finalizer";
        tracker.block(&reference, finding.hint(hint));
    }
    is_there
}
