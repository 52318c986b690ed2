//! Taking in what the operation writes, and saying what keeps it from writing.

use std::sync::Arc;

use jiff::Timestamp;

use super::Tracker;
use crate::duration;
use crate::fault::Fault;
use crate::follow::Action;
use crate::follow::interest::trimmed;
use crate::follow::subject::Stage;
use crate::judge::{CauseCode, Finding, Weight, Write, is_newer};
use crate::object::{Identity, Object, ObjectRef};
use crate::plan::is_running;
use crate::wording::listed;

impl Tracker {
    /// Starts to follow an expected object, from the API's answer to its write.
    pub fn written(&mut self, before: Option<Arc<Object>>, after: Object, action: Action, now: Timestamp) {
        if action != Action::Unchanged {
            self.circumstances.doubts_until = Timestamp::MAX;
            self.changed_at = Some(duration::whole_second(now));
        }
        let after = Arc::new(trimmed(after));
        let Some(subject) = self.subject(&after.reference()) else { return };
        // The watch may have been faster than the answer.
        if !subject.latest.as_ref().is_some_and(|latest| is_newer(latest, after.resource_version())) {
            (subject.latest, subject.is_gone, subject.went_unseen) = (Some(after.clone()), false, false);
        }
        subject.stage = Stage::Followed(now);
        subject.action = Some(action);
        subject.write = Some(Write { before, after });
    }

    /// Records that a write was sent, and may or may not have gone through.
    pub fn unconfirmed(&mut self, object: &ObjectRef) {
        if let Some(subject) = self.subject(object) {
            subject.action = Some(Action::Unconfirmed);
        }
    }

    /// Records that the API refused an object for good.
    pub fn rejected(&mut self, object: &ObjectRef, faults: &[Fault]) {
        let lines: Vec<String> =
            faults.iter().map(|fault| Fault { object: None, ..fault.clone() }.to_string()).collect();
        let hint = faults.iter().find_map(|fault| fault.hint.as_deref());
        let finding =
            Finding::new(CauseCode::Rejected, "the API refused it").words(&lines.join("\n")).weight(Weight::Final);
        self.obstruct(object, finding.hint(hint.unwrap_or("correct what the message names, and apply again")));
    }

    /// Records that the API cannot take an object yet.
    pub fn postponed(&mut self, object: &ObjectRef, words: &str) {
        let finding = Finding::new(CauseCode::NotReady, "it cannot be written yet").words(words);
        self.obstruct(object, finding.hint("it is tried again until the timeout"));
    }

    /// Records that a Job has succeeded earlier, and has been removed since.
    pub fn done(&mut self, job: &ObjectRef, action: Option<Action>) {
        if let Some(subject) = self.subject(job) {
            (subject.stage, subject.action) = (Stage::Done, action);
        }
    }

    /// Whether deleting this Job would cut a run short. If so, that is reported as a cause.
    pub fn is_running(&mut self, job: &ObjectRef) -> bool {
        let live = self
            .positions
            .get(&Identity::from(job))
            .map(|position| &self.subjects[*position])
            .filter(|subject| !subject.is_gone);
        let live = live.and_then(|subject| subject.latest.as_deref()).filter(|live| !live.is_terminating());
        if !live.is_some_and(|live| is_running(live, &self.scene.owned(live, "Pod"))) {
            self.wait(job, Stage::Queued);
            return false;
        }
        let finding = Finding::new(CauseCode::NotReady, "its earlier run is still going, and is waited for");
        self.obstruct(job, finding.hint("--replace-running stops it"));
        true
    }

    /// Whether `old`, which has been deleted, or one of its pods is still there. What holds it is reported as a cause.
    pub fn lingers(&mut self, old: &Object) -> bool {
        let reference = old.reference();
        let live = self
            .positions
            .get(&Identity::from(old))
            .map(|position| &self.subjects[*position])
            .filter(|subject| !subject.is_gone);
        let live = live.and_then(|subject| subject.latest.as_deref()).filter(|live| live.uid() == old.uid());
        let sets = self.scene.owned(old, "ReplicaSet");
        let pods = sets.iter().copied().chain([old]).flat_map(|owner| self.scene.owned(owner, "Pod"));
        let remains: Vec<&Object> = live.into_iter().chain(pods).collect();
        let leaving = remains.iter().filter(|object| object.is_terminating());
        let finalizers = leaving
            .flat_map(|object| object.at("metadata.finalizers").items().chain(object.at("spec.finalizers").items()));
        // These two are the cluster's own way of waiting for pods.
        let finalizers = finalizers
            .map(|name| name.text())
            .filter(|name| !matches!(*name, "foregroundDeletion" | "batch.kubernetes.io/job-tracking"));
        let (lingers, finalizers) =
            (!remains.is_empty(), listed(finalizers.collect::<std::collections::BTreeSet<_>>()));
        if finalizers.is_empty() {
            self.wait(&reference, if lingers { Stage::Leaving } else { Stage::Queued });
        } else {
            let finding =
                Finding::new(CauseCode::NotReady, format!("its deletion is held by the finalizer {finalizers}"));
            self.obstruct(
                &reference,
                finding.hint("the controller that owns the finalizer removes it when it has cleaned up"),
            );
        }
        lingers
    }

    fn obstruct(&mut self, object: &ObjectRef, finding: Finding) {
        self.wait(object, Stage::Obstructed(Box::new(finding)));
    }

    fn wait(&mut self, object: &ObjectRef, stage: Stage) {
        if let Some(subject) = self.subject(object) {
            subject.stage = stage;
        }
    }
}
