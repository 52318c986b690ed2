//! From how a node's Job stands to that node's result.

use jiff::Timestamp;

use super::{LONGEST_DRAIN, NodePlan, Step};
use crate::duration;
use crate::job::has_ended;
use crate::judge::examine_node;
use crate::object::Object;
use crate::status::{Cause, CauseCode, NodeResult, NodeState, Outlook};
use crate::track::{Decision, Ending, Tracker, final_cause};

impl NodePlan {
    /// Gives a node a second Job, of this pod template, once. Its first must be certain never to run the command.
    pub fn start_over(&mut self, name: &str, pod: Object) -> bool {
        let node = self.nodes.get_mut(name).filter(|node| node.step == Step::Followed && node.pod.is_none());
        let Some(node) = node else { return false };
        (node.job, node.pod) = (self.job_template.job_name(name, node.key, true), Some(Box::new(pod)));
        (node.step, node.since) = (Step::Waiting, None);
        true
    }

    /// Keeps the last lines of a node that has succeeded.
    pub fn keep_log(&mut self, name: &str, lines: Vec<String>) {
        self.nodes.get_mut(name).into_iter().zip([lines]).for_each(|(node, lines)| node.result.log = lines);
        self.has_quiet_changes = true;
    }

    /// Returns how many nodes seem to have failed, and are not concluded yet.
    pub(super) fn conclude_followed(&mut self, tracker: &Tracker) -> usize {
        let followed: Vec<String> = self.at_work().map(|(name, _)| name.to_owned()).collect();
        followed.iter().filter(|name| self.conclude(name, tracker, true)).count()
    }

    /// Returns whether the node seems to have failed, and is not concluded yet.
    pub(super) fn conclude(&mut self, name: &str, tracker: &Tracker, may_end: bool) -> bool {
        let Some(node) = self.nodes.get_mut(name) else { return false };
        let Some(tracked) = tracker.get(&node.job) else { return false };
        let (job, causes, decision) = (tracked.live(), &tracked.report.causes, tracker.decision_of(tracked));
        match decision.and_then(Decision::confirmed).filter(|_| may_end) {
            Some(Ending::Failed | Ending::Unknown) => {}
            Some(Ending::Succeeded) => {
                let result = NodeResult { exit_code: Some(0), ..NodeResult::new(name, NodeState::Succeeded) };
                let ended_at = job.and_then(|job| job.at("status.completionTime").time());
                self.end(result, Step::Over, ended_at.unwrap_or(tracker.now()));
                return false;
            }
            None => {
                let state = if job.is_some() || tracked.is_written() { NodeState::Running } else { NodeState::Pending };
                if (state, causes, &None) != (node.result.state, &node.result.causes, &node.result.reason) {
                    node.result = NodeResult { causes: causes.clone(), ..NodeResult::new(name, state) };
                    self.changed.insert(name.to_owned());
                }
                return decision.is_some_and(|decision| decision.ending != Ending::Succeeded);
            }
        }

        let exit_code =
            causes.iter().filter(|cause| cause.patience == Outlook::Spent).find_map(|cause| cause.exit_code);
        let is_rejected = causes.first().is_some_and(|cause| cause.code == CauseCode::Rejected);
        let mut result = NodeResult { exit_code, causes: causes.clone(), ..NodeResult::new(name, NodeState::Failed) };
        // The cluster deletes the pods of a node that is gone, and a deadline passes there too.
        let absence = examine_node(tracker.cache(), name).filter(|_| exit_code.is_none() && !is_rejected);
        if let Some(cause) = absence.and_then(|finding| final_cause(&node.job, &finding)) {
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
        if self.policy.skips_unavailable && result.causes[0].code == CauseCode::NodeUnavailable {
            (result.state, result.reason) = (NodeState::Skipped, Some("it is unavailable".to_owned()));
        }
        // A command that has exited for the last time ends its Job by itself.
        let is_over =
            tracked.exit().is_some_and(|exit| !exit.was_stopped) && result.causes[0].code == CauseCode::JobFailed;
        let step = if job.is_some_and(|job| !has_ended(job)) && !is_over { Step::Unstopped } else { Step::Over };
        self.end(result, step, tracker.now());
        false
    }

    fn end(&mut self, mut result: NodeResult, step: Step, time: Timestamp) {
        let Some(node) = self.nodes.get_mut(&result.node) else { return };
        result.elapsed = node.since.map(|since| duration::between(since, time));
        self.changed.insert(result.node.clone());
        (node.step, node.result, node.drains_until) = (step, result, Some(duration::after(time, LONGEST_DRAIN)));
    }
}
