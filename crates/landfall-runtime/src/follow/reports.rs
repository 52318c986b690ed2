//! Emitting reports in order, each after the Secrets needed to mask it have been read.

use std::sync::Arc;

use landfall_core::object::ObjectRef;
use landfall_core::track::{Report, Tracker};
use tokio::task::JoinSet;

use crate::event::Event;
use crate::masking::{MAX_AGE, SecretRefs, secrets_of};
use crate::session::Session;

pub(super) struct Reporter {
    session: Arc<Session>,
    waiting: Vec<Report>,
    secrets: SecretRefs,
    /// At most one batch.
    in_flight: JoinSet<()>,
}

/// The Secrets of an object's pod template and of its pods, to which a webhook or an operator may have added some.
pub fn secrets_used_by<'a>(
    tracker: &Tracker,
    object: &ObjectRef,
    pods: impl Iterator<Item = &'a String>,
) -> SecretRefs {
    let pod = |name: &String| ObjectRef::new("v1", "Pod", object.namespace.as_deref(), name);
    let named = pods.filter_map(|name| tracker.find(&pod(name)));
    let own = tracker.find(object);
    secrets_of(own.into_iter().chain(own.into_iter().flat_map(|own| tracker.cache().descendants(own))).chain(named))
}

/// Empty unless the report has a cause or a log.
pub(super) fn secrets_in(tracker: &Tracker, report: &Report) -> SecretRefs {
    let has_output = !report.causes.is_empty() || report.nodes.iter().any(|node| node.has_output());
    let pods = report.causes.iter().flat_map(|cause| &cause.pod);
    if has_output { secrets_used_by(tracker, &report.object, pods) } else { SecretRefs::new() }
}

impl Reporter {
    pub(super) fn new(session: &Arc<Session>) -> Self {
        Self { session: session.clone(), waiting: Vec::new(), secrets: SecretRefs::new(), in_flight: JoinSet::new() }
    }

    pub(super) fn send(&mut self, tracker: &Tracker, reports: Vec<Report>) {
        for report in reports {
            let secrets = secrets_in(tracker, &report);
            self.session.events.masker.learn_use(&report.object, &secrets);
            self.secrets.extend(secrets);
            self.waiting.push(report);
        }
        self.emit_batch();
    }

    /// Waits until a batch has been emitted. Never returns while there is none.
    pub(super) async fn step(&mut self) {
        if self.in_flight.join_next().await.is_none() {
            return std::future::pending().await;
        }
        self.emit_batch();
    }

    pub(super) async fn flush(&mut self) {
        while !self.in_flight.is_empty() {
            self.step().await;
        }
    }

    fn emit_batch(&mut self) {
        if !self.in_flight.is_empty() {
            return;
        }
        let (reports, secrets) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.secrets));
        if secrets.is_empty() {
            return reports.into_iter().for_each(|report| self.session.events.emit(Event::State(report)));
        }
        let session = self.session.clone();
        self.in_flight.spawn(async move {
            session.read_secrets(&secrets, MAX_AGE).await;
            reports.into_iter().for_each(|report| session.events.emit(Event::State(report)));
        });
    }
}
