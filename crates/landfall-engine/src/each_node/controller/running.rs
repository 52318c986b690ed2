//! One run of a DaemonJob.
//!
//! The status is written before what rests on it: the run before its first Job, a node's Job before that starts, and a
//! result before its Job is halted.

use std::time::Duration;

use landfall_core::nodes::{self, DaemonJob, MOST_PLAIN_NODES, NodeResult, NodeState, Progress, Recorded, RunRecord};
use landfall_core::wording::listed;
use tokio::time::Instant;

use super::serving::{Served, Setback};
use super::writing::Condition;
use crate::each_node::sweep::{Done, Sweep};
use crate::follow::last_lines;
use crate::logs::request::Origin;
use crate::run::jobs;
use crate::session::{FRESH, Masker, secrets_of};

const LEAST_INTERVAL: Duration = Duration::from_millis(250);
/// A status grows with the nodes, so the more there are, the more changes each write gathers.
const INTERVAL_FOR_A_NODE: Duration = Duration::from_millis(2);
const MOST_FAILURE_EVENTS: usize = 10;
const LOG_LINES: usize = 10;

impl Served {
    /// Returns when the run has ended, or is no longer the one that is wanted.
    pub(super) async fn run(&mut self, run: &RunRecord, recorded: Option<Recorded>) -> Result<(), Setback> {
        let (object, is_new) = (DaemonJob(&self.object), recorded.is_none());
        let (blueprint, rules) = (object.blueprint(run)?, object.rules()?);
        let mut sweep = Sweep::open(&self.session, &jobs::patient_with_nodes(), blueprint, rules, recorded).await?;
        self.ended.clear();
        (self.masker, self.secrets) = (Masker::default(), secrets_of([&self.object]));
        // A value that is changed or deleted during the run is still in the pods that have started.
        self.masker.read(&self.session, &self.secrets, FRESH).await;
        if is_new {
            self.record(run, &sweep, Condition::Unchanged).await?;
        }
        let (mut written, mut is_unwritten, mut concluded) = (Instant::now(), true, Vec::new());
        let mut progress = sweep.plan.progress();
        loop {
            sweep.advance();
            is_unwritten |= self.take_changes(&mut sweep, &mut concluded);
            is_unwritten |= std::mem::replace(&mut progress, sweep.plan.progress()) != progress;
            let has_ended = matches!(progress, Progress::Succeeded | Progress::Failed);
            let nodes = u32::try_from(sweep.plan.results().count()).unwrap_or(u32::MAX);
            let is_awaited = sweep.held_jobs().next().is_some();
            let interval = INTERVAL_FOR_A_NODE * nodes;
            let due = written + if is_awaited { interval / 4 } else { LEAST_INTERVAL.max(interval) };
            let is_due = is_unwritten && if has_ended { !sweep.is_busy() } else { due <= Instant::now() };
            if is_due {
                self.record(run, &sweep, Condition::SameRun).await?;
                self.tell_of_results(&sweep, std::mem::take(&mut concluded)).await;
                sweep.halt_unstopped(false);
                sweep.resume_held_jobs();
                (written, is_unwritten) = (Instant::now(), false);
                if has_ended && !DaemonJob(&self.object).covers_new_nodes() {
                    return Ok(());
                }
            }
            tokio::select! {
                stepped = sweep.step() => stepped?,
                () = tokio::time::sleep_until(due), if is_unwritten && !has_ended => {}
                next = self.next_generation() => {
                    if !DaemonJob(&next).wants(run) {
                        return Ok(());
                    }
                    sweep.plan.rules = DaemonJob(&next).rules().map_err(|error| Setback::Stale(error.to_string()))?;
                    let status = self.object.at("status").0.clone();
                    self.object = (*next).clone();
                    self.object.set(&["status"], status);
                    is_unwritten = true;
                }
            }
        }
    }

    async fn record(&mut self, run: &RunRecord, sweep: &Sweep, condition: Condition) -> Result<(), Setback> {
        if sweep.plan.results().any(NodeResult::has_output) {
            self.masker.read(&self.session, &self.secrets, FRESH).await;
        }
        let mask = |result: &mut NodeResult| self.masker.mask_node_for_storing(result, &self.secrets);
        let status = nodes::status(DaemonJob(&self.object), run, &sweep.plan, self.session.api.clock.now(), mask);
        self.write_status(status, condition).await
    }

    /// Tells of results that have just been recorded.
    async fn tell_of_results(&self, sweep: &Sweep, results: Vec<NodeResult>) {
        let mut failed = Vec::new();
        for mut result in results {
            self.masker.mask_node_for_storing(&mut result, &self.secrets);
            if result.state == NodeState::Failed {
                let why = result.causes.first().and_then(|cause| cause.message.lines().next()).unwrap_or_default();
                failed.push(format!("{}: {why}", result.node));
            }
            self.session.report_node(result);
        }
        let earlier = sweep.plan.tally().of(NodeState::Failed).saturating_sub(failed.len());
        if !failed.is_empty() && earlier < MOST_FAILURE_EVENTS {
            self.post_event("Warning", "NodeFailed", &listed(&failed)).await;
        }
    }

    /// Answers whether the status has changed. `concluded` gets each result that is final.
    fn take_changes(&mut self, sweep: &mut Sweep, concluded: &mut Vec<NodeResult>) -> bool {
        let (has_changed, changes) = (sweep.plan.take_quiet_changes(), sweep.plan.take_changes());
        let (has_changed, is_small) =
            (has_changed || !changes.is_empty(), sweep.plan.results().count() <= MOST_PLAIN_NODES);
        self.secrets.extend(changes.iter().flat_map(|result| sweep.secrets_behind(result)));
        for result in changes.into_iter().filter(|result| result.state.is_final()) {
            if let Some(job) = sweep.plan.job_of(&result.node).cloned() {
                let tracker = &sweep.follower.tracker;
                let pods = tracker.find(&job).map(|job| tracker.pods_of(job)).unwrap_or_default();
                let last = pods.into_iter().max_by_key(|pod| pod.created());
                let origin = last.and_then(|pod| {
                    Some(Origin::new(pod, pod.at("spec.containers").items().next()?.key("name").text()))
                });
                if let Some(origin) = origin.filter(|_| is_small && result.state == NodeState::Succeeded) {
                    let (session, node) = (self.session.clone(), result.node.clone());
                    sweep.start(async move { Ok(Done::Read(node, last_lines(&session, &origin, LOG_LINES).await)) });
                }
                self.ended.push((result.node.clone(), job));
            }
            concluded.push(result);
        }
        let drained = self.ended.extract_if(.., |(node, _)| !sweep.plan.is_draining(node));
        drained.for_each(|(_, job)| sweep.follower.tracker.forget(&job));
        has_changed
    }
}
