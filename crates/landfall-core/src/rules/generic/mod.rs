//! The rule for kinds that nobody has described: each part of the status is a sign, and the gravest sign decides.
//!
//! So where the signs are mixed, the answer is never "ready".

mod conditions;
mod fields;
mod generation;
mod vocabulary;

pub(super) use self::conditions::current_conditions;
pub(crate) use self::generation::{Currency, is_behind_its_source, template_source};
pub(super) use self::generation::{currency, without_lagging_generation};
use super::Reading;
use crate::object::Object;
use crate::status::State;

/// The ends of the names of kinds that run to an end, so that "running" is not yet success and "failed" is for good.
const OF_A_RUN: [&str; 14] = [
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

/// What a part of the status says, from the slightest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tone {
    /// Something has gone well, which need not be all.
    Promising,
    /// There is a word on the state that cannot be read.
    Obscure,
    Good,
    /// A run is under way.
    Running,
    /// Something is not ready, and is not said to be in trouble.
    Working,
    /// Something is not ready, for a reason that is not known to pass.
    Doubtful,
    /// The operator says that it is at work.
    Busy,
    /// A run has succeeded, whatever is left over from its earlier steps.
    Done,
    Trouble,
    Fatal,
    Paused,
}

struct Sign {
    tone: Tone,
    /// The field with its value.
    field: String,
    /// The operator's words.
    words: String,
}

impl Sign {
    fn new(tone: Tone, field: String, words: impl Into<String>) -> Self {
        Self { tone, field, words: words.into() }
    }
}

pub(super) fn read(object: &Object) -> Reading {
    let kind = object.kind();
    let is_run = OF_A_RUN.iter().any(|end| kind.ends_with(end))
        && !["Cron", "Schedule", "Scaled"].iter().any(|word| kind.contains(word));
    let mut signs = conditions::signs(object, is_run);
    let is_confirmed = signs.iter().any(|sign| sign.tone == Tone::Good);
    let is_ready = current_conditions(object)
        .any(|(name, condition)| name == "Ready" && conditions::holds(condition) == Some(true));
    let mut replicas = None;
    if !generation::is_behind(object, object.at("status")) {
        signs.extend(fields::states(object, is_run, !signs.is_empty()));
        let counted = fields::counts(object, is_ready).filter(|_| !is_run);
        replicas = counted.as_ref().map(|(_, replicas)| *replicas);
        signs.extend(counted.map(|(sign, _)| sign));
    }
    signs.extend(fields::pause(object));
    if is_run && signs.iter().any(|sign| sign.tone == Tone::Fatal) {
        signs.retain(|sign| sign.tone != Tone::Paused);
    }
    signs.extend(signs.is_empty().then(|| fields::silent_success(object, is_run)).flatten());

    let Some(tone) = signs.iter().map(|sign| sign.tone).max() else {
        let fields = vec!["nothing in its status says how it stands".to_owned()];
        return Reading { is_blank: true, fields, ..Reading::of(State::Progressing) };
    };
    let state = match tone {
        Tone::Promising if is_run => State::Progressing,
        Tone::Promising | Tone::Good => State::Ready,
        Tone::Obscure | Tone::Running | Tone::Working | Tone::Busy => State::Progressing,
        Tone::Done => State::Succeeded,
        Tone::Doubtful | Tone::Trouble => State::Degraded,
        Tone::Fatal => State::Failed,
        Tone::Paused => State::Suspended,
    };
    signs.sort_by_key(|sign| std::cmp::Reverse(sign.tone));
    let deciding = || signs.iter().filter(|sign| sign.tone == tone).map(|sign| sign.words.as_str());
    let words = deciding().max_by_key(|words| words.len()).unwrap_or_default();
    Reading {
        state,
        is_running: signs.iter().any(|sign| sign.tone == Tone::Running) && state == State::Progressing,
        is_weak: tone == Tone::Promising,
        is_a_bare_word: !is_confirmed,
        is_blank: tone == Tone::Obscure,
        message: words.to_owned(),
        summary: if state == State::Progressing { words.to_owned() } else { String::new() },
        replicas,
        fields: signs.iter().map(|sign| format!("{}: {}", sign.field, sign.tone.meaning())).collect(),
    }
}

impl Tone {
    fn meaning(self) -> &'static str {
        match self {
            Self::Promising => "a good sign",
            Self::Obscure => "not a word that is known",
            Self::Good => "ready",
            Self::Running => "running",
            Self::Working => "not ready yet",
            Self::Doubtful => "not ready, and no work in progress",
            Self::Busy => "at work",
            Self::Done => "succeeded",
            Self::Trouble => "trouble",
            Self::Fatal => "failed for good",
            Self::Paused => "paused",
        }
    }
}

/// Whether the object's own specification or annotations pause it.
pub(crate) fn is_marked_as_paused(object: &Object) -> bool {
    fields::pause(object).is_some()
}
