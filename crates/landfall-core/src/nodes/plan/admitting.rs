//! Which nodes are a run's: at its start, after a restart, and as nodes come and go.

use std::collections::{BTreeMap, BTreeSet};

use super::{LONGEST_DRAIN, Node, NodePlan, Step};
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
    /// A run on the nodes that the tracker has listed; or, with a record, the rest of that run.
    pub fn new(
        job_template: JobTemplate,
        policy: RunPolicy,
        tracker: &mut Tracker,
        recorded: Option<Recorded>,
    ) -> Self {
        let (nodes, changed, strays) = (BTreeMap::new(), BTreeSet::new(), Some(BTreeSet::new()));
        let mut plan = Self { policy, job_template, nodes, changed, strays, has_quiet_changes: false };
        match recorded {
            Some(recorded) => plan.restore(tracker, recorded),
            None => tracker.cache().of_kind("", "Node").for_each(|node| plan.consider(node, true)),
        }
        plan.admit(tracker);
        plan
    }

    /// What is wrong with the nodes that were asked for by name.
    pub fn faults(&self) -> Vec<Fault> {
        let fault = |name: &String| match self.nodes.get(name) {
            None => Some(Fault::new(format!("there is no node {name:?}")).with_hint(
                match closest(name, self.nodes.keys().map(String::as_str)) {
                    Some(meant) => format!("did you mean {meant}?"),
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

    /// Takes in the nodes that have come and, where the run covers new nodes, those that have changed or gone.
    pub(super) fn admit(&mut self, tracker: &mut Tracker) {
        let is_open = self.job_template.covers_new_nodes;
        let has_left =
            |name: &str, node: &Node| tracker.cache().node(name).is_none_or(|present| present.uid() != node.uid);
        let may_go =
            |node: &Node| node.step == Step::Outside || is_open && matches!(node.step, Step::Waiting | Step::Over);
        let gone: Vec<_> = self.nodes.extract_if(.., |name, node| may_go(node) && has_left(name, node)).collect();
        self.has_quiet_changes |= !gone.is_empty();
        for (_, node) in gone.iter().filter(|(_, node)| node.step != Step::Outside) {
            tracker.forget(&node.job);
            self.strays.get_or_insert_default();
        }
        for node in tracker.cache().of_kind("", "Node") {
            if self.nodes.get(node.name()).is_none_or(|known| is_open && known.step == Step::Outside) {
                self.consider(node, is_open);
            }
        }
    }

    fn consider(&mut self, node: &Object, is_open: bool) {
        let late = || (!is_open).then(|| "it was not one of the nodes when the run began".to_owned());
        let reason = self.job_template.objection(node).or_else(late);
        if self.nodes.get(node.name()).is_none_or(|known| known.result.reason != reason) {
            let (step, state) = match reason {
                Some(_) => (Step::Outside, NodeState::Skipped),
                None => (Step::Waiting, NodeState::Pending),
            };
            let result = NodeResult { reason, ..NodeResult::new(node.name(), state) };
            self.insert(self.job_template.key(node.name(), node.uid()), node.uid(), step, result);
        }
    }

    fn insert(&mut self, key: u64, uid: &str, step: Step, result: NodeResult) {
        let (name, job) = (result.node.clone(), self.job_template.job_name(&result.node, key, false));
        self.changed.insert(name.clone());
        self.nodes.insert(
            name,
            Node { key, uid: uid.to_owned(), job, pod: None, step, since: None, drains_until: None, result },
        );
    }

    fn restore(&mut self, tracker: &mut Tracker, Recorded { states, mut results }: Recorded) {
        // The ledger has no names. That of a node which has gone may still be on its Job, or among the results.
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
            self.insert(key, &uid, Step::Waiting, result.unwrap_or_else(|| NodeResult::new(&name, state)));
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
            .map(|_| duration::after(tracker.now(), LONGEST_DRAIN));
        self.step = match (job, self.result.state) {
            (Some(job), state) if !state.is_final() => {
                tracker.follow(&Target::new(job, Resource::jobs(), tracker.policy()));
                self.result.state = NodeState::Running;
                Step::Followed
            }
            (Some(job), state) if state != NodeState::Succeeded && !has_ended(&job) => Step::Unstopped,
            (None, NodeState::Pending) => Step::Waiting,
            (None, NodeState::Running) => {
                let hint = "it is not run again, since it may have run; look at the node";
                let cause =
                    Cause::new(CauseCode::Deleted, self.job.clone(), "its Job was deleted".to_owned(), Some(hint));
                (self.result.state, self.result.causes) = (NodeState::Failed, vec![cause]);
                Step::Over
            }
            _ => Step::Over,
        };
    }
}
