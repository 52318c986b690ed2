//! Classifies the words that operators use in phases, condition types and reasons.

const ERROR_PREFIXES: [&str; 45] = [
    "fatal",
    "exhaust",
    "incompatib",
    "refused",
    "oom",
    "killed",
    "evicted",
    "critical",
    "corrupt",
    "disconnected",
    "preempted",
    "fail",
    "err",
    "degrad",
    "invalid",
    "unhealthy",
    "reject",
    "denied",
    "crash",
    "abort",
    "cancel",
    "timeout",
    "timedout",
    "exceed",
    "unreachable",
    "broken",
    "warn",
    "violat",
    "conflict",
    "expired",
    "stalled",
    "stuck",
    "missing",
    "unable",
    "cannot",
    "insufficient",
    "unschedulable",
    "forbidden",
    "unauthorized",
    "unsupported",
    "unrecoverable",
    "fault",
    "inconclusive",
    "misconfigur",
    "problem",
];
const ERROR_WORDS: [&str; 8] = ["revoked", "impaired", "red", "down", "lost", "offline", "bad", "blocked"];
/// These are errors when negated: `NotFound`, `NonCompliant`.
const REQUIRED: [&str; 10] =
    ["found", "matching", "owned", "compliant", "valid", "healthy", "allowed", "permitted", "supported", "accepted"];
const PAUSED: [&str; 7] = ["paused", "suspended", "stopped", "hibernated", "halted", "disabled", "hibernating"];
const IN_PROGRESS: [&str; 8] = ["progress", "inprogress", "wait", "new", "init", "yellow", "unknown", "retry"];
/// Not ready as a state, but only advice beside a true `Ready` condition.
const ALERTS: [&str; 8] = ["drifted", "outdated", "stale", "throttled", "disrupted", "pressure", "orphan", "orphaned"];
/// A condition whose type ends in one of these is false on many healthy objects.
const OCCASIONAL: [&str; 7] = ["required", "detected", "enabled", "limited", "changed", "deleted", "deprecated"];
const UNREADY: [&str; 8] =
    ["partial", "partially", "unready", "unavailable", "notready", "inactive", "incomplete", "outofsync"];
/// These end in "ing", but do not mean work in progress.
const STEADY: [&str; 15] = [
    "streaming",
    "watching",
    "listening",
    "peering",
    "running",
    "serving",
    "binding",
    "mapping",
    "monitoring",
    "logging",
    "networking",
    "routing",
    "billing",
    "scaling",
    "string",
];
const STARTED: [&str; 9] =
    ["created", "submitted", "scheduled", "queued", "started", "requested", "admitted", "validated", "needed"];
const DONE: [&str; 8] =
    ["succeeded", "success", "successful", "successfully", "completed", "complete", "finished", "done"];
const HEALTHY: [&str; 33] = [
    "operational",
    "insync",
    "synchronized",
    "good",
    "alive",
    "steady",
    "listening",
    "resolved",
    "ready",
    "healthy",
    "available",
    "active",
    "bound",
    "green",
    "ok",
    "valid",
    "accepted",
    "synced",
    "established",
    "provisioned",
    "deployed",
    "installed",
    "applied",
    "reconciled",
    "online",
    "stable",
    "compliant",
    "programmed",
    "connected",
    "normal",
    "up",
    "uptodate",
    "serving",
];
/// A component that is off for such a reason is not awaited.
const OPTIONAL: [&str; 5] = ["required", "needed", "enabled", "applicable", "requested"];
const NEGATIONS: [&str; 4] = ["not", "non", "no", "never"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Error,
    Paused,
    InProgress,
    /// A negated positive word, such as `NotReady`.
    Unready,
    Running,
    Done,
    Healthy,
    /// An initial step is done, such as `Created`.
    Started,
    /// Any other word in the past tense.
    StepDone,
    Unknown,
}

impl Meaning {
    /// Whether a condition or a flag of this name is false on a healthy object.
    pub(super) fn is_abnormal(self) -> bool {
        matches!(self, Self::Error | Self::Paused | Self::InProgress | Self::Unready)
    }
}

/// Classifies a name like `ReconcileError`, `IN_PROGRESS` or `Cluster in healthy state` by its most severe word.
pub(super) fn meaning(name: &str) -> Meaning {
    let words = words_of(name);
    let Some(last) = words.last() else { return Meaning::Unknown };
    let is_after_negation = |index: usize| index > 0 && NEGATIONS.contains(&words[index - 1].as_str());
    let has = |is_one: &dyn Fn(&str) -> bool, is_negated: bool| {
        words.iter().enumerate().any(|(index, word)| is_one(word) && is_after_negation(index) == is_negated)
    };
    let any_of = |list: &[&str]| has(&|word| list.contains(&word), false);
    let is_work = |word: &str| {
        word.len() > 5 && word.ends_with("ing") && (!STEADY.contains(&word) || word == "scaling" && words.len() < 3)
    };
    let names_work = has(&is_work, false) || any_of(&IN_PROGRESS);
    let ends_in_a_result =
        words.len() > 1 && is_result(last) && !is_after_negation(words.len() - 1) && !is_waiting(&words);
    if has(&is_error, false)
        || words.ends_with(&["back", "off"].map(str::to_owned))
        || any_of(&["limit", "quota"]) && any_of(&["reached"])
        || has(&|word| REQUIRED.contains(&word), true)
    {
        Meaning::Error
    } else if any_of(&PAUSED) || words == ["unmanaged"] {
        Meaning::Paused
    } else if has(&is_error, true) && !names_work && !has(&|word| HEALTHY.contains(&word), true) {
        Meaning::Healthy
    } else if names_work && !ends_in_a_result {
        Meaning::InProgress
    } else if any_of(&UNREADY) || any_of(&ALERTS) || any_of(&NEGATIONS) {
        Meaning::Unready
    } else if any_of(&DONE) {
        Meaning::Done
    } else if any_of(&["running"]) {
        Meaning::Running
    } else if any_of(&HEALTHY) {
        Meaning::Healthy
    } else if any_of(&STARTED) {
        Meaning::Started
    } else if last.len() > 4 && last.ends_with("ed") {
        if last.starts_with("un") && last != "unchanged" { Meaning::Unready } else { Meaning::StepDone }
    } else {
        Meaning::Unknown
    }
}

/// Free text is searched only for unambiguous error words.
pub(super) fn message_meaning(message: &str) -> Meaning {
    let message = message[..message.floor_char_boundary(300)].to_lowercase();
    // A count of zero is not an error.
    let message =
        ["failed: 0", "errors: 0", " 0 failed", " 0 error"].iter().fold(message, |text, count| text.replace(count, ""));
    let is_error = ["failed", "error", "could not", "cannot ", "unable to", "denied"]
        .iter()
        .any(|phrase| message.contains(phrase));
    if is_error && !message.contains("no error") && !message.starts_with("waiting") {
        Meaning::Error
    } else {
        Meaning::Unknown
    }
}

/// Whether a message starts like "Creating the volume" or "Waiting for a leader".
pub(super) fn describes_work(message: &str) -> bool {
    words_of(message).first().is_some_and(|first| meaning(first) == Meaning::InProgress && first.ends_with("ing"))
}

/// Whether a reason says that a false condition is as it should be: `Disabled`, `NotRequired`, `AsExpected`.
pub(super) fn is_intended(reason: &str) -> bool {
    match words_of(reason).as_slice() {
        [.., last] if matches!(last.as_str(), "disabled" | "skipped") => true,
        [first, last] if first == "as" && last == "expected" => true,
        [first, .., last] if first == "no" => matches!(last.as_str(), "required" | "needed" | "requested"),
        [.., not, last] => not == "not" && OPTIONAL.contains(&last.as_str()),
        _ => false,
    }
}

pub(super) fn is_alert(name: &str) -> bool {
    words_of(name).iter().any(|word| ALERTS.contains(&word.as_str()))
}

pub(super) fn is_occasional(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| OCCASIONAL.contains(&last.as_str()))
}

/// Whether a reason says more than that something is absent.
pub(super) fn names_a_failure(reason: &str) -> bool {
    words_of(reason).iter().any(|word| is_error(word) && word != "missing")
}

/// Whether a condition's type names an ability, such as `Reachable`.
pub(super) fn is_ability(name: &str) -> bool {
    let is_one = |word: &String| word.len() > 6 && (word.ends_with("able") || word.ends_with("ible"));
    let is_negative = |word: &String| ["un", "in", "vulnerab"].iter().any(|start| word.starts_with(start));
    words_of(name).last().is_some_and(|last| is_one(last) && !is_negative(last))
}

/// Crossplane reports the wait for another resource as an error.
pub(super) fn awaits_another_resource(message: &str) -> bool {
    message.contains("referenced resource may not yet be ready")
}

/// A failover is normal operation for a database.
fn is_error(word: &str) -> bool {
    ERROR_PREFIXES.iter().any(|start| word.starts_with(start)) && word != "failover" || ERROR_WORDS.contains(&word)
}

/// `ProvisioningSucceeded` and `NewReplicaSetAvailable` end in a result, so they are not in progress.
fn is_result(word: &str) -> bool {
    HEALTHY.contains(&word) && word != "up" || DONE.contains(&word)
}

/// `WaitingForReady` is in progress, although it ends in a result.
fn is_waiting(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| matches!(word.as_str(), "waiting" | "wait" | "awaiting" | "pending" | "becoming" | "to" | "for"))
}

/// Splits CamelCase, snake_case or prose into lower-case words.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let name = &name[..name.floor_char_boundary(200)];
    let mut words = Vec::new();
    for run in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let letters = run.as_bytes();
        let starts_a_word = |at: &usize| {
            letters[*at].is_ascii_uppercase()
                && (letters[at - 1].is_ascii_lowercase() || letters.get(at + 1).is_some_and(u8::is_ascii_lowercase))
        };
        let mut start = 0;
        for end in (1..run.len()).filter(starts_a_word).chain([run.len()]) {
            words.push(run[std::mem::replace(&mut start, end)..end].to_ascii_lowercase());
        }
    }
    join_phrases(words)
}

/// `InSync` and `UpToDate` each mean one thing, however they are spelled.
fn join_phrases(mut words: Vec<String>) -> Vec<String> {
    for phrase in [&["in", "sync"][..], &["out", "of", "sync"], &["up", "to", "date"]] {
        if let Some(at) = words.windows(phrase.len()).position(|window| window == phrase) {
            words.splice(at..at + phrase.len(), [phrase.concat()]);
        }
    }
    words
}

#[cfg(test)]
#[test]
fn the_absence_of_errors_does_not_outweigh_the_other_words() {
    let meanings = ["NoErrors", "Provisioning, no errors", "NotReadyNoErrors"].map(meaning);
    assert!(meanings == [Meaning::Healthy, Meaning::InProgress, Meaning::Unready]);
}
