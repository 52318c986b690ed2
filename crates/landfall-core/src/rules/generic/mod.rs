//! The rule for kinds without their own: each part of the status gives a signal, and the most severe one decides.
//!
//! So a status with mixed signals is never ready.

mod conditions;
mod details;
mod fields;
mod generation;
mod schema;
mod vocabulary;

pub(super) use self::conditions::current_conditions;
pub(crate) use self::generation::{StatusGeneration, is_behind_workload_ref, template_source};
pub(super) use self::generation::{is_behind, status_generation};
pub(super) use self::schema::StatusSchema;
use super::Reading;
use crate::object::Object;
use crate::status::State;

/// Suffixes of kinds that run to completion: for these, "running" is not yet success and "failed" is final.
const JOB_LIKE_SUFFIXES: [&str; 14] = [
    "Job",
    "Run",
    "Workflow",
    "Task",
    "Backup",
    "Restore",
    "Build",
    "Migration",
    "Experiment",
    "Test",
    "Trial",
    "Scan",
    "Execution",
    "OpsRequest",
];

/// In ascending order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    /// A positive signal that may not cover the whole object.
    LikelyReady,
    /// A phase or state with an unknown value.
    Unrecognized,
    Ready,
    /// A job-like kind is running.
    Running,
    /// Not ready, but no error is reported.
    NotReady,
    /// Not ready, for a reason that is not known to be temporary.
    Stuck,
    Reconciling,
    /// A job-like kind has succeeded, which outranks conditions left over from its earlier steps.
    Succeeded,
    Degraded,
    Failed,
    Paused,
}

struct Signal {
    severity: Severity,
    /// The field with its value.
    field: String,
    /// The operator's reason and message.
    message: String,
}

impl Signal {
    fn new(severity: Severity, field: String, message: impl Into<String>) -> Self {
        Self { severity, field, message: message.into() }
    }
}

pub(super) fn read(object: &Object, schema: Option<&StatusSchema>) -> Reading {
    let kind = object.kind();
    let is_job_like = JOB_LIKE_SUFFIXES.iter().any(|suffix| kind.ends_with(suffix))
        && !["Cron", "Schedule", "Scaled"].iter().any(|word| kind.contains(word));
    let mut signals = conditions::signals(object, is_job_like);
    let is_confirmed = signals.iter().any(|signal| signal.severity == Severity::Ready);
    let has_unexplained = conditions::has_unexplained(object);
    let has_status = object.at("status").entries().next().is_some();
    let mut replicas = None;
    if !generation::is_behind(object, object.at("status")) {
        signals.extend(fields::states(object, is_job_like, !signals.is_empty()));
        let counted = fields::replica_counts(object).filter(|_| !is_job_like);
        replicas = counted.as_ref().map(|(_, replicas)| *replicas);
        signals.extend(counted.map(|(signal, _)| signal));
        if let Some(schema) = schema.filter(|_| has_status) {
            schema.refine(object, is_job_like, &mut signals);
        }
        let worst = signals.iter().map(|signal| signal.severity).max();
        if !is_job_like && worst <= Some(Severity::Ready) {
            let may_speak_for_it = worst.is_none() && !has_unexplained;
            let details = details::signals(object, is_confirmed, worst == Some(Severity::Ready));
            signals.extend(details.into_iter().filter(|signal| may_speak_for_it || signal.severity > Severity::Ready));
        }
    }
    signals.extend(fields::pause(object));
    if is_job_like && signals.iter().any(|signal| signal.severity == Severity::Failed) {
        signals.retain(|signal| signal.severity != Severity::Paused);
    }
    signals.extend(signals.is_empty().then(|| fields::silent_success(object, is_job_like)).flatten());

    let may_defer = has_status && !is_job_like && !has_unexplained;
    let Some(severity) = signals.iter().map(|signal| signal.severity).max() else {
        let fields = vec!["its status has no recognised state".to_owned()];
        return Reading { is_blank: true, defers_to_workloads: may_defer, fields, ..Reading::of(State::Progressing) };
    };
    let state = match severity {
        Severity::LikelyReady if is_job_like => State::Progressing,
        Severity::LikelyReady | Severity::Ready => State::Ready,
        Severity::Unrecognized | Severity::Running | Severity::NotReady | Severity::Reconciling => State::Progressing,
        Severity::Succeeded => State::Succeeded,
        Severity::Stuck | Severity::Degraded => State::Degraded,
        Severity::Failed => State::Failed,
        Severity::Paused => State::Suspended,
    };
    signals.sort_by_key(|signal| std::cmp::Reverse(signal.severity));
    let deciding = || signals.iter().filter(|signal| signal.severity == severity).map(|signal| signal.message.as_str());
    let message = deciding().max_by_key(|text| text.len()).unwrap_or_default();
    Reading {
        state,
        is_running: signals.iter().any(|signal| signal.severity == Severity::Running) && state == State::Progressing,
        is_tentative: severity == Severity::LikelyReady,
        is_unconfirmed: !is_confirmed,
        is_blank: severity == Severity::Unrecognized,
        defers_to_workloads: may_defer && severity == Severity::Unrecognized,
        message: message.to_owned(),
        summary: if state == State::Progressing { message.to_owned() } else { String::new() },
        replicas,
        fields: signals.iter().map(|signal| format!("{}: {}", signal.field, signal.severity.description())).collect(),
    }
}

impl Severity {
    fn description(self) -> &'static str {
        match self {
            Self::LikelyReady => "probably ready",
            Self::Unrecognized => "unrecognised value",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::NotReady => "not ready yet",
            Self::Stuck => "not ready, and no work in progress",
            Self::Reconciling => "in progress",
            Self::Succeeded => "succeeded",
            Self::Degraded => "degraded",
            Self::Failed => "failed",
            Self::Paused => "paused",
        }
    }
}

/// Whether the object's spec or annotations pause it.
pub(crate) fn is_marked_as_paused(object: &Object) -> bool {
    fields::pause(object).is_some()
}
