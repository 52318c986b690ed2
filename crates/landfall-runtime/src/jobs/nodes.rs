//! One Job per node, for `run --each-node` and DaemonJobs: a node plan drives the runner.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::nodes::{JobTemplate, NodePlan, Recorded, RunPolicy};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::status::NodeResult;
use landfall_core::track::{Importance, Policy, node_watch_specs};

use super::{Console, Runner, WriteResult, is_held, resume};
use crate::follow::secrets_used_by;
use crate::masking::SecretRefs;
use crate::session::{Session, Stop};

/// A step visits every node, so with more nodes it pauses longer, to batch more events.
const PAUSE_PER_NODE: Duration = Duration::from_micros(30);

pub struct NodeRunner {
    pub plan: NodePlan,
    pub runner: Runner,
    wake: Option<Timestamp>,
    deleted_strays: HashSet<ObjectRef>,
    /// The UIDs of the held Jobs that have been resumed.
    resumed: HashSet<String>,
}

impl NodeRunner {
    pub async fn open(
        session: &Arc<Session>,
        judging: Policy,
        template: JobTemplate,
        policy: RunPolicy,
        recorded: Option<Recorded>,
    ) -> Result<Self, Stop> {
        let mut runner = Runner::new(session, &judging.into(), template.filter());
        runner.follower.watch(node_watch_specs(template.subject().namespace.as_deref()));
        runner.follower.sync(Importance::Required).await?;
        let plan = NodePlan::new(template, policy, &mut runner.follower.tracker, recorded);
        Ok(Self { plan, runner, wake: None, deleted_strays: HashSet::new(), resumed: HashSet::new() })
    }

    /// Updates the plan, and creates the Jobs that are due, each with a `console`.
    ///
    /// `retry` sees the pods before the plan does, and may restart a node's Job.
    pub fn advance(&mut self, console: impl Fn() -> Option<Console>, mut retry: impl FnMut(&mut Self)) {
        // Twice, because the plan tells the tracker which nodes it waits for, and then needs the tracker's judgement.
        for _ in 0..2 {
            self.runner.advance();
            retry(self);
            let stopped = self.plan.unstopped().filter(|(_, job)| self.runner.is_stopped(job));
            for node in stopped.map(|(node, _)| node.to_owned()).collect::<Vec<_>>() {
                self.plan.stopped(&node);
            }
            let actions = self.plan.advance(&mut self.runner.follower.tracker);
            self.wake = actions.wake;
            actions.jobs.into_iter().for_each(|job| self.runner.create(job, console()));
            let strays = actions.strays.into_iter().filter(|job| self.deleted_strays.insert(job.reference()));
            strays.for_each(|job| self.runner.delete_stray(job));
        }
    }

    /// Waits for the next event. It is cancel-safe.
    pub async fn step(&mut self) -> Result<(), Stop> {
        // A Job that had already ended is stopped without a write, so no event would wake this step.
        if self.plan.unstopped().any(|(_, job)| self.runner.is_stopped(job)) {
            return Ok(());
        }
        self.runner.pause = PAUSE_PER_NODE * u32::try_from(self.plan.results().count()).unwrap_or(u32::MAX);
        let api = self.runner.session.api.clone();
        tokio::select! {
            stepped = self.runner.step() => stepped,
            () = api.clock.sleep_until(self.wake) => Ok(()),
        }
    }

    /// The Secrets whose values may be in a node's result.
    pub fn secrets_used_by(&self, result: &NodeResult) -> SecretRefs {
        let (job, pods) = (self.plan.job_of(&result.node), result.causes.iter().flat_map(|cause| &cause.pod));
        job.map(|job| secrets_used_by(&self.runner.follower.tracker, job, pods)).unwrap_or_default()
    }

    pub fn held_jobs(&self) -> impl Iterator<Item = &Object> {
        let jobs = self.plan.active_jobs().filter_map(|(_, job)| self.runner.follower.tracker.find(job));
        jobs.filter(|job| is_held(job) && !self.resumed.contains(job.uid()))
    }

    /// The held Jobs' nodes must already be recorded as running.
    pub fn resume_held_jobs(&mut self) {
        for job in self.held_jobs().cloned().collect::<Vec<_>>() {
            self.resumed.insert(job.uid().to_owned());
            let session = self.runner.session.clone();
            self.runner.write(async move { resume(&session.client, &job).await.map(|_| WriteResult::Nothing) });
        }
    }

    /// Stops the Jobs of abandoned nodes. They are kept, so that their names cannot be reused.
    pub fn stop_abandoned_jobs(&mut self) {
        self.plan.unstopped().for_each(|(_, job)| self.runner.finish(job, true));
    }
}
