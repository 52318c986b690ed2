//! Records the operation's writes, and what blocks them.

use jiff::Timestamp;

use super::Tracker;
use crate::duration;
use crate::fault::Fault;
use crate::gate::Exit;
use crate::judge::{Finding, Weight, Write, is_newer};
use crate::object::{Identity, Object, ObjectRef};
use crate::status::CauseCode;
use crate::track::filter::trimmed;
use crate::track::tracked::Status;
use crate::track::{Action, Target};

impl Tracker {
    /// Starts to follow an expected object, from the response to its write.
    pub fn written(&mut self, before: Option<Object>, after: Object, action: Action, now: Timestamp) {
        if action != Action::Unchanged {
            self.context.stale_until = Timestamp::MAX;
            self.changed_at = Some(duration::whole_second(now));
        }
        let after = trimmed(after);
        let Some(tracked) = self.get_mut(&after.reference()) else { return };
        // The watch may have been faster than the response.
        if !tracked.latest.as_ref().is_some_and(|latest| is_newer(latest, after.resource_version())) {
            (tracked.latest, tracked.is_gone, tracked.missed_deletion) = (Some(after.clone()), false, false);
        }
        tracked.status = Status::Followed(now);
        tracked.action = Some(action);
        tracked.write = Some(Write { before, after });
    }

    /// Records that a write was sent, and may or may not have gone through.
    pub fn unconfirmed(&mut self, object: &ObjectRef) {
        if let Some(tracked) = self.get_mut(object) {
            tracked.action = Some(Action::Unconfirmed);
        }
    }

    /// Records that the API server rejected an object for good.
    pub fn rejected(&mut self, object: &ObjectRef, faults: &[Fault]) {
        let lines: Vec<String> =
            faults.iter().map(|fault| Fault { object: None, ..fault.clone() }.to_string()).collect();
        let hint = faults.iter().find_map(|fault| fault.hint.as_deref());
        let finding = Finding::new(CauseCode::Rejected, "the API server rejected it")
            .detail(&lines.join("\n"))
            .weight(Weight::Final);
        let finding = hint.into_iter().fold(finding, Finding::hint);
        self.block(object, finding.or_cli_hint("correct what the message names, and apply again"));
    }

    /// Records that the API server cannot accept an object yet.
    pub fn postponed(&mut self, object: &ObjectRef, detail: &str) {
        let finding = Finding::new(CauseCode::NotReady, "it cannot be written yet").detail(detail);
        self.block(object, finding.hint("fix what the message names; the write is retried until the timeout"));
    }

    /// Records that a Job has succeeded earlier, and has been removed since.
    pub fn done(&mut self, job: &ObjectRef, action: Option<Action>) {
        if let Some(tracked) = self.get_mut(job) {
            (tracked.status, tracked.action) = (Status::Done, action);
        }
    }

    /// Tracks an object that has just been read or written. The watches may be ahead of that version, or behind it.
    pub fn adopt(&mut self, target: &Target, now: Timestamp) {
        let object = &target.object;
        self.untrack(&object.reference());
        let seen = self.cache.get(&Identity::from(object)).filter(|seen| seen.uid() == object.uid()).cloned();
        self.expect(target, seen);
        self.written(None, object.clone(), Action::Unchanged, now);
    }

    /// Records the exit that the gate in one of a Job's pods has reported. The pod's status shows it only later.
    pub fn record_exit(&mut self, job: &ObjectRef, pod_uid: &str, exit: Exit) {
        if let Some(tracked) = self.get_mut(job) {
            tracked.memory.reported_exit = Some((pod_uid.to_owned(), exit));
        }
    }

    /// Reports what keeps an expected object from being written.
    pub(crate) fn block(&mut self, object: &ObjectRef, finding: Finding) {
        self.set_status(object, Status::Blocked(Box::new(finding)));
    }

    pub(in crate::track) fn set_status(&mut self, object: &ObjectRef, status: Status) {
        if let Some(tracked) = self.get_mut(object) {
            tracked.status = status;
        }
    }
}
