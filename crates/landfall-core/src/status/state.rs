//! The state of an object.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The state of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum State {
    /// Not ready yet, and nothing is known to be wrong.
    Progressing,
    /// It has a cause, but may still recover.
    Degraded,
    /// Running as specified.
    Ready,
    /// It ran to completion.
    Succeeded,
    /// It has failed, or a cause has used up its patience.
    Failed,
    /// Paused on purpose.
    Suspended,
    /// Being deleted.
    Terminating,
    /// Not in the cluster.
    Missing,
    /// It exists, and the operation has not written it.
    NotApplied,
}

impl State {
    /// Whether a wait for the object is over and has succeeded.
    pub fn has_landed(self) -> bool {
        matches!(self, Self::Ready | Self::Succeeded | Self::Suspended)
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A workload's pod counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// The ready pods of the current revision or, for a Job, the succeeded ones.
    pub ready: u32,
    /// How many there should be.
    pub wanted: u32,
}

/// Which rule and which fields decided an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The rule, in words.
    pub rule: String,
    /// A line for each field of a custom resource that was considered, the deciding one first.
    pub fields: Vec<String>,
}
