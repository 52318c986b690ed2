//! Signals from status conditions, both normal-true and abnormal-true.

use super::generation::{is_behind, observed_generation};
use super::vocabulary::{
    Meaning, awaits_another_resource, describes_work, is_ability, is_alert, is_intended, is_occasional, meaning,
    message_meaning, names_a_failure,
};
use super::{Severity, Signal};
use crate::field::Field;
use crate::object::Object;

/// Conditions about the whole object. Any other is about a component, which may be disabled.
const OVERALL: [&str; 16] = [
    "Ready",
    "Available",
    "Healthy",
    "Synced",
    "Accepted",
    "Programmed",
    "Valid",
    "Reconciled",
    "Succeeded",
    "Successful",
    "Installed",
    "Deployed",
    "Established",
    "Active",
    "Compliant",
    "Applied",
];
/// The overall conditions that become true last.
const CONCLUSIVE: [&str; 6] = ["Ready", "Available", "Healthy", "Programmed", "Succeeded", "Successful"];

/// The object's conditions by type. If it has none, those nested one level down, such as a route's per-parent ones.
pub(super) fn all(object: &Object) -> impl Iterator<Item = (&str, Field<'_>)> {
    let own = object.at("status.conditions");
    let parts = object
        .at("status")
        .entries()
        .flat_map(|(_, part)| part.items().chain([part]))
        .filter(move |_| own.items().next().is_none());
    let lists = [own].into_iter().chain(parts.map(|part| part.key("conditions")));
    lists.flat_map(latest_of_each_type)
}

/// Some operators keep every transition in the list.
fn latest_of_each_type(list: Field<'_>) -> Vec<(&str, Field<'_>)> {
    let listed = list.items().filter_map(|condition| Some((condition.key("type").nonempty()?, condition)));
    // Others keep a map by type.
    let mapped = list.entries().filter(|(_, condition)| condition.key("status").exists());
    let mut conditions: Vec<_> = listed.chain(mapped).collect();
    conditions.sort_by_key(|(name, condition)| (*name, condition.key("lastTransitionTime").time()));
    conditions.chunk_by(|a, b| a.0 == b.0).filter_map(|same| same.last().copied()).collect()
}

/// The top-level conditions, except those of an earlier generation.
pub(in crate::rules) fn current_conditions(object: &Object) -> impl Iterator<Item = (&str, Field<'_>)> {
    latest_of_each_type(object.at("status.conditions"))
        .into_iter()
        .filter(|(_, condition)| is_current(object, *condition))
}

fn is_current(object: &Object, condition: Field<'_>) -> bool {
    !is_behind(object, if observed_generation(condition).is_some() { condition } else { object.at("status") })
}

pub(super) fn holds(condition: Field<'_>) -> Option<bool> {
    let status = condition.key("status");
    status.0.as_bool().or_else(|| status.text().to_ascii_lowercase().parse().ok())
}

/// Whether a condition that gives no signal may well be bad.
pub(super) fn has_unexplained(object: &Object) -> bool {
    all(object).any(|(name, condition)| match meaning(name) {
        Meaning::Unknown => true,
        Meaning::Started | Meaning::Running => holds(condition) != Some(true),
        _ => false,
    })
}

pub(super) fn signals(object: &Object, is_job_like: bool) -> Vec<Signal> {
    let is_confirmed =
        all(object).any(|(name, condition)| CONCLUSIVE.contains(&name) && holds(condition) == Some(true));
    let has_ready_condition = current_conditions(object).any(|(name, _)| name == "Ready");
    let signal = |(name, condition): (&str, Field<'_>)| {
        let (reason, message) = (condition.key("reason").text(), condition.key("message").text());
        let status =
            condition.key("status").0.as_str().map_or_else(|| condition.key("status").0.to_string(), str::to_owned);
        let in_brackets = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        let field = format!("condition {name} = {status}{in_brackets}");
        if !is_current(object, condition) {
            // An operator need not update a condition that a change does not affect.
            let is_awaited = name == "Ready" || OVERALL.contains(&name) && !has_ready_condition;
            let field = format!("{field}, of an earlier generation");
            return is_awaited.then(|| Signal::new(Severity::NotReady, field, "waiting for its controller"));
        }
        let text = [reason, message].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        let text = if text.is_empty() { format!("{name} is {status}") } else { text };
        Some(Signal::new(severity(name, condition, is_job_like, is_confirmed)?, field, text))
    };
    all(object).filter_map(signal).collect()
}

/// `is_confirmed` means that a conclusive condition is true.
fn severity(name: &str, condition: Field<'_>, is_job_like: bool, is_confirmed: bool) -> Option<Severity> {
    let reason = condition.key("reason").text();
    let reason_meaning = meaning(reason);
    let why = match reason_meaning {
        _ if awaits_another_resource(condition.key("message").text()) => Meaning::InProgress,
        known @ (Meaning::Error | Meaning::Paused | Meaning::InProgress) => known,
        _ if message_meaning(condition.key("message").text()) == Meaning::Error => Meaning::Error,
        other => other,
    };
    let is_overall = OVERALL.contains(&name);
    let is_explained =
        !reason.is_empty() || !CONCLUSIVE.contains(&name) && condition.key("message").nonempty().is_some();
    let unmet = || match why {
        Meaning::Error if is_job_like && matches!(name, "Succeeded" | "Successful") => Some(Severity::Failed),
        Meaning::Unknown if is_job_like && name == "Succeeded" && is_explained => Some(Severity::Failed),
        Meaning::Error => Some(Severity::Degraded),
        Meaning::Paused if is_overall => Some(Severity::Paused),
        _ if !is_overall && (is_confirmed || is_intended(reason)) => None,
        Meaning::InProgress => Some(Severity::Reconciling),
        Meaning::Unknown if is_overall && is_explained => Some(Severity::Stuck),
        _ => Some(Severity::NotReady),
    };
    // A minor condition can be true while its own words say that the work goes on, or has failed.
    let met = || match reason_meaning {
        _ if is_confirmed || is_job_like => Severity::LikelyReady,
        Meaning::Error => Severity::Degraded,
        Meaning::InProgress => Severity::NotReady,
        Meaning::Running | Meaning::Unknown if describes_work(condition.key("message").text()) => Severity::NotReady,
        _ => Severity::LikelyReady,
    };
    match (meaning(name), holds(condition)) {
        (_, Some(true)) if name == "Stalled" || is_job_like && name == "Failed" => Some(Severity::Failed),
        // An object that scales to zero is ready while idle.
        (_, Some(false)) if name == "Active" && is_confirmed && why != Meaning::Error => None,
        // Some operators report deprecated fields this way.
        (Meaning::Error, _) if name.contains("Warning") => None,
        (Meaning::Error, Some(true)) => Some(Severity::Degraded),
        (Meaning::Unready, Some(true)) if is_confirmed && is_alert(name) && why != Meaning::Error => None,
        (Meaning::StepDone, Some(false)) if is_occasional(name) && why != Meaning::Error => None,
        (Meaning::Paused, Some(true)) => Some(Severity::Paused).filter(|_| !name.contains("Disabled")),
        // `PartiallyReady` is an intermediate step, and may stay true afterwards.
        (Meaning::Unready, Some(true)) if name.starts_with("Partially") && is_confirmed && why != Meaning::Error => {
            None
        }
        (Meaning::Unready, Some(true)) => unmet().or(Some(Severity::NotReady)),
        (Meaning::InProgress, _) if reason_meaning == Meaning::Paused => Some(Severity::Paused),
        // As on a Deployment, `Progressing` may stay true after the rollout.
        (Meaning::InProgress, Some(true)) => {
            Some(Severity::Reconciling).filter(|_| !matches!(reason_meaning, Meaning::Healthy | Meaning::Done))
        }
        (Meaning::InProgress, Some(false)) => {
            Some(Severity::Degraded).filter(|_| reason_meaning == Meaning::Error && name == "Progressing")
        }
        (Meaning::Running, Some(true)) => Some(if is_job_like { Severity::Running } else { met() }),
        (Meaning::Running, Some(false)) if name == "Running" && !is_job_like => unmet(),
        (Meaning::Done, Some(true)) if is_job_like && !name.chars().skip(1).any(char::is_uppercase) => {
            Some(if reason_meaning == Meaning::Error { Severity::Failed } else { Severity::Succeeded })
        }
        (Meaning::Healthy | Meaning::Done | Meaning::StepDone, Some(true)) if CONCLUSIVE.contains(&name) => {
            Some(Severity::Ready)
        }
        (Meaning::Healthy | Meaning::Done | Meaning::StepDone, Some(true)) => Some(met()),
        (Meaning::Healthy | Meaning::Done | Meaning::StepDone, Some(false)) => unmet(),
        (Meaning::Healthy | Meaning::Done | Meaning::StepDone, None) if is_overall || !is_confirmed => {
            // `Unknown` means that the work goes on, so something that is missing may yet come.
            let has_failed = why == Meaning::Error && names_a_failure(reason);
            Some(if has_failed { Severity::Degraded } else { Severity::NotReady })
        }
        (Meaning::Unknown, Some(false)) if is_ability(name) && !is_confirmed && reason_meaning != Meaning::Error => {
            (!is_intended(reason)).then_some(Severity::NotReady)
        }
        (Meaning::Unknown, Some(true)) if !is_job_like => {
            let is_good = is_ability(name) || matches!(reason_meaning, Meaning::Healthy | Meaning::Done);
            (is_good || reason_meaning == Meaning::Error).then(met)
        }
        (Meaning::Unknown | Meaning::Started, Some(false)) => {
            Some(Severity::Degraded).filter(|_| reason_meaning == Meaning::Error)
        }
        _ => None,
    }
}
