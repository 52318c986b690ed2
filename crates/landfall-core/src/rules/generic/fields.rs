//! Signals other than conditions: phase and state fields, replica counts, and pause settings.

use super::generation::observed_generation;
use super::vocabulary::{Meaning, meaning};
use super::{Severity, Signal};
use crate::field::Field;
use crate::object::Object;
use crate::status::Replicas;

pub(super) const STATE_KEYS: [&str; 4] = ["phase", "state", "status", "health"];
const FLAG_ENDS: [&str; 5] = ["ready", "healthy", "synced", "succeeded", "success"];
const ERROR_KEYS: [&str; 5] = ["error", "errors", "errorMessage", "failureMessage", "failureReason"];
const REASON_KEYS: [&str; 6] = ["message", "errorMessage", "error", "phaseReason", "reason", "description"];
/// A field with one of these prefixes is about a past, future or desired state.
const NOT_CURRENT_PREFIXES: [&str; 5] = ["desired", "target", "last", "previous", "next"];
/// Bad as a state, but not as a condition type, where they may report the cleanup of a component.
const TERMINATED_STATES: [&str; 6] = ["terminated", "deleted", "removed", "destroyed", "exited", "closed"];
const DESIRED_PATHS: [&str; 7] = [
    "spec.replicas",
    "spec.instances",
    "status.desiredNumberScheduled",
    "status.desiredReplicas",
    "status.expectedNodes",
    "status.replicas",
    "status.instances",
];
const READY_KEYS: [&str; 6] =
    ["availableReplicas", "readyReplicas", "readyInstances", "numberAvailable", "numberReady", "availableNodes"];
const UPDATED_KEYS: [&str; 3] = ["updatedReplicas", "updatedNumberScheduled", "upToDateReplicas"];
const PAUSE_PATHS: [&str; 6] = [
    "spec.suspend",
    "spec.suspended",
    "spec.paused",
    "spec.pause",
    "spec.updateStrategy.paused",
    "spec.updateStrategy.rollingUpdate.paused",
];
const PAUSE_ANNOTATION_SUFFIXES: [&str; 2] = ["/paused", "/pause-reconciliation"];
const MAX_DEPTH: usize = 2;

/// Signals from state fields. Nested objects count only if the status has no state field or condition itself.
pub(super) fn states(object: &Object, is_job_like: bool, has_conditions: bool) -> Vec<Signal> {
    if object.at("status").nonempty().is_some() {
        return field_signals("", object.root(), is_job_like, false).collect();
    }
    let mut level = vec![("status".to_owned(), object.at("status"))];
    for _ in 0..=MAX_DEPTH {
        let signals = |is_loose| {
            level
                .iter()
                .flat_map(|(path, holder)| field_signals(path, *holder, is_job_like, is_loose))
                .collect::<Vec<_>>()
        };
        let exact = signals(false);
        if has_conditions || !exact.is_empty() {
            return exact;
        }
        let mut loose = signals(true);
        if !loose.is_empty() {
            for signal in loose.iter_mut().filter(|signal| signal.severity == Severity::Ready) {
                signal.severity = Severity::LikelyReady;
            }
            return loose;
        }
        let parts = level
            .iter()
            .flat_map(|(path, holder)| holder.entries().map(move |(key, part)| (format!("{path}.{key}"), part)));
        level = parts.filter(|(_, part)| part.0.is_object()).collect();
    }
    Vec::new()
}

/// The states of one entry in a list. One that is unknown is no evidence: many parts cannot be assessed at all.
pub(super) fn of_part(path: &str, part: Field<'_>) -> Vec<Signal> {
    let signals = field_signals(path, part, false, false);
    signals.filter(|signal| !signal.message.to_lowercase().starts_with("unknown")).collect()
}

/// The errors in fields like `volumeState`, which are otherwise read only if there is nothing better.
pub(super) fn loose_errors(path: &str, holder: Field<'_>) -> Vec<Signal> {
    field_signals(path, holder, false, true).filter(|signal| signal.severity == Severity::Degraded).collect()
}

/// The signal of a field that a printer column shows as the state.
pub(super) fn column(path: &str, value: Field<'_>, is_job_like: bool) -> Signal {
    let holds = value.0.as_bool().or_else(|| value.text().to_lowercase().parse().ok());
    let holds = holds.or_else(|| fraction(value.text()).map(|(ready, wanted)| ready >= wanted && wanted > 0));
    let severity = match holds {
        Some(true) => Severity::LikelyReady,
        Some(false) => Severity::NotReady,
        None => severity(value.text(), is_job_like, true),
    };
    Signal::new(severity, shown(path, value), value.text())
}

/// Reads `2/3`.
pub(super) fn fraction(text: &str) -> Option<(i64, i64)> {
    let (ready, wanted) = text.split_once('/')?;
    ready.trim().parse().ok().zip(wanted.trim().parse().ok())
}

pub(super) fn shown(path: &str, value: Field<'_>) -> String {
    format!("{} = {}", path.trim_start_matches('.'), crate::wording::cut(&value.0.to_string(), 160))
}

/// `is_loose` also accepts keys that only end in a state key, such as `clusterPhase`.
fn field_signals<'a>(
    path: &'a str,
    holder: Field<'a>,
    is_job_like: bool,
    is_loose: bool,
) -> impl Iterator<Item = Signal> + 'a {
    holder.entries().filter_map(move |(key, value)| {
        let lower = key.to_lowercase();
        let is_current = !NOT_CURRENT_PREFIXES.iter().any(|start| lower.starts_with(start));
        let is_state_key = STATE_KEYS
            .iter()
            .any(|state_key| key == *state_key || is_loose && is_current && lower.ends_with(state_key))
            // The success of one stage says nothing about the next.
            || is_loose && key == "stage" && ["stageStatus", "stageState"].iter().any(|key| holder.key(key).exists());
        let is_readiness_key =
            key == lower && meaning(key) == Meaning::Healthy && (is_loose || matches!(key, "ready" | "healthy"))
                || value.0.is_boolean() && (key.starts_with("readyTo") || matches!(key, "isReady" | "isHealthy"))
                || value.0.is_boolean() && is_loose && is_current && FLAG_ENDS.iter().any(|end| lower.ends_with(end));
        let word = value.nonempty().or_else(|| value.key("status").nonempty().filter(|_| key == "health"));
        let word = word.or_else(|| value.items().next()?.nonempty().filter(|_| key == "errors"));
        let word = word.or_else(|| value.key("message").nonempty().filter(|_| ERROR_KEYS.contains(&key)));
        let severity = match (value.0.as_bool().or_else(|| word?.to_lowercase().parse().ok()), word) {
            (Some(true), _) if is_readiness_key => Severity::Ready,
            (Some(false), _) if is_readiness_key => Severity::NotReady,
            (None, Some(word)) if is_state_key => {
                match severity(word, is_job_like, matches!(key, "phase" | "state" | "status")) {
                    Severity::Unrecognized if key == "health" => Severity::NotReady,
                    severity => severity,
                }
            }
            (None, Some(word)) if is_job_like && key == "result" && meaning(word) == Meaning::Error => Severity::Failed,
            (None, Some(word)) if is_readiness_key => {
                Some(severity(word, is_job_like, false)).filter(|severity| *severity != Severity::Unrecognized)?
            }
            (None, Some(_)) if ERROR_KEYS.contains(&key) => Severity::Degraded,
            _ => return None,
        };
        // A healthy component does not prove that the whole object is ready.
        let severity = if severity == Severity::Ready && path != "status" { Severity::LikelyReady } else { severity };
        let field = shown(&format!("{path}.{key}"), value);
        let shown = word.map_or_else(|| format!("{key} is {}", value.0), str::to_owned);
        let why = REASON_KEYS.iter().find_map(|key| holder.key(key).nonempty()).filter(|why| *why != shown);
        Some(Signal::new(severity, field, why.map_or(shown.clone(), |why| format!("{shown}: {why}"))))
    })
}

pub(super) fn severity(word: &str, is_job_like: bool, may_be_final: bool) -> Severity {
    match meaning(word) {
        Meaning::Error if is_job_like && may_be_final && !word.to_lowercase().ends_with("ing") => Severity::Failed,
        Meaning::Error => Severity::Degraded,
        Meaning::Paused if is_job_like && word.eq_ignore_ascii_case("stopped") => Severity::Degraded,
        Meaning::StepDone if TERMINATED_STATES.iter().any(|end| word.eq_ignore_ascii_case(end)) => Severity::Stuck,
        Meaning::Paused => Severity::Paused,
        // For a resource that does not run, such as a topic or a bucket, "created" is the final state.
        Meaning::Started if !is_job_like && word.eq_ignore_ascii_case("created") => Severity::LikelyReady,
        Meaning::InProgress | Meaning::Started => Severity::Reconciling,
        Meaning::Unready => Severity::NotReady,
        Meaning::Running if is_job_like => Severity::Running,
        Meaning::Healthy if is_job_like && word.eq_ignore_ascii_case("active") => Severity::Running,
        Meaning::Done if is_job_like => Severity::Succeeded,
        Meaning::Running | Meaning::Healthy | Meaning::Done => Severity::Ready,
        Meaning::StepDone => Severity::LikelyReady,
        Meaning::Unknown => Severity::Unrecognized,
    }
}

pub(super) fn replica_counts(object: &Object) -> Option<(Signal, Replicas)> {
    let number = |path: &str| object.at(path).int().map(|_| (path.to_owned(), object.at(path).count()));
    let in_status =
        |keys: &[&str]| keys.iter().filter_map(|key| number(&format!("status.{key}"))).min_by_key(|(_, count)| *count);
    let (wanted_path, wanted) = DESIRED_PATHS.into_iter().find_map(number)?;
    // Go omits a count of 0. Assume that only if nothing else in the status could report readiness.
    let has_other_signals =
        STATE_KEYS.iter().any(|key| object.at("status").key(key).exists()) || object.at("status.conditions").exists();
    let omitted = || {
        (!has_other_signals && DESIRED_PATHS[2..].iter().any(|path| object.at(path).exists()))
            .then(|| ("no ready count".to_owned(), 0))
    };
    let (ready_path, ready) = in_status(&READY_KEYS).or_else(omitted)?;
    let updated = in_status(&UPDATED_KEYS);
    let has_old_pods = updated.as_ref().is_some_and(|(_, updated)| object.at("status.replicas").count() > *updated);
    let (path, least) = updated.filter(|(_, updated)| *updated < ready).unwrap_or((ready_path, ready));
    let severity = if least < wanted || has_old_pods { Severity::NotReady } else { Severity::LikelyReady };
    let signal =
        Signal::new(severity, format!("{path} = {least}, and {wanted_path} = {wanted}"), "waiting for its replicas");
    Some((signal, Replicas { ready: least.min(wanted), wanted }))
}

pub(super) fn pause(object: &Object) -> Option<Signal> {
    let mut annotations = object.at("metadata.annotations").entries();
    let annotation = annotations
        .find(|(key, value)| PAUSE_ANNOTATION_SUFFIXES.iter().any(|end| key.ends_with(end)) && value.text() == "true")
        .map(|(key, _)| format!("the annotation {key}"));
    let mark = PAUSE_PATHS.into_iter().find(|path| object.at(path).is_true()).map(str::to_owned).or(annotation)?;
    Some(Signal::new(Severity::Paused, format!("{mark} = true"), mark))
}

/// By convention, a controller may signal success by observing the generation and reporting nothing abnormal.
pub(super) fn silent_success(object: &Object, is_job_like: bool) -> Option<Signal> {
    let status = object.at("status");
    let is_abnormal_if_true = |condition: Field<'_>| meaning(condition.key("type").text()).is_abnormal();
    let has_conditions = status.key("conditions").items().next().is_some();
    let has_a_state = STATE_KEYS.iter().any(|key| status.key(key).exists());
    let is_normal = status
        .key("conditions")
        .items()
        .all(|condition| is_abnormal_if_true(condition) && super::conditions::holds(condition) == Some(false));
    // As for a CronJob or an Ingress, there is no more to wait for than a first run or an address.
    let is_in_use =
        status.key("lastScheduleTime").exists() || status.at("loadBalancer.ingress").items().next().is_some();
    let is_seen = (observed_generation(status).is_some() || is_in_use) && !super::generation::is_behind(object, status);
    ((is_seen || has_conditions) && is_normal && !has_a_state && !is_job_like).then(|| {
        Signal::new(Severity::LikelyReady, "its controller has seen it, and reports nothing abnormal".to_owned(), "")
    })
}
