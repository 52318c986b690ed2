//! The state machine of one run: which nodes start next, and each node's result.
//!
//! It reads each Job's state from the tracker and returns the Jobs to create. It judges nothing itself.

mod membership;
mod results;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::{JobTemplate, OnFailure, RunPolicy};
use crate::job::node_of;
use crate::judge::{examine_node, pod_has_ended};
use crate::object::{Object, ObjectRef};
use crate::resource::Resource;
use crate::status::{Cause, CauseCode, NodeCounts, NodeResult, NodeState, group_causes};
use crate::track::{Target, Tracked, Tracker};
use crate::wording::{counted, listed};

/// Further requests would only queue in memory, where a failure or a suspension could no longer cancel them.
const MAX_CREATING: usize = 16;
/// How long a pod that does not terminate can delay the next node.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct NodePlan {
    /// May be changed between calls to `advance`.
    pub policy: RunPolicy,
    job_template: JobTemplate,
    nodes: BTreeMap<String, Node>,
    changed: BTreeSet<String>,
    has_minor_changes: bool,
    /// The nodes that still have a stray: a Job of the same owner that is not part of this run. `None` once there are
    /// no strays to look for.
    strays: Option<BTreeSet<String>>,
}

#[derive(Debug)]
struct Node {
    key: u64,
    uid: String,
    job: ObjectRef,
    /// Overrides the run's pod template.
    pod: Option<Object>,
    phase: Phase,
    since: Option<Timestamp>,
    /// A finished node holds its parallelism slot until its pods have ended, but no longer than this.
    drains_until: Option<Timestamp>,
    result: NodeResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Not one of the run's target nodes.
    Excluded,
    Waiting,
    /// Its Job exists, or is being created.
    Active,
    /// It has a result, but holds its slot until its Job cannot start another pod.
    Stopping,
    Done,
}

#[derive(Debug, Default)]
pub struct Actions {
    /// To create, and add to the tracker.
    pub jobs: Vec<Object>,
    /// Jobs of earlier runs, to delete.
    pub strays: Vec<Object>,
    /// When to call `advance` again if nothing else happens.
    pub wake: Option<Timestamp>,
}

/// The variant names are the reasons in a DaemonJob's conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    /// The run is suspended with nodes left, and no Job is active.
    Suspended,
    /// The failure limit was reached with nodes left, and no Job is active.
    Paused,
    Succeeded,
    Failed,
}

impl NodePlan {
    /// Updates the plan from the tracker's current state.
    pub fn advance(&mut self, tracker: &mut Tracker) -> Actions {
        self.sync_nodes(tracker);
        let strays = self.find_strays(tracker);
        let failing = self.update_active_results(tracker);
        let wake = self.drain(tracker);
        let counts = self.counts();
        let failed = counts.of(NodeState::Failed);
        let (limit, stops) = match self.policy.on_failure {
            OnFailure::Continue => (usize::MAX, false),
            OnFailure::Stop(limit) => (limit.max(1) as usize, true),
            OnFailure::Pause(limit) => (limit.max(1) as usize, false),
        };
        if stops && failed >= limit {
            self.give_up(&format!("the run stopped after {}", counted(failed, "failure")), false);
        }
        let may_start = !self.policy.is_suspended && failed + failing < limit;
        let jobs = self.start_nodes(tracker, may_start.then_some(counts.targets()));
        Actions { jobs, strays, wake }
    }

    /// Returns Jobs for waiting nodes while there are free slots. `targets` counts the run's nodes; `None` starts none.
    fn start_nodes(&mut self, tracker: &mut Tracker, targets: Option<usize>) -> Vec<Object> {
        let parallelism = targets.map_or(0, |all| self.policy.parallelism.map_or(usize::MAX, |limit| limit.of(all)));
        let is_limited = targets.is_some_and(|all| parallelism < all);
        let slots = parallelism.min(self.policy.capacity.unwrap_or(usize::MAX));
        let draining =
            self.nodes.values().filter(|node| node.phase == Phase::Done && node.drains_until.is_some()).count();
        let strays = self.strays.iter().flatten().filter(|node| tracker.cache().is_node_ready(node)).count();
        let free_slots =
            slots.saturating_sub(self.active_jobs().count() + self.unstopped().count() + draining + strays);
        let creating = self.active_jobs().filter(|(_, job)| tracker.get(job).is_some_and(Tracked::is_queued)).count();
        let mut free_slots = free_slots.min(MAX_CREATING.saturating_sub(creating));
        let (mut jobs, mut down, mut has_queue) = (Vec::new(), Vec::new(), targets.is_none());
        for (name, node) in self.nodes.iter_mut().filter(|(_, node)| node.phase == Phase::Waiting) {
            let job = || self.job_template.job(&node.job.name, name, node.pod.as_ref(), &self.policy, is_limited);
            let has_stray = self.strays.as_ref().is_some_and(|strays| strays.contains(name));
            if waits_for_its_node(tracker, &node.job, name, job) {
                down.push(name.clone());
                continue;
            }
            if free_slots > 0 && !has_stray {
                jobs.push(job());
                (node.phase, node.since, free_slots) = (Phase::Active, Some(tracker.now()), free_slots - 1);
            } else {
                has_queue = true;
            }
            let reason = has_stray.then(|| "a Job of an earlier run is still there".to_owned());
            let result = NodeResult { reason, ..NodeResult::new(name, NodeState::Pending) };
            if std::mem::replace(&mut node.result, result) != node.result {
                self.changed.insert(name.clone());
            }
        }
        // An unavailable node goes last, and cannot fail while others are queued: it may be back by then.
        for name in down {
            self.update_result(&name, tracker, !has_queue);
        }
        jobs
    }

    /// Frees the slots of nodes whose pods have ended. Returns the next drain timeout.
    fn drain(&mut self, tracker: &Tracker) -> Option<Timestamp> {
        for (name, node) in &mut self.nodes {
            let has_active_pod =
                || tracker.cache().pods_of(&Object::named(&node.job)).into_iter().any(|pod| !pod_has_ended(pod));
            node.drains_until = node
                .drains_until
                .filter(|until| tracker.now() < *until && tracker.cache().is_node_ready(name) && has_active_pod());
        }
        self.nodes.values().filter_map(|node| node.drains_until).min()
    }

    /// Whether a finished node still has a pod that has not ended.
    pub fn is_draining(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|node| node.drains_until.is_some())
    }

    fn find_strays(&mut self, tracker: &Tracker) -> Vec<Object> {
        let Some(owner) = self.job_template.owner.as_deref().filter(|_| self.strays.is_some()) else {
            return Vec::new();
        };
        let is_stray = |job: &&Object| {
            let node = node_of(job).and_then(|name| self.nodes.get(name));
            job.controller().is_some_and(|controller| controller.key("uid").text() == owner)
                && node.is_none_or(|node| node.job.name != job.name())
        };
        let strays: Vec<&Object> = tracker.cache().of_kind("batch", "Job").filter(is_stray).collect();
        let stray_nodes = strays.iter().filter_map(|job| node_of(job)).map(str::to_owned).collect();
        self.strays = (!strays.is_empty()).then_some(stray_nodes);
        strays.into_iter().filter(|job| !job.is_terminating()).cloned().collect()
    }

    /// Ends the run: waiting nodes never start. With `stops_active`, active Jobs are stopped too.
    pub fn give_up(&mut self, why: &str, stops_active: bool) {
        for (name, node) in &mut self.nodes {
            (node.phase, node.result.state) = match node.phase {
                Phase::Waiting => (Phase::Done, NodeState::NotRun),
                Phase::Active if stops_active => (Phase::Stopping, NodeState::Stopped),
                _ => continue,
            };
            node.result.reason = Some(why.to_owned());
            self.changed.insert(name.clone());
        }
    }

    pub fn progress(&self) -> Progress {
        let has = |phase| self.in_phase(phase).next().is_some();
        let counts = self.counts();
        let (failed, succeeded) = (counts.of(NodeState::Failed), counts.of(NodeState::Succeeded));
        match self.policy.on_failure {
            _ if has(Phase::Active) || has(Phase::Stopping) => Progress::Running,
            _ if !has(Phase::Waiting) && succeeded > 0 && succeeded == counts.targets() => Progress::Succeeded,
            _ if !has(Phase::Waiting) => Progress::Failed,
            OnFailure::Pause(limit) if failed >= limit.max(1) as usize => Progress::Paused,
            _ if self.policy.is_suspended => Progress::Suspended,
            _ => Progress::Running,
        }
    }

    pub fn results(&self) -> impl Iterator<Item = &NodeResult> + Clone {
        self.nodes.values().map(|node| &node.result)
    }

    /// The results that changed since the last call.
    pub fn take_changes(&mut self) -> Vec<NodeResult> {
        let changed = std::mem::take(&mut self.changed);
        changed.iter().filter_map(|name| self.nodes.get(name)).map(|node| node.result.clone()).collect()
    }

    /// Whether a node was dropped or got its log since the last call. [`Self::take_changes`] reports neither.
    pub fn take_minor_changes(&mut self) -> bool {
        std::mem::take(&mut self.has_minor_changes)
    }

    pub fn result(&self, node: &str) -> Option<&NodeResult> {
        self.nodes.get(node).map(|node| &node.result)
    }

    pub fn with_jobs(&self) -> impl Iterator<Item = (&ObjectRef, &NodeResult)> {
        self.nodes.values().filter(|node| node.since.is_some()).map(|node| (&node.job, &node.result))
    }

    pub fn counts(&self) -> NodeCounts {
        self.results().map(|result| result.state).collect()
    }

    /// The run's causes. Nodes with the same cause are grouped.
    pub fn causes(&self) -> Vec<Cause> {
        if self.counts().targets() > 0 {
            return group_causes(self.results());
        }
        let mut reasons: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for result in self.results() {
            reasons.entry(result.reason.as_deref().unwrap_or_default()).or_default().push(&result.node);
        }
        let lines: String = reasons.iter().take(8).map(|(why, nodes)| format!("\n{}: {why}", listed(nodes))).collect();
        let (code, headline, hint) = match self.nodes.values().any(|node| node.phase != Phase::Excluded) {
            true => (CauseCode::NodeUnavailable, "every node is unavailable", "bring the nodes back"),
            false => (CauseCode::Unschedulable, "no node matches", "check the node selector, affinity and tolerations"),
        };
        vec![Cause::new(code, self.job_template.subject.clone(), format!("{headline}{lines}"), Some(hint))]
    }

    pub fn job_of(&self, node: &str) -> Option<&ObjectRef> {
        self.nodes.get(node).filter(|node| node.since.is_some()).map(|node| &node.job)
    }

    pub fn active_jobs(&self) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.in_phase(Phase::Active)
    }

    /// Finished nodes whose Job could still start a pod. The caller stops each Job, then calls [`Self::stopped`].
    pub fn unstopped(&self) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.in_phase(Phase::Stopping)
    }

    /// Frees the slot of a node from [`Self::unstopped`].
    pub fn stopped(&mut self, node: &str) {
        if let Some(node) = self.nodes.get_mut(node).filter(|node| node.phase == Phase::Stopping) {
            node.phase = Phase::Done;
        }
    }

    pub(super) fn ledger(&self) -> impl Iterator<Item = (u64, NodeState)> {
        self.nodes.values().filter(|node| node.phase != Phase::Excluded).map(|node| (node.key, node.result.state))
    }

    fn in_phase(&self, phase: Phase) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.nodes.iter().filter(move |(_, node)| node.phase == phase).map(|(name, node)| (name.as_str(), &node.job))
    }
}

/// Whether a Job's creation must wait because its node is unavailable. If so, the tracker reports that as the cause.
fn waits_for_its_node(tracker: &mut Tracker, name: &ObjectRef, node: &str, job: impl FnOnce() -> Object) -> bool {
    let is_tracked = tracker.get(name).is_some();
    let Some(finding) = examine_node(tracker.cache(), node) else {
        if is_tracked {
            tracker.forget(name);
        }
        return false;
    };
    if !is_tracked {
        tracker.expect(&Target::new(job(), Resource::jobs(), tracker.policy()), None);
    }
    tracker.block(name, finding);
    true
}
