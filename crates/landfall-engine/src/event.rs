//! The one stream of events that every front shows in its own way.

use std::fmt;
use std::time::Duration;

use landfall_core::fault::{Fault, Faults};
use landfall_core::follow::Report;
use landfall_core::judge::{Cause, rejection};
use serde::{Deserialize, Serialize, Serializer};

/// Something that an operation has to tell. As JSON, each is a line of `landfall -o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// An object's state, its causes or their evidence have changed.
    State(Report),
    /// Something worth knowing that is not about one object's state.
    #[non_exhaustive]
    Note {
        /// What it is.
        message: String,
    },
    /// The last event.
    Verdict(Verdict),
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every object landed.
    Succeeded,
    /// A cause used up its patience, or the operation was refused: see [`Verdict::faults`].
    Failed,
    /// The timeout came first.
    TimedOut,
    /// The cluster could not be reached or read, so there is no telling.
    Unknown,
    /// The caller interrupted it.
    Interrupted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The end of an operation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How it ended.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// How the rollback ended, if there was one.
    #[serde(serialize_with = "outcome_or_none")]
    pub rollback: Option<Outcome>,
    /// Every cause that was known by the end. Those that ended the wait come first.
    pub causes: Vec<Cause>,
    /// Why the operation was refused. Where there is a fault, nothing was changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// Why the outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How each object stood at the end, and what was done to it.
    pub objects: Vec<Report>,
    /// How long it took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub elapsed: Duration,
}

impl Verdict {
    pub(crate) fn new(outcome: Outcome, elapsed: Duration) -> Self {
        Self {
            outcome,
            rollback: None,
            causes: Vec::new(),
            faults: Vec::new(),
            message: None,
            objects: Vec::new(),
            elapsed,
        }
    }
}

/// The verdict of an operation that is refused for these faults.
impl From<Faults> for Verdict {
    fn from(faults: Faults) -> Self {
        let faults = faults.into_vec();
        let causes = faults.iter().filter_map(rejection).collect();
        Self { faults, causes, ..Self::new(Outcome::Failed, Duration::ZERO) }
    }
}

/// The verdict of an operation that has no cluster to run on.
impl From<crate::ConnectError> for Verdict {
    fn from(error: crate::ConnectError) -> Self {
        match error {
            crate::ConnectError::Invalid(message) => Faults::from(Fault::new(message)).into(),
            crate::ConnectError::Unavailable(message) => {
                Self { message: Some(message), ..Self::new(Outcome::Unknown, Duration::ZERO) }
            }
        }
    }
}

fn outcome_or_none<S: Serializer>(outcome: &Option<Outcome>, serializer: S) -> Result<S::Ok, S::Error> {
    match outcome {
        Some(outcome) => outcome.serialize(serializer),
        None => serializer.serialize_str("none"),
    }
}

fn seconds<S: Serializer>(elapsed: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((elapsed.as_secs_f64() * 1000.0).round() / 1000.0)
}
