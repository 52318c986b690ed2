//! Trouble as the judge sees it: one pod at a time, before patience is weighed.

use jiff::Timestamp;

use crate::object::{Object, ObjectRef};
use crate::status::CauseCode;

/// Trouble with one pod, or with the object itself. Findings that read the same become one [`crate::status::Cause`].
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) code: CauseCode,
    pub(crate) headline: String,
    /// Short details, shown in brackets after the headline.
    pub(crate) facts: Vec<String>,
    /// The cluster's own words.
    pub(crate) words: String,
    pub(crate) hint: Option<String>,
    /// Takes the place of `hint` for users of the command line.
    pub(crate) cli_hint: Option<String>,
    pub(crate) pod: Option<String>,
    pub(crate) container: Option<String>,
    pub(crate) node: Option<String>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) log: Option<LogSource>,
    /// The log, where someone else has read it already.
    pub(crate) lines: Vec<String>,
    /// Whether an exception in that log takes the place of the headline.
    pub(crate) leads_with_exception: bool,
    pub(crate) weight: Weight,
    /// With the pod and the container, what makes this the same trouble as a moment ago: patience runs on while it is.
    pub(crate) topic: String,
    /// Whether it stays the same trouble when another pod has it next.
    pub(crate) outlives_pod: bool,
    /// Something is at work that may end the trouble, so patience is paused. A clause that starts with "while".
    pub(crate) pause: Option<&'static str>,
    /// When the cluster last tried, where it retries with a back-off: an attempt before the operation proves nothing.
    pub(crate) last_attempt: Option<Timestamp>,
    /// The missing object. Should it appear, the cluster's back-off is all that is left to wait for.
    pub(crate) awaits: Option<ObjectRef>,
}

/// How a finding uses up patience.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Weight {
    /// As its code says.
    Ordinary,
    /// A container's ended runs in a row. A pod `is_new` if it was made since the operation began.
    Runs { ended: u32, last_started: Option<Timestamp>, is_down: bool, is_new: bool },
    /// Not at all: the owner's retry policy decides.
    Evidence,
    /// At once: the object has ended, and no setting can make it worth waiting for.
    Final,
}

impl Finding {
    pub(crate) fn new(code: CauseCode, headline: impl Into<String>) -> Self {
        Self {
            code,
            headline: headline.into(),
            facts: Vec::new(),
            words: String::new(),
            hint: None,
            cli_hint: None,
            pod: None,
            container: None,
            node: None,
            exit_code: None,
            log: None,
            lines: Vec::new(),
            leads_with_exception: false,
            weight: Weight::Ordinary,
            topic: code.to_string(),
            outlives_pod: false,
            pause: None,
            last_attempt: None,
            awaits: None,
        }
    }

    pub(super) fn fact(mut self, fact: impl Into<String>) -> Self {
        self.facts.push(fact.into());
        self
    }

    pub(crate) fn words(self, words: &str) -> Self {
        Self { words: words.trim().to_owned(), ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), cli_hint: None, ..self }
    }

    /// A hint that names a flag or a command.
    pub(crate) fn cli_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: None, cli_hint: Some(hint.into()), ..self }
    }

    pub(crate) fn or_cli_hint(self, hint: &str) -> Self {
        if self.hint.is_some() { self } else { self.cli_hint(hint) }
    }

    pub(crate) fn weight(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }

    pub(super) fn topic(self, topic: impl Into<String>) -> Self {
        Self { topic: topic.into(), ..self }
    }

    pub(super) fn in_pod(self, pod: &Object) -> Self {
        let node = pod.at("spec.nodeName").nonempty().map(str::to_owned);
        Self { pod: Some(pod.name().to_owned()), node, ..self }
    }

    /// The finding in one line.
    pub(crate) fn line(&self) -> String {
        let pod = self.pod.as_ref().map(|pod| format!(" in pod {pod}")).unwrap_or_default();
        let words = self.words.lines().next().map(|words| format!(": {words}")).unwrap_or_default();
        format!("{}{pod}{words}", self.headline)
    }

    /// A condition's reason and message, as the cluster's words.
    pub(super) fn quoting(self, condition: crate::field::Field<'_>) -> Self {
        let parts = [condition.key("reason"), condition.key("message")];
        self.words(&parts.iter().filter_map(|part| part.nonempty()).collect::<Vec<_>>().join(": "))
    }
}

/// One run of one container, whose log is evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSource {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// When the run started, which tells it from the container's other runs.
    pub started: Option<Timestamp>,
    /// When the run ended, if it has.
    pub ended: Option<Timestamp>,
    /// How many runs came before it.
    pub run: u32,
    /// Whether another run has started since.
    pub is_previous: bool,
    /// Whether the log is about to vanish, so that it is worth reading before the run has ended.
    pub is_vanishing: bool,
    /// Whether it is to be searched for an exception, which may be far from its end.
    pub is_searched: bool,
}
