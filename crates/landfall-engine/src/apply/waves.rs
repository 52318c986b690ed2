//! Writing a stage's waves in turn, while what is already written is followed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use landfall_core::check::{Refusal, Resource, is_already_allocated};
use landfall_core::fault::Fault;
use landfall_core::follow::{Action, Importance, Target, feeds};
use landfall_core::judge::State;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::restart::Restart;
use landfall_core::plan::{Autoscalers, Guard, Stage, Step, Wave, is_job, is_same_content};
use landfall_core::release::Inventory;
use tokio::time::Instant;

use super::planning::replacement_guard;
use super::write::Write;
use super::{Item, Mode, Pass};
use crate::api::{Error, Request};
use crate::follow::Follower;
use crate::removal;
use crate::session::{CONCURRENCY, Stop};

const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(3);
/// A changed definition stays `Established`, and the API server takes up its new schema a moment after the write.
const SCHEMA_LAG: Duration = Duration::from_secs(10);

pub(super) struct Writer<'a> {
    pass: &'a Pass<'a>,
    autoscalers: &'a Autoscalers,
    follower: &'a mut Follower,
    inventory: Option<&'a mut Inventory>,
    unanswered: BTreeSet<ObjectRef>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        pass: &'a Pass<'a>,
        autoscalers: &'a Autoscalers,
        follower: &'a mut Follower,
        inventory: Option<&'a mut Inventory>,
    ) -> Self {
        Self { pass, autoscalers, follower, inventory, unanswered: BTreeSet::new() }
    }

    /// Writes the items of one stage, which are sorted by wave. `is_skipped` says that they will not be waited for.
    ///
    /// A workload that fails does not stop the writing: half an application is harder to mend than a whole one.
    pub(super) async fn write_stage(&mut self, stage: &[Item], is_skipped: bool) -> Result<(), Stop> {
        // Before their config changes under them.
        self.await_running_jobs(stage).await;
        for wave in stage.chunk_by(|a, b| a.wave() == b.wave()) {
            let newly_served =
                wave.iter().filter(|item| !item.is_served).map(|item| item.target(&self.pass.options.wait, is_skipped));
            self.follower.watch(feeds(&newly_served.collect::<Vec<Target>>()));
            self.follower.sync(Importance::Essential).await?;
            self.clear_the_way(wave).await?;
            self.write_wave(wave).await?;
            if wave[0].wave() == Wave::Foundations {
                self.settle(&[]).await?;
            }
        }
        Ok(())
    }

    /// Waits for what has been written. Answers false if it returns early, because one of `jobs` has succeeded.
    pub(super) async fn settle(&mut self, jobs: &[&Object]) -> Result<bool, Stop> {
        let mut unstuck = HashSet::new();
        while !self.follower.has_landed().await? {
            if jobs.iter().any(|job| self.follower.tracker.state(job) == Some(State::Succeeded)) {
                return Ok(false);
            }
            self.unstick(&mut unstuck).await?;
            self.follower.step().await;
        }
        Ok(true)
    }

    /// Records on the workloads among `items` the restarts that the config of `stage` is about to make due.
    pub(super) async fn mark_restarts(&mut self, items: &[Item], stage: Stage) -> Result<(), Stop> {
        let due = items.iter().filter_map(|item| Some((item, item.restart.filter(|(_, due)| *due == stage)?.0)));
        let due: Vec<(&Item, Restart)> = due.collect();
        let session = self.pass.session;
        let mark = |index: usize| {
            let (item, restart) = due[index];
            session.find(Request::merge(&item.resource, item.object(), &restart.as_owed()))
        };
        let results: Vec<_> = futures::stream::iter(0..due.len()).map(mark).buffered(CONCURRENCY).collect().await;
        for ((item, _), result) in due.iter().zip(results) {
            match result {
                Err(Error::Refused(refusal, _)) => {
                    return Err(self.reject(&item.object().reference(), &refusal.faults(&item.manifest)));
                }
                other => drop(other?),
            }
        }
        Ok(())
    }

    /// Records the writes that were under way when the operation was stopped.
    pub(super) fn mark_unanswered(self) {
        self.unanswered.iter().for_each(|object| self.follower.tracker.unconfirmed(object));
    }

    /// Deletes the pods that a StatefulSet is due to replace, and never will because they are not ready. On the way
    /// forward, one that is running is left: it may be a database that is recovering.
    async fn unstick(&mut self, unstuck: &mut HashSet<String>) -> Result<(), Stop> {
        let is_running = |pod: &Object| {
            let mut statuses =
                pod.at("status.containerStatuses").items().chain(pod.at("status.initContainerStatuses").items());
            statuses.any(|status| status.at("state.running").exists())
        };
        let stuck = self.follower.tracker.stuck_pods().filter(|pod| self.pass.mode != Mode::Apply || !is_running(pod));
        let resource = Resource::pods();
        let pods: Vec<_> = stuck
            .filter(|pod| unstuck.insert(pod.uid().to_owned()))
            .map(|pod| (pod.clone(), resource.clone()))
            .collect();
        // A StatefulSet's claims are not its pods' own, so they stay. Only scratch volumes go, as in any rollout.
        let (doomed, _) =
            removal::sift(self.pass.session, Guard { deletes_data: true, ..replacement_guard(self.pass) }, pods)
                .await?;
        for (doomed, result) in doomed.iter().zip(removal::delete_all(self.pass.session, &doomed, false).await) {
            let pod = doomed.object().reference();
            self.pass.session.note(match result {
                Ok(_) => {
                    format!("{pod} is deleted: it is of an earlier revision, is not ready, and would never be replaced")
                }
                Err(error) => format!("{pod} holds its StatefulSet up, and cannot be deleted: {error}"),
            });
        }
        Ok(())
    }

    async fn await_running_jobs(&mut self, items: &[Item]) {
        let replaced = items
            .iter()
            .filter_map(Item::in_the_way)
            .filter(|live| is_job(live) && !self.pass.options.replaces_running);
        let jobs: Vec<ObjectRef> = replaced.map(Object::reference).collect();
        while jobs.iter().filter(|job| self.follower.tracker.is_running(job)).count() > 0 {
            self.follower.advance();
            self.follower.step().await;
        }
    }

    /// Deletes what is to be made anew, and waits until it and its pods are gone.
    async fn clear_the_way(&mut self, wave: &[Item]) -> Result<(), Stop> {
        self.await_running_jobs(wave).await;
        let replaced = wave.iter().filter(|item| item.step.is_some_and(Step::recreates));
        let objects = replaced.filter_map(|item| Some((item.in_the_way()?.clone(), item.resource.clone()))).collect();
        let (mut doomed, kept) = removal::sift(self.pass.session, replacement_guard(self.pass), objects).await?;
        if let Some(kept) = kept.first() {
            return Err(self.reject(&kept.object, &[Fault::new(format!("it cannot be replaced: {}", kept.reason))]));
        }
        self.unanswered.extend(doomed.iter().map(|doomed| doomed.object().reference()));
        let mut successors: Vec<ObjectRef> = doomed.iter().map(|doomed| doomed.object().reference()).collect();
        for (item, old) in wave.iter().flat_map(|item| item.predecessors.iter().map(move |old| (item, old))) {
            let successor = item.object().reference();
            self.pass
                .session
                .note(format!("{} is deleted first, to make way for {successor}", old.object().reference()));
            successors.push(successor);
            doomed.push(old.clone());
        }
        for (successor, result) in successors.iter().zip(removal::delete_all(self.pass.session, &doomed, false).await) {
            match result {
                Err(Error::Refused(refusal, _)) => {
                    return Err(self.reject(successor, &[Fault::new(refusal.message())]));
                }
                other => drop(other?),
            }
        }
        self.follower.await_gone(doomed.iter().map(removal::Doomed::object).collect()).await;
        Ok(())
    }

    async fn write_wave(&mut self, wave: &[Item]) -> Result<(), Stop> {
        let (mut pending, settled): (Vec<&Item>, Vec<&Item>) = wave.iter().partition(|item| item.is_written());
        for item in settled {
            match item.surviving() {
                Some(live) => self.record(item, (**live).clone()),
                None => self.follower.tracker.done(&item.object().reference(), Some(Action::Unchanged)),
            }
        }
        let (started, mut pause) = (Instant::now(), Duration::from_millis(100));
        loop {
            pending = self.write_side_by_side(pending, started.elapsed() < SCHEMA_LAG).await?;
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
    async fn write_side_by_side<'i>(&mut self, items: Vec<&'i Item>, may_lag: bool) -> Result<Vec<&'i Item>, Stop> {
        let (session, autoscalers, is_forced) =
            (&**self.pass.session, self.autoscalers, self.pass.options.forces_conflicts);
        let (mut queue, mut writes) = (items.into_iter(), FuturesUnordered::new());
        let (mut postponed, mut stop) = (Vec::new(), None);
        loop {
            while let Some(item) = (writes.len() < CONCURRENCY && stop.is_none()).then(|| queue.next()).flatten() {
                self.unanswered.insert(item.object().reference());
                let rules = &self.pass.options.wait.policy.rules;
                writes.push(async move { (item, Write { session, item, autoscalers, is_forced }.commit(rules).await) });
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
                Err(Error::Refused(refusal, _)) if is_only_early(item, &refusal, may_lag) => {
                    self.follower.tracker.postponed(&reference, refusal.message());
                    postponed.push(item);
                }
                Err(Error::Refused(refusal, _)) => {
                    stop = Some(self.reject(&reference, &refusal.faults(&item.manifest)))
                }
                Err(error) => {
                    stop = Some(error.into());
                    continue;
                }
            }
            self.unanswered.remove(&reference);
            self.follower.advance_soon();
        }
    }

    fn reject(&mut self, object: &ObjectRef, faults: &[Fault]) -> Stop {
        self.follower.tracker.rejected(object, faults);
        self.follower.advance();
        Stop::Failed
    }

    fn record(&mut self, item: &Item, stored: Object) {
        match &mut self.inventory {
            Some(inventory) if item.is_recorded => inventory.confirm(item.object(), &stored),
            Some(inventory) => inventory.forget(&stored.reference()),
            None => {}
        }
        let action = match item.step {
            // A takeover can remove what no dry run showed.
            None if item.is_claimed && item.live.as_ref().is_some_and(|live| !is_same_content(live, &stored)) => {
                Action::Changed
            }
            None => Action::Unchanged,
            Some(Step::Create) => Action::Created,
            Some(Step::Replace) => Action::Replaced,
            Some(Step::Rerun) => Action::Rerun,
            Some(Step::Restart) => Action::Restarted,
            Some(_) => Action::Changed,
        };
        // A webhook may have changed the labels by which its pods are watched.
        if stored.is_workload() && stored.at("spec.selector") != item.object().at("spec.selector") {
            let target = Target {
                object: Arc::new(stored.clone()),
                ..item.target(&self.pass.options.wait, self.pass.options.skips_wait)
            };
            self.follower.watch(feeds([&target]));
        }
        let before = item.live.clone().filter(|live| live.uid() == stored.uid());
        self.follower.tracker.written(before, stored, action, self.pass.session.api.clock.now());
    }
}

/// Whether the refusal is one that time mends: a webhook that is starting, a new namespace, a new or changed definition.
fn is_only_early(item: &Item, refusal: &Refusal, may_lag: bool) -> bool {
    let is_by_the_old_schema = may_lag && item.is_redefined && refusal.is_about_content();
    let is_unknown_kind = !item.is_served && refusal.code == 404 && refusal.missing_namespace().is_none();
    // A load balancer's finalizer holds the old Service, and with it the port.
    let is_still_held = !item.predecessors.is_empty() && is_already_allocated(refusal.message());
    refusal.is_webhook_down()
        || refusal.lacks_default_account()
        || is_unknown_kind
        || is_by_the_old_schema
        || is_still_held
}
