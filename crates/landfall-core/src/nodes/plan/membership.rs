//! Which nodes belong to a run: at its start, after a controller restart, and as nodes join and leave.

use std::collections::{BTreeMap, BTreeSet};

use super::{DRAIN_TIMEOUT, Node, NodePlan, Phase};
use crate::duration;
use crate::fault::Fault;
use crate::job::{has_ended, node_of};
use crate::nodes::{JobTemplate, Recorded, RunPolicy};
use crate::object::Object;
use crate::resource::Resource;
use crate::status::{Cause, CauseCode, NodeResult, NodeState};
use crate::track::{Target, Tracker};
use crate::wording::{closest, listed};

impl NodePlan {
    /// Starts a run on the nodes in the tracker's cache, or resumes the `recorded` one.
    pub fn new(
        job_template: JobTemplate,
        policy: RunPolicy,
        tracker: &mut Tracker,
        recorded: Option<Recorded>,
    ) -> Self {
        let (nodes, changed, strays) = (BTreeMap::new(), BTreeSet::new(), Some(BTreeSet::new()));
        let mut plan = Self { policy, job_template, nodes, changed, strays, has_minor_changes: false };
        match recorded {
            Some(recorded) => plan.restore(tracker, recorded),
            None => tracker.cache().of_kind("", "Node").for_each(|node| plan.evaluate_node(node, true)),
        }
        plan.sync_nodes(tracker);
        plan
    }

    /// Validates the nodes that were requested by name.
    pub fn faults(&self) -> Vec<Fault> {
        let fault = |name: &String| match self.nodes.get(name) {
            None => Some(Fault::new(format!("there is no node {name:?}")).with_hint(
                match closest(name, self.nodes.keys().map(String::as_str)) {
                    Some(suggestion) => format!("did you mean {suggestion}?"),
                    None => format!("the nodes are {}", listed(self.nodes.keys())),
                },
            )),
            Some(node) => node.result.reason.as_ref().map(|why| {
                let fault = Fault::new(format!("the command cannot run on {name}: {why}"));
                fault.with_hint("leave the node out, or change --node-selector or --tolerate")
            }),
        };
        self.job_template.named.iter().filter_map(fault).collect()
    }

    /// Adds nodes that have joined. With `covers_new_nodes`, also rechecks excluded nodes and drops removed ones.
    pub(super) fn sync_nodes(&mut self, tracker: &mut Tracker) {
        let accepts_new = self.job_template.covers_new_nodes;
        let has_left =
            |name: &str, node: &Node| tracker.cache().node(name).is_none_or(|present| present.uid() != node.uid);
        let may_be_dropped = |node: &Node| {
            node.phase == Phase::Excluded || accepts_new && matches!(node.phase, Phase::Waiting | Phase::Done)
        };
        let gone: Vec<_> =
            self.nodes.extract_if(.., |name, node| may_be_dropped(node) && has_left(name, node)).collect();
        self.has_minor_changes |= !gone.is_empty();
        for (_, node) in gone.iter().filter(|(_, node)| node.phase != Phase::Excluded) {
            tracker.forget(&node.job);
            self.strays.get_or_insert_default();
        }
        for node in tracker.cache().of_kind("", "Node") {
            if self.nodes.get(node.name()).is_none_or(|known| accepts_new && known.phase == Phase::Excluded) {
                self.evaluate_node(node, accepts_new);
            }
        }
    }

    fn evaluate_node(&mut self, node: &Object, accepts_new: bool) {
        let late = || (!accepts_new).then(|| "it was not one of the nodes when the run began".to_owned());
        let reason = self.job_template.exclusion_reason(node).or_else(late);
        if self.nodes.get(node.name()).is_none_or(|known| known.result.reason != reason) {
            let (phase, state) = match reason {
                Some(_) => (Phase::Excluded, NodeState::Skipped),
                None => (Phase::Waiting, NodeState::Pending),
            };
            let result = NodeResult { reason, ..NodeResult::new(node.name(), state) };
            self.insert(self.job_template.key(node.name(), node.uid()), node.uid(), phase, result);
        }
    }

    fn insert(&mut self, key: u64, uid: &str, phase: Phase, result: NodeResult) {
        let (name, job) = (result.node.clone(), self.job_template.job_name(&result.node, key, false));
        self.changed.insert(name.clone());
        self.nodes.insert(
            name,
            Node { key, uid: uid.to_owned(), job, pod: None, phase, since: None, drains_until: None, result },
        );
    }

    fn restore(&mut self, tracker: &mut Tracker, Recorded { states, mut results }: Recorded) {
        // The ledger stores no names. A removed node's name may still be on its Job, or in the results.
        let jobs = tracker.cache().of_kind("batch", "Job").filter_map(|job| node_of(job));
        let remembered = jobs.chain(results.keys().map(String::as_str)).map(|name| (name, ""));
        let present = tracker.cache().of_kind("", "Node").map(|node| (node.name(), node.uid()));
        let names: BTreeMap<u64, (String, String)> = remembered
            .chain(present)
            .map(|(name, uid)| (self.job_template.key(name, uid), (name.to_owned(), uid.to_owned())))
            .collect();
        for (key, state) in states {
            let (name, uid) = match names.get(&key) {
                Some(known) => known.clone(),
                None if self.job_template.covers_new_nodes => continue,
                None => (format!("removed-node-{key:016x}"), String::new()),
            };
            let result = results.remove(&name).filter(|result| result.state == state && state.is_final());
            self.insert(key, &uid, Phase::Waiting, result.unwrap_or_else(|| NodeResult::new(&name, state)));
            if let Some(node) = self.nodes.get_mut(&name) {
                node.resume(tracker);
            }
        }
        self.changed.clear();
    }
}

impl Node {
    fn resume(&mut self, tracker: &mut Tracker) {
        let job = tracker.find(&self.job).cloned();
        self.since = job.as_ref().and_then(|job| job.created());
        self.drains_until = job
            .as_ref()
            .filter(|_| self.result.state.is_final())
            .map(|_| duration::after(tracker.now(), DRAIN_TIMEOUT));
        self.phase = match (job, self.result.state) {
            (Some(job), state) if !state.is_final() => {
                tracker.follow(&Target::new(job, Resource::jobs(), tracker.policy()));
                self.result.state = NodeState::Running;
                Phase::Active
            }
            (Some(job), state) if state != NodeState::Succeeded && !has_ended(&job) => Phase::Stopping,
            (None, NodeState::Pending) => Phase::Waiting,
            (None, NodeState::Running) => {
                let hint = "it is not run again, since it may have run; look at the node";
                let cause =
                    Cause::new(CauseCode::Deleted, self.job.clone(), "its Job was deleted".to_owned(), Some(hint));
                (self.result.state, self.result.causes) = (NodeState::Failed, vec![cause]);
                Phase::Done
            }
            _ => Phase::Done,
        };
    }
}
