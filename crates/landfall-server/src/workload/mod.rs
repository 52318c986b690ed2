//! The model of a launched workload: its objects, its observed state and its log position.

mod causes;
mod checkpoint;
mod observation;
#[cfg(test)]
mod tests;

use landfall_core::object::ObjectRef;
use serde::{Deserialize, Serialize};

pub(crate) use self::checkpoint::LogCheckpoint;
pub(crate) use self::observation::{Observation, PodLog, Progress};

/// The label whose value is the id of the workload that an object belongs to.
pub(crate) const WORKLOAD: &str = "landfall.dev/workload";
/// The names that the server chooses start with this and a dash.
pub(crate) const PREFIX: &str = "lf";

/// The objects that a workload has in the cluster. Stored in the database as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inventory {
    /// The object whose verdict is the workload's.
    pub(crate) main: ObjectRef,
    /// The objects to delete at the end, with `main` last.
    pub(crate) objects: Vec<ObjectRef>,
    /// The time limit, if the server enforces it. A job's is its pod's `activeDeadlineSeconds` instead.
    pub(crate) seconds: Option<u64>,
}
