//! Kubernetes events, from either `v1` or `events.k8s.io/v1`.

use jiff::Timestamp;

use crate::object::Object;

#[derive(Clone, Copy, Debug)]
pub(super) struct Event<'a>(pub(super) &'a Object);

impl<'a> Event<'a> {
    pub(super) fn reason(self) -> &'a str {
        self.0.at("reason").text()
    }

    pub(super) fn message(self) -> &'a str {
        let message = self.0.at("message").nonempty().unwrap_or(self.0.at("note").text());
        message.strip_prefix("(combined from similar events): ").unwrap_or(message)
    }

    pub(super) fn is_warning(self) -> bool {
        self.0.at("type").text() == "Warning"
    }

    /// A load balancer controller sends this before every attempt, retries included, so it proves no progress.
    pub(super) fn is_ensuring_load_balancer(self) -> bool {
        self.reason() == "EnsuringLoadBalancer"
    }

    /// Whether one component may have sent both events.
    pub(super) fn has_same_source(self, other: Event<'_>) -> bool {
        let paths = ["source.component", "reportingComponent", "reportingController"];
        let [own, others] = [self.0, other.0].map(|event| paths.into_iter().find_map(|path| event.at(path).nonempty()));
        own.zip(others).is_none_or(|(own, others)| own == others)
    }

    pub(super) fn count(self) -> u32 {
        let counts = ["series.count", "count", "deprecatedCount"].map(|path| self.0.at(path).count());
        counts.into_iter().fold(1, u32::max)
    }

    /// When it last happened.
    pub(super) fn time(self) -> Option<Timestamp> {
        ["series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp", "eventTime"]
            .into_iter()
            .find_map(|path| self.0.at(path).time())
            .or(self.0.created())
    }

    /// Whether it is about this container. One that names no container may be about any.
    pub(super) fn concerns(self, container: &str) -> bool {
        self.field_path().is_none_or(|path| path.ends_with(&format!("{{{container}}}")))
    }

    /// The container that it is about, unless that is an init container, a sidecar or an ephemeral one.
    pub(super) fn main_container(self) -> Option<&'a str> {
        self.field_path()?.strip_prefix("spec.containers{")?.strip_suffix('}')
    }

    fn field_path(self) -> Option<&'a str> {
        self.0.at("involvedObject.fieldPath").nonempty().or(self.0.at("regarding.fieldPath").nonempty())
    }
}
