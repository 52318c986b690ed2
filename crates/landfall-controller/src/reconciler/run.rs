//! One run of a DaemonJob.
//!
//! The status is always written first: the run before its first Job is created, a node's Job before it is resumed, and
//! a result before its Job is stopped.

use std::time::Duration;

use landfall_core::nodes::{DaemonJob, MAX_LISTED_NODES, NodePlan, Progress, Recorded, RunRecord, status};
use landfall_core::status::{NodeResult, NodeState};
use landfall_core::track::Policy;
use landfall_core::wording::listed;
use landfall_runtime::event::Event;
use landfall_runtime::jobs::{JobKind, NodeRunner};
use landfall_runtime::logs::{ContainerRef, tail};
use landfall_runtime::masking::{MAX_AGE, Masker, secrets_of};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::status::Precondition;
use super::{ReconcileError, Reconciler};

const MIN_STATUS_INTERVAL: Duration = Duration::from_millis(250);
/// The status grows with the number of nodes, so with more nodes each write batches more changes.
const STATUS_INTERVAL_PER_NODE: Duration = Duration::from_millis(2);
const MAX_FAILURE_EVENTS: usize = 10;
const LOG_LINES: usize = 10;

impl Reconciler {
    /// Returns when the run has ended, or the spec asks for a different one.
    pub(super) async fn run(&mut self, run: &RunRecord, recorded: Option<Recorded>) -> Result<(), ReconcileError> {
        let (object, is_new) = (DaemonJob(&self.object), recorded.is_none());
        let (job_template, policy) = (object.job_template(run)?, object.policy()?);
        let is_strict = job_template.is_strict;
        let mut nodes = NodeRunner::open(&self.session, Policy::for_jobs([]), job_template, policy, recorded).await?;
        nodes.runner.set_kind(JobKind::Recorded { is_strict });
        let mut log_reads = JoinSet::new();
        self.ended.clear();
        (self.masker, self.secrets) = (Masker::default(), secrets_of([&self.object]));
        // Read the Secrets first: pods that have started keep a value that is changed or deleted later.
        self.session.client.read_secrets(&self.masker, &self.secrets, MAX_AGE).await;
        if is_new {
            self.record(run, &nodes.plan, Precondition::Unchanged).await?;
        }
        let (mut written, mut is_dirty, mut finished) = (Instant::now(), true, Vec::new());
        let mut progress = nodes.plan.progress();
        loop {
            nodes.advance(|| None, |_| {});
            is_dirty |= self.take_changes(&mut nodes, &mut finished, &mut log_reads);
            is_dirty |= std::mem::replace(&mut progress, nodes.plan.progress()) != progress;
            let has_ended = matches!(progress, Progress::Succeeded | Progress::Failed);
            let count = u32::try_from(nodes.plan.results().count()).unwrap_or(u32::MAX);
            let has_held_jobs = nodes.held_jobs().next().is_some();
            let interval = STATUS_INTERVAL_PER_NODE * count;
            let due = written + if has_held_jobs { interval / 4 } else { MIN_STATUS_INTERVAL.max(interval) };
            let is_due = is_dirty
                && if has_ended { !nodes.runner.is_writing() && log_reads.is_empty() } else { due <= Instant::now() };
            if is_due {
                self.record(run, &nodes.plan, Precondition::SameRun).await?;
                self.report_results(&nodes.plan, std::mem::take(&mut finished)).await;
                nodes.stop_abandoned_jobs();
                nodes.resume_held_jobs();
                (written, is_dirty) = (Instant::now(), false);
                if has_ended && !DaemonJob(&self.object).covers_new_nodes() {
                    return Ok(());
                }
            }
            tokio::select! {
                stepped = nodes.step() => stepped?,
                Some(Ok((node, lines))) = log_reads.join_next() => nodes.plan.keep_log(&node, lines),
                () = tokio::time::sleep_until(due), if is_dirty && !has_ended => {}
                next = self.next_generation() => {
                    if !DaemonJob(&next).wants(run) {
                        return Ok(());
                    }
                    let policy = DaemonJob(&next).policy();
                    nodes.plan.policy = policy.map_err(|error| ReconcileError::Stale(error.to_string()))?;
                    let status = self.object.at("status").0.clone();
                    self.object = next;
                    self.object.set(&["status"], status);
                    is_dirty = true;
                }
            }
        }
    }

    async fn record(
        &mut self,
        run: &RunRecord,
        plan: &NodePlan,
        condition: Precondition,
    ) -> Result<(), ReconcileError> {
        if plan.results().any(NodeResult::has_output) {
            self.session.client.read_secrets(&self.masker, &self.secrets, MAX_AGE).await;
        }
        let mask = |result: &mut NodeResult| self.masker.mask_node_for_storing(result, &self.secrets);
        let status = status(DaemonJob(&self.object), run, plan, self.session.now(), mask);
        self.write_status(status, condition).await
    }

    /// Emits the results that have just been written to the status.
    async fn report_results(&self, plan: &NodePlan, results: Vec<NodeResult>) {
        let mut failed = Vec::new();
        for mut result in results {
            self.masker.mask_node_for_storing(&mut result, &self.secrets);
            if result.state == NodeState::Failed {
                let why = result.causes.first().and_then(|cause| cause.message.lines().next()).unwrap_or_default();
                failed.push(format!("{}: {why}", result.node));
            }
            self.session.events.emit(Event::Node(result));
        }
        let earlier = plan.counts().of(NodeState::Failed).saturating_sub(failed.len());
        if !failed.is_empty() && earlier < MAX_FAILURE_EVENTS {
            self.post_event("Warning", "NodeFailed", &listed(&failed)).await;
        }
    }

    /// Returns whether the status has changed, and adds the final results to `finished`.
    fn take_changes(
        &mut self,
        nodes: &mut NodeRunner,
        finished: &mut Vec<NodeResult>,
        log_reads: &mut JoinSet<(String, Vec<String>)>,
    ) -> bool {
        let (has_changed, changes) = (nodes.plan.take_minor_changes(), nodes.plan.take_changes());
        let (has_changed, is_small) =
            (has_changed || !changes.is_empty(), nodes.plan.results().count() <= MAX_LISTED_NODES);
        self.secrets.extend(changes.iter().flat_map(|result| nodes.secrets_used_by(result)));
        for result in changes.into_iter().filter(|result| result.state.is_final()) {
            if let Some(job) = nodes.plan.job_of(&result.node).cloned() {
                let tracker = &nodes.runner.follower.tracker;
                let pods = tracker.find(&job).map(|job| tracker.cache().pods_of(job)).unwrap_or_default();
                let last = pods.into_iter().max_by_key(|pod| pod.created());
                let source = last.and_then(|pod| {
                    Some(ContainerRef::new(pod, pod.at("spec.containers").items().next()?.key("name").text()))
                });
                if let Some(source) = source.filter(|_| is_small && result.state == NodeState::Succeeded) {
                    let (session, node) = (self.session.clone(), result.node.clone());
                    log_reads.spawn(async move {
                        let lines = tail(&session, &source, false, LOG_LINES).await.unwrap_or_default();
                        (node, lines.into_iter().map(|(_, line)| line).collect())
                    });
                }
                self.ended.push((result.node.clone(), job));
            }
            finished.push(result);
        }
        let drained = self.ended.extract_if(.., |(node, job)| {
            !nodes.plan.is_draining(node) && nodes.plan.unstopped().all(|(_, unstopped)| unstopped != job)
        });
        drained.for_each(|(_, job)| nodes.runner.forget(&job));
        has_changed
    }
}
