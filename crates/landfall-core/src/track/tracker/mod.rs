//! Keeps the judgement and the report of each tracked object current.

mod ending;
mod observing;
mod pods;
mod references;
mod writes;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

pub use self::ending::{Check, Decision, Ending, Synced};
pub use self::observing::is_part_of_a_workload;
pub use self::references::predicted_causes;
use super::logs::{Excerpt, Logs};
use super::patience::PatienceInputs;
use super::tracked::{Status, Tracked};
use super::{Policy, Report, Target};
use crate::duration;
use crate::judge::{Cache, Context, LogSource};
use crate::object::{Identity, Object, ObjectRef, is_custom_group};
use crate::status::State;

/// How long to wait for the cluster to retry something that failed before the operation. If its backoff is longer and
/// the operation has changed nothing, waiting longer is unlikely to give another result.
const FRESH_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(45);

/// Follows the objects of one operation.
#[derive(Debug, Default)]
pub struct Tracker {
    policy: Policy,
    context: Context,
    cache: Cache,
    objects: Vec<Tracked>,
    positions: HashMap<Identity, usize>,
    /// The autoscalers and custom resources, which are judged by objects that they do not own too.
    observers: HashSet<Identity>,
    dirty: BTreeSet<usize>,
    logs: Logs,
    fresh_after: Option<Timestamp>,
    changed_at: Option<Timestamp>,
    /// Missing config that has appeared, and until when the kubelet may take to notice.
    appeared_config: HashMap<ObjectRef, Timestamp>,
    synced: Synced,
    unreachable_since: Option<Timestamp>,
    tracks_everything: bool,
    judges_independently: bool,
}

impl Tracker {
    /// A tracker for an operation that begins `now`, by the cluster's clock.
    pub fn new(policy: Policy, now: Timestamp) -> Self {
        let context = Context { now, began: now, stale_until: now, is_live: true, outage: None };
        Self { policy, context, ..Self::default() }
    }

    pub(super) fn for_saved(policy: Policy, now: Timestamp, objects: &[Object]) -> Self {
        let mut tracker = Self::new(policy, now);
        tracker.context.is_live = false;
        objects.iter().for_each(|object| tracker.cache.insert(object.clone()));
        tracker
    }

    /// Makes failures from before the operation count only once the cluster has retried.
    pub fn await_fresh_attempt(&mut self) {
        self.context.stale_until = duration::after(self.context.began, FRESH_ATTEMPT_TIMEOUT);
    }

    /// Follows every watched object, unless it is part of a workload.
    pub fn track_everything(&mut self) {
        (self.tracks_everything, self.judges_independently) = (true, true);
    }

    /// Treats the objects as unrelated, so that one that is starting does not pause the patience for another's crashes.
    pub fn judge_independently(&mut self) {
        self.judges_independently = true;
    }

    /// Adds an object that is going to be written. `live` is the existing object of that name.
    pub fn expect(&mut self, target: &Target, live: Option<Object>) {
        self.positions.insert(Identity::from(&target.object), self.objects.len());
        if target.object.kind() == "HorizontalPodAutoscaler" || is_custom_group(target.object.group()) {
            self.observers.insert(Identity::from(&target.object));
        }
        self.dirty.insert(self.objects.len());
        self.objects.push(Tracked::new(target, live, &self.policy));
    }

    /// Adds an object that is followed as it is found, or that is missing if it has no UID.
    pub fn follow(&mut self, target: &Target) {
        let exists = !target.object.uid().is_empty() || !self.context.is_live;
        self.expect(target, exists.then(|| target.object.clone()));
        if let Some(tracked) = self.objects.last_mut() {
            tracked.status = Status::Followed(self.context.now);
        }
    }

    /// Stops tracking an object. Its pods stay in the cache for as long as they exist.
    pub fn untrack(&mut self, object: &ObjectRef) {
        let Some(position) = self.positions.remove(&Identity::from(object)) else { return };
        self.observers.remove(&Identity::from(object));
        self.objects.swap_remove(position).log_keys.iter().for_each(|key| self.logs.forget(key));
        self.dirty.remove(&self.objects.len());
        if let Some(moved) = self.objects.get(position) {
            self.positions.insert(Identity::from(&moved.reference), position);
            self.dirty.insert(position);
        }
    }

    /// Stops tracking an object, and drops its pods and events from the cache.
    pub fn forget(&mut self, object: &ObjectRef) {
        self.cache.remove_dependents(&Identity::from(object));
        self.untrack(object);
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// The time of the last [`Self::advance`].
    pub fn now(&self) -> Timestamp {
        self.context.now
    }

    pub fn all(&self) -> &[Tracked] {
        &self.objects
    }

    pub fn get(&self, object: &ObjectRef) -> Option<&Tracked> {
        self.positions.get(&Identity::from(object)).map(|position| &self.objects[*position])
    }

    /// An object, tracked or not, as it was last written or seen.
    pub fn find(&self, object: &ObjectRef) -> Option<&Object> {
        self.get(object).map_or_else(|| self.cache.get(&Identity::from(object)), Tracked::live)
    }

    /// The logs that the current causes point to.
    pub fn log_sources(&self) -> impl Iterator<Item = &LogSource> {
        self.objects.iter().flat_map(|tracked| &tracked.log_sources)
    }

    /// Notes that a log is being read, until [`Self::record_log`].
    pub fn expect_log(&mut self, source: &LogSource) {
        self.logs.expect(source);
    }

    pub fn record_log(&mut self, source: &LogSource, excerpt: Excerpt) {
        self.logs.record(source, excerpt);
        let concerned = self.objects.iter().enumerate().filter(|(_, tracked)| !tracked.log_sources.is_empty());
        self.dirty.extend(concerned.map(|(position, _)| position));
    }

    /// Judges what may have changed, and returns the reports that did change.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Report> {
        self.context.now = now;
        self.forget_reported_deletions();
        let mut touched = std::mem::take(&mut self.dirty);
        for (position, tracked) in self.objects.iter_mut().enumerate() {
            if tracked.judgement.wake.is_some_and(|wake| wake <= now) {
                touched.insert(position);
            }
        }
        for position in &touched {
            if self.objects[*position].judge(&self.cache, self.context) {
                self.fresh_after = self.fresh_after.max(Some(duration::whole_second(now)));
            }
        }
        // An object that is coming up has no crash or missing config, so it never pauses its own patience.
        let starting_peer = self.objects.iter().find(|tracked| tracked.is_coming_up(now) && self.context.is_live);
        let starting_peer = starting_peer.map(|tracked| tracked.reference.clone());
        let stale_before = (now < self.context.stale_until).then(|| duration::whole_second(self.context.began));
        let inputs = PatienceInputs {
            context: self.context,
            starting_peer: starting_peer.as_ref().filter(|_| !self.judges_independently),
            fresh_after: self.fresh_after.filter(|_| !self.judges_independently),
            old_pods_fresh_after: self.changed_at.max(stale_before),
            appeared_config: &self.appeared_config,
        };
        let mut reports = Vec::new();
        for (position, tracked) in self.objects.iter_mut().enumerate() {
            let is_touched = touched.contains(&position);
            let has_moved = (is_touched || !tracked.outlooks.is_empty()) && tracked.weigh(&inputs);
            if (is_touched || has_moved) && tracked.update_report(&self.logs) && !tracked.is_queued() {
                reports.push(tracked.report.clone());
            }
        }
        reports
    }

    /// When [`Self::advance`] must be called even without a watch event.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let now = self.context.now;
        let peers =
            self.objects.iter().filter(|tracked| tracked.is_coming_up(now)).filter_map(Tracked::coming_up_until);
        let pauses = self.appeared_config.values().copied().chain(self.context.outage.map(|outage| outage.until));
        let own = self.objects.iter().filter_map(Tracked::next_wake);
        own.chain(peers)
            .chain(pauses)
            .chain([self.context.stale_until])
            .filter(|time| *time > now && *time < Timestamp::MAX)
            .min()
    }

    /// Every object's report as of the last [`Self::advance`], with the logs read since, in the order they were added.
    pub fn final_reports(&mut self) -> Vec<Report> {
        for tracked in &mut self.objects {
            tracked.update_report(&self.logs);
        }
        self.objects.iter().map(|tracked| tracked.report.clone()).collect()
    }

    /// Otherwise a namespace that is followed for days would keep every Job that it ever had.
    fn forget_reported_deletions(&mut self) {
        let objects = self.objects.iter().enumerate().filter(|_| self.tracks_everything);
        let is_over = |(position, tracked): &(usize, &Tracked)| {
            tracked.is_gone && !self.dirty.contains(position) && tracked.report.state != State::Terminating
        };
        let gone: Vec<ObjectRef> = objects.filter(is_over).map(|(_, tracked)| tracked.reference.clone()).collect();
        gone.iter().for_each(|object| self.untrack(object));
    }

    fn get_mut(&mut self, object: &ObjectRef) -> Option<&mut Tracked> {
        let position = *self.positions.get(&Identity::from(object))?;
        self.dirty.insert(position);
        self.objects.get_mut(position)
    }
}
