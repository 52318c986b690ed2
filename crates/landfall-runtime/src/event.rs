//! The events that operations emit.

use std::time::{Duration, SystemTime};

use landfall_core::app::view::{AppView, Process};
use landfall_core::fault::{Fault, Faults};
use landfall_core::judge::MainPod;
use landfall_core::logs::Channel;
use landfall_core::object::ObjectRef;
use landfall_core::plan::{Change, Kept, Plan};
use landfall_core::release::{Outcome, Revision, RevisionContent, SavedPlan};
use landfall_core::status::{Cause, NodeResult, rejection};
use landfall_core::track::Report;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::api::ConnectError;

/// An event of an operation. It serializes to the JSON of `landfall -o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// An object's state, its causes or their evidence have changed.
    State(Report),
    /// Information that is not about one object's state.
    #[non_exhaustive]
    Note {
        /// The text of the note.
        message: String,
    },
    /// What the operation would do. Sent only in a dry run, or before asking for confirmation.
    Plan(Plan),
    /// The operation waits for [`crate::operation::Operation::answer`], to confirm a plan or to continue a paused run.
    #[non_exhaustive]
    Question {},
    /// A revision of a release.
    Revision(Revision),
    /// What a revision holds.
    Content(RevisionContent),
    /// The operation has failed or timed out, and is being rolled back. The states that follow are the rollback's.
    #[non_exhaustive]
    Rollback {
        /// The revision to restore; `None` if only the objects that existed before are restored.
        #[serde(skip_serializing_if = "Option::is_none")]
        revision: Option<u32>,
        /// The causes of the failure.
        causes: Vec<Cause>,
    },
    /// An app's settings.
    App(Box<AppView>),
    /// One of an app's processes.
    Process(Process),
    /// A line of a container's log.
    Log(LogLine),
    /// The container of a run has started.
    #[non_exhaustive]
    Started {
        /// The run's Job.
        object: ObjectRef,
        /// The pod's name.
        pod: String,
        /// The node's name.
        node: String,
    },
    /// The next bytes of a run's output.
    Output(Output),
    /// Some of a log, or of a command's output, may be missing here.
    #[non_exhaustive]
    Gap {
        /// The pod's name.
        pod: String,
        /// The container's name.
        container: String,
        /// The node, in a run on every node.
        #[serde(skip_serializing_if = "Option::is_none")]
        node: Option<String>,
        /// Why it may be missing.
        message: String,
    },
    /// One node's result has changed, in a run on every node.
    Node(NodeResult),
    /// The last event.
    Verdict(Verdict),
}

impl Event {
    /// Every cause in the event, at any depth.
    pub(crate) fn causes_mut(&mut self) -> Vec<&mut Cause> {
        match self {
            Self::State(report) => causes_of(report).collect(),
            Self::Node(NodeResult { causes, .. }) | Self::Process(Process { causes, .. }) => {
                causes.iter_mut().collect()
            }
            Self::Rollback { causes, .. } => causes.iter_mut().collect(),
            Self::Verdict(verdict) => verdict.causes_mut(),
            _ => Vec::new(),
        }
    }
}

fn causes_of(report: &mut Report) -> impl Iterator<Item = &mut Cause> {
    report.causes.iter_mut().chain(report.nodes.iter_mut().flat_map(|node| &mut node.causes))
}

/// A line of a container's log. A line longer than 64 KiB is split into several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// The node, in a run on every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The timestamp that the node gave the line.
    #[serde(serialize_with = "landfall_core::serialized::time")]
    pub time: SystemTime,
    /// The line as the container wrote it, without the newline. Escape it before printing it to a terminal.
    pub text: String,
    /// A prefix that identifies this log if the operation shows several. It is not in the JSON.
    #[serde(skip)]
    pub label: Option<String>,
}

/// A chunk of a command's output. Its JSON has `stream`, and `text` or, if it is not UTF-8, `base64`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The stream that the command wrote it to.
    pub stream: Channel,
    /// The raw bytes, which are not masked.
    pub bytes: Vec<u8>,
    /// The node, in a run on every node.
    pub node: Option<String>,
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Output", 2 + usize::from(self.node.is_some()))?;
        if let Some(node) = &self.node {
            fields.serialize_field("node", node)?;
        }
        fields.serialize_field("stream", &self.stream)?;
        match str::from_utf8(&self.bytes) {
            Ok(text) => fields.serialize_field("text", text)?,
            Err(_) => fields.serialize_field("base64", &landfall_core::secrets::encode(&self.bytes))?,
        }
        fields.end()
    }
}

/// The result of an operation.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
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
    /// How the failed objects and their config differ from the last good revision, in a few lines each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Why the operation was refused. Where there is a fault, nothing was changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// Why the outcome is unknown, or why the operation stopped if no cause explains it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Each object's final state, and what was done to it.
    pub objects: Vec<Report>,
    /// The first workload's main pod, if the operation waited for it to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<MainPod>,
    /// Each node's result, in a run on every node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeResult>,
    /// The chart's `NOTES.txt`, after a success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    /// The notes that still matter at the end, whatever the outcome.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The app's URLs, after its deploy has succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
    /// The plan of a dry run that was asked to save it. It is not in the JSON.
    #[serde(skip)]
    pub saved_plan: Option<SavedPlan>,
    /// The objects that were deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<ObjectRef>,
    /// The objects that were due for deletion, but were kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<Kept>,
    /// The revision that this verdict belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The revision that was restored, in a rollback's verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<u32>,
    /// The rollback's own verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_verdict: Option<Box<Verdict>>,
    /// The exit code of a run's command; 126 or 127 for one that cannot be executed or found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// How long it took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub elapsed: Duration,
}

impl Verdict {
    /// Whether the operation was refused because of [`Self::faults`], before it changed anything.
    pub fn is_refused(&self) -> bool {
        !self.faults.is_empty()
    }

    fn causes_mut(&mut self) -> Vec<&mut Cause> {
        let nested =
            self.objects.iter_mut().flat_map(causes_of).chain(self.nodes.iter_mut().flat_map(|node| &mut node.causes));
        let of_rollback = self.rollback_verdict.iter_mut().flat_map(|verdict| verdict.causes_mut());
        self.causes.iter_mut().chain(nested).chain(of_rollback).collect()
    }

    pub(crate) fn new(outcome: Outcome, elapsed: Duration) -> Self {
        Self {
            outcome,
            rollback: None,
            causes: Vec::new(),
            changes: Vec::new(),
            faults: Vec::new(),
            message: None,
            objects: Vec::new(),
            pod: None,
            nodes: Vec::new(),
            notes: None,
            warnings: Vec::new(),
            urls: Vec::new(),
            saved_plan: None,
            deleted: Vec::new(),
            kept: Vec::new(),
            revision: None,
            restores: None,
            rollback_verdict: None,
            exit_code: None,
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

/// The verdict of an operation that could not connect.
impl From<ConnectError> for Verdict {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Invalid(message) => Faults::from(Fault::new(message)).into(),
            ConnectError::Unavailable(message) => {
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
