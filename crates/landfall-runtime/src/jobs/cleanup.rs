//! Stopping and deleting Jobs. A running command gets its grace period, and its last output is relayed.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::job::has_ended;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{DeleteReason, Guard};
use landfall_core::resource::Resource;
use landfall_core::run::heartbeat;
use landfall_core::status::State;
use landfall_core::track::old_object_remains;
use serde_json::json;
use tokio::time::Instant;

use super::{JobKind, Runner, WriteResult, identity_of};
use crate::api::{Error, Request};
use crate::delete;
use crate::session::{Session, Stop};

/// How long the cluster may take to remove a pod, beyond its grace period.
const DELETION_TIMEOUT: Duration = Duration::from_secs(30);
/// For a cleanup during an outage or after a second interrupt, and for the last output of a stopped command.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    /// Keep the Job, but stop it.
    Keep,
    Delete,
    /// Delete without a grace period.
    Kill,
}

pub(super) struct Cleanup {
    wanted: Goal,
    /// The strongest goal that has been sent to the cluster.
    sent: Option<Goal>,
    pub(super) is_stopped: bool,
    /// How long to wait for output after the command has ended.
    output_deadline: Option<Instant>,
}

impl Runner {
    /// Stops the Job, and deletes it unless `keeps` is set.
    pub fn finish(&mut self, job: &ObjectRef, keeps: bool) {
        self.set_goal(job, if keeps { Goal::Keep } else { Goal::Delete });
    }

    /// Deletes a Job without a grace period, if its command is not running or cannot be waited for.
    pub fn kill(&mut self, job: &ObjectRef) {
        self.set_goal(job, Goal::Kill);
    }

    /// Whether the runner has created the Job, and its cleanup has not begun.
    pub fn is_open(&self, job: &ObjectRef) -> bool {
        self.jobs.get(job).is_some_and(|job| job.cleanup.is_none())
    }

    /// Whether the cleanup has made sure that the Job starts no more pods.
    pub fn is_stopped(&self, job: &ObjectRef) -> bool {
        self.jobs.get(job).and_then(|job| job.cleanup.as_ref()).is_some_and(|cleanup| cleanup.is_stopped)
    }

    /// Finishes every Job and waits for the cleanups. `result` is the operation's result.
    pub async fn finish_all(&mut self, keeps: bool, result: &Result<(), Stop>) -> Result<(), Stop> {
        let (session, names) = (self.session.clone(), Vec::from_iter(self.jobs.keys().cloned()));
        self.follower.is_reporting = false;
        names.iter().for_each(|job| self.finish(job, keeps));
        let limit =
            if matches!(result, Err(Stop::Unknown(_))) { SHORT_TIMEOUT } else { self.grace_period + DELETION_TIMEOUT };
        // After an interrupt, nobody expects the rest of the output.
        self.cleanup_gap =
            matches!(result, Err(Stop::Unknown(_) | Stop::TimedOut)).then_some("the output was not read to its end");
        let mut finished = session.clean_up_unless_forced(limit, self.wait_for_cleanups()).await;
        if matches!(finished, Err(Stop::Interrupted)) && !keeps {
            Vec::from_iter(self.jobs.keys().cloned()).iter().for_each(|job| self.kill(job));
            finished = session.clean_up(SHORT_TIMEOUT, self.wait_for_cleanups()).await;
        }
        names.iter().for_each(|job| self.abandon(job, self.cleanup_gap));
        finished
    }

    /// Forgets the deleted Jobs that are gone, along with their pods.
    pub fn forget_deleted(&mut self) {
        let killed = self.jobs.iter().filter(|(_, job)| {
            job.cleanup.as_ref().is_some_and(|cleanup| cleanup.is_stopped && cleanup.sent == Some(Goal::Kill))
        });
        for (name, stored) in killed.map(|(name, job)| (name.clone(), job.stored.clone())).collect::<Vec<_>>() {
            if !stored.is_some_and(|stored| old_object_remains(&mut self.follower.tracker, &stored)) {
                self.abandon(&name, self.cleanup_gap);
                self.forget(&name);
            }
        }
    }

    /// Deletes a Job that the runner does not follow.
    pub(super) fn delete_stray(&mut self, job: Object) {
        let session = self.session.clone();
        self.write(async move { delete(&session, job, Vec::new()).await.map(|()| WriteResult::Nothing) });
    }

    pub(super) fn continue_cleanups(&mut self) {
        let due = self.jobs.iter().filter(|(_, job)| job.cleanup.is_some());
        for name in due.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.continue_cleanup(&name);
        }
    }

    pub(super) fn next_output_deadline(&self) -> Option<Instant> {
        let relaying = self.jobs.values().filter(|job| job.pods.is_relaying());
        relaying.filter_map(|job| job.cleanup.as_ref()?.output_deadline).min()
    }

    async fn wait_for_cleanups(&mut self) -> Result<(), Stop> {
        loop {
            self.advance();
            self.forget_deleted();
            let is_kept = |job: &super::Job| {
                job.cleanup.as_ref().is_some_and(|cleanup| cleanup.wanted == Goal::Keep && cleanup.is_stopped)
                    && !job.pods.is_relaying()
            };
            if self.jobs.values().all(is_kept) {
                return Ok(());
            }
            self.step().await?;
        }
    }

    fn set_goal(&mut self, name: &ObjectRef, goal: Goal) {
        // After a restart, the controller follows Jobs that it has not created.
        let found = self.follower.tracker.find(name).map(identity_of);
        let job = self.jobs.entry(name.clone()).or_insert_with(|| super::Job { stored: found, ..Default::default() });
        let new = Cleanup { wanted: goal, sent: None, is_stopped: false, output_deadline: None };
        let cleanup = job.cleanup.get_or_insert(new);
        cleanup.wanted = cleanup.wanted.max(goal);
        self.continue_cleanup(name);
    }

    fn continue_cleanup(&mut self, name: &ObjectRef) {
        let Some(job) = self.jobs.get_mut(name) else { return };
        let Some(cleanup) = &mut job.cleanup else { return };
        if let Some(creating) = &job.creating {
            return creating.cancel();
        }
        // A Job whose Secret was rejected can never start.
        cleanup.wanted = if job.is_rejected { Goal::Kill } else { cleanup.wanted };
        let is_command_running = job.pods.is_command_running();
        if !is_command_running {
            cleanup.output_deadline.get_or_insert(Instant::now() + SHORT_TIMEOUT);
        }
        let is_output_overdue = cleanup.output_deadline.is_some_and(|deadline| deadline <= Instant::now());
        let awaits_output = cleanup.sent.is_some() && job.pods.is_relaying() && !is_output_overdue;
        let goal = match cleanup.wanted {
            Goal::Delete if !is_command_running && !awaits_output => Goal::Kill,
            wanted => wanted,
        };
        let is_due = cleanup.sent < Some(goal);
        cleanup.sent = cleanup.sent.max(Some(goal));
        cleanup.is_stopped |= job.stored.is_none();
        if let Some(stored) = job.stored.clone().filter(|_| is_due) {
            job.heartbeat = None;
            self.send(name.clone(), stored, goal);
        }
        if is_output_overdue {
            self.abandon(name, self.cleanup_gap);
        }
    }

    fn send(&mut self, name: ObjectRef, job: Object, goal: Goal) {
        let (session, tracker) = (self.session.clone(), &self.follower.tracker);
        let mut pods: Vec<Object> = tracker.cache().pods_of(&job).into_iter().cloned().collect();
        if goal != Goal::Keep {
            pods.retain(|_| goal == Goal::Kill);
            return self.write(async move { delete(&session, job, pods).await.map(|()| WriteResult::Stopped(name)) });
        }
        let has_exited = tracker.get(&name).is_some_and(|tracked| {
            tracked.exit().is_some() && matches!(tracked.report.state, State::Succeeded | State::Failed)
        });
        if has_exited || tracker.find(&name).is_none_or(has_ended) {
            return self.record_write(WriteResult::Stopped(name));
        }
        // Only a deadline on the pod stops it and keeps its log. A DaemonJob does not need that: its status has the
        // logs.
        pods.retain(|pod| matches!(self.kind, JobKind::Command(_)) && pod.at("status.startTime").exists());
        let pod = pods.into_iter().max_by_key(Object::created);
        self.write(async move { stop(&session, &job, pod.as_ref()).await.map(|()| WriteResult::Stopped(name)) });
    }
}

/// Deletes a Job. Its pods get their grace period, unless they are among `killed`.
async fn delete(session: &Arc<Session>, job: Object, killed: Vec<Object>) -> Result<(), Error> {
    // Foreground deletion also waits for a pod that is being created now.
    let reason = if killed.is_empty() { DeleteReason::Deletion } else { DeleteReason::Prune };
    delete_for(session, reason, job, killed).await
}

/// As [`delete`]. The `reason` chooses the propagation policy: a prune deletes in the background.
pub(super) async fn delete_for(
    session: &Arc<Session>,
    reason: DeleteReason,
    job: Object,
    killed: Vec<Object>,
) -> Result<(), Error> {
    let guard = |reason| Guard { deletes_data: true, kills_jobs: true, ..Guard::new(reason) };
    delete::all(session, &delete::check(session, guard(reason), vec![(job, Resource::jobs())]).await?.0).await?;
    let pods = killed.into_iter().map(|pod| (pod, Resource::pods())).collect();
    let (pods, _) = delete::check(session, guard(DeleteReason::Prune), pods).await?;
    // Without permission to delete pods, they still go with their Job.
    delete::each(session, &Vec::from_iter(pods.into_iter().map(|pod| pod.with_grace_period(0)))).await;
    Ok(())
}

/// Stops a Job without deleting it. The Job controller deletes its pods, except `kept`, which is stopped directly.
async fn stop(session: &Session, job: &Object, kept: Option<&Object>) -> Result<(), Error> {
    let at_once = json!({"activeDeadlineSeconds": 1});
    let spec = if kept.is_some() { json!({"backoffLimit": 0}) } else { at_once.clone() };
    // Removing the annotation keeps a heartbeat in flight from extending the deadline again.
    let patch = json!({"metadata": {"annotations": {heartbeat::ANNOTATION: null}}, "spec": spec});
    session.client.find(Request::merge(&Resource::jobs(), job, &patch)).await?;
    if let Some(pod) = kept {
        session.client.find(Request::merge(&Resource::pods(), pod, &json!({"spec": at_once}))).await?;
    }
    Ok(())
}
