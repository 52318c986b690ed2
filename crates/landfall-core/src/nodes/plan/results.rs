//! Turns the state of a node's Job into that node's result.

use jiff::Timestamp;

use super::{DRAIN_TIMEOUT, NodePlan, Phase};
use crate::duration;
use crate::job::has_ended;
use crate::judge::examine_node;
use crate::object::Object;
use crate::status::{Cause, CauseCode, NodeResult, NodeState, Outlook};
use crate::track::{Decision, Ending, Tracker, final_cause};

impl NodePlan {
    /// Gives a node a second Job from this pod template, at most once. The first Job must be certain never to run the
    /// command.
    pub fn retry_with_template(&mut self, name: &str, pod: Object) -> bool {
        let node = self.nodes.get_mut(name).filter(|node| node.phase == Phase::Active && node.pod.is_none());
        let Some(node) = node else { return false };
        (node.job, node.pod) = (self.job_template.job_name(name, node.key, true), Some(pod));
        (node.phase, node.since) = (Phase::Waiting, None);
        true
    }

    /// Stores the last log lines of a node that succeeded.
    pub fn keep_log(&mut self, name: &str, lines: Vec<String>) {
        if let Some(node) = self.nodes.get_mut(name) {
            node.result.log = lines;
        }
        self.has_minor_changes = true;
    }

    /// Returns how many nodes have a failure that is not confirmed yet.
    pub(super) fn update_active_results(&mut self, tracker: &Tracker) -> usize {
        let active: Vec<String> = self.active_jobs().map(|(name, _)| name.to_owned()).collect();
        active.iter().filter(|name| self.update_result(name, tracker, true)).count()
    }

    /// Returns whether the node has a failure that is not confirmed yet.
    pub(super) fn update_result(&mut self, name: &str, tracker: &Tracker, may_end: bool) -> bool {
        let Some(node) = self.nodes.get_mut(name) else { return false };
        let Some(tracked) = tracker.get(&node.job) else { return false };
        let (job, causes, decision) = (tracked.live(), &tracked.report.causes, tracker.decision_of(tracked));
        match decision.and_then(Decision::confirmed).filter(|_| may_end) {
            Some(Ending::Failed | Ending::Unknown) => {}
            Some(Ending::Succeeded) => {
                let result = NodeResult { exit_code: Some(0), ..NodeResult::new(name, NodeState::Succeeded) };
                let ended_at = job.and_then(|job| job.at("status.completionTime").time());
                self.end(result, Phase::Done, ended_at.unwrap_or(tracker.now()));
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
        // A lost node shows up as deleted pods or an exceeded deadline, so report the node as the cause.
        let node_finding = examine_node(tracker.cache(), name).filter(|_| exit_code.is_none() && !is_rejected);
        if let Some(cause) = node_finding.and_then(|finding| final_cause(&node.job, &finding)) {
            result.causes = vec![cause];
        } else if causes.is_empty() {
            let message = "its Job ended and was removed while the cluster was unreachable".to_owned();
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
        // After the command's last exit, the Job ends without being stopped.
        let ends_by_itself =
            tracked.exit().is_some_and(|exit| !exit.was_stopped) && result.causes[0].code == CauseCode::JobFailed;
        let phase =
            if job.is_some_and(|job| !has_ended(job)) && !ends_by_itself { Phase::Stopping } else { Phase::Done };
        self.end(result, phase, tracker.now());
        false
    }

    fn end(&mut self, mut result: NodeResult, phase: Phase, time: Timestamp) {
        let Some(node) = self.nodes.get_mut(&result.node) else { return };
        result.elapsed = node.since.map(|since| duration::between(since, time));
        self.changed.insert(result.node.clone());
        (node.phase, node.result, node.drains_until) = (phase, result, Some(duration::after(time, DRAIN_TIMEOUT)));
    }
}
