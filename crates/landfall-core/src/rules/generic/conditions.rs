//! Conditions, of either polarity.

use super::generation::{is_behind, observed_by};
use super::vocabulary::{Meaning, awaits_another_resource, meaning, of_a_message};
use super::{Sign, Tone};
use crate::field::Field;
use crate::object::Object;

/// These speak of the whole object. Any other speaks of a part, which may well be switched off.
const OF_THE_WHOLE: [&str; 16] = [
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
/// Of those, the ones that come last.
const CONCLUSIVE: [&str; 6] = ["Ready", "Available", "Healthy", "Programmed", "Succeeded", "Successful"];

/// The object's conditions by type. Where it has none, those that it has for each of its parents or parts.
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
    let mut conditions: Vec<_> =
        list.items().filter_map(|condition| Some((condition.key("type").nonempty()?, condition))).collect();
    conditions.sort_by_key(|(name, condition)| (*name, condition.key("lastTransitionTime").time()));
    conditions.chunk_by(|a, b| a.0 == b.0).filter_map(|same| same.last().copied()).collect()
}

/// The object's own conditions that are not of an earlier generation.
pub(in crate::rules) fn current_conditions(object: &Object) -> impl Iterator<Item = (&str, Field<'_>)> {
    latest_of_each_type(object.at("status.conditions"))
        .into_iter()
        .filter(|(_, condition)| is_current(object, *condition))
}

fn is_current(object: &Object, condition: Field<'_>) -> bool {
    !is_behind(object, if observed_by(condition).is_some() { condition } else { object.at("status") })
}

pub(super) fn holds(condition: Field<'_>) -> Option<bool> {
    let status = condition.key("status");
    status.0.as_bool().or_else(|| status.text().to_ascii_lowercase().parse().ok())
}

pub(super) fn signs(object: &Object, is_run: bool) -> Vec<Sign> {
    let is_confirmed =
        all(object).any(|(name, condition)| CONCLUSIVE.contains(&name) && holds(condition) == Some(true));
    let is_ready = current_conditions(object).any(|(name, _)| name == "Ready");
    let sign = |(name, condition): (&str, Field<'_>)| {
        let (reason, message) = (condition.key("reason").text(), condition.key("message").text());
        let status =
            condition.key("status").0.as_str().map_or_else(|| condition.key("status").0.to_string(), str::to_owned);
        let field = format!(
            "condition {name} = {status}{}",
            if reason.is_empty() { String::new() } else { format!(" ({reason})") }
        );
        if !is_current(object, condition) {
            // An operator need not touch a condition again that a change does not bear on.
            let is_awaited = name == "Ready" || OF_THE_WHOLE.contains(&name) && !is_ready;
            return is_awaited.then(|| {
                Sign::new(Tone::Working, format!("{field}, of an earlier generation"), "waiting for its controller")
            });
        }
        let words = [reason, message].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        let words = if words.is_empty() { format!("{name} is {status}") } else { words };
        Some(Sign::new(tone(name, condition, is_run, is_confirmed)?, field, words))
    };
    all(object).filter_map(sign).collect()
}

/// `is_confirmed` says that a condition of the whole object is true.
fn tone(name: &str, condition: Field<'_>, is_run: bool, is_confirmed: bool) -> Option<Tone> {
    let reason = condition.key("reason").text();
    let of_the_reason = meaning(reason);
    let why = match of_the_reason {
        _ if awaits_another_resource(condition.key("message").text()) => Meaning::Busy,
        known @ (Meaning::Trouble | Meaning::Paused | Meaning::Busy) => known,
        _ if of_a_message(condition.key("message").text()) == Meaning::Trouble => Meaning::Trouble,
        other => other,
    };
    let is_of_the_whole = OF_THE_WHOLE.contains(&name);
    let is_explained =
        !reason.is_empty() || !CONCLUSIVE.contains(&name) && condition.key("message").nonempty().is_some();
    let unmet = || match why {
        Meaning::Trouble if is_run && matches!(name, "Succeeded" | "Successful") => Some(Tone::Fatal),
        Meaning::Unknown if is_run && name == "Succeeded" && is_explained => Some(Tone::Fatal),
        Meaning::Trouble => Some(Tone::Trouble),
        Meaning::Paused if is_of_the_whole => Some(Tone::Paused),
        _ if !is_of_the_whole && is_confirmed => None,
        Meaning::Busy => Some(Tone::Busy),
        Meaning::Unknown if is_of_the_whole && is_explained => Some(Tone::Doubtful),
        _ => Some(Tone::Working),
    };
    match (meaning(name), holds(condition)) {
        (_, Some(true)) if name == "Stalled" || is_run && name == "Failed" => Some(Tone::Fatal),
        // What scales to zero is ready while it is idle.
        (_, Some(false)) if name == "Active" && is_confirmed && why != Meaning::Trouble => None,
        // It is how some operators tell of a deprecated field.
        (Meaning::Trouble, _) if name.contains("Warning") => None,
        (Meaning::Trouble, Some(true)) => Some(Tone::Trouble),
        (Meaning::Paused, Some(true)) => Some(Tone::Paused).filter(|_| !name.contains("Disabled")),
        // `PartiallyReady` is a step on the way, and may stay true after it.
        (Meaning::Unready, Some(true)) if name.starts_with("Partially") && is_confirmed && why != Meaning::Trouble => {
            None
        }
        (Meaning::Unready, Some(true)) => unmet().or(Some(Tone::Working)),
        (Meaning::Busy, _) if of_the_reason == Meaning::Paused => Some(Tone::Paused),
        // As a Deployment's, `Progressing` may stay true after the end.
        (Meaning::Busy, Some(true)) => {
            Some(Tone::Busy).filter(|_| !matches!(of_the_reason, Meaning::Good | Meaning::Done))
        }
        (Meaning::Busy, Some(false)) => {
            Some(Tone::Trouble).filter(|_| of_the_reason == Meaning::Trouble && name == "Progressing")
        }
        (Meaning::Running, Some(true)) => Some(if is_run { Tone::Running } else { Tone::Promising }),
        (Meaning::Done, Some(true)) if is_run && !name[1..].contains(char::is_uppercase) => {
            Some(if of_the_reason == Meaning::Trouble { Tone::Fatal } else { Tone::Done })
        }
        (Meaning::Good | Meaning::Done | Meaning::Achieved, Some(true)) if CONCLUSIVE.contains(&name) => {
            Some(Tone::Good)
        }
        (Meaning::Good | Meaning::Done | Meaning::Achieved, Some(true)) => Some(Tone::Promising),
        (Meaning::Good | Meaning::Done | Meaning::Achieved, Some(false)) => unmet(),
        (Meaning::Good | Meaning::Done | Meaning::Achieved, None) if is_of_the_whole || !is_confirmed => {
            Some(if why == Meaning::Trouble { Tone::Trouble } else { Tone::Working })
        }
        (Meaning::Unknown | Meaning::Begun, Some(false)) => {
            Some(Tone::Trouble).filter(|_| of_the_reason == Meaning::Trouble)
        }
        _ => None,
    }
}
