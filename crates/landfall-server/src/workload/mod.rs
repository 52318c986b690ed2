//! The model of a launched workload: its objects, its observed state and its log position.

mod causes;
mod checkpoint;
pub(crate) mod helper;
mod observation;
#[cfg(test)]
mod tests;

use landfall_core::object::ObjectRef;
use serde::{Deserialize, Serialize};

pub(crate) use self::causes::time_limit_reached;
pub(crate) use self::checkpoint::LogCheckpoint;
pub(crate) use self::observation::{Observation, PodLog, Progress};

/// The label whose value is the id of the workload that an object belongs to.
pub(crate) const WORKLOAD: &str = "landfall.dev/workload";
/// The container of a job or a service that runs the user's program.
pub(crate) const MAIN_CONTAINER: &str = "main";
/// Jupyter takes its password from this variable, so the proxy can present it.
pub(crate) const JUPYTER_TOKEN: &str = "JUPYTER_TOKEN";
/// The name of the server's own objects, and the `app.kubernetes.io/name` of its pods.
pub(crate) const SERVER: &str = "landfall-server";
/// The names that the server chooses start with this and a dash.
pub(crate) const PREFIX: &str = "lf";

/// The objects that a workload has in the cluster. Stored in the database as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inventory {
    /// The object whose verdict is the workload's.
    pub(crate) main: ObjectRef,
    /// The objects to delete at the end, with `main` last.
    pub(crate) objects: Vec<ObjectRef>,
    /// The time limit, if the server enforces it. A job without `download` has its pod's `activeDeadlineSeconds` instead.
    pub(crate) seconds: Option<u64>,
}
