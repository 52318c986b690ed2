//! Following objects that come and go, each to a result of its own.

use std::sync::Arc;

use jiff::Timestamp;

use super::Tracker;
use crate::check::Resource;
use crate::follow::logs::Logs;
use crate::follow::subject::Stage;
use crate::follow::{Report, Target, report};
use crate::judge::{Cause, Finding, Outlook, examine_node};
use crate::object::{Identity, Object, ObjectRef};

/// How one object stands.
pub(crate) struct Outcome<'a> {
    pub(crate) report: &'a Report,
    /// Since when a cause has had no patience left.
    pub(crate) failed_at: Option<Timestamp>,
    /// Since when it has been seen to have succeeded.
    pub(crate) succeeded_at: Option<Timestamp>,
    /// Its state holds only if nothing happened until this time.
    pub(crate) rests_on: Option<Timestamp>,
    pub(crate) is_said_to_run: bool,
    pub(crate) interruption: Option<&'a Finding>,
    pub(crate) has_seen_the_stop: bool,
    /// The object, unless it is gone or was never made.
    pub(crate) object: Option<&'a Object>,
}

impl Tracker {
    /// Takes the objects for unrelated ones, so that none excuses another's trouble.
    pub fn judge_apart(&mut self) {
        self.judges_apart = true;
    }

    /// Every object of a kind that is in view.
    pub fn in_view<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.scene.of_kind(group, kind)
    }

    /// An object, as it was last written or seen.
    pub fn find(&self, object: &ObjectRef) -> Option<&Arc<Object>> {
        let identity = Identity::from(object);
        match self.positions.get(&identity).map(|position| &self.subjects[*position]) {
            Some(subject) => subject.latest.as_ref().filter(|_| !subject.is_gone),
            None => self.scene.get(&identity),
        }
    }

    /// The pods of a Job.
    pub fn pods_of(&self, job: &Object) -> Vec<&Object> {
        self.scene.owned(job, "Pod")
    }

    /// Stops following an object, and frees what is known of its pods.
    pub fn forget(&mut self, object: &ObjectRef) {
        self.scene.remove_dependents(&Identity::from(object));
        self.drop_subject(object);
    }

    /// Stops following an object. What is known of its pods stays, for as long as they do.
    pub fn drop_subject(&mut self, object: &ObjectRef) {
        let Some(position) = self.positions.remove(&Identity::from(object)) else { return };
        self.subjects.swap_remove(position).log_sources.iter().for_each(|source| self.logs.forget(source));
        self.dirty.remove(&self.subjects.len());
        if let Some(moved) = self.subjects.get(position) {
            self.positions.insert(Identity::from(&moved.reference), position);
            self.dirty.insert(position);
        }
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Object> {
        self.scene.find("", "Node", None, name)
    }

    pub(crate) fn is_node_ready(&self, name: &str) -> bool {
        self.node(name).is_some_and(|node| node.condition_with("Ready", "True").is_some())
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.circumstances.now
    }

    pub(crate) fn expect_job(&mut self, job: &Object) {
        self.forget(&job.reference());
        self.expect(&self.job_target(Arc::new(job.clone())), None);
    }

    pub(crate) fn follow_job(&mut self, job: Arc<Object>) {
        self.follow(&self.job_target(job));
    }

    /// Whether a Job that is not made yet has to wait for its node. If so, that is reported as a cause.
    pub(crate) fn awaits_node(&mut self, name: &ObjectRef, node: &str, job: impl FnOnce() -> Object) -> bool {
        let is_known = self.positions.contains_key(&Identity::from(name));
        let Some(finding) = examine_node(&self.scene, node) else {
            if is_known {
                self.forget(name);
            }
            return false;
        };
        if !is_known {
            self.expect_job(&job());
        }
        if let Some(subject) = self.subject(name) {
            subject.stage = Stage::Obstructed(Box::new(finding));
        }
        true
    }

    /// The cause that the node is down or gone, if it is.
    pub(crate) fn absence_of(&self, node: &str, job: &ObjectRef) -> Option<Cause> {
        let finding = examine_node(&self.scene, node)?;
        report::causes(job, [(&finding, &Outlook::Spent)].into_iter(), 0, &Logs::default())
            .pop()
            .map(|(cause, _)| cause)
    }

    pub(crate) fn outcome_of(&self, job: &ObjectRef) -> Option<Outcome<'_>> {
        let subject = &self.subjects[*self.positions.get(&Identity::from(job))?];
        Some(Outcome {
            report: &subject.report,
            failed_at: subject.failed_at,
            succeeded_at: subject.succeeded_at,
            rests_on: subject.judgement.rests_on,
            is_said_to_run: subject.judgement.is_said_to_run,
            interruption: subject.judgement.interruption.as_ref(),
            has_seen_the_stop: subject.judgement.has_seen_the_stop,
            object: subject.latest.as_deref().filter(|_| !subject.is_gone),
        })
    }

    fn job_target(&self, job: Arc<Object>) -> Target {
        Target::new(job, Resource::jobs(), &self.policy)
    }
}
