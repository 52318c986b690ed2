//! Evidence that is weaker than a state or a condition: the object's parts, pairs of counts, flags and prose.
//!
//! It can hold back an object that would be ready, and speak for one whose status says nothing else.

use super::fields::{self, STATE_KEYS};
use super::vocabulary::{Meaning, describes_work, meaning, message_meaning, words_of};
use super::{Severity, Signal};
use crate::field::Field;
use crate::object::Object;

/// A field with one of these words is not about the present.
const NOT_CURRENT: [&str; 9] =
    ["history", "last", "previous", "past", "recent", "events", "conditions", "next", "desired"];
/// An entry with a time of this kind records a run, which may have failed long ago.
const RUN_TIMES: [&str; 8] = ["start", "started", "finish", "finished", "completion", "completed", "end", "ended"];
const READY_COUNTS: [&str; 5] = ["ready", "available", "healthy", "running", "online"];
const POD_NOUNS: [&str; 5] = ["replicas", "pods", "instances", "nodes", "members"];
const WANTED_COUNTS: [&str; 3] = ["desired", "expected", "total"];
const MISSING_COUNTS: [&str; 5] = ["unavailable", "unready", "unhealthy", "failed", "failing"];
const SYNC_TIMES: [&str; 6] = ["sync", "synced", "resync", "applied", "success", "successful"];
/// Counts are compared in pairs, so this bounds the work.
const MAX_FIELDS: usize = 200;

/// `is_confirmed` means that a conclusive condition is true, and `is_stated` that it or a state field says ready.
pub(super) fn signals(object: &Object, is_confirmed: bool, is_stated: bool) -> Vec<Signal> {
    let status = object.at("status");
    let mut signals = Vec::new();
    for (key, value) in current_fields(status) {
        signals.extend(parts(key, value, is_confirmed, is_stated));
        if !is_confirmed {
            signals.extend(count([status, object.at("spec")], key, value).map(signal("status", key, value)));
        }
        if !is_stated {
            signals.extend(remark(key, value).map(signal("status", key, value)));
            let path = format!("status.{key}");
            signals.extend(fields::loose_errors(&path, value));
            for (inner, number) in current_fields(value) {
                signals.extend(count([value, Field::ABSENT], inner, number).map(signal(&path, inner, number)));
            }
        }
    }
    if !is_stated {
        signals.extend(fields::loose_errors("status", status).into_iter().chain(sync_time(status)));
    }
    signals
}

fn current_fields(holder: Field<'_>) -> impl Iterator<Item = (&str, Field<'_>)> {
    holder.entries().take(MAX_FIELDS).filter(|(key, _)| !has_word(key, &NOT_CURRENT))
}

fn has_word(key: &str, list: &[&str]) -> bool {
    words_of(key).iter().any(|word| list.contains(&word.as_str()))
}

fn signal(path: &str, key: &str, value: Field<'_>) -> impl FnOnce(Severity) -> Signal {
    move |severity| {
        let message = value.nonempty().map_or_else(|| format!("{key} is {}", value.0), str::to_owned);
        Signal::new(severity, fields::shown(&format!("{path}.{key}"), value), message)
    }
}

/// An operator that only copies an object elsewhere may record no more than when it did so.
fn sync_time(status: Field<'_>) -> Option<Signal> {
    let is_set = |value: Field<'_>| value.exists() && *value.0 != false && *value.0 != 0 && *value.0 != "";
    // The time may be that of an attempt, and a message would be about its result.
    let is_doubtful = |key| meaning(key) == Meaning::Error || has_word(key, &["attempt", "message", "reason"]);
    if status.entries().any(|(key, value)| is_doubtful(key) && is_set(value)) {
        return None;
    }
    let is_of_a_sync = |key| has_word(key, &SYNC_TIMES) && !has_word(key, &["next", "start", "started"]);
    let (key, _) = status.entries().find(|(key, value)| is_of_a_sync(key) && value.time().is_some())?;
    // The time is left out, since a status must stay the same for a while.
    Some(Signal::new(Severity::LikelyReady, format!("status.{key} is set"), ""))
}

/// The worst state in a list of members, targets or components.
fn parts(key: &str, list: Field<'_>, is_confirmed: bool, is_stated: bool) -> Option<Signal> {
    let is_a_run =
        |part: Field<'_>| part.entries().any(|(key, value)| value.time().is_some() && has_word(key, &RUN_TIMES));
    let state_of = |(index, part): (usize, Field<'_>)| {
        let signals = fields::of_part(&format!("status.{key}[{index}]"), part);
        signals.into_iter().max_by_key(|signal| signal.severity).filter(|_| !is_a_run(part))
    };
    let states: Vec<Option<Signal>> = list.items().enumerate().map(state_of).collect();
    let is_bad =
        |signal: &Signal| matches!(signal.severity, Severity::NotReady | Severity::Reconciling | Severity::Degraded);
    if states.iter().all(|state| state.as_ref().is_some_and(|signal| signal.severity == Severity::LikelyReady)) {
        return states.into_iter().next().flatten();
    }
    // An operator that says "ready" may do without some of the parts, but hardly without all.
    let are_all_bad = states.iter().all(|state| state.as_ref().is_some_and(is_bad));
    let worst = states.into_iter().flatten().filter(is_bad).max_by_key(|signal| signal.severity)?;
    (are_all_bad || !is_stated || !is_confirmed && worst.severity == Severity::Degraded).then_some(worst)
}

/// Compares a count like `readyMembers` with `members` or `desiredMembers`, or reads one like `2/3`.
fn count(holders: [Field<'_>; 2], key: &str, value: Field<'_>) -> Option<Severity> {
    // `availableAddresses` and `runningJobs` measure use, not health.
    if !has_word(key, &["ready", "healthy"]) && !has_word(key, &POD_NOUNS) {
        return None;
    }
    let (ready, wanted) = fields::fraction(value.text()).or_else(|| {
        let (ready, words) = (value.int()?, words_of(key));
        let at = words.iter().position(|word| READY_COUNTS.contains(&word.as_str()))?;
        let noun = [&words[..at], &words[at + 1..]].concat();
        let is_wanted = |(key, _): &(&str, Field<'_>)| {
            let mut words = words_of(key);
            words.retain(|word| !WANTED_COUNTS.contains(&word.as_str()));
            words == noun
        };
        let candidates = holders.into_iter().flat_map(|holder| holder.entries().take(MAX_FIELDS));
        Some((ready, candidates.filter(is_wanted).filter_map(|(_, wanted)| wanted.int()).max()?))
    })?;
    // A total of zero may only mean that nothing has been created yet.
    (wanted > 0).then_some(if ready < wanted { Severity::NotReady } else { Severity::LikelyReady })
}

/// An error text, a flag or a count that reports trouble, or a message in place of a state.
fn remark(key: &str, value: Field<'_>) -> Option<Severity> {
    let has = |list: &[&str]| has_word(key, list);
    if value.is_true() {
        return match meaning(key) {
            Meaning::Error => Some(Severity::Degraded),
            // In a longer name, a word in "-ing" is often a feature.
            Meaning::InProgress if words_of(key).len() > 1 && !has(&["progress", "pending"]) => None,
            Meaning::InProgress | Meaning::Unready => Some(Severity::NotReady),
            _ => None,
        };
    }
    if value.count() > 0 {
        return (has(&MISSING_COUNTS) && !has(&["max", "limit", "total"])).then_some(Severity::NotReady);
    }
    let text = value.nonempty().filter(|_| value.time().is_none())?;
    if has(&["error", "failure"]) && !has(&STATE_KEYS) && !has(&["policy"]) {
        return Some(Severity::Degraded).filter(|_| !matches!(text.to_lowercase().as_str(), "none" | "false" | "0"));
    }
    match key {
        "message" | "reason" if message_meaning(text) == Meaning::Error => Some(Severity::Degraded),
        "message" | "reason" if describes_work(text) => Some(Severity::NotReady),
        "message" | "reason" if meaning(text) == Meaning::Done => Some(Severity::LikelyReady),
        _ => None,
    }
}
