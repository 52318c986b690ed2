//! Where an object stands.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum State {
    /// On its way, and nothing is known to be wrong.
    Progressing,
    /// A cause is known, and it may still heal.
    Degraded,
    /// Running as specified.
    Ready,
    /// It ran to its end, successfully.
    Succeeded,
    /// It ended badly, or a cause has used up its patience.
    Failed,
    /// Paused on purpose.
    Suspended,
    /// Being deleted.
    Terminating,
    /// Not in the cluster.
    Missing,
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

/// How many of a workload's pods are there: ready for a service, succeeded for a Job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// Those of the current revision that are there.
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
    /// A line for each field of a custom resource that was weighed, the deciding one first.
    pub fields: Vec<String>,
}
