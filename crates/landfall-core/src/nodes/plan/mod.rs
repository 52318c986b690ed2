//! The state machine of one run: which node is next, and what each has come to.
//!
//! It asks the tracker how each Job stands, and answers with the Jobs to make. It judges nothing itself.

mod admitting;
mod concluding;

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

/// More would only wait in memory, where a failure or a suspension could no longer hold them back.
const MAX_CREATING: usize = 16;
/// How long a pod that does not stop can keep the next node waiting.
const LONGEST_DRAIN: Duration = Duration::from_secs(600);

/// One run on every node.
#[derive(Debug)]
pub struct NodePlan {
    /// The settings, which may be changed between steps.
    pub policy: RunPolicy,
    job_template: JobTemplate,
    nodes: BTreeMap<String, Node>,
    changed: BTreeSet<String>,
    has_quiet_changes: bool,
    /// Jobs of the same owner that are no longer the run's, and by name the nodes that they are still on.
    strays: Option<BTreeSet<String>>,
}

#[derive(Debug)]
struct Node {
    key: u64,
    uid: String,
    job: ObjectRef,
    /// The pod template, where it is not the blueprint's.
    pod: Option<Box<Object>>,
    step: Step,
    since: Option<Timestamp>,
    /// It has its result, and keeps its place until its pods have ended, or else until then.
    drains_until: Option<Timestamp>,
    result: NodeResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// It is not one of the run's nodes.
    Outside,
    Waiting,
    /// It has a Job, or one is being created.
    Followed,
    /// It has its result, and keeps its place until its Job is sure to start nothing more.
    Unstopped,
    Over,
}

/// What is to be done after a step.
#[derive(Debug, Default)]
pub struct Actions {
    /// The Jobs to create, and to add to the tracker.
    pub jobs: Vec<Object>,
    /// The Jobs of earlier runs, to delete.
    pub strays: Vec<Object>,
    /// When the next step is due though nothing happens.
    pub wake: Option<Timestamp>,
}

/// How a whole run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Some node is at work, or is waited for.
    Running,
    /// Nodes wait because the run is suspended, and none is at work.
    Suspended,
    /// Nodes wait because others have failed, and none is at work.
    Paused,
    /// Every one of its nodes has succeeded.
    Succeeded,
    /// It has ended otherwise.
    Failed,
}

impl NodePlan {
    /// Takes in how things stand, as of the tracker's last step.
    pub fn advance(&mut self, tracker: &mut Tracker) -> Actions {
        let mut actions = Actions::default();
        self.admit(tracker);
        actions.strays = self.find_strays(tracker);
        let failing = self.conclude_followed(tracker);
        actions.wake = self.drain(tracker, tracker.now());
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
        self.take_turns(tracker, may_start.then_some(counts.targets()), &mut actions);
        actions
    }

    /// Starts the nodes that there is room for, among `targets`; none, without that number.
    fn take_turns(&mut self, tracker: &mut Tracker, targets: Option<usize>, actions: &mut Actions) {
        let count = |steps: &[Step]| self.nodes.values().filter(|node| steps.contains(&node.step)).count();
        let asked = targets.map_or(0, |all| self.policy.parallelism.map_or(usize::MAX, |limit| limit.of(all)));
        let is_limited = targets.is_some_and(|all| asked < all);
        let places = asked.min(self.policy.capacity.unwrap_or(usize::MAX));
        let draining =
            self.nodes.values().filter(|node| node.step == Step::Over && node.drains_until.is_some()).count();
        let strays = self.strays.iter().flatten().filter(|node| tracker.cache().is_node_ready(node)).count();
        let room = places.saturating_sub(count(&[Step::Followed, Step::Unstopped]) + draining + strays);
        let creating = self.at_work().filter(|(_, job)| tracker.get(job).is_some_and(Tracked::is_queued)).count();
        let mut room = room.min(MAX_CREATING.saturating_sub(creating));
        let (mut down, mut has_queue) = (Vec::new(), targets.is_none());
        for (name, node) in self.nodes.iter_mut().filter(|(_, node)| node.step == Step::Waiting) {
            let job = || self.job_template.job(&node.job.name, name, node.pod.as_deref(), &self.policy, is_limited);
            let is_taken = self.strays.as_ref().is_some_and(|strays| strays.contains(name));
            if waits_for_its_node(tracker, &node.job, name, job) {
                down.push(name.clone());
                continue;
            }
            if room > 0 && !is_taken {
                actions.jobs.push(job());
                (node.step, node.since, room) = (Step::Followed, Some(tracker.now()), room - 1);
            } else {
                has_queue = true;
            }
            let reason = is_taken.then(|| "a Job of an earlier run is still there".to_owned());
            let result = NodeResult { reason, ..NodeResult::new(name, NodeState::Pending) };
            if std::mem::replace(&mut node.result, result) != node.result {
                self.changed.insert(name.clone());
            }
        }
        // A node that is down may well be back by its turn, which comes last.
        for name in down {
            self.conclude(&name, tracker, !has_queue);
        }
    }

    /// Frees the places of the nodes whose pods have ended. Returns when the next is freed in any case.
    fn drain(&mut self, tracker: &Tracker, now: Timestamp) -> Option<Timestamp> {
        for (name, node) in &mut self.nodes {
            let is_at_work =
                || tracker.cache().pods_of(&Object::named(&node.job)).into_iter().any(|pod| !pod_has_ended(pod));
            node.drains_until =
                node.drains_until.filter(|until| now < *until && tracker.cache().is_node_ready(name) && is_at_work());
        }
        self.nodes.values().filter_map(|node| node.drains_until).min()
    }

    /// Whether a node that has its result still has a pod at work.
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
        let strays: Vec<&Object> = tracker.cache().of_kind("batch", "Job").map(|job| &**job).filter(is_stray).collect();
        let taken = strays.iter().filter_map(|job| node_of(job)).map(str::to_owned).collect();
        self.strays = (!strays.is_empty()).then_some(taken);
        strays.into_iter().filter(|job| !job.is_terminating()).cloned().collect()
    }

    /// Ends the run where it is. With `stops`, also on the nodes that have their Job.
    pub fn give_up(&mut self, why: &str, stops: bool) {
        for (name, node) in &mut self.nodes {
            (node.step, node.result.state) = match node.step {
                Step::Waiting => (Step::Over, NodeState::NotRun),
                Step::Followed if stops => (Step::Unstopped, NodeState::Stopped),
                _ => continue,
            };
            node.result.reason = Some(why.to_owned());
            self.changed.insert(name.clone());
        }
    }

    /// How the whole run stands.
    pub fn progress(&self) -> Progress {
        let has = |steps: &[Step]| self.nodes.values().any(|node| steps.contains(&node.step));
        let counts = self.counts();
        let (failed, succeeded) = (counts.of(NodeState::Failed), counts.of(NodeState::Succeeded));
        match self.policy.on_failure {
            _ if has(&[Step::Followed, Step::Unstopped]) => Progress::Running,
            _ if !has(&[Step::Waiting]) && succeeded > 0 && succeeded == counts.targets() => Progress::Succeeded,
            _ if !has(&[Step::Waiting]) => Progress::Failed,
            OnFailure::Pause(limit) if failed >= limit.max(1) as usize => Progress::Paused,
            _ if self.policy.is_suspended => Progress::Suspended,
            _ => Progress::Running,
        }
    }

    /// Every node's result, by name.
    pub fn results(&self) -> impl Iterator<Item = &NodeResult> + Clone {
        self.nodes.values().map(|node| &node.result)
    }

    /// The results that have changed since this was last asked.
    pub fn take_changes(&mut self) -> Vec<NodeResult> {
        let changed = std::mem::take(&mut self.changed);
        changed.iter().filter_map(|name| self.nodes.get(name)).map(|node| node.result.clone()).collect()
    }

    /// Whether a node has left the results, or got its log, since this was last asked.
    pub fn take_quiet_changes(&mut self) -> bool {
        std::mem::take(&mut self.has_quiet_changes)
    }

    /// One node's result.
    pub fn result(&self, node: &str) -> Option<&NodeResult> {
        self.nodes.get(node).map(|node| &node.result)
    }

    /// The nodes that have been given a Job, with that Job and their result.
    pub fn with_jobs(&self) -> impl Iterator<Item = (&ObjectRef, &NodeResult)> {
        self.nodes.values().filter(|node| node.since.is_some()).map(|node| (&node.job, &node.result))
    }

    /// How many nodes are in each state.
    pub fn counts(&self) -> NodeCounts {
        self.results().map(|result| result.state).collect()
    }

    /// What is wrong, where the nodes with the same trouble are named together.
    pub fn causes(&self) -> Vec<Cause> {
        if self.counts().targets() > 0 {
            return group_causes(self.results());
        }
        let mut reasons: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for result in self.results() {
            reasons.entry(result.reason.as_deref().unwrap_or_default()).or_default().push(&result.node);
        }
        let lines: String = reasons.iter().take(8).map(|(why, nodes)| format!("\n{}: {why}", listed(nodes))).collect();
        let (code, headline, hint) = match self.nodes.values().any(|node| node.step != Step::Outside) {
            true => (CauseCode::NodeUnavailable, "every node is unavailable", "bring the nodes back"),
            false => (CauseCode::Unschedulable, "no node matches", "check the node selector, affinity and tolerations"),
        };
        vec![Cause::new(code, self.job_template.subject.clone(), format!("{headline}{lines}"), Some(hint))]
    }

    /// The node's Job, if it has been given one.
    pub fn job_of(&self, node: &str) -> Option<&ObjectRef> {
        self.nodes.get(node).filter(|node| node.since.is_some()).map(|node| &node.job)
    }

    /// The nodes whose Job is being followed, with that Job.
    pub fn at_work(&self) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.at(Step::Followed)
    }

    /// The nodes that have their result while their Job could still start a pod. Each waits for [`Self::stopped`].
    pub fn unstopped(&self) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.at(Step::Unstopped)
    }

    /// Gives the place of a node that [`Self::unstopped`] named to the next.
    pub fn stopped(&mut self, node: &str) {
        self.nodes
            .get_mut(node)
            .filter(|node| node.step == Step::Unstopped)
            .into_iter()
            .for_each(|node| node.step = Step::Over);
    }

    pub(super) fn ledger(&self) -> impl Iterator<Item = (u64, NodeState)> {
        self.nodes.values().filter(|node| node.step != Step::Outside).map(|node| (node.key, node.result.state))
    }

    fn at(&self, step: Step) -> impl Iterator<Item = (&str, &ObjectRef)> {
        self.nodes.iter().filter(move |(_, node)| node.step == step).map(|(name, node)| (name.as_str(), &node.job))
    }
}

/// Whether a Job that is not created yet must wait for its node. If so, the tracker reports that as its cause.
fn waits_for_its_node(tracker: &mut Tracker, name: &ObjectRef, node: &str, job: impl FnOnce() -> Object) -> bool {
    let is_tracked = tracker.get(name).is_some();
    let Some(finding) = examine_node(tracker.cache(), node) else {
        if is_tracked {
            tracker.forget(name);
        }
        return false;
    };
    if !is_tracked {
        tracker.expect(&Target::new(job().into(), Resource::jobs(), tracker.policy()), None);
    }
    tracker.block(name, finding);
    true
}
