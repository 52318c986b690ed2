//! Builds a DaemonJob's status. This is a stored format: the controller resumes from it after a restart.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{DaemonJob, NodePlan, Progress, ledger};
use crate::duration::whole_second;
use crate::status::{Cause, NodeResult, NodeState, group_causes};
use crate::wording::{counted, cut};

/// The size limit of `status.nodes`. With the ledger and the template, it stays well below etcd's 1.5 MB.
const MAX_LIST_BYTES: usize = 400_000;
/// Beyond this many nodes, healthy ones are counted but not listed.
pub const MAX_LISTED_NODES: usize = 100;
/// Beyond this many results, each is cut to one line.
const MAX_DETAILED_RESULTS: usize = 20;

/// Identifies one run of a DaemonJob.
#[derive(Clone, Debug)]
pub struct RunRecord {
    /// The label value on the run's Jobs.
    pub id: String,
    pub(super) template_hash: String,
    pub(super) started: Timestamp,
}

/// Why a DaemonJob cannot be reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The spec must be corrected.
    Invalid,
    /// The controller hit an error, and will retry.
    Stalled,
}

/// `mask` is applied to each result before it is truncated.
pub fn status(
    object: DaemonJob<'_>,
    run: &RunRecord,
    plan: &NodePlan,
    now: Timestamp,
    mask: impl FnMut(&mut NodeResult),
) -> Value {
    let mut results: Vec<NodeResult> = plan.results().cloned().collect();
    results.iter_mut().for_each(mask);
    let (counts, progress) = (plan.counts(), plan.progress());
    let (failed, succeeded, targets) =
        (counts.of(NodeState::Failed), counts.of(NodeState::Succeeded), counts.targets());
    let causes = if targets == 0 { plan.causes() } else { group_causes(results.iter()) };
    let summary = match causes.first().filter(|_| failed > 0 || targets == 0) {
        Some(cause) if targets == 0 => cut(&cause.message, 2000),
        Some(cause) => format!("{failed} of {} failed; {}", counted(targets, "node"), cut(first_line(cause), 1000)),
        None if failed > 0 => format!("{failed} of {} failed", counted(targets, "node")),
        None => format!("{succeeded} of {} succeeded", counted(targets, "node")),
    };
    let reason = match progress {
        Progress::Failed if targets == 0 => "NoNodes".to_owned(),
        other => format!("{other:?}"),
    };
    let states = [progress == Progress::Succeeded, progress == Progress::Failed];
    let nodes = listed_results(&results);
    let mut status = json!({
        "observedGeneration": object.0.at("metadata.generation").0,
        "conditions": conditions(object, states, &reason, &summary, now),
        "run": run.id,
        "templateHash": run.template_hash,
        "ledger": ledger::encode(plan.ledger()),
        "startTime": whole_second(run.started),
        "desired": targets,
        "pending": counts.of(NodeState::Pending),
        "running": counts.of(NodeState::Running),
        "succeeded": succeeded,
        "failed": failed,
        "skipped": counts.of(NodeState::Skipped),
        "notRun": counts.of(NodeState::NotRun),
        "unlisted": plan.results().count() - nodes.len(),
        "nodes": nodes,
    });
    if states.contains(&true) {
        let known = object.0.at("status.completionTime").time().filter(|_| object.0.at("status.run").text() == run.id);
        status["completionTime"] = json!(known.unwrap_or(whole_second(now)));
    }
    if object.is_metacontroller() {
        (status["desiredNumberScheduled"], status["numberReady"]) = (targets.into(), succeeded.into());
    }
    status
}

/// Keeps the last run's state, but removes its completion time.
pub fn status_with_problem(object: DaemonJob<'_>, problem: Problem, message: &str, now: Timestamp) -> Value {
    let mut status = object.0.at("status").0.as_object().cloned().unwrap_or_default();
    let reason = if problem == Problem::Invalid { "InvalidSpec" } else { "Stalled" };
    let conditions = conditions(object, [false, problem == Problem::Invalid], reason, &cut(message, 2000), now);
    status.insert("observedGeneration".to_owned(), object.0.at("metadata.generation").0.clone());
    status.insert("conditions".to_owned(), conditions);
    status.remove("completionTime");
    status.into()
}

fn conditions(object: DaemonJob<'_>, states: [bool; 2], reason: &str, message: &str, now: Timestamp) -> Value {
    let condition = |(name, holds): (&str, bool)| {
        let status = if holds { "True" } else { "False" };
        let since = object.0.condition_with(name, status).and_then(|known| known.key("lastTransitionTime").time());
        json!({
            "type": name, "status": status, "reason": reason, "message": message,
            "lastTransitionTime": since.unwrap_or(whole_second(now)),
            "observedGeneration": object.0.at("metadata.generation").0,
        })
    };
    ["Complete", "Failed"].into_iter().zip(states).map(condition).collect()
}

/// Lists failed nodes first, then others with a cause, up to the size limit.
fn listed_results(results: &[NodeResult]) -> Vec<Value> {
    let rank = |result: &NodeResult| match result.state {
        NodeState::Failed => 0,
        _ if !result.causes.is_empty() => 1,
        NodeState::Running => 2,
        NodeState::Succeeded => 4,
        _ => 3,
    };
    let mut results: Vec<&NodeResult> = results.iter().collect();
    let is_small = results.len() <= MAX_LISTED_NODES;
    results.sort_by_key(|result| rank(result));
    let (mut listed, mut bytes) = (Vec::new(), 0);
    for result in results {
        if rank(result) > 1 && listed.len() >= MAX_LISTED_NODES || result.state == NodeState::Succeeded && !is_small {
            break;
        }
        let mut entry = json!(truncated(result, listed.len() < MAX_DETAILED_RESULTS));
        entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        bytes += entry.to_string().len();
        if bytes > MAX_LIST_BYTES {
            break;
        }
        listed.push(entry);
    }
    listed
}

fn truncated(result: &NodeResult, is_detailed: bool) -> NodeResult {
    let lines =
        |log: &[String], max: usize| log[log.len().saturating_sub(max)..].iter().map(|line| cut(line, 300)).collect();
    let cause = |cause: &Cause| match is_detailed {
        true => Cause { message: cut(&cause.message, 2000), log: lines(&cause.log, 10), ..cause.clone() },
        false => Cause { message: cut(first_line(cause), 200), log: lines(&cause.log, 1), hint: None, ..cause.clone() },
    };
    let causes = result.causes.iter().take(if is_detailed { 2 } else { 1 }).map(cause).collect();
    NodeResult { causes, log: lines(&result.log, 10), ..result.clone() }
}

fn first_line(cause: &Cause) -> &str {
    cause.message.lines().next().unwrap_or_default()
}
