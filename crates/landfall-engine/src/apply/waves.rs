//! Writing a stage's waves in turn, while what is already written is followed.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use landfall_core::check::{Refusal, is_already_allocated};
use landfall_core::fault::Fault;
use landfall_core::job::is_job;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::restart::Restart;
use landfall_core::plan::{Autoscalers, Guard, Stage, Step, Wave, is_same_content};
use landfall_core::release::Inventory;
use landfall_core::resource::Resource;
use landfall_core::track::{Action, Importance, Target, Tracked, must_wait_for_job, watch_specs};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::client::CONCURRENCY;
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::follow::Follower;
use landfall_runtime::retry::Backoff;
use landfall_runtime::session::Stop;
use tokio::time::Instant;

use super::planning::replacement_guard;
use super::recording::has_succeeded;
use super::write::Write;
use super::{Item, Pass};

/// A changed CRD stays `Established`, but the API server uses its new schema only a moment after the write.
const SCHEMA_LAG: Duration = Duration::from_secs(10);

pub(super) struct Writer<'a> {
    pass: &'a Pass<'a>,
    autoscalers: &'a Autoscalers,
    follower: &'a mut Follower,
    inventory: Option<&'a mut Inventory>,
    unconfirmed: BTreeSet<ObjectRef>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        pass: &'a Pass<'a>,
        autoscalers: &'a Autoscalers,
        follower: &'a mut Follower,
        inventory: Option<&'a mut Inventory>,
    ) -> Self {
        Self { pass, autoscalers, follower, inventory, unconfirmed: BTreeSet::new() }
    }

    /// Writes the items of one stage, which are sorted by wave. `is_skipped` says that they will not be waited for.
    ///
    /// A failing workload does not stop the writes: a half-applied application is harder to repair.
    pub(super) async fn write_stage(&mut self, stage: &[&Item], is_skipped: bool) -> Result<(), Stop> {
        // Running Jobs must end before their config changes.
        self.await_running_jobs(stage).await;
        for wave in stage.chunk_by(|a, b| a.wave() == b.wave()) {
            let newly_served =
                wave.iter().filter(|item| !item.is_served).map(|item| item.target(&self.pass.options.wait, is_skipped));
            self.follower.watch(watch_specs(&newly_served.collect::<Vec<Target>>()));
            self.follower.sync(Importance::Required).await?;
            self.delete_replaced(wave).await?;
            self.write_wave(wave).await?;
            if wave[0].wave() == Wave::Foundations {
                self.wait(&[]).await?;
            }
        }
        Ok(())
    }

    /// Waits for what has been written. Returns false if it stops early because one of `jobs` has succeeded.
    pub(super) async fn wait(&mut self, jobs: &[&Object]) -> Result<bool, Stop> {
        let mut deleted_pods = HashSet::new();
        while !self.follower.has_landed()? {
            if jobs.iter().any(|job| has_succeeded(&self.follower.tracker, job)) {
                return Ok(false);
            }
            self.delete_stuck_pods(&mut deleted_pods).await?;
            self.follower.step().await;
        }
        Ok(true)
    }

    /// Marks a restart as pending on each workload whose config `stage` is about to change.
    pub(super) async fn mark_restarts(&mut self, items: &[Item], stage: Stage) -> Result<(), Stop> {
        let due = items.iter().filter_map(|item| Some((item, item.restart.filter(|(_, due)| *due == stage)?.0)));
        let due: Vec<(&Item, Restart)> = due.collect();
        let session = self.pass.session;
        let mark = |index: usize| {
            let (item, restart) = due[index];
            session.client.find(Request::merge(&item.resource, item.object(), &restart.owed_patch()))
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

    /// Reports the writes that were in flight when the operation stopped.
    pub(super) fn mark_unconfirmed(self) {
        self.unconfirmed.iter().for_each(|object| self.follower.tracker.unconfirmed(object));
    }

    /// Deletes outdated StatefulSet pods that the controller will never replace because they are not ready. Except in a
    /// rollback, a running pod is left alone: it may be a database that is recovering.
    async fn delete_stuck_pods(&mut self, deleted_pods: &mut HashSet<String>) -> Result<(), Stop> {
        let is_running = |pod: &Object| {
            let mut statuses =
                pod.at("status.containerStatuses").items().chain(pod.at("status.initContainerStatuses").items());
            statuses.any(|status| status.at("state.running").exists())
        };
        let stuck = self.follower.tracker.all().iter().flat_map(Tracked::stuck_pods);
        let stuck = stuck.filter(|pod| self.pass.strategy.is_restore() || !is_running(pod));
        let resource = Resource::pods();
        let pods: Vec<_> = stuck
            .filter(|pod| deleted_pods.insert(pod.uid().to_owned()))
            .map(|pod| (pod.clone(), resource.clone()))
            .collect();
        // A StatefulSet's PVCs are not owned by its pods, so they stay. Only ephemeral volumes go, as in any rollout.
        let guard = Guard { deletes_data: true, ..replacement_guard(self.pass) };
        let (deletions, _) = delete::check(self.pass.session, guard, pods).await?;
        for (deletion, result) in deletions.iter().zip(delete::each(self.pass.session, &deletions).await) {
            let pod = deletion.object().reference();
            self.pass.note(match result {
                Ok(_) => {
                    format!("{pod} is deleted: it is of an earlier revision, is not ready, and would never be replaced")
                }
                Err(error) => format!("{pod} blocks its StatefulSet, and cannot be deleted: {error}"),
            });
        }
        Ok(())
    }

    async fn await_running_jobs(&mut self, items: &[&Item]) {
        let replaced = items
            .iter()
            .filter_map(|item| item.live_to_replace())
            .filter(|live| is_job(live) && !self.pass.options.flags.replaces_running);
        let jobs: Vec<ObjectRef> = replaced.map(Object::reference).collect();
        while jobs.iter().filter(|job| must_wait_for_job(&mut self.follower.tracker, job)).count() > 0 {
            self.follower.advance();
            self.follower.step().await;
        }
    }

    /// Deletes the objects to be recreated, and waits until they and their pods are gone.
    async fn delete_replaced(&mut self, wave: &[&Item]) -> Result<(), Stop> {
        self.await_running_jobs(wave).await;
        let replaced = wave.iter().filter(|item| item.is_recreated());
        let objects =
            replaced.filter_map(|item| Some((item.live_to_replace()?.clone(), item.resource.clone()))).collect();
        let (mut deletions, kept) = delete::check(self.pass.session, replacement_guard(self.pass), objects).await?;
        if let Some(kept) = kept.first() {
            return Err(self.reject(&kept.object, &[Fault::new(format!("it cannot be replaced: {}", kept.reason))]));
        }
        self.unconfirmed.extend(deletions.iter().map(|deletion| deletion.object().reference()));
        let mut successors: Vec<ObjectRef> = deletions.iter().map(|deletion| deletion.object().reference()).collect();
        for (item, old) in wave.iter().flat_map(|item| item.predecessors.iter().map(move |old| (item, old))) {
            let successor = item.object().reference();
            self.pass.note(format!(
                "{} is deleted first, to free its node port or IP address for {successor}",
                old.object().reference()
            ));
            successors.push(successor);
            deletions.push(old.clone());
        }
        for (successor, result) in successors.iter().zip(delete::each(self.pass.session, &deletions).await) {
            match result {
                Err(Error::Refused(refusal, _)) => {
                    return Err(self.reject(successor, &[Fault::new(refusal.message())]));
                }
                other => drop(other?),
            }
        }
        self.follower.wait_until_gone(deletions.iter().map(Deletion::object).collect()).await;
        Ok(())
    }

    async fn write_wave(&mut self, wave: &[&Item]) -> Result<(), Stop> {
        let (mut pending, unchanged): (Vec<&Item>, Vec<&Item>) =
            wave.iter().copied().partition(|item| item.is_written());
        for item in unchanged {
            match item.existing() {
                Some(live) => self.record(item, live.clone()),
                None => self.follower.tracker.done(&item.object().reference(), Some(Action::Unchanged)),
            }
        }
        let (started, mut backoff) = (Instant::now(), Backoff::for_requests());
        loop {
            pending = self.write_concurrently(pending, started.elapsed() < SCHEMA_LAG).await?;
            if pending.is_empty() {
                return Ok(());
            }
            // Stop retrying if a workload fails, since it may be the webhook's own.
            let resume = Instant::now() + backoff.next_delay();
            while Instant::now() < resume {
                self.follower.has_landed()?;
                let _ = tokio::time::timeout_at(resume, self.follower.step()).await;
            }
        }
    }

    /// Returns the items to retry later.
    async fn write_concurrently<'i>(&mut self, items: Vec<&'i Item>, may_lag: bool) -> Result<Vec<&'i Item>, Stop> {
        let (pass, autoscalers) = (self.pass, self.autoscalers);
        let (mut queue, mut writes) = (items.into_iter(), FuturesUnordered::new());
        let (mut postponed, mut stop) = (Vec::new(), None);
        loop {
            while let Some(item) = (writes.len() < CONCURRENCY && stop.is_none()).then(|| queue.next()).flatten() {
                self.unconfirmed.insert(item.object().reference());
                let mut write = Write::new(pass, item, autoscalers);
                write.fails_if_webhook_down = true;
                writes.push(async move { (item, write.commit().await) });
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
                Err(Error::Refused(refusal, _)) if is_postponed(item, &refusal, may_lag) => {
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
            self.unconfirmed.remove(&reference);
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
            None if item.takes_ownership && item.live.as_ref().is_some_and(|live| !is_same_content(live, &stored)) => {
                Action::Changed
            }
            None => Action::Unchanged,
            Some(Step::Create) => Action::Created,
            Some(Step::Replace) => Action::Replaced,
            Some(Step::Rerun) => Action::Rerun,
            Some(Step::Restart) => Action::Restarted,
            Some(_) => Action::Changed,
        };
        // A mutating webhook may have changed the selector by which its pods are watched.
        if stored.is_workload() && stored.at("spec.selector") != item.object().at("spec.selector") {
            let target =
                Target { object: stored.clone(), ..item.target(&self.pass.options.wait, self.pass.options.skips_wait) };
            self.follower.watch(watch_specs([&target]));
        }
        let before = item.live.clone().filter(|live| live.uid() == stored.uid());
        self.follower.tracker.written(before, stored, action, self.pass.session.now());
    }
}

/// Whether a retry may succeed: a webhook is starting, a namespace is new, or a CRD is new or changed.
fn is_postponed(item: &Item, refusal: &Refusal, may_lag: bool) -> bool {
    let is_old_schema = may_lag && item.has_changed_crd && refusal.is_invalid_object();
    let is_unknown_kind = !item.is_served && refusal.code == 404 && refusal.missing_namespace().is_none();
    // A load balancer's finalizer holds the old Service, and with it the port.
    let is_still_held = !item.predecessors.is_empty() && is_already_allocated(refusal.message());
    refusal.is_webhook_down()
        || refusal.lacks_default_service_account()
        || is_unknown_kind
        || is_old_schema
        || is_still_held
}
