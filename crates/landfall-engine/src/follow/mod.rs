//! Driving the tracker with watches, logs and the clock. Every operation that waits, waits here.

mod feed;
mod leads;
mod logs;
mod reports;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use landfall_core::check::Resource;
use landfall_core::follow::{Ending, Feed, Importance, Interest, Report, Tracker};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::secrets::withhold_output;
use tokio::time::Instant;

use self::leads::Inquiries;
use self::logs::LogReader;
pub(crate) use self::logs::last_lines;
use self::reports::{Reporter, secrets_behind, secrets_in};
use self::watches::Watches;
use crate::api::Request;
use crate::logs::Streams;
use crate::options::WaitOptions;
use crate::session::{FRESH, SecretRefs, Session, Stop};

/// How long the last look at the cluster, the causes' logs and the streams' last lines may each hold up the verdict.
const LAST_LOOK: Duration = Duration::from_secs(4);
const LAST_LOGS: Duration = Duration::from_secs(8);
const LAST_LINES: Duration = Duration::from_secs(10);
/// How long the Secrets behind the causes may, where the user has interrupted or the cluster is away.
const HURRIED: Duration = Duration::from_secs(1);

/// A step looks at every object, so the more objects there are, the more news each step gathers.
const PAUSE_FOR_AN_OBJECT: Duration = Duration::from_micros(20);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

pub(crate) struct Follower {
    pub(crate) tracker: Tracker,
    session: Arc<Session>,
    watches: Watches,
    inquiries: Inquiries,
    logs: LogReader,
    reporter: Reporter,
    streams: Option<Streams>,
    is_blind: bool,
    awaits_verdict: bool,
    pauses_until: Option<Instant>,
    /// Whether the tracker has news that the next step is to judge at once.
    has_news: bool,
    /// Nothing is judged before the feeds that were asked for have been listed.
    is_synced: bool,
    /// Whether changes of state are passed on to the caller.
    pub(crate) is_reporting: bool,
}

impl Follower {
    pub(crate) fn new(session: &Arc<Session>, options: &WaitOptions, interest: Interest) -> Self {
        Self {
            tracker: Tracker::new(options.policy.clone(), session.api.clock.now()),
            session: session.clone(),
            watches: Watches::new(session, interest),
            inquiries: Inquiries::default(),
            logs: LogReader::new(session, options.log_lines),
            reporter: Reporter::new(session),
            streams: options.streams_logs.then(|| Streams::aside(session)),
            is_blind: false,
            awaits_verdict: false,
            pauses_until: None,
            has_news: false,
            is_synced: false,
            is_reporting: true,
        }
    }

    /// Starts these feeds, unless they are running.
    pub(crate) fn watch(&mut self, feeds: Vec<Feed>) {
        feeds.into_iter().for_each(|feed| self.watches.start(feed));
    }

    /// Waits until the feeds of at least this importance have been listed.
    pub(crate) async fn sync(&mut self, importance: Importance) -> Result<(), Stop> {
        // What is judged can name more that is to be listed.
        loop {
            while !self.is_in_view(importance) {
                self.step().await;
            }
            self.watches.check_rights()?;
            self.is_synced = true;
            self.advance();
            if self.is_in_view(importance) {
                return Ok(());
            }
        }
    }

    fn is_in_view(&self, importance: Importance) -> bool {
        self.watches.are_listed(importance) && (importance == Importance::Essential || self.inquiries.is_idle())
    }

    /// Waits for one thing to happen, and takes it in. It can be cancelled at any point.
    pub(crate) async fn step(&mut self) {
        OptionFuture::from(self.pauses_until.map(tokio::time::sleep_until)).await;
        let wake = self.tracker.next_wake().filter(|_| self.is_synced);
        tokio::select! {
            () = self.watches.receive(&mut self.tracker) => {}
            (source, lines) = self.logs.next() => self.tracker.record_log(&source, lines),
            () = self.reporter.step() => {}
            feed = self.inquiries.next() => feed.into_iter().for_each(|feed| self.watches.start(feed)),
            () = self.session.api.clock.sleep_until(wake) => {}
            Some(_) = OptionFuture::from(self.streams.as_mut().map(Streams::refusal)) => {
                self.session.note(logs::FORBIDDEN.to_owned());
                self.streams = None;
            }
            () = tokio::task::yield_now(), if self.has_news => {}
        }
        self.advance();
        let pause = PAUSE_FOR_AN_OBJECT.saturating_mul(u32::try_from(self.tracker.subjects()).unwrap_or(u32::MAX));
        self.pauses_until = (pause >= SHORTEST_PAUSE).then(|| Instant::now() + pause);
    }

    /// Has the next step advance even if nothing happens.
    pub(crate) fn advance_soon(&mut self) {
        self.has_news = true;
    }

    /// Judges what has changed, and passes it on.
    pub(crate) fn advance(&mut self) {
        self.has_news = false;
        let now = self.session.api.clock.now();
        match (self.watches.blindness(), self.is_blind) {
            (Some((since, why)), false) => {
                self.session.announce(format!("lost sight of the cluster, and trying again: {why}"));
                self.tracker.lose_sight(since, now);
                self.is_blind = true;
            }
            (None, true) => {
                self.session.announce("the cluster is in sight again".to_owned());
                self.tracker.regain_sight(now);
                self.is_blind = false;
            }
            _ => {}
        }
        if self.is_synced {
            let reports = self.tracker.advance(now);
            if self.is_reporting {
                self.reporter.send(&self.tracker, reports);
            }
            self.tracker.log_sources().for_each(|source| self.logs.request_if_perishable(source));
            self.streams.iter_mut().for_each(|streams| streams.update(self.tracker.pods()));
        }
        let leads = self.tracker.leads(self.watches.interest());
        for kind in leads.kinds.into_iter().filter(|kind| !self.watches.has_all_of(kind)) {
            self.inquiries.start(&self.session, kind);
        }
        if leads.has_missed {
            self.watches.relist(Importance::Helpful);
        }
    }

    /// Waits until all that is followed has landed, or something has failed.
    pub(crate) async fn settle(&mut self) -> Result<(), Stop> {
        loop {
            if self.has_landed().await? {
                return Ok(());
            }
            self.step().await;
        }
    }

    /// Waits until these objects, which have been deleted, and their pods are gone.
    pub(crate) async fn await_gone(&mut self, mut objects: Vec<&Object>) {
        loop {
            objects.retain(|object| self.tracker.lingers(object));
            self.advance();
            if objects.is_empty() {
                return;
            }
            self.step().await;
        }
    }

    /// Whether all that is followed has landed, or else the failure, once that is certain.
    pub(crate) async fn has_landed(&mut self) -> Result<bool, Stop> {
        self.awaits_verdict = true;
        self.advance();
        if self.tracker.has_started() {
            self.session.lift_start_timeout();
        }
        while let Some(decision) = self.tracker.decision() {
            let needs_events = decision.ending != Ending::Landed || self.tracker.rests_on_pods();
            let importance = if needs_events { Importance::Helpful } else { Importance::Essential };
            if decision.rests_on > self.watches.current_as_of() {
                self.watches.relist(importance);
                self.sync(importance).await?;
            } else if self.tracker.rests_on_pods() && !self.is_in_view(Importance::Helpful) {
                self.sync(Importance::Helpful).await?;
            } else if decision.ending == Ending::Unknowable {
                return Err(Stop::Unknown(
                    "an object ended while the cluster was out of sight, and is gone".to_owned(),
                ));
            } else if decision.ending == Ending::Landed {
                return Ok(true);
            } else if !self.reprieve().await {
                return Err(Stop::Failed);
            }
        }
        Ok(false)
    }

    /// The time up to which all that has happened is known to have been seen.
    pub(crate) fn confirmed_until(&self) -> Option<Timestamp> {
        self.watches.current_as_of().filter(|_| self.watches.are_listed(Importance::Helpful))
    }

    /// Starts to bring [`Self::confirmed_until`] up to now, unless that is under way.
    pub(crate) fn confirm(&mut self) {
        if self.watches.are_listed(Importance::Helpful) {
            self.watches.relist(Importance::Helpful);
        }
    }

    pub(crate) fn is_reading_logs(&self) -> bool {
        self.logs.is_busy()
    }

    /// Whether the logs that one object's causes point to have been read, as far as they can be.
    pub(crate) fn has_the_logs_of(&self, object: &ObjectRef) -> bool {
        !self.tracker.log_sources_of(object).iter().any(|source| self.logs.is_reading(source))
    }

    /// Stops following an object, and goes on with the others.
    pub(crate) fn let_go(&mut self, object: &ObjectRef) {
        self.tracker.drop_subject(object);
        self.logs.forget_all_but(self.tracker.log_sources());
    }

    /// The Secrets whose values may be in the causes or the logs of an object, or of these pods.
    pub(crate) fn secrets_behind<'a>(&self, object: &ObjectRef, pods: impl Iterator<Item = &'a String>) -> SecretRefs {
        secrets_behind(&self.tracker, object, pods)
    }

    pub(crate) fn is_blind(&self) -> bool {
        self.is_blind
    }

    pub(crate) fn check_rights(&self) -> Result<(), Stop> {
        self.watches.check_rights()
    }

    /// Looks whether what pods are said to lack has appeared after all. Answers whether any has.
    async fn reprieve(&mut self) -> bool {
        let mut has_appeared = false;
        for object in self.tracker.awaited() {
            let resource = Resource::built_in("v1", &object.kind, &format!("{}s", object.kind.to_lowercase()), true);
            let request = Request::object(&resource, object.namespace.as_deref(), &object.name).metadata_only();
            if self.session.call(request).await.is_ok() {
                self.tracker.reprieve(object, self.session.api.clock.now());
                has_appeared = true;
            }
        }
        self.advance();
        has_appeared
    }

    /// Ends the following. A timeout is only believed if the cluster is in sight, and causes get their logs.
    pub(crate) async fn finish(&mut self, mut result: Result<(), Stop>) -> (Result<(), Stop>, Vec<Report>) {
        if self.has_news {
            self.advance();
        }
        if matches!(result, Err(Stop::TimedOut)) {
            result = self.last_look().await;
        }
        let is_unhurried = matches!(result, Ok(()) | Err(Stop::Failed | Stop::TimedOut));
        if is_unhurried {
            self.tracker.log_sources().for_each(|source| self.logs.request_unless_read(source));
            let read_all = async {
                while self.logs.is_busy() {
                    let (source, lines) = self.logs.next().await;
                    self.tracker.record_log(&source, lines);
                }
            };
            let _ = tokio::time::timeout(LAST_LOGS, read_all).await;
            if let Some(mut streams) = self.streams.take() {
                match tokio::time::timeout(LAST_LINES, streams.drain()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(_)) => self.session.note(logs::FORBIDDEN.to_owned()),
                    Err(_) => {
                        self.session.note("the logs' last lines are not shown; landfall logs has them".to_owned())
                    }
                }
            }
        }
        (result, self.last_reports(if is_unhurried { LAST_LOGS } else { HURRIED }).await)
    }

    /// The final reports, once the session can mask them. What cannot be masked in time is left out.
    async fn last_reports(&mut self, limit: Duration) -> Vec<Report> {
        let mut reports = self.tracker.final_reports();
        let secrets: Vec<SecretRefs> = reports.iter().map(|report| secrets_in(&self.tracker, report)).collect();
        let all = secrets.iter().flatten().cloned().collect();
        let read = async {
            self.reporter.flush().await;
            self.session.read_secrets(&all, FRESH).await;
        };
        let is_late = tokio::time::timeout(limit, read).await.is_err();
        // No report may come after the verdict.
        self.reporter = Reporter::new(&self.session);
        for (report, secrets) in reports.iter_mut().zip(&secrets) {
            self.session.expect_output_of(&report.object, secrets);
            if let Some(why) = self.session.masker.obstacle(secrets).filter(|_| is_late) {
                report.causes.iter_mut().for_each(|cause| withhold_output(cause, &why));
            }
        }
        reports
    }

    /// The watches may have been silent while the last of the objects landed.
    async fn last_look(&mut self) -> Result<(), Stop> {
        if !self.is_blind {
            self.watches.relist(Importance::Essential);
            match tokio::time::timeout(LAST_LOOK, self.sync(Importance::Essential)).await {
                Ok(Ok(())) if self.awaits_verdict && self.tracker.has_landed_by(self.watches.current_as_of()) => {
                    return Ok(());
                }
                Ok(Ok(())) => return Err(Stop::TimedOut),
                Ok(Err(stop)) => return Err(stop),
                Err(_) => {}
            }
        }
        let why = self.watches.blindness().map_or_else(|| "no answer".to_owned(), |(_, why)| why);
        Err(Stop::Unknown(self.session.out_of_reach(&why)))
    }
}
