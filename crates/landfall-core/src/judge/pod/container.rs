//! One container's spec and status.

use std::time::Duration;

use jiff::Timestamp;

use crate::duration;
use crate::field::Field;
use crate::judge::{Finding, LogSource, Write};
use crate::object::Object;

#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub(super) pod: &'a Object,
    pub(super) spec: Field<'a>,
    pub(super) status: Field<'a>,
    is_listed_as_init: bool,
}

/// A container's `terminated` state.
#[derive(Clone, Copy)]
pub(super) struct Run<'a>(pub(super) Field<'a>);

impl<'a> Run<'a> {
    pub(super) fn exit_code(self) -> i32 {
        self.0.key("exitCode").int().and_then(|code| i32::try_from(code).ok()).unwrap_or_default()
    }

    pub(super) fn reason(self) -> &'a str {
        self.0.key("reason").text()
    }

    pub(super) fn message(self) -> &'a str {
        self.0.key("message").text()
    }

    /// For a run that never started, `startedAt` is the Unix epoch.
    pub(super) fn started(self) -> Option<Timestamp> {
        self.0.key("startedAt").time().filter(|time| time.as_second() > 0).or(self.ended())
    }

    pub(super) fn ended(self) -> Option<Timestamp> {
        self.0.key("finishedAt").time()
    }

    pub(super) fn length(self) -> Duration {
        self.started().zip(self.ended()).map(|(start, end)| duration::between(start, end)).unwrap_or_default()
    }
}

impl<'a> Container<'a> {
    /// The init containers, then the others. A saved pod may have been trimmed to its status.
    pub(super) fn all(pod: &'a Object) -> impl Iterator<Item = Self> {
        let lists = [("initContainers", "initContainerStatuses", true), ("containers", "containerStatuses", false)];
        lists.into_iter().flat_map(move |(specs, statuses, is_listed_as_init)| {
            let (specs, statuses) = (pod.at("spec").key(specs), pod.at("status").key(statuses));
            let named = if specs.exists() { specs } else { statuses };
            named.items().map(move |spec| {
                let status = statuses.find("name", spec.key("name").text()).unwrap_or(Field::ABSENT);
                Self { pod, spec, status, is_listed_as_init }
            })
        })
    }

    /// The container as it was before the operation wrote its pod, if the pod is a bare one that was changed in place.
    pub(super) fn before<'w>(self, write: Option<&'w Write>) -> Option<Container<'w>> {
        let before = write?.before.as_ref().filter(|before| before.uid() == self.pod.uid())?;
        Container::all(before).find(|old| old.name() == self.name())
    }

    pub(super) fn name(self) -> &'a str {
        self.spec.key("name").text()
    }

    /// `container "app"`, or `init container "migrate"`.
    pub(super) fn title(self) -> String {
        format!("{}container {:?}", if self.is_init() { "init " } else { "" }, self.name())
    }

    pub(super) fn is_sidecar(self) -> bool {
        self.is_listed_as_init && self.spec.key("restartPolicy").text() == "Always"
    }

    pub(super) fn is_init(self) -> bool {
        self.is_listed_as_init && !self.is_sidecar()
    }

    /// Whether any exit, even with code 0, is a failure.
    pub(super) fn keeps_running(self) -> bool {
        match self.spec.key("restartPolicy").nonempty() {
            Some(policy) => policy == "Always",
            None => !self.is_listed_as_init && super::keeps_running(self.pod),
        }
    }

    pub(super) fn restarts(self) -> u32 {
        self.status.key("restartCount").count()
    }

    pub(super) fn is_running(self) -> bool {
        self.status.at("state.running").exists()
    }

    pub(super) fn is_ready(self) -> bool {
        self.status.key("ready").is_true()
    }

    pub(super) fn running_since(self) -> Option<Timestamp> {
        self.status.at("state.running.startedAt").time()
    }

    /// The reason and the message of the `waiting` state.
    pub(super) fn waiting(self) -> (&'a str, &'a str) {
        (self.status.at("state.waiting.reason").text(), self.status.at("state.waiting.message").text())
    }

    pub(super) fn terminated(self) -> Option<Run<'a>> {
        self.status.at("state.terminated").present().map(Run)
    }

    pub(super) fn has_finished(self) -> bool {
        !self.keeps_running() && self.terminated().is_some_and(|run| run.exit_code() == 0)
    }

    pub(super) fn last_run(self) -> Option<Run<'a>> {
        self.terminated().or(self.status.at("lastState.terminated").present().map(Run))
    }

    /// The restart count goes up when the next run starts, not when one ends.
    pub(super) fn ended_runs(self) -> u32 {
        self.restarts().saturating_add(u32::from(!self.is_running() && self.last_run().is_some()))
    }

    pub(super) fn attribute(self, finding: Finding) -> Finding {
        Finding { container: Some(self.name().to_owned()), ..finding.in_pod(self.pod) }
    }

    pub(super) fn ended_log(self, run: Run<'_>) -> LogSource {
        LogSource {
            started: run.started(),
            ended: run.ended().or(Some(Timestamp::MAX)),
            run: self.ended_runs().saturating_sub(1),
            is_previous: self.is_running(),
            ..self.current_log()
        }
    }

    pub(super) fn current_log(self) -> LogSource {
        LogSource {
            namespace: self.pod.namespace().unwrap_or_default().to_owned(),
            pod: self.pod.name().to_owned(),
            container: self.name().to_owned(),
            started: self.running_since(),
            ended: None,
            run: self.restarts(),
            is_previous: false,
            is_about_to_be_deleted: self.pod.is_terminating(),
            is_searched: false,
        }
    }
}
