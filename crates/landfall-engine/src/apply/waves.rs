//! Writing the waves in turn, while what is already written is followed.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use landfall_core::check::Refusal;
use landfall_core::follow::{Action, Importance, Target, feeds};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{Wave, is_same_content};
use tokio::time::Instant;

use super::Item;
use super::write::Write;
use crate::ApplyOptions;
use crate::api::Error;
use crate::follow::Follower;
use crate::session::{CONCURRENCY, Session, Stop};

const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(3);

pub(super) struct Writer<'a> {
    session: &'a Session,
    options: &'a ApplyOptions,
    autoscalers: &'a [Object],
    follower: &'a mut Follower,
    unanswered: BTreeSet<ObjectRef>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        session: &'a Session,
        options: &'a ApplyOptions,
        autoscalers: &'a [Object],
        follower: &'a mut Follower,
    ) -> Self {
        Self { session, options, autoscalers, follower, unanswered: BTreeSet::new() }
    }

    /// Writes `items`, which are sorted by wave, and waits for them.
    ///
    /// A workload that fails meanwhile does not stop the writing: half an application is harder to mend than a whole one.
    pub(super) async fn write_and_settle(&mut self, items: &[Item]) -> Result<(), Stop> {
        self.await_deletions(items).await;
        for wave in items.chunk_by(|a, b| Wave::of(a.object()) == Wave::of(b.object())) {
            let newly_served: Vec<Target> =
                wave.iter().filter(|item| !item.is_served).map(|item| item.target(self.options)).collect();
            self.follower.watch(feeds(&newly_served));
            self.follower.sync(Importance::Essential).await?;
            self.write_wave(wave).await?;
            if wave.first().is_some_and(|item| Wave::of(item.object()) == Wave::Foundations) {
                self.follower.settle().await?;
            }
        }
        self.follower.settle().await
    }

    /// Records the writes that were under way when the operation was stopped.
    pub(super) fn mark_unanswered(self) {
        self.unanswered.iter().for_each(|object| self.follower.tracker.unconfirmed(object));
    }

    async fn await_deletions(&mut self, items: &[Item]) {
        let leaving = items.iter().filter(|item| item.live.is_some() && item.surviving().is_none());
        let mut leaving: Vec<ObjectRef> = leaving.map(|item| item.object().reference()).collect();
        loop {
            leaving.retain(|object| self.follower.tracker.is_being_deleted(object));
            self.follower.advance();
            if leaving.is_empty() {
                return;
            }
            self.follower.step().await;
        }
    }

    async fn write_wave(&mut self, wave: &[Item]) -> Result<(), Stop> {
        let mut pending: Vec<&Item> = wave.iter().collect();
        let mut pause = Duration::from_millis(100);
        loop {
            pending = self.write_side_by_side(pending).await?;
            if pending.is_empty() {
                return Ok(());
            }
            // If it is the webhook's own workload that has failed, there is nothing left to wait for.
            let resume = Instant::now() + pause;
            while Instant::now() < resume {
                self.follower.has_landed().await?;
                let _ = tokio::time::timeout_at(resume, self.follower.step()).await;
            }
            pause = LONGEST_POSTPONEMENT.min(pause * 2);
        }
    }

    /// Returns the items that the API cannot take yet.
    async fn write_side_by_side<'i>(&mut self, items: Vec<&'i Item>) -> Result<Vec<&'i Item>, Stop> {
        let (session, autoscalers, is_forced) = (self.session, self.autoscalers, self.options.forces_conflicts);
        let (mut queue, mut writes) = (items.into_iter(), FuturesUnordered::new());
        let (mut postponed, mut stop) = (Vec::new(), None);
        loop {
            while let Some(item) = (writes.len() < CONCURRENCY && stop.is_none()).then(|| queue.next()).flatten() {
                self.unanswered.insert(item.object().reference());
                writes.push(async move { (item, Write { session, item, autoscalers, is_forced }.commit().await) });
            }
            let (item, result) = tokio::select! {
                answered = writes.next() => match answered {
                    Some(answered) => answered,
                    None => return stop.map_or(Ok(postponed), Err),
                },
                () = self.follower.step() => continue,
            };
            let reference = item.object().reference();
            match result {
                Ok(stored) => self.record(item, stored),
                Err(Error::Refused(refusal, _)) if is_only_early(item, &refusal) => {
                    self.follower.tracker.postponed(&reference, refusal.message());
                    postponed.push(item);
                }
                Err(Error::Refused(refusal, _)) if refusal.code != 401 => {
                    self.follower.tracker.rejected(&reference, &refusal.faults(&item.manifest));
                    stop = Some(Stop::Failed);
                }
                Err(error) => {
                    stop = Some(error.into());
                    continue;
                }
            }
            self.unanswered.remove(&reference);
            self.follower.advance();
        }
    }

    fn record(&mut self, item: &Item, stored: Object) {
        let before = item.live.clone().filter(|live| live.uid() == stored.uid());
        let action = match &before {
            None => Action::Created,
            Some(before) if is_same_content(before, &stored) => Action::Unchanged,
            Some(_) => Action::Changed,
        };
        self.follower.tracker.written(before, stored, action, self.session.api.clock.now());
    }
}

/// Whether the refusal is one that time mends: a webhook that is starting, a new namespace, a new definition.
fn is_only_early(item: &Item, refusal: &Refusal) -> bool {
    refusal.is_webhook_down()
        || refusal.lacks_default_account()
        || !item.is_served && refusal.code == 404 && refusal.missing_namespace().is_none()
}
