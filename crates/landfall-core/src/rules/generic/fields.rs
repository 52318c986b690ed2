//! The signs other than conditions: words for the state, counts of replicas, and marks of a pause.

use super::generation::observed_by;
use super::vocabulary::{Meaning, meaning};
use super::{Sign, Tone};
use crate::field::Field;
use crate::object::Object;
use crate::status::Replicas;

const OF_THE_STATE: [&str; 4] = ["phase", "state", "status", "health"];
const OF_AN_ERROR: [&str; 5] = ["error", "errors", "errorMessage", "failureMessage", "failureReason"];
const OF_A_REASON: [&str; 6] = ["message", "errorMessage", "error", "phaseReason", "reason", "description"];
/// A field that starts so is about another time, or about what is wanted.
const OF_ANOTHER_TIME: [&str; 5] = ["desired", "target", "last", "previous", "next"];
/// As the name of a condition these may be about a part, and be good news.
const OF_AN_END: [&str; 6] = ["terminated", "deleted", "removed", "destroyed", "exited", "closed"];
const WANTED: [&str; 7] = [
    "spec.replicas",
    "spec.instances",
    "status.desiredNumberScheduled",
    "status.desiredReplicas",
    "status.expectedNodes",
    "status.replicas",
    "status.instances",
];
const READY: [&str; 6] =
    ["availableReplicas", "readyReplicas", "readyInstances", "numberAvailable", "numberReady", "availableNodes"];
const UPDATED: [&str; 3] = ["updatedReplicas", "updatedNumberScheduled", "upToDateReplicas"];
const PAUSES: [&str; 6] = [
    "spec.suspend",
    "spec.suspended",
    "spec.paused",
    "spec.pause",
    "spec.updateStrategy.paused",
    "spec.updateStrategy.rollingUpdate.paused",
];
const PAUSING_ANNOTATIONS: [&str; 2] = ["/paused", "/pause-reconciliation"];
const DEEPEST: usize = 2;

/// The words for the state. Those of its parts count only where the object has no word or condition of its own.
pub(super) fn states(object: &Object, is_run: bool, has_conditions: bool) -> Vec<Sign> {
    let mut level = vec![("status".to_owned(), object.at("status"))];
    for _ in 0..=DEEPEST {
        let signs = |is_loose| {
            level.iter().flat_map(|(path, holder)| in_one(path, *holder, is_run, is_loose)).collect::<Vec<_>>()
        };
        match signs(false) {
            signs if has_conditions || !signs.is_empty() => return signs,
            _ if let loose @ [_, ..] = signs(true).as_mut_slice() => {
                return loose.iter_mut().map(Sign::weakened).collect();
            }
            _ => {}
        }
        let parts = level
            .iter()
            .flat_map(|(path, holder)| holder.entries().map(move |(key, part)| (format!("{path}.{key}"), part)));
        level = parts.filter(|(_, part)| part.0.is_object()).collect();
    }
    Vec::new()
}

/// `is_loose` takes any key that ends like one of the usual.
fn in_one<'a>(path: &'a str, holder: Field<'a>, is_run: bool, is_loose: bool) -> impl Iterator<Item = Sign> + 'a {
    holder.entries().filter_map(move |(key, value)| {
        let lower = key.to_lowercase();
        let is_about_now = !OF_ANOTHER_TIME.iter().any(|start| lower.starts_with(start));
        let is_usual =
            OF_THE_STATE.iter().any(|usual| key == *usual || is_loose && is_about_now && lower.ends_with(usual));
        let is_a_quality =
            key == lower && meaning(key) == Meaning::Good && (is_loose || matches!(key, "ready" | "healthy"))
                || value.0.is_boolean() && (key.starts_with("readyTo") || matches!(key, "isReady" | "isHealthy"));
        let word = value.nonempty().or_else(|| value.key("status").nonempty().filter(|_| key == "health"));
        let word = word.or_else(|| value.items().next()?.nonempty().filter(|_| key == "errors"));
        let word = word.or_else(|| value.key("message").nonempty().filter(|_| OF_AN_ERROR.contains(&key)));
        let tone = match (value.0.as_bool().or_else(|| word?.to_lowercase().parse().ok()), word) {
            (Some(holds), _) if is_a_quality => {
                if holds {
                    Tone::Good
                } else {
                    Tone::Working
                }
            }
            (None, Some(word)) if is_usual => match tone(word, is_run, matches!(key, "phase" | "state" | "status")) {
                Tone::Obscure if key == "health" => Tone::Working,
                tone => tone,
            },
            (None, Some(word)) if is_run && key == "result" && meaning(word) == Meaning::Trouble => Tone::Fatal,
            (None, Some(word)) if is_a_quality => {
                Some(tone(word, is_run, false)).filter(|tone| *tone != Tone::Obscure)?
            }
            (None, Some(_)) if OF_AN_ERROR.contains(&key) => Tone::Trouble,
            _ => return None,
        };
        // A part that is well says less than the whole would.
        let tone = if tone == Tone::Good && path != "status" { Tone::Promising } else { tone };
        let shown = word.map_or_else(|| format!("{key} is {}", value.0), str::to_owned);
        let why = OF_A_REASON.iter().find_map(|key| holder.key(key).nonempty()).filter(|why| *why != shown);
        let field = format!("{path}.{key} = {}", crate::wording::cut(&value.0.to_string(), 160));
        Some(Sign::new(tone, field, why.map_or(shown.clone(), |why| format!("{shown}: {why}"))))
    })
}

fn tone(word: &str, is_run: bool, may_end: bool) -> Tone {
    match meaning(word) {
        Meaning::Trouble if is_run && may_end && !word.to_lowercase().ends_with("ing") => Tone::Fatal,
        Meaning::Trouble => Tone::Trouble,
        Meaning::Paused if is_run && word.eq_ignore_ascii_case("stopped") => Tone::Trouble,
        Meaning::Achieved if OF_AN_END.iter().any(|end| word.eq_ignore_ascii_case(end)) => Tone::Doubtful,
        Meaning::Paused => Tone::Paused,
        // For what does not run, such as a topic or a bucket, that is the last step.
        Meaning::Begun if !is_run && word.eq_ignore_ascii_case("created") => Tone::Promising,
        Meaning::Busy | Meaning::Begun => Tone::Busy,
        Meaning::Unready => Tone::Working,
        Meaning::Running if is_run => Tone::Running,
        Meaning::Good if is_run && word.eq_ignore_ascii_case("active") => Tone::Running,
        Meaning::Done if is_run => Tone::Done,
        Meaning::Running | Meaning::Good | Meaning::Done => Tone::Good,
        Meaning::Achieved => Tone::Promising,
        Meaning::Unknown => Tone::Obscure,
    }
}

impl Sign {
    fn weakened(&mut self) -> Self {
        let tone = if self.tone == Tone::Good { Tone::Promising } else { self.tone };
        Self::new(tone, std::mem::take(&mut self.field), std::mem::take(&mut self.words))
    }
}

/// `is_ready` says that the object has a condition that is worth more than a count that is left out.
pub(super) fn counts(object: &Object, is_ready: bool) -> Option<(Sign, Replicas)> {
    let number = |path: &str| object.at(path).int().map(|_| (path.to_owned(), object.at(path).count()));
    let in_status =
        |keys: &[&str]| keys.iter().filter_map(|key| number(&format!("status.{key}"))).min_by_key(|(_, count)| *count);
    let (wanted_path, wanted) = WANTED.into_iter().find_map(number)?;
    // Go leaves a count of 0 out. That is only assumed where nothing else could say that the object is ready.
    let has_other_words = is_ready
        || OF_THE_STATE.iter().any(|key| object.at("status").key(key).exists())
        || object.at("status.conditions").exists();
    let omitted = || {
        (!has_other_words && WANTED[2..].iter().any(|path| object.at(path).exists()))
            .then(|| ("no ready count".to_owned(), 0))
    };
    let (ready_path, ready) = in_status(&READY).or_else(omitted)?;
    let (path, least) = in_status(&UPDATED).filter(|(_, updated)| *updated < ready).unwrap_or((ready_path, ready));
    let has_old_pods = in_status(&UPDATED).is_some_and(|(_, updated)| object.at("status.replicas").count() > updated);
    let tone = if least < wanted || has_old_pods { Tone::Working } else { Tone::Promising };
    let sign = Sign::new(tone, format!("{path} = {least}, and {wanted_path} = {wanted}"), "waiting for its replicas");
    Some((sign, Replicas { ready: least.min(wanted), wanted }))
}

pub(super) fn pause(object: &Object) -> Option<Sign> {
    let mut annotations = object.at("metadata.annotations").entries();
    let annotation = annotations
        .find(|(key, value)| PAUSING_ANNOTATIONS.iter().any(|end| key.ends_with(end)) && value.text() == "true")
        .map(|(key, _)| format!("the annotation {key}"));
    let mark = PAUSES.into_iter().find(|path| object.at(path).is_true()).map(str::to_owned).or(annotation)?;
    Some(Sign::new(Tone::Paused, format!("{mark} = true"), mark))
}

/// The conventions let a controller show success by observing the generation and reporting nothing abnormal.
pub(super) fn silent_success(object: &Object, is_run: bool) -> Option<Sign> {
    let status = object.at("status");
    let is_abnormal_if_true =
        |condition: Field<'_>| matches!(meaning(condition.key("type").text()), Meaning::Trouble | Meaning::Busy);
    let has_conditions = status.key("conditions").items().next().is_some();
    let is_observed = observed_by(status).is_some() && !super::generation::is_behind(object, status);
    let has_a_state = OF_THE_STATE.iter().any(|key| status.key(key).exists());
    let is_calm = status
        .key("conditions")
        .items()
        .all(|condition| is_abnormal_if_true(condition) && super::conditions::holds(condition) == Some(false));
    ((is_observed || has_conditions) && is_calm && !has_a_state && !is_run)
        .then(|| Sign::new(Tone::Promising, "its controller has answered, and reports nothing abnormal".to_owned(), ""))
}
