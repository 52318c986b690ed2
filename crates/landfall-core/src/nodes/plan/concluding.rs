//! From how a node's Job stands to that node's result.

use jiff::Timestamp;

use super::{LONGEST_DRAIN, NodePlan, Orders, Sight, Step};
use crate::duration;
use crate::fault::Fault;
use crate::follow::{Action, Tracker};
use crate::judge::{Cause, CauseCode, Outlook, State};
use crate::nodes::{NodeResult, NodeState, node_of};
use crate::object::Object;
use crate::plan::{has_ended, is_complete};

impl NodePlan {
    /// Takes in a Job that was ordered, as it is stored.
    pub fn created(&mut self, tracker: &mut Tracker, job: Object, now: Timestamp) {
        if let Some(node) =
            node_of(&job).and_then(|name| self.nodes.get_mut(name)).filter(|node| node.step == Step::Ordered)
        {
            node.step = Step::Followed;
        }
        tracker.written(None, job, Action::Created, now);
    }

    /// Takes in why a Job that was ordered cannot be made.
    pub fn refused(&mut self, tracker: &mut Tracker, job: &Object, faults: &[Fault]) {
        if let Some(node) =
            node_of(job).and_then(|name| self.nodes.get_mut(name)).filter(|node| node.step == Step::Ordered)
        {
            node.step = Step::Followed;
        }
        tracker.rejected(&job.reference(), faults);
    }

    /// Takes in a success that is certain before the node's Job shows it.
    pub fn succeed(&mut self, node: &str, now: Timestamp) {
        if self.nodes.get(node).is_some_and(|node| node.step == Step::Followed) {
            let result = NodeResult { exit_code: Some(0), ..NodeResult::new(node, NodeState::Succeeded) };
            self.end(result, Step::Over, now);
        }
    }

    /// Gives a node a second Job, of this pod template, once. Its first must be certain never to run the command.
    pub fn start_over(&mut self, name: &str, pod: Object) -> bool {
        let node = self.nodes.get_mut(name).filter(|node| node.step == Step::Followed && node.pod.is_none());
        let Some(node) = node else { return false };
        (node.job, node.pod) = (self.blueprint.job_name(name, node.key, true), Some(Box::new(pod)));
        (node.step, node.since) = (Step::Waiting, None);
        true
    }

    /// Keeps the last lines of a node that has succeeded.
    pub fn keep_log(&mut self, name: &str, lines: Vec<String>) {
        self.nodes.get_mut(name).into_iter().zip([lines]).for_each(|(node, lines)| node.result.log = lines);
        self.has_quiet_changes = true;
    }

    /// Returns how many nodes seem to have failed, and are not concluded yet.
    pub(super) fn conclude_followed(&mut self, tracker: &Tracker, sight: Sight, orders: &mut Orders) -> usize {
        let followed: Vec<String> = self.at_work().map(|(name, _)| name.to_owned()).collect();
        followed.iter().filter(|name| self.conclude(name, tracker, sight, orders)).count()
    }

    /// Answers whether the node seems to have failed, and is not concluded yet.
    pub(super) fn conclude(&mut self, name: &str, tracker: &Tracker, sight: Sight, orders: &mut Orders) -> bool {
        let Some(node) = self.nodes.get_mut(name) else { return false };
        let Some(outcome) = tracker.outcome_of(&node.job) else { return false };
        let (job, causes) = (outcome.object, &outcome.report.causes);
        let ended_at = job.and_then(|job| job.at("status.completionTime").time());
        if outcome.report.state == State::Succeeded {
            if outcome.rests_on > sight.confirmed_until {
                orders.needs_confirmation = true;
            } else {
                let result = NodeResult { exit_code: Some(0), ..NodeResult::new(name, NodeState::Succeeded) };
                self.end(result, Step::Over, ended_at.unwrap_or(sight.now));
            }
            return false;
        }

        // The Job's word and its pod's come on different watches, and a watch can be silent.
        let exit_code =
            causes.iter().filter(|cause| cause.patience == Outlook::Spent).find_map(|cause| cause.exit_code);
        let has_exited = exit_code.is_some() && job.is_some_and(|job| has_ended(job) && !is_complete(job));
        let was_refused = causes.first().is_some_and(|cause| cause.code == CauseCode::Rejected);
        let is_certain = has_exited || was_refused || outcome.failed_at <= sight.confirmed_until;
        if outcome.failed_at.is_none() || !is_certain || !sight.has_logs {
            orders.needs_confirmation |= !is_certain;
            let state = if job.is_some() { NodeState::Running } else { NodeState::Pending };
            if (state, causes, &None) != (node.result.state, &node.result.causes, &node.result.reason) {
                node.result = NodeResult { causes: causes.clone(), ..NodeResult::new(name, state) };
                self.changed.insert(name.to_owned());
            }
            return outcome.failed_at.is_some();
        }

        let mut result = NodeResult { exit_code, causes: causes.clone(), ..NodeResult::new(name, NodeState::Failed) };
        // The cluster removes the pods of a node that has gone, and a deadline passes there too.
        if let Some(cause) = tracker.absence_of(name, &node.job).filter(|_| exit_code.is_none() && !was_refused) {
            result.causes = vec![cause];
        } else if causes.is_empty() {
            let message = "its Job ended and was removed while the cluster was out of sight".to_owned();
            result.causes = vec![Cause::new(CauseCode::Deleted, node.job.clone(), message, None)];
        }
        for cause in &mut result.causes {
            let hint = match cause.code {
                CauseCode::DeadlineExceeded => "raise --node-timeout or nodeDeadlineSeconds, or find what held it up",
                CauseCode::Deleted => "find out what deletes it, and look at the node: the command may have run",
                _ => continue,
            };
            cause.hint = Some(hint.to_owned());
        }
        if self.rules.skips_unavailable && result.causes[0].code == CauseCode::NodeUnavailable {
            (result.state, result.reason) = (NodeState::Skipped, Some("it is unavailable".to_owned()));
        }
        let step = if job.is_some_and(|job| !has_ended(job)) { Step::Unstopped } else { Step::Over };
        self.end(result, step, sight.now);
        false
    }

    fn end(&mut self, mut result: NodeResult, step: Step, time: Timestamp) {
        let Some(node) = self.nodes.get_mut(&result.node) else { return };
        result.elapsed = node.since.map(|since| duration::between(since, time));
        self.changed.insert(result.node.clone());
        (node.step, node.result, node.drains_until) = (step, result, Some(duration::after(time, LONGEST_DRAIN)));
    }
}
