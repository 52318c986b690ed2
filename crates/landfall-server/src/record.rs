//! A workload's record and its transitions. These types are both stored and served.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use landfall_core::object::ObjectRef;
use landfall_core::status::{Cause, CauseCode, Outlook};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::workload::{Observation, Progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Job,
    Service,
    Template,
}

/// The phase only moves forward. The last three are final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    #[default]
    Queued,
    Starting,
    Running,
    Stopping,
    Succeeded,
    Failed,
    Stopped,
}

/// What was requested. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    pub(crate) id: String,
    pub(crate) user: String,
    pub(crate) kind: Kind,
    pub(crate) name: Option<String>,
    pub(crate) image: Option<String>,
    pub(crate) command: Vec<String>,
    /// The names of the environment variables. Their values are never returned.
    pub(crate) env_names: Vec<String>,
    pub(crate) profile: Option<String>,
    pub(crate) template: Option<String>,
    pub(crate) namespace: String,
    pub(crate) retries: Option<u8>,
    pub(crate) port: Option<u16>,
    pub(crate) time_limit: Option<String>,
    /// The id of the upload that the job starts in.
    pub(crate) upload: Option<String>,
    /// The paths that are kept when the job ends.
    #[serde(default)]
    #[schema(required = true)]
    pub(crate) download: Vec<String>,
    pub(crate) notebook: Option<String>,
    /// A notebook's parameters. A template's may be secret, and are not kept.
    pub(crate) parameters: Option<BTreeMap<String, Value>>,
    /// The URL of a service. It depends on how the server is reached.
    pub(crate) url: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) created_at: Timestamp,
}

/// The current status of a workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) phase: Phase,
    /// Set with the final phase, if the program has exited.
    pub(crate) exit_code: Option<i32>,
    /// What is wrong, most severe first. Each has `code`, `object`, `message`, `log` and `patience`, and where they
    /// apply `pod`, `container`, `node`, `exitCode` and `hint`.
    #[schema(value_type = Vec<Object>)]
    pub(crate) causes: Vec<Value>,
    /// The user who stopped it.
    pub(crate) stopped_by: Option<String>,
    pub(crate) pod: Option<String>,
    pub(crate) node: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) finished_at: Option<Timestamp>,
    /// The size in bytes of the archive of its `download` paths, once that is stored.
    pub(crate) result_size: Option<u64>,
    /// The pod of the attempt that made that archive.
    pub(crate) result_pod: Option<String>,
    /// The exception that ended a notebook.
    pub(crate) exception: Option<String>,
    /// When the server will stop it.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) expires_at: Option<Timestamp>,
}

/// A workload.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) description: Description,
    #[serde(flatten)]
    pub(crate) status: Status,
    /// Why it is still queued, unless it is about to start. Omitted from events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waiting: Option<Waiting>,
    /// Its changes, oldest first. Omitted from lists and events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) history: Vec<Moment>,
}

/// A place in the queue.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Waiting {
    /// Its place among its user's queued workloads, from 1.
    pub(crate) position: i64,
    pub(crate) reason: String,
}

/// A change of phase, or of the first cause.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Moment {
    #[schema(value_type = String, format = DateTime)]
    pub(crate) time: Timestamp,
    pub(crate) phase: Phase,
    /// The code of the first cause.
    pub(crate) code: Option<String>,
    pub(crate) message: Option<String>,
}

/// The current time, truncated to the milliseconds that the database stores.
pub(crate) fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

impl Phase {
    pub(crate) fn is_final(self) -> bool {
        self > Self::Stopping
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Status {
    /// Applies an observation, except for a final phase. Clock skew must not put the start before `created`.
    pub(crate) fn observe(&mut self, observation: &Observation, created: Timestamp) {
        // A fatal cause is stored together with the final phase, unless its pod has yet to stop.
        let is_early = |cause: &Cause| cause.patience == Outlook::Spent && cause.code != CauseCode::Deleted;
        if self.phase < Phase::Stopping && !observation.causes.iter().any(is_early) {
            self.set_causes(&observation.causes);
        }
        // A short job's start and end can arrive together.
        let has_run = observation.progress == Progress::Succeeded && observation.started.is_some();
        if observation.progress == Progress::Running || has_run {
            self.phase = self.phase.max(Phase::Running);
        }
        if observation.pod.is_some() {
            (self.pod, self.node) = (observation.pod.clone(), observation.node.clone());
        }
        self.started_at = self.started_at.or(observation.started.map(|started| started.max(created)));
    }

    /// Records that the workload ended without being stopped.
    pub(crate) fn end_as(&mut self, observation: &Observation, now: Timestamp) {
        self.set_causes(&observation.causes);
        let failure = self.causes.iter_mut().find(|cause| cause["code"] == CauseCode::JobFailed.to_string());
        if let Some((cause, exception)) = failure.zip(self.exception.as_ref()) {
            (cause["message"], cause["log"]) = (json!(exception), json!([]));
            cause["hint"] = json!("the executed notebook shows the cell that raised it");
        }
        self.stopped_by = None;
        let phase = if observation.progress == Progress::Succeeded { Phase::Succeeded } else { Phase::Failed };
        self.end(phase, observation.exit_code, now);
    }

    /// Ends a workload that was stopping. A job that nobody has stopped has reached its time limit.
    pub(crate) fn end_stopping(&mut self, kind: Kind, exit_code: Option<i32>, now: Timestamp) {
        let has_timed_out = kind == Kind::Job && self.stopped_by.is_none();
        self.end(if has_timed_out { Phase::Failed } else { Phase::Stopped }, exit_code, now);
    }

    /// Adds a cause if the job has run, and what is kept is not its last attempt's result.
    pub(crate) fn report_missing_result(&mut self, description: &Description, job: &ObjectRef) {
        let why = match (self.result_size, &self.result_pod) {
            _ if description.download.is_empty() || self.started_at.is_none() => return,
            (None, _) => "its results cannot be kept: its pod has ended too soon".to_owned(),
            (_, Some(pod)) if self.pod.as_ref() != Some(pod) => {
                format!("its results are those of an earlier attempt, in pod {pod}: the last attempt has left none")
            }
            _ => return,
        };
        self.causes.push(json!(Cause::new(CauseCode::TransferFailed, job.clone(), why, None)));
    }

    pub(crate) fn end(&mut self, phase: Phase, exit_code: Option<i32>, now: Timestamp) {
        (self.phase, self.exit_code) = (phase, exit_code);
        self.finished_at = Some(now).max(self.started_at);
    }

    /// A queued workload is stopped at once.
    pub(crate) fn stop(&mut self, user: Option<&str>, causes: &[Cause], now: Timestamp) {
        match self.phase {
            Phase::Queued => self.end(Phase::Stopped, None, now),
            Phase::Starting | Phase::Running => self.phase = Phase::Stopping,
            _ => return,
        }
        self.stopped_by = user.map(str::to_owned);
        self.set_causes(causes);
    }

    pub(crate) fn moment(&self, time: Timestamp) -> Moment {
        let of_the_cause = |key: &str| Some(self.causes.first()?[key].as_str()?.lines().next()?.to_owned());
        let stopper =
            self.stopped_by.as_ref().filter(|_| self.phase >= Phase::Stopping).map(|user| format!("by {user}"));
        Moment { time, phase: self.phase, code: of_the_cause("code"), message: of_the_cause("message").or(stopper) }
    }

    /// What a restarted worker can recover of the last observation.
    pub(crate) fn as_observation(&self) -> Observation {
        let mut causes = self.causes.iter().filter_map(|cause| Cause::deserialize(cause).ok());
        let interruption = causes.find(|cause| cause.code == CauseCode::Deleted && cause.pod.is_some());
        Observation { interruption, pod: self.pod.clone(), node: self.node.clone(), ..Observation::default() }
    }

    fn set_causes(&mut self, causes: &[Cause]) {
        self.causes = causes.iter().map(|cause| json!(cause)).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_missing_or_from_an_earlier_attempt_is_a_cause() {
        let request = json!({"id": "a", "user": "ann", "kind": "job", "command": [], "envNames": [],
            "namespace": "shop", "download": ["out"], "createdAt": now()});
        let description = Description::deserialize(request).unwrap();
        let job = ObjectRef::deserialize(json!({"apiVersion": "batch/v1", "kind": "Job", "name": "lf-a"})).unwrap();
        let cause = |started_at, result_pod: Option<&str>| {
            let (result_size, result_pod) = (result_pod.map(|_| 1), result_pod.map(str::to_owned));
            let pod = Some("second".to_owned());
            let mut status = Status { pod, started_at, result_size, result_pod, ..Status::default() };
            status.report_missing_result(&description, &job);
            status.moment(now()).message
        };
        assert_eq!([cause(None, None), cause(Some(now()), Some("second"))], [None, None]);
        assert!(cause(Some(now()), None).unwrap().contains("cannot be kept"));
        assert!(cause(Some(now()), Some("first")).unwrap().contains("earlier attempt, in pod first"));
    }
}
