//! The state machine that follows all the objects of one operation.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::interest::trimmed;
use super::logs::Logs;
use super::patience::Leniency;
use super::subject::{Stage, Subject};
use super::{Action, Change, Feed, Policy, Report, Target};
use crate::check::Resource;
use crate::duration;
use crate::fault::Fault;
use crate::judge::{
    self, CauseCode, Circumstances, Finding, LogSource, Outage, Outlook, Scene, Weight, Write, is_newer,
};
use crate::object::{Identity, Object, ObjectRef, group_of};
use crate::wording::listed;

/// A kubelet that could not report tries again within 10 s, so pods' statuses may be that stale after an outage.
const SETTLING_TIME: Duration = Duration::from_secs(12);
/// A shorter gap is a dropped connection, not an API server that was away.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);
/// A little over the kubelet's longest back-off between attempts to mount a volume.
const REPRIEVE: Duration = Duration::from_secs(135);

/// How a wait ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every object has landed.
    Landed,
    /// A cause has used up its patience.
    Failed,
    /// An object has ended in a way that cannot be learned.
    Unknowable,
}

/// An ending, as things appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The ending.
    pub ending: Ending,
    /// It is true only if the feeds were current at this time. A watch can go silent, so that has to be made sure of.
    pub rests_on: Option<Timestamp>,
}

/// Follows the objects of one operation.
#[derive(Debug)]
pub struct Tracker {
    policy: Policy,
    circumstances: Circumstances,
    scene: Scene,
    subjects: Vec<Subject>,
    positions: HashMap<Identity, usize>,
    dirty: BTreeSet<usize>,
    logs: Logs,
    fresh_after: Option<Timestamp>,
    reprieves: HashMap<ObjectRef, Timestamp>,
    blind_since: Option<Timestamp>,
    adopts_everything: bool,
}

impl Tracker {
    /// A tracker for an operation that begins `now`, by the cluster's clock.
    pub fn new(policy: Policy, now: Timestamp) -> Self {
        Self {
            policy,
            circumstances: Circumstances { now, began: now, has_changed: false, is_live: true, outage: None },
            scene: Scene::default(),
            subjects: Vec::new(),
            positions: HashMap::new(),
            dirty: BTreeSet::new(),
            logs: Logs::default(),
            fresh_after: None,
            reprieves: HashMap::new(),
            blind_since: None,
            adopts_everything: false,
        }
    }

    pub(super) fn for_saved(policy: Policy, now: Timestamp, objects: &[Arc<Object>]) -> Self {
        let mut tracker = Self::new(policy, now);
        tracker.circumstances.is_live = false;
        objects.iter().for_each(|object| tracker.scene.insert(object.clone()));
        tracker
    }

    /// Follows every object that comes on a feed, unless it is part of a workload.
    pub fn adopt_everything(&mut self) {
        self.adopts_everything = true;
    }

    /// Adds an object that is going to be written. `live` is what has its name now.
    pub fn expect(&mut self, target: &Target, live: Option<Arc<Object>>) {
        self.positions.insert(Identity::from(&*target.object), self.subjects.len());
        self.dirty.insert(self.subjects.len());
        self.subjects.push(Subject::new(target, live, &self.policy));
    }

    /// Adds an object that is followed as it is found, or that is missing if it has no UID.
    pub fn follow(&mut self, target: &Target) {
        let exists = !target.object.uid().is_empty() || !self.circumstances.is_live;
        self.expect(target, exists.then(|| target.object.clone()));
        if let Some(subject) = self.subjects.last_mut() {
            subject.stage = Stage::Followed(self.circumstances.now);
        }
    }

    /// Starts to follow an expected object, from the API's answer to its write.
    pub fn written(&mut self, before: Option<Arc<Object>>, after: Object, action: Action, now: Timestamp) {
        if action != Action::Unchanged {
            self.circumstances.has_changed = true;
            self.fresh_after = self.fresh_after.max(Some(duration::whole_second(now)));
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

    /// Whether an earlier object of this name is still being deleted. If so, that is reported as a cause.
    pub fn is_being_deleted(&mut self, object: &ObjectRef) -> bool {
        let Some(subject) = self.subject(object) else { return false };
        let Some(old) = subject.latest.clone().filter(|old| old.is_terminating() && !subject.is_gone) else {
            subject.stage = Stage::Unwritten(None);
            return false;
        };
        let finalizers = old.at("metadata.finalizers").items().chain(old.at("spec.finalizers").items());
        let finalizers = listed(finalizers.map(|name| name.text()));
        let mut finding = Finding::new(CauseCode::NotReady, "an earlier object of this name is still being deleted");
        if !finalizers.is_empty() {
            finding.facts.push(format!("held by the finalizer {finalizers}"));
            finding = finding.hint("the controller that owns the finalizer removes it when it has cleaned up");
        }
        self.obstruct(object, finding);
        true
    }

    /// Takes in what a feed saw.
    pub fn observe(&mut self, feed: &Feed, change: Change) {
        match change {
            Change::Stored(object) => self.store(&feed.resource, object),
            Change::Deleted(object) => self.delete(Arc::new(object), false),
            Change::Listed(objects, version) => {
                let (group, kind) = (feed.resource.group(), feed.resource.kind.as_str());
                let listed: HashSet<(&str, &str)> =
                    objects.iter().map(|object| (object.name(), object.uid())).collect();
                let own = self
                    .subjects
                    .iter()
                    .filter(|subject| !subject.is_gone)
                    .filter_map(|subject| subject.latest.as_ref());
                let known =
                    self.scene.of_kind(group, kind).chain(own.filter(|object| object.group_kind() == (group, kind)));
                let has_gone = |object: &&Arc<Object>| {
                    feed.covers(object)
                        && !listed.contains(&(object.name(), object.uid()))
                        && !is_newer(object, &version)
                };
                let gone: Vec<Arc<Object>> = known.filter(has_gone).cloned().collect();
                gone.into_iter().for_each(|object| self.delete(object, true));
                objects.into_iter().for_each(|object| self.store(&feed.resource, object));
                if (group, kind) == ("", "Node") {
                    self.scene.has_nodes = true;
                    self.dirty.extend(0..self.subjects.len());
                }
            }
        }
    }

    /// Records that the cluster has been out of sight since some time ago. No patience runs out meanwhile.
    pub fn lose_sight(&mut self, since: Timestamp, now: Timestamp) {
        if self.blind_since.replace(now).is_none() {
            let from =
                self.circumstances.outage.filter(|outage| outage.until > since).map_or(since, |outage| outage.from);
            self.circumstances.outage = Some(Outage { from, until: Timestamp::MAX });
            self.subjects.iter_mut().for_each(|subject| subject.timers.refund(since, now));
            self.dirty.extend(0..self.subjects.len());
        }
    }

    /// Records that the cluster is in sight again.
    pub fn regain_sight(&mut self, now: Timestamp) {
        if let (Some(since), Some(outage)) = (self.blind_since.take(), &mut self.circumstances.outage) {
            let was_brief = duration::between(since, now) < SHORTEST_OUTAGE;
            outage.until = if was_brief { now } else { duration::after(now, SETTLING_TIME) };
            self.dirty.extend(0..self.subjects.len());
        }
    }

    /// The missing objects whose absence is ending the wait.
    pub fn awaited(&self) -> BTreeSet<ObjectRef> {
        let weighed = self.subjects.iter().flat_map(|subject| subject.judgement.findings.iter().zip(&subject.outlooks));
        let spent = weighed.filter(|(_, outlook)| **outlook == Outlook::Spent);
        spent
            .filter_map(|(finding, _)| finding.awaits.clone())
            .filter(|object| !self.reprieves.contains_key(object))
            .collect()
    }

    /// Records that an awaited object exists after all, which the cluster's back-off has kept it from noticing.
    pub fn reprieve(&mut self, object: ObjectRef, now: Timestamp) {
        self.reprieves.insert(object, duration::after(now, REPRIEVE));
    }

    /// The logs that the present causes point to.
    pub fn log_sources(&self) -> impl Iterator<Item = &LogSource> {
        self.subjects.iter().flat_map(|subject| &subject.log_sources)
    }

    /// Takes in a log.
    pub fn record_log(&mut self, source: &LogSource, lines: Vec<String>) {
        self.logs.record(source, lines);
        let concerned = self.subjects.iter().enumerate().filter(|(_, subject)| !subject.log_sources.is_empty());
        self.dirty.extend(concerned.map(|(position, _)| position));
    }

    /// Judges what may have changed, and returns the reports that have.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Report> {
        self.circumstances.now = now;
        let mut touched = std::mem::take(&mut self.dirty);
        for (position, subject) in self.subjects.iter_mut().enumerate() {
            if subject.judgement.wake.is_some_and(|wake| wake <= now) {
                touched.insert(position);
            }
        }
        for position in &touched {
            if self.subjects[*position].judge(&self.scene, self.circumstances) {
                self.fresh_after = self.fresh_after.max(Some(duration::whole_second(now)));
            }
        }
        // An excuser has no trouble that needs an excuse, so it never excuses itself.
        let excuser = self.subjects.iter().find(|subject| subject.excuses(now) && self.circumstances.is_live);
        let excuser = excuser.map(|subject| subject.reference.clone());
        let leniency = Leniency {
            circumstances: self.circumstances,
            excuser: excuser.as_ref().filter(|_| !self.adopts_everything),
            fresh_after: self.fresh_after,
            reprieves: &self.reprieves,
        };
        let mut reports = Vec::new();
        for (position, subject) in self.subjects.iter_mut().enumerate() {
            let is_touched = touched.contains(&position);
            let has_moved = (is_touched || !subject.outlooks.is_empty()) && subject.weigh(&leniency);
            if (is_touched || has_moved) && subject.update_report(&self.logs) && !subject.is_only_queued() {
                reports.push(subject.report.clone());
            }
        }
        reports
    }

    /// When [`Self::advance`] must be called though nothing happens.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let now = self.circumstances.now;
        let excuses = self.subjects.iter().filter(|subject| subject.excuses(now)).filter_map(Subject::excuse_ends);
        let pauses = self.reprieves.values().copied().chain(self.circumstances.outage.map(|outage| outage.until));
        let own = self.subjects.iter().filter_map(Subject::next_wake);
        own.chain(excuses).chain(pauses).filter(|time| *time > now && *time < Timestamp::MAX).min()
    }

    /// How the wait ends, if it does, as of the last [`Self::advance`]. Unwritten objects are not waited for.
    pub fn decision(&self) -> Option<Decision> {
        let ended = self.subjects.iter().filter(|subject| subject.failed_at.is_some());
        if let Some(subject) = ended.min_by_key(|subject| (subject.judgement.is_unknowable, subject.failed_at)) {
            let ending = if subject.judgement.is_unknowable { Ending::Unknowable } else { Ending::Failed };
            return Some(Decision { ending, rests_on: subject.failed_at.filter(|_| subject.is_followed()) });
        }
        let mut followed = self.subjects.iter().filter(|subject| subject.is_followed());
        let rests_on = followed.clone().filter_map(|subject| subject.judgement.rests_on).max();
        followed
            .all(|subject| subject.judgement.state.has_landed())
            .then_some(Decision { ending: Ending::Landed, rests_on })
    }

    /// Every object's report as of the last [`Self::advance`], with the logs read since, in the order of their adding.
    pub fn final_reports(&mut self) -> Vec<Report> {
        for subject in &mut self.subjects {
            subject.update_report(&self.logs);
        }
        self.subjects.iter().map(|subject| subject.report.clone()).collect()
    }

    fn subject(&mut self, object: &ObjectRef) -> Option<&mut Subject> {
        let position = *self.positions.get(&Identity::from(object))?;
        self.dirty.insert(position);
        self.subjects.get_mut(position)
    }

    fn obstruct(&mut self, object: &ObjectRef, finding: Finding) {
        if let Some(subject) = self.subject(object) {
            subject.stage = Stage::Unwritten(Some(Box::new(finding)));
        }
    }

    fn store(&mut self, resource: &Resource, object: Object) {
        let (identity, object) = (Identity::from(&object), Arc::new(object));
        let known = self.scene.get(&identity);
        if known.is_some_and(|known| is_newer(known, object.resource_version()) || known == &object) {
            return;
        }
        self.touch(&object);
        self.scene.insert(object.clone());
        if self.adopts_everything && !self.positions.contains_key(&identity) && stands_alone(&object) {
            self.follow(&Target { is_waited_for: true, ..Target::new(object.clone(), resource.clone(), &self.policy) });
        }
        let Some(subject) = self.subject(&object.reference()) else { return };
        // What takes the name of an object that the operation made is not that object.
        let is_another = subject.write.as_ref().is_some_and(|write| write.after.uid() != object.uid());
        if !is_another && !subject.latest.as_ref().is_some_and(|latest| is_newer(latest, object.resource_version())) {
            (subject.latest, subject.is_gone, subject.went_unseen) = (Some(object), false, false);
        }
    }

    fn delete(&mut self, object: Arc<Object>, is_unseen: bool) {
        self.touch(&object);
        let identity = Identity::from(&*object);
        if self.scene.get(&identity).is_some_and(|known| known.uid() == object.uid()) {
            self.scene.remove(&identity);
        }
        let Some(subject) = self.subject(&object.reference()) else { return };
        if subject.latest.as_ref().is_none_or(|latest| latest.uid() == object.uid()) {
            if !is_unseen {
                subject.latest = Some(object);
            }
            (subject.is_gone, subject.went_unseen) = (true, is_unseen);
        }
    }

    /// Marks the subjects that `object` bears on.
    fn touch(&mut self, object: &Object) {
        let lineage = self.scene.lineage(object);
        let is_shared =
            |identity: &Identity| matches!(identity.kind.as_str(), "Node" | "PersistentVolumeClaim" | "StorageClass");
        if lineage.iter().any(is_shared) {
            self.dirty.extend(0..self.subjects.len());
        } else {
            self.dirty.extend(lineage.iter().filter_map(|identity| self.positions.get(identity)));
        }
    }
}

/// Whether the object has a state of its own, rather than being part of a workload or evidence about one.
fn stands_alone(object: &Object) -> bool {
    let (group, kind) = object.group_kind();
    (judge::has_rule(group, kind) || judge::is_custom_group(group)) && !is_part_of_a_workload(object)
}

/// Whether the object is a workload's pod or ReplicaSet, and so is judged with that workload.
pub fn is_part_of_a_workload(object: &Object) -> bool {
    let is_workload = |owner: crate::field::Field<'_>| {
        let (group, kind) = (group_of(owner.key("apiVersion").text()), owner.key("kind").text());
        judge::has_rule(group, kind)
    };
    matches!(object.kind(), "Pod" | "ReplicaSet") && object.controller().is_some_and(is_workload)
}
