//! One Job runner, and so one set of watches, for all the workloads of a kind in a namespace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Target, WatchSpec, watch_specs};
use landfall_runtime::follow::{FollowOptions, secrets_used_by};
use landfall_runtime::jobs::Runner;
use landfall_runtime::masking::SecretRefs;
use landfall_runtime::session::{Session, Stop};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use crate::workload::{Observation, PREFIX};

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// After an outage this long the workloads are looked up again, since its cause may be that their CRD was deleted.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// An object that no watch has delivered by then may have been deleted before it was followed, so it takes a relist.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);

/// A workload's latest observation, and the Secrets that its pods use.
pub(super) type Observed = Option<(Observation, SecretRefs)>;

/// A workload to follow, for as long as the sender has a receiver.
type Subscription = (Target, watch::Sender<Observed>);

/// Keyed by kind and namespace, so that a deleted CRD or a revoked permission blocks no other kind; and by whether the
/// name has the server's prefix, so that unrelated objects need not be cached.
#[derive(Default)]
pub(super) struct SharedWatches(Mutex<HashMap<(ObjectRef, bool), mpsc::UnboundedSender<Subscription>>>);

struct SharedWatch {
    session: Arc<Session>,
    runner: Runner,
    workloads: HashMap<ObjectRef, Workload>,
}

struct Workload {
    observed: watch::Sender<Observed>,
    /// The object and when it was added, until a watch has delivered it.
    unseen: Option<(Object, Timestamp)>,
}

impl SharedWatches {
    pub(super) fn add(
        &self,
        session: &Arc<Session>,
        options: &FollowOptions,
        target: Target,
    ) -> watch::Receiver<Observed> {
        let main = &target.object;
        let has_prefix = main.name().split('-').next() == Some(PREFIX) && !is_custom_group(main.group());
        let kind = ObjectRef::new(main.api_version(), main.kind(), main.namespace(), "");
        let mut watches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watches.retain(|_, subscriptions| !subscriptions.is_closed());
        let subscriptions = watches.entry((kind, has_prefix)).or_insert_with(|| {
            let filter = if has_prefix { ObjectFilter::of_prefix(PREFIX) } else { ObjectFilter::universal() };
            let (runner, session) = (Runner::new(session, options, filter), session.clone());
            let watch = SharedWatch { session: session.clone(), runner, workloads: HashMap::new() };
            let (sender, subscriptions) = mpsc::unbounded_channel();
            tokio::spawn(async move {
                if let Err(Stop::Unknown(why)) = watch.run(subscriptions).await {
                    session.events.announce(why);
                }
            });
            sender
        });
        let (observed, receiver) = watch::channel(None);
        // If the task has just ended, the sender is dropped, and the receiver gets the same error as it would later.
        let _ = subscriptions.send((target, observed));
        receiver
    }
}

impl SharedWatch {
    async fn run(mut self, mut subscriptions: mpsc::UnboundedReceiver<Subscription>) -> Result<(), Stop> {
        self.add(subscriptions.recv().await.ok_or(Stop::Interrupted)?);
        let synced = tokio::time::timeout(OUTAGE_TIMEOUT, self.runner.follower.sync(Importance::Optional)).await;
        synced.map_err(|_| Stop::TimedOut)??;
        let (mut busy_at, mut reached_at, mut ticks) = (Instant::now(), Instant::now(), tokio::time::interval(TICK));
        while busy_at.elapsed() < IDLE_TIMEOUT && reached_at.elapsed() < OUTAGE_TIMEOUT {
            self.runner.follower.check_permissions()?;
            self.publish();
            tokio::select! {
                stepped = self.runner.step() => stepped?,
                _ = ticks.tick() => {}
                subscription = subscriptions.recv() => self.add(subscription.ok_or(Stop::Interrupted)?),
            }
            if !self.workloads.is_empty() {
                busy_at = Instant::now();
            }
            if !self.runner.follower.is_in_outage() {
                reached_at = Instant::now();
            }
        }
        Ok(())
    }

    fn add(&mut self, (target, observed): Subscription) {
        let mut specs = watch_specs([&Target { is_always_watched: true, ..target.clone() }]);
        if is_custom_group(target.object.group()) {
            let owners = [Resource::deployments(), Resource::daemon_sets()];
            specs.extend(owners.map(|kind| WatchSpec::of_all(kind, target.object.namespace(), Importance::Optional)));
        }
        let (follower, now) = (&mut self.runner.follower, self.session.now());
        follower.watch(specs.into_iter().map(|spec| WatchSpec { name: None, ..spec }).collect());
        follower.tracker.adopt(&target, now);
        self.workloads.insert(target.object.reference(), Workload { observed, unseen: Some((target.object, now)) });
    }

    fn publish(&mut self) {
        for (main, _) in self.workloads.extract_if(|_, workload| workload.observed.is_closed()) {
            self.runner.follower.untrack(&main);
        }
        self.runner.advance();
        let (tracker, listed_at) = (&self.runner.follower.tracker, self.runner.follower.synced().listed_at);
        let mut is_one_overdue = false;
        for (main, Workload { observed, unseen }) in &mut self.workloads {
            unseen.take_if(|(object, since)| tracker.cache().contains(object) || listed_at >= Some(*since));
            is_one_overdue |=
                unseen.as_ref().is_some_and(|(_, since)| duration::after(*since, ARRIVAL_TIMEOUT) < tracker.now());
            let Some(observation) = Observation::of(tracker, main) else { continue };
            let pods = observation
                .logs
                .iter()
                .map(|log| &log.pod)
                .chain(observation.causes.iter().flat_map(|cause| &cause.pod));
            let secrets = secrets_used_by(tracker, main, pods);
            let latest = Some((observation, secrets));
            observed.send_if_modified(|known| std::mem::replace(known, latest) != *known);
        }
        if is_one_overdue {
            self.runner.follower.relist(Importance::Optional);
        }
    }
}
