//! A deadline that a live `run` keeps moving, so that the cluster itself ends the Job of one that was killed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::object::Object;

/// How long a Job outlives the last renewal.
pub const TIMEOUT: Duration = Duration::from_secs(90);
/// Marks a Job whose deadline is a heartbeat's. Each patch tests for it, so one that arrives late changes nothing.
pub const ANNOTATION: &str = "landfall.dev/heartbeat";
const ANNOTATION_PATH: &str = "/metadata/annotations/landfall.dev~1heartbeat";

/// The JSON patches for one Job's `activeDeadlineSeconds`.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// The seconds that the user has allowed.
    limit: Option<u64>,
}

impl Deadline {
    /// Gives a Job its first deadline, unless its own is as short.
    pub fn arm(job: &mut Object) -> Option<Self> {
        let limit = job.at("spec.activeDeadlineSeconds").0.as_u64();
        limit.is_none_or(|limit| limit > TIMEOUT.as_secs()).then(|| {
            job.set(&["spec", "activeDeadlineSeconds"], TIMEOUT.as_secs());
            job.set(&["metadata", "annotations", ANNOTATION], "true");
            Self { limit }
        })
    }

    /// Moves the deadline of a Job of this age.
    pub fn renewal(self, age: Duration) -> Value {
        let seconds = age.saturating_add(TIMEOUT).as_secs().min(self.limit.unwrap_or(u64::MAX));
        json!([{"op": "test", "path": ANNOTATION_PATH, "value": "true"}, set(Some(seconds))])
    }

    /// Leaves the Job with the user's deadline, or none.
    pub fn release(self) -> Value {
        json!([{"op": "remove", "path": ANNOTATION_PATH}, set(self.limit)])
    }
}

fn set(seconds: Option<u64>) -> Value {
    json!({"op": "add", "path": "/spec/activeDeadlineSeconds", "value": seconds})
}
