//! A problem that the judge has found, before patience is applied.

use jiff::Timestamp;

use crate::object::{Object, ObjectRef};
use crate::status::CauseCode;

/// A problem with one pod, or with the object itself. Findings that read the same become one [`crate::status::Cause`].
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) code: CauseCode,
    pub(crate) headline: String,
    /// Short details, shown in brackets after the headline.
    pub(crate) facts: Vec<String>,
    /// The message from the cluster.
    pub(crate) detail: String,
    pub(crate) hint: Option<String>,
    /// Replaces `hint` on the command line.
    pub(crate) cli_hint: Option<String>,
    pub(crate) pod: Option<String>,
    pub(crate) container: Option<String>,
    pub(crate) node: Option<String>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) log: Option<LogSource>,
    /// The log, if it has been read already.
    pub(crate) lines: Vec<String>,
    /// Whether an exception in the log replaces the headline.
    pub(crate) leads_with_exception: bool,
    pub(crate) weight: Weight,
    /// With the pod and the container, this identifies the problem across judgements, so that its timer keeps running.
    pub(crate) topic: String,
    /// Whether the timer keeps running when the problem moves to another pod.
    pub(crate) outlives_pod: bool,
    /// Why patience is paused, as a clause: "while an autoscaler adds a node".
    pub(crate) pause: Option<&'static str>,
    /// The cluster's last attempt, for problems that it retries with backoff. One from before the operation is stale.
    pub(crate) last_attempt: Option<Timestamp>,
    /// The missing object. Once it exists, only the cluster's backoff is left to wait for.
    pub(crate) awaits: Option<ObjectRef>,
}

/// How a finding uses up patience.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Weight {
    /// By the patience for its cause code.
    Ordinary,
    /// By the container's consecutive exits. A pod `is_new` if it was created since the operation began.
    Runs { ended: u32, last_started: Option<Timestamp>, is_down: bool, is_new: bool },
    /// Not at all: the owner's retry policy decides.
    Evidence,
    /// At once, whatever patience is configured: the object has ended.
    Final,
}

impl Finding {
    pub(crate) fn new(code: CauseCode, headline: impl Into<String>) -> Self {
        Self {
            code,
            headline: headline.into(),
            facts: Vec::new(),
            detail: String::new(),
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

    pub(crate) fn detail(self, detail: &str) -> Self {
        Self { detail: detail.trim().to_owned(), ..self }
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

    pub(crate) fn topic(self, topic: impl Into<String>) -> Self {
        Self { topic: topic.into(), ..self }
    }

    pub(super) fn in_pod(self, pod: &Object) -> Self {
        let node = pod.at("spec.nodeName").nonempty().map(str::to_owned);
        Self { pod: Some(pod.name().to_owned()), node, ..self }
    }

    pub(crate) fn line(&self) -> String {
        let pod = self.pod.as_ref().map(|pod| format!(" in pod {pod}")).unwrap_or_default();
        let detail = self.detail.lines().next().map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{}{pod}{detail}", self.headline)
    }

    /// Uses a condition's reason and message as the detail.
    pub(super) fn quoting(self, condition: crate::field::Field<'_>) -> Self {
        let parts = [condition.key("reason"), condition.key("message")];
        self.detail(&parts.iter().filter_map(|part| part.nonempty()).collect::<Vec<_>>().join(": "))
    }
}

/// One run of one container, whose log is evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// Tells this run from the container's other runs.
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// How many runs came before it.
    pub run: u32,
    /// Whether another run has started since.
    pub is_previous: bool,
    /// Whether the log is about to be deleted, and so must be read before the run has ended.
    pub is_about_to_be_deleted: bool,
    /// Whether to search it for an exception, which may be far from its end.
    pub is_searched: bool,
}
