//! The way to the caller. Notes, plans, reports and verdicts have Secrets' values masked; a command's output is its own.

use std::time::Duration;

use landfall_core::fault::Fault;
use landfall_core::follow::{Report, redact};
use landfall_core::judge::{Cause, Outlook, rejection};
use landfall_core::nodes::NodeResult;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::Plan;
use landfall_core::secrets::redact_cause;
use landfall_core::serialized::timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::{SecretRefs, Session, Stop};
use crate::{Event, Outcome, Verdict};

pub(super) const BACKLOG: u32 = 1 << 20;
/// About what an event takes beside its text.
const OVERHEAD: u32 = 1 << 10;

/// An event on its way, and its share of the backlog.
pub(crate) type Queued = (Event, Option<OwnedSemaphorePermit>);

impl Session {
    /// From now on, the values of the Secrets among `objects` are masked in all that is said.
    pub(crate) fn protect<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        self.masker.learn(objects);
    }

    /// Reads the Secrets that pods use, before what those wrote is told. The caller may read that anyway.
    pub(crate) async fn read_secrets(&self, secrets: &SecretRefs, max_age: Duration) {
        self.masker.read(self, secrets, max_age).await;
        if self.masker.refused(secrets).is_some() {
            self.note(
                "reading secrets is forbidden, so Landfall cannot mask their values in what pods wrote".to_owned(),
            );
        }
    }

    /// Notes that the causes of `object` may hold the values of `secrets`.
    pub(crate) fn expect_output_of(&self, object: &ObjectRef, secrets: &SecretRefs) {
        if !secrets.is_empty() {
            self.state().secrets.entry(object.clone()).or_default().extend(secrets.iter().cloned());
        }
    }

    /// A verdict's causes as they may be stored for other readers.
    pub(crate) fn for_storing(&self, causes: &[Cause]) -> Vec<Cause> {
        let mut causes = causes.to_vec();
        for cause in &mut causes {
            let secrets = self.state().secrets.get(&cause.object).cloned().unwrap_or_default();
            self.masker.mask_for_storing(std::slice::from_mut(cause), &secrets);
        }
        causes
    }

    pub(crate) fn redact_causes(&self, causes: &mut [Cause]) {
        self.masker.with_redactor(|redactor| causes.iter_mut().for_each(|cause| redact_cause(cause, redactor)));
    }

    pub(super) fn show_plan(&self, mut plan: Plan) {
        plan.changes.iter_mut().for_each(|change| self.redact(&mut change.diff));
        self.emit(Event::Plan(plan));
    }

    /// Says something, unless it has been said already.
    pub(crate) fn note(&self, message: String) {
        if self.state().said.insert(message.clone()) {
            self.announce(message);
        }
    }

    /// Says something that may be worth saying again.
    pub(crate) fn announce(&self, mut message: String) {
        self.redact(&mut message);
        self.emit(Event::Note { message });
    }

    pub(crate) fn report(&self, report: Report) {
        self.emit(Event::State(self.for_the_caller(report)));
    }

    pub(crate) fn report_node(&self, mut result: NodeResult) {
        self.by_the_local_clock(&mut result.causes);
        self.redact_causes(&mut result.causes);
        self.emit(Event::Node(result));
    }

    pub(crate) fn emit(&self, event: Event) {
        // A caller who has stopped listening has also stopped the operation.
        let _ = self.events.send((event, None));
    }

    /// Emits an event of which there can be any number, as fast as the caller takes them.
    pub(crate) async fn emit_paced(&self, event: Event, bytes: usize) {
        let share = u32::try_from(bytes).unwrap_or(BACKLOG).saturating_add(OVERHEAD).min(BACKLOG);
        let _ = self.events.send((event, self.backlog.clone().acquire_many_owned(share).await.ok()));
    }

    /// The verdict of an operation that ended with `result`.
    pub(crate) fn verdict(&self, result: Result<(), Stop>, reports: Vec<Report>) -> Verdict {
        let mut verdict = Verdict::new(Outcome::Succeeded, self.started.elapsed());
        verdict.objects = reports.into_iter().map(|report| self.for_the_caller(report)).collect();
        verdict.causes = verdict.objects.iter().flat_map(|report| report.causes.clone()).collect();
        verdict.pod = verdict.objects.iter().find_map(|report| report.pod.clone()).filter(|_| result.is_ok());
        verdict.causes.sort_by_key(|cause| cause.patience != Outlook::Spent);
        match result {
            Ok(()) => {}
            Err(Stop::Failed) => verdict.outcome = Outcome::Failed,
            Err(Stop::TimedOut) => verdict.outcome = Outcome::TimedOut,
            Err(Stop::Interrupted) => verdict.outcome = Outcome::Interrupted,
            Err(Stop::Unknown(why)) => (verdict.outcome, verdict.message) = (Outcome::Unknown, Some(why)),
            Err(stop @ Stop::Displaced(_)) => {
                (verdict.outcome, verdict.message) = (Outcome::Failed, Some(stop.to_string()))
            }
            Err(Stop::Refused(faults)) => {
                verdict.faults = self.masked(faults.into_vec());
                verdict.causes = verdict.faults.iter().filter_map(rejection).collect();
                (verdict.outcome, verdict.objects) = (Outcome::Failed, Vec::new());
            }
        }
        verdict.message.iter_mut().for_each(|message| self.redact(message));
        verdict
    }

    pub(crate) fn masked(&self, mut faults: Vec<Fault>) -> Vec<Fault> {
        faults.iter_mut().for_each(|fault| self.redact(&mut fault.message));
        faults
    }

    fn for_the_caller(&self, mut report: Report) -> Report {
        self.by_the_local_clock(&mut report.causes);
        self.masker.with_redactor(|redactor| redact(&mut report, redactor));
        report
    }

    fn by_the_local_clock(&self, causes: &mut [Cause]) {
        for cause in causes {
            if let Outlook::Timed { until, .. } = &mut cause.patience {
                *until = self.api.clock.to_local(timestamp(*until)).into();
            }
        }
    }

    pub(crate) fn redact(&self, text: &mut String) {
        self.masker.with_redactor(|redactor| redactor.redact(text));
    }
}
