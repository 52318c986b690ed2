//! Feeding the tracker with watches, logs and the clock. Every operation waits through this module.

mod logs;
mod owner_kinds;
mod references;
mod reports;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::references::Scope;
use landfall_core::resource::Resource;
use landfall_core::secrets::withhold_output;
use landfall_core::track::{
    Check, Decision, Ending, Importance, ObjectFilter, Policy, Report, Synced, Target, Tracked, Tracker, WatchSpec,
    old_object_remains, watch_specs,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use self::logs::CauseLogs;
use self::owner_kinds::OwnerKinds;
use self::references::References;
pub use self::reports::secrets_used_by;
use self::reports::{Reporter, secrets_in};
use crate::api::Request;
use crate::logs::Streams;
use crate::masking::{MAX_AGE, SecretRefs};
use crate::session::{Session, Stop};
use crate::watch::Watches;

// How long each final step may delay the verdict.
const LAST_LIST_TIMEOUT: Duration = Duration::from_secs(4);
const CAUSE_LOGS_TIMEOUT: Duration = Duration::from_secs(8);
const STREAMS_TIMEOUT: Duration = Duration::from_secs(10);
/// For reading the Secrets to mask, after an interrupt or during an outage.
const SHORT_SECRETS_TIMEOUT: Duration = Duration::from_secs(1);

/// A step visits every object, so with more objects it pauses longer, to batch more events.
const PAUSE_PER_OBJECT: Duration = Duration::from_micros(20);
const MIN_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub struct FollowOptions {
    pub policy: Policy,
    /// The most log lines per cause.
    pub log_lines: usize,
    /// Whether the pods' logs are emitted during the wait.
    pub streams_logs: bool,
}

impl From<Policy> for FollowOptions {
    fn from(policy: Policy) -> Self {
        Self { policy, log_lines: 10, streams_logs: false }
    }
}

pub struct Follower {
    pub tracker: Tracker,
    /// Whether changes of state are emitted.
    pub is_reporting: bool,
    session: Arc<Session>,
    watches: Watches,
    owner_kinds: OwnerKinds,
    logs: CauseLogs,
    references: Option<References>,
    reporter: Reporter,
    streams: Option<Streams>,
    /// At most one lookup of missing config. It returns its start time and the objects that exist.
    lookup: JoinSet<(Timestamp, Vec<ObjectRef>)>,
    looked_up_at: Option<Timestamp>,
    is_in_outage: bool,
    awaits_verdict: bool,
    pauses_until: Option<Instant>,
    /// Whether the next step must judge at once, without waiting for an event.
    is_dirty: bool,
    /// Nothing is judged before the first watches have been listed.
    is_synced: bool,
}

impl Follower {
    pub fn new(session: &Arc<Session>, options: &FollowOptions, filter: ObjectFilter) -> Self {
        Self {
            tracker: Tracker::new(options.policy.clone(), session.now()),
            is_reporting: true,
            session: session.clone(),
            watches: Watches::new(session, filter),
            owner_kinds: OwnerKinds::default(),
            logs: CauseLogs::new(session, options.log_lines),
            references: None,
            reporter: Reporter::new(session),
            streams: options.streams_logs.then(|| Streams::during_a_wait(session)),
            lookup: JoinSet::new(),
            looked_up_at: None,
            is_in_outage: false,
            awaits_verdict: false,
            pauses_until: None,
            is_dirty: false,
            is_synced: false,
        }
    }

    /// Follows objects that are already in the cluster. The caller must sync it.
    pub fn of_existing(session: &Arc<Session>, options: &FollowOptions, targets: &[Target]) -> Self {
        let mut follower = Self::new(session, options, ObjectFilter::of(targets.iter().map(|target| &target.object)));
        follower.watch(watch_specs(targets));
        targets.iter().for_each(|target| follower.tracker.follow(target));
        follower
    }

    /// Starts these watches, unless they are running.
    pub fn watch(&mut self, specs: Vec<WatchSpec>) {
        specs.into_iter().for_each(|spec| self.watches.start(spec));
    }

    /// Also looks for faults between objects: those of `scope`, or else the tracked ones as they are found.
    pub fn follow_references(&mut self, scope: Option<Scope>) {
        self.references = Some(References::new(&self.session, scope));
    }

    /// Waits until the references have been examined once.
    pub async fn examine_references(&mut self) {
        self.advance();
        while !self.are_references_conclusive(false) {
            self.step().await;
        }
    }

    fn are_references_conclusive(&self, has_failed: bool) -> bool {
        self.references.as_ref().is_none_or(|references| references.is_conclusive(&self.tracker, has_failed))
    }

    /// Waits until the watches of at least this importance have been listed.
    pub async fn sync(&mut self, importance: Importance) -> Result<(), Stop> {
        // Judging can discover more that is to be listed.
        loop {
            while !self.is_listed(importance) {
                self.step().await;
            }
            self.check_permissions()?;
            self.is_synced = true;
            self.advance();
            if self.is_listed(importance) {
                return Ok(());
            }
        }
    }

    /// Lists again, unless a list is in progress.
    pub fn relist(&mut self, importance: Importance) {
        if self.watches.are_listed(importance) {
            self.watches.relist(importance);
        }
    }

    /// Waits for one event and processes it. It is cancel-safe.
    pub async fn step(&mut self) {
        OptionFuture::from(self.pauses_until.map(tokio::time::sleep_until)).await;
        let wake = self.tracker.next_wake().filter(|_| self.is_synced);
        tokio::select! {
            () = self.watches.receive(&mut self.tracker) => {}
            (source, lines) = self.logs.next() => self.tracker.record_log(&source, lines),
            Some(examined) = OptionFuture::from(self.references.as_mut().map(References::next)) => {
                if let Some(references) = &mut self.references {
                    references.record(&mut self.tracker, examined);
                }
            }
            () = self.reporter.step() => {}
            spec = self.owner_kinds.next() => spec.into_iter().for_each(|spec| self.watches.start(spec)),
            Some(Ok((time, found))) = self.lookup.join_next() => {
                found.into_iter().for_each(|config| self.tracker.config_has_appeared(config, self.session.now()));
                self.looked_up_at = Some(time);
            }
            () = self.session.api.clock.sleep_until(wake) => {}
            Some(_) = OptionFuture::from(self.streams.as_mut().map(Streams::refusal)) => {
                self.session.events.note(logs::FORBIDDEN.to_owned());
                self.streams = None;
            }
            () = tokio::task::yield_now(), if self.is_dirty => {}
        }
        self.advance();
        let pause = PAUSE_PER_OBJECT.saturating_mul(u32::try_from(self.tracker.all().len()).unwrap_or(u32::MAX));
        self.pauses_until = (pause >= MIN_PAUSE).then(|| Instant::now() + pause);
    }

    /// Makes the next step return without waiting for an event.
    pub fn advance_soon(&mut self) {
        self.is_dirty = true;
    }

    /// Judges what has changed, and emits it.
    pub fn advance(&mut self) {
        self.is_dirty = false;
        let (now, outage) = (self.session.now(), self.watches.outage());
        match (&outage, std::mem::replace(&mut self.is_in_outage, outage.is_some())) {
            (Some((since, why)), false) => {
                self.session.events.announce(format!("the cluster is unreachable, so Landfall retries: {why}"));
                self.tracker.begin_outage(*since, now);
            }
            (None, true) => {
                self.session.events.announce("the cluster is reachable again".to_owned());
                self.tracker.end_outage(now);
            }
            _ => {}
        }
        if self.is_synced {
            let reports = self.tracker.advance(now);
            if self.is_reporting {
                self.reporter.send(&self.tracker, reports);
            }
            self.logs.request(&mut self.tracker, false);
            self.references.iter_mut().for_each(|references| references.update(&self.tracker, self.awaits_verdict));
            self.streams.iter_mut().for_each(|streams| streams.update(self.tracker.pods()));
        }
        let discoveries = self.tracker.discoveries(self.watches.filter());
        for kind in discoveries.kinds.into_iter().filter(|kind| !self.watches.has_all_of(kind)) {
            self.owner_kinds.start(&self.session, kind);
        }
        if discoveries.needs_relist {
            self.watches.relist(Importance::Optional);
        }
        self.tracker.set_synced(self.synced());
    }

    pub fn synced(&self) -> Synced {
        let (listed_at, is_complete) = (self.watches.listed_at(), self.is_listed(Importance::Optional));
        Synced { listed_at, is_complete, looked_up_at: self.looked_up_at }
    }

    /// Starts the check that confirms an ending, unless it is in progress.
    pub fn confirm(&mut self, check: Check) {
        match check {
            Check::Relist(importance) => self.relist(importance),
            Check::LookUpConfig if self.lookup.is_empty() => {
                self.lookup.spawn(look_up(self.session.clone(), self.session.now(), self.tracker.missing_config()));
            }
            Check::LookUpConfig | Check::Wait => {}
        }
    }

    /// Waits until every object has landed, or one has failed.
    pub async fn wait(&mut self) -> Result<(), Stop> {
        while !self.has_landed()? {
            self.step().await;
        }
        Ok(())
    }

    /// Whether every object has landed. A confirmed failure is an error.
    pub fn has_landed(&mut self) -> Result<bool, Stop> {
        self.awaits_verdict = true;
        self.advance();
        if self.tracker.all().iter().all(Tracked::has_started) {
            self.session.set_start_timeout(None);
        }
        let Some(decision) = self.tracker.decision() else { return Ok(false) };
        self.check_permissions()?;
        decision.check.into_iter().for_each(|check| self.confirm(check));
        match decision.confirmed().filter(|ending| self.are_references_conclusive(*ending != Ending::Succeeded)) {
            Some(Ending::Failed) => Err(Stop::Failed),
            Some(Ending::Unknown) => {
                Err(Stop::Unknown("an object finished and was deleted while the cluster was unreachable".to_owned()))
            }
            ending => Ok(ending.is_some()),
        }
    }

    /// Waits until these deleted objects and their pods are gone.
    pub async fn wait_until_gone(&mut self, mut objects: Vec<&Object>) {
        loop {
            objects.retain(|object| old_object_remains(&mut self.tracker, object));
            self.advance();
            if objects.is_empty() {
                return;
            }
            self.step().await;
        }
    }

    pub fn untrack(&mut self, object: &ObjectRef) {
        self.tracker.untrack(object);
        self.logs.forget_all_but(self.tracker.log_sources());
    }

    pub fn is_in_outage(&self) -> bool {
        self.is_in_outage
    }

    pub fn check_permissions(&self) -> Result<(), Stop> {
        self.watches.check_permissions()
    }

    /// Stops following, and reads the causes' logs. A timeout becomes unknown if the cluster is unreachable.
    pub async fn finish(&mut self, mut result: Result<(), Stop>) -> (Result<(), Stop>, Vec<Report>) {
        if self.is_dirty {
            self.advance();
        }
        if matches!(result, Err(Stop::TimedOut)) {
            result = self.confirm_timeout().await;
        }
        let has_time = matches!(result, Ok(()) | Err(Stop::Failed | Stop::TimedOut));
        if has_time {
            self.logs.request(&mut self.tracker, true);
            let read_all = async {
                while self.logs.is_busy() {
                    let (source, lines) = self.logs.next().await;
                    self.tracker.record_log(&source, lines);
                }
            };
            let _ = timeout(CAUSE_LOGS_TIMEOUT, read_all).await;
            if let Some(mut streams) = self.streams.take() {
                let note = match timeout(STREAMS_TIMEOUT, streams.drain()).await {
                    Ok(drained) => drained.err().map(|_| logs::FORBIDDEN),
                    Err(_) => Some("the logs' last lines are not shown; landfall logs has them"),
                };
                note.into_iter().for_each(|note| self.session.events.note(note.to_owned()));
            }
        }
        (result, self.last_reports(if has_time { CAUSE_LOGS_TIMEOUT } else { SHORT_SECRETS_TIMEOUT }).await)
    }

    fn is_listed(&self, importance: Importance) -> bool {
        self.watches.are_listed(importance) && (importance == Importance::Required || self.owner_kinds.is_idle())
    }

    /// The final reports, after reading their Secrets. Output that cannot be masked in time is removed.
    async fn last_reports(&mut self, limit: Duration) -> Vec<Report> {
        let mut reports = self.tracker.final_reports();
        let secrets: Vec<SecretRefs> = reports.iter().map(|report| secrets_in(&self.tracker, report)).collect();
        let all = secrets.iter().flatten().cloned().collect();
        let read = async {
            self.reporter.flush().await;
            self.session.read_secrets(&all, MAX_AGE).await;
        };
        let is_late = timeout(limit, read).await.is_err();
        // No report may come after the verdict.
        self.reporter = Reporter::new(&self.session);
        let masker = &self.session.events.masker;
        for (report, secrets) in reports.iter_mut().zip(&secrets) {
            masker.learn_use(&report.object, secrets);
            if let Some(why) = masker.why_unmaskable(secrets).filter(|_| is_late) {
                report.causes.iter_mut().for_each(|cause| withhold_output(cause, &why));
            }
        }
        reports
    }

    /// The watches may have stalled while the last objects landed.
    async fn confirm_timeout(&mut self) -> Result<(), Stop> {
        if !self.is_in_outage {
            self.watches.relist(Importance::Required);
            if let Ok(synced) = timeout(LAST_LIST_TIMEOUT, self.sync(Importance::Required)).await {
                let has_landed = self.awaits_verdict
                    && self.tracker.all().iter().all(Tracked::is_written)
                    && self.are_references_conclusive(false)
                    && self.tracker.decision().and_then(Decision::confirmed) == Some(Ending::Succeeded);
                return synced.and(has_landed.then_some(()).ok_or(Stop::TimedOut));
            }
        }
        let why = self.watches.outage().map_or_else(|| "no answer".to_owned(), |(_, why)| why);
        Err(Stop::Unknown(self.session.client.retry.unreachable(&why)))
    }
}

async fn look_up(
    session: Arc<Session>,
    time: Timestamp,
    missing: impl IntoIterator<Item = ObjectRef, IntoIter: Send>,
) -> (Timestamp, Vec<ObjectRef>) {
    let mut found = Vec::new();
    for object in missing {
        let Some(resource) = Resource::known(&object) else { continue };
        let request = Request::object(&resource, object.namespace.as_deref(), &object.name).metadata_only();
        found.extend(session.client.call(request).await.is_ok().then_some(object));
    }
    (time, found)
}
