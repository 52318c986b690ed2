//! What operators mean by the words in their phases, condition types and reasons.

/// The starts of words.
const TROUBLE: [&str; 41] = [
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
const TROUBLE_EXACTLY: [&str; 6] = ["red", "down", "lost", "offline", "bad", "blocked"];
/// These are trouble where they are denied: `NotFound`, `NonCompliant`.
const NEEDED: [&str; 10] =
    ["found", "matching", "owned", "compliant", "valid", "healthy", "allowed", "permitted", "supported", "accepted"];
const PAUSED: [&str; 7] = ["paused", "suspended", "stopped", "hibernated", "halted", "disabled", "hibernating"];
const BUSY: [&str; 8] = ["progress", "inprogress", "wait", "new", "init", "yellow", "unknown", "retry"];
const UNREADY: [&str; 8] =
    ["partial", "partially", "unready", "unavailable", "notready", "inactive", "incomplete", "outofsync"];
/// These end in "ing", and describe no work.
const STEADY: [&str; 11] = [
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
const BEGUN: [&str; 9] =
    ["created", "submitted", "scheduled", "queued", "started", "requested", "admitted", "validated", "needed"];
const DONE: [&str; 8] =
    ["succeeded", "success", "successful", "successfully", "completed", "complete", "finished", "done"];
const GOOD: [&str; 26] = [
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
const DENIALS: [&str; 4] = ["not", "non", "no", "never"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Trouble,
    Paused,
    /// Work is going on.
    Busy,
    /// Something good is denied, with no reason.
    Unready,
    Running,
    Done,
    Good,
    /// A first step has been taken.
    Begun,
    /// Some other step has been taken.
    Achieved,
    Unknown,
}

/// The meaning of a name such as `ReconcileError`, `IN_PROGRESS` or `Cluster in healthy state`. The gravest word counts.
pub(super) fn meaning(name: &str) -> Meaning {
    let words = words_of(name);
    if words.is_empty() {
        return Meaning::Unknown;
    }
    let after_denial = |index: usize| index > 0 && DENIALS.contains(&words[index - 1].as_str());
    let has = |is_one: &dyn Fn(&str) -> bool, is_denied: bool| {
        words.iter().enumerate().any(|(index, word)| is_one(word) && after_denial(index) == is_denied)
    };
    let any_of = |list: &[&str]| has(&|word| list.contains(&word), false);
    let is_work = |word: &str| {
        word.len() > 5 && word.ends_with("ing") && (!STEADY.contains(&word) || word == "scaling" && words.len() < 3)
    };
    if has(&is_trouble, false)
        || words.ends_with(&["back", "off"].map(str::to_owned))
        || has(&|word| NEEDED.contains(&word), true)
    {
        Meaning::Trouble
    } else if any_of(&PAUSED) || words == ["unmanaged"] {
        Meaning::Paused
    } else if has(&is_trouble, true) {
        Meaning::Good
    } else if (has(&is_work, false) || any_of(&BUSY))
        && !words.last().is_some_and(|last| {
            words.len() > 1 && is_an_end(last) && !after_denial(words.len() - 1) && !starts_work(&words)
        })
    {
        Meaning::Busy
    } else if any_of(&UNREADY) || any_of(&DENIALS) {
        Meaning::Unready
    } else if any_of(&DONE) {
        Meaning::Done
    } else if any_of(&["running"]) {
        Meaning::Running
    } else if any_of(&GOOD) {
        Meaning::Good
    } else if any_of(&BEGUN) {
        Meaning::Begun
    } else if words.last().is_some_and(|last| last.len() > 4 && last.ends_with("ed")) {
        if words.last().is_some_and(|last| last.starts_with("un") && last != "unchanged") {
            Meaning::Unready
        } else {
            Meaning::Achieved
        }
    } else {
        Meaning::Unknown
    }
}

/// Prose is only searched for the plainest words of trouble.
pub(super) fn of_a_message(message: &str) -> Meaning {
    let message = message[..message.floor_char_boundary(300)].to_lowercase();
    // A count of none is no trouble.
    let message =
        ["failed: 0", "errors: 0", " 0 failed", " 0 error"].iter().fold(message, |text, count| text.replace(count, ""));
    let is_trouble = ["failed", "error", "could not", "cannot ", "unable to", "denied"]
        .iter()
        .any(|phrase| message.contains(phrase));
    if is_trouble && !message.contains("no error") && !message.starts_with("waiting") {
        Meaning::Trouble
    } else {
        Meaning::Unknown
    }
}

/// Crossplane reports the wait for another resource as an error.
pub(super) fn awaits_another_resource(message: &str) -> bool {
    message.contains("referenced resource may not yet be ready")
}

/// A failover is a database's ordinary work.
fn is_trouble(word: &str) -> bool {
    TROUBLE.iter().any(|start| word.starts_with(start)) && word != "failover" || TROUBLE_EXACTLY.contains(&word)
}

/// `ProvisioningSucceeded` and `NewReplicaSetAvailable` are no work in progress.
fn is_an_end(word: &str) -> bool {
    GOOD.contains(&word) && word != "up" || DONE.contains(&word)
}

/// But `WaitingForReady` is.
fn starts_work(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| matches!(word.as_str(), "waiting" | "wait" | "awaiting" | "pending" | "becoming" | "to" | "for"))
}

/// The words of a name in any of the usual cases, in lower case.
fn words_of(name: &str) -> Vec<String> {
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
    words
}
