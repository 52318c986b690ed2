//! The result of a run on each node.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::object::Object;
use crate::status::{Cause, CauseCode};
use crate::wording::listed;

/// The state of a run on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeState {
    /// The node's Job has not been created yet, or the node is not ready.
    Pending,
    /// The node's Job has been created.
    Running,
    /// The command has succeeded there.
    Succeeded,
    /// The command has failed or could not start, or the node stayed unavailable.
    Failed,
    /// The run does not target the node.
    Skipped,
    /// The run ended before the node's Job was created.
    NotRun,
    /// The run was stopped while the node's Job was active.
    Stopped,
}

impl NodeState {
    /// Whether the state can no longer change.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The result of a run on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeResult {
    /// The node's name.
    pub node: String,
    /// The state of the run on this node.
    pub state: NodeState,
    /// The command's exit code, if it has ended.
    #[serde(default)]
    pub exit_code: Option<i32>,
    /// What is wrong, the most severe first.
    #[serde(default, deserialize_with = "crate::serialized::known_items")]
    pub causes: Vec<Cause>,
    /// Why the node is skipped, waits, or has no log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The time since the node's Job was created.
    #[serde(rename = "seconds", with = "crate::serialized::optional_seconds")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elapsed: Option<Duration>,
    /// The last log lines of a successful run, if a DaemonJob has kept them. A failure's log is in its cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl NodeResult {
    /// Whether it has a cause or a log, either of which may hold what a program wrote.
    pub fn has_output(&self) -> bool {
        !self.causes.is_empty() || !self.log.is_empty()
    }

    pub(crate) fn new(node: &str, state: NodeState) -> Self {
        let node = node.to_owned();
        Self { node, state, exit_code: None, causes: Vec::new(), reason: None, elapsed: None, log: Vec::new() }
    }
}

/// How many nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts([usize; 7]);

impl NodeCounts {
    pub fn of(self, state: NodeState) -> usize {
        self.0[state as usize]
    }

    /// How many nodes are not skipped.
    pub fn targets(self) -> usize {
        self.0.iter().sum::<usize>() - self.of(NodeState::Skipped)
    }
}

impl FromIterator<NodeState> for NodeCounts {
    fn from_iter<T: IntoIterator<Item = NodeState>>(states: T) -> Self {
        let mut counts = Self::default();
        states.into_iter().for_each(|state| counts.0[state as usize] += 1);
        counts
    }
}

/// Merges the causes that read the same into one that names its nodes.
pub(crate) fn group_causes<'a>(results: impl Iterator<Item = &'a NodeResult>) -> Vec<Cause> {
    let mut groups: BTreeMap<_, (&Cause, Vec<&str>)> = BTreeMap::new();
    for result in results.filter(|result| result.state != NodeState::Skipped) {
        for cause in &result.causes {
            let headline = cause.message.lines().next().unwrap_or_default();
            let key = (result.state != NodeState::Failed, cause.code, headline);
            groups.entry(key).or_insert((cause, Vec::new())).1.push(&result.node);
        }
    }
    let with_its_nodes = |(cause, nodes): (&Cause, Vec<&str>)| Cause {
        message: match nodes.as_slice() {
            // It names its node already.
            [_] if cause.code == CauseCode::NodeUnavailable => cause.message.clone(),
            _ => format!("on {}: {}", listed(&nodes), cause.message),
        },
        node: nodes.first().map(|node| (*node).to_owned()),
        count: u32::try_from(nodes.len()).ok(),
        ..cause.clone()
    };
    groups.into_values().map(with_its_nodes).collect()
}

pub fn results_in_status(daemon_job: &Object) -> Vec<NodeResult> {
    daemon_job.at("status.nodes").items().filter_map(|result| Deserialize::deserialize(result.0).ok()).collect()
}
