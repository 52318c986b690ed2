//! One set of watches for all the workloads of a kind in a namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::check::Resource;
use landfall_core::duration;
use landfall_core::follow::{Feed, Importance, Interest, Target, feeds};
use landfall_core::hosting::Sighting;
use landfall_core::judge::is_custom_group;
use landfall_core::nodes::Sight;
use landfall_core::object::{Object, ObjectRef};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use crate::WaitOptions;
use crate::follow::Follower;
use crate::session::{SecretRefs, Session, Stop};

const IDLE_TIME: Duration = Duration::from_secs(300);
/// After this long out of sight the workloads are looked up anew, since their kind may be what has gone.
const BLIND_TIME: Duration = Duration::from_secs(60);
/// An object that no watch has brought by then may have been deleted before it was followed.
const ARRIVAL_TIME: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);

/// How a workload stands, and the Secrets that its pods use.
pub(super) type Sighted = Option<(Sighting, SecretRefs)>;

pub(super) struct Order {
    pub(super) target: Target,
    /// The workload is followed for as long as this has a receiver.
    pub(super) sightings: watch::Sender<Sighted>,
}

struct Charge {
    sightings: watch::Sender<Sighted>,
    /// The object and when it was taken up, until a feed has brought it.
    unseen: Option<(Arc<Object>, Timestamp)>,
}

struct Lookout {
    session: Arc<Session>,
    follower: Follower,
    charges: HashMap<ObjectRef, Charge>,
}

pub(super) fn start(session: &Arc<Session>, options: &WaitOptions, interest: Interest) -> mpsc::UnboundedSender<Order> {
    let (orders, ordered) = mpsc::unbounded_channel();
    let mut follower = Follower::new(session, options, interest);
    follower.is_reporting = false;
    follower.tracker.judge_apart();
    let (session, lookout) = (session.clone(), Lookout { session: session.clone(), follower, charges: HashMap::new() });
    tokio::spawn(async move {
        if let Err(Stop::Unknown(why)) = session.untimed(lookout.run(ordered)).await {
            session.announce(why);
        }
    });
    orders
}

impl Lookout {
    async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<(), Stop> {
        let Some(first) = orders.recv().await else { return Ok(()) };
        self.take_up(first);
        let synced = tokio::time::timeout(BLIND_TIME, self.follower.sync(Importance::Helpful)).await;
        synced.map_err(|_| Stop::TimedOut)??;
        let (mut busy_at, mut sighted_at, mut ticks) = (Instant::now(), Instant::now(), tokio::time::interval(TICK));
        while busy_at.elapsed() < IDLE_TIME && sighted_at.elapsed() < BLIND_TIME {
            self.follower.check_rights()?;
            self.tell();
            tokio::select! {
                () = self.follower.step() => {}
                _ = ticks.tick() => {}
                order = orders.recv() => self.take_up(order.ok_or(Stop::Interrupted)?),
            }
            if !self.charges.is_empty() {
                busy_at = Instant::now();
            }
            if !self.follower.is_blind() {
                sighted_at = Instant::now();
            }
        }
        Ok(())
    }

    fn take_up(&mut self, Order { target, sightings }: Order) {
        let mut wanted = feeds([&Target { is_always_watched: true, ..target.clone() }]);
        if is_custom_group(target.object.group()) {
            let makers = [("Deployment", "deployments"), ("DaemonSet", "daemonsets")];
            let makers = makers.map(|(kind, plural)| Resource::built_in("apps/v1", kind, plural, true));
            wanted.extend(makers.map(|kind| Feed::of_all(kind, target.object.namespace(), Importance::Helpful)));
        }
        self.follower.watch(wanted.into_iter().map(|feed| Feed { name: None, ..feed }).collect());
        let now = self.session.api.clock.now();
        self.follower.tracker.take_up(&target, now);
        self.charges.insert(target.object.reference(), Charge { sightings, unseen: Some((target.object, now)) });
    }

    fn tell(&mut self) {
        for (main, _) in self.charges.extract_if(|_, charge| charge.sightings.is_closed()) {
            self.follower.let_go(&main);
        }
        self.follower.advance();
        let (follower, now) = (&self.follower, self.session.api.clock.now());
        let (confirmed_until, mut needs_a_list) = (follower.confirmed_until(), false);
        for (main, charge) in &mut self.charges {
            charge
                .unseen
                .take_if(|(object, since)| follower.tracker.has_seen(object) || confirmed_until >= Some(*since));
            needs_a_list |=
                charge.unseen.as_ref().is_some_and(|(_, since)| duration::after(*since, ARRIVAL_TIME) < now);
            let sight = Sight { now, confirmed_until, has_logs: follower.has_the_logs_of(main) };
            let Some((sighting, is_unconfirmed)) = Sighting::of(&follower.tracker, main, sight) else { continue };
            needs_a_list |= is_unconfirmed;
            let pods =
                sighting.logs.iter().map(|log| &log.pod).chain(sighting.causes.iter().flat_map(|cause| &cause.pod));
            let secrets = follower.secrets_behind(main, pods);
            let sighted = Some((sighting, secrets));
            charge.sightings.send_if_modified(|known| std::mem::replace(known, sighted) != *known);
        }
        if needs_a_list {
            self.follower.confirm();
        }
    }
}
