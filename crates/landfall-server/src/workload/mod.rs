//! Workloads that a server launches for its users: how each stands, and its log as one text.

mod bookmark;
mod causes;
mod observation;
#[cfg(test)]
mod tests;

use landfall_core::object::ObjectRef;
use serde::{Deserialize, Serialize};

pub(crate) use self::bookmark::Bookmark;
pub(crate) use self::observation::{Observation, PodLog, Progress};

/// The label whose value is the id of the workload that an object belongs to.
pub(crate) const WORKLOAD: &str = "landfall.dev/workload";
/// The names that the server chooses start with this and a dash.
pub(crate) const PREFIX: &str = "lf";

/// What must be known of a workload once its objects are made. It is stored in the server's database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Placement {
    /// The object whose verdict is the workload's.
    pub(crate) main: ObjectRef,
    /// The objects that are the workload's own, with `main` last.
    pub(crate) objects: Vec<ObjectRef>,
    /// The time limit, where it is the server that must keep it.
    pub(crate) seconds: Option<u64>,
}
