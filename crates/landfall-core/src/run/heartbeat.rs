//! A Job deadline that `run` keeps extending, so that the cluster ends the Job if `run` is killed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::object::Object;

/// How long a Job outlives the last renewal.
pub const TIMEOUT: Duration = Duration::from_secs(90);
/// Marks a Job whose deadline is a heartbeat. Every patch requires it, so a renewal that arrives late changes nothing.
pub const ANNOTATION: &str = "landfall.dev/heartbeat";
const ANNOTATION_PATH: &str = "/metadata/annotations/landfall.dev~1heartbeat";

/// Builds the JSON patches for one Job's `activeDeadlineSeconds`.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// The user's own deadline, in seconds.
    limit: Option<u64>,
}

impl Deadline {
    /// Sets the first deadline. `None` if the Job's own deadline is no longer than [`TIMEOUT`].
    pub fn arm(job: &mut Object) -> Option<Self> {
        let limit = job.at("spec.activeDeadlineSeconds").0.as_u64();
        limit.is_none_or(|limit| limit > TIMEOUT.as_secs()).then(|| {
            job.set(&["spec", "activeDeadlineSeconds"], TIMEOUT.as_secs());
            job.set(&["metadata", "annotations", ANNOTATION], "true");
            Self { limit }
        })
    }

    /// Extends the deadline of a Job of this age.
    pub fn renewal(self, age: Duration) -> Value {
        let seconds = age.saturating_add(TIMEOUT).as_secs().min(self.limit.unwrap_or(u64::MAX));
        json!([{"op": "test", "path": ANNOTATION_PATH, "value": "true"}, set_deadline(Some(seconds))])
    }

    /// Restores the user's deadline, or removes the deadline if there was none.
    pub fn release(self) -> Value {
        json!([{"op": "remove", "path": ANNOTATION_PATH}, set_deadline(self.limit)])
    }
}

fn set_deadline(seconds: Option<u64>) -> Value {
    json!({"op": "add", "path": "/spec/activeDeadlineSeconds", "value": seconds})
}
