//! A run's parallelism, retries and failure handling.

use std::str::FromStr;
use std::time::Duration;

use crate::fault::InvalidValue;

/// How many nodes may run at once: a number, or a percentage of the target nodes, like `25%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parallelism {
    amount: u32,
    is_percentage: bool,
}

impl Parallelism {
    /// A percentage is rounded down, to at least 1.
    pub(super) fn of(self, nodes: usize) -> usize {
        let amount = self.amount as usize;
        if self.is_percentage { (nodes * amount / 100).max(1) } else { amount }
    }
}

impl FromStr for Parallelism {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (digits, is_percentage) = text.strip_suffix('%').map_or((text, false), |digits| (digits, true));
        match digits.parse() {
            Ok(amount @ 1..) if amount <= 100 || !is_percentage => Ok(Self { amount, is_percentage }),
            _ => Err(InvalidValue::new(format!("{text:?} is neither a number above 0 nor a percentage like 25%"))),
        }
    }
}

/// What a run does when nodes fail. Nodes that are already running always finish. A limit of 0 counts as 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// Continue with the other nodes.
    #[default]
    Continue,
    /// After this many failures, start no more nodes and end the run.
    Stop(u32),
    /// After this many failures, start no more nodes until the policy is changed.
    Pause(u32),
}

/// The settings that may change during a run.
#[derive(Clone, Debug, Default)]
pub struct RunPolicy {
    /// `None` runs on all nodes at once.
    pub parallelism: Option<Parallelism>,
    pub on_failure: OnFailure,
    pub retries: u32,
    /// The time limit per node, including retries.
    pub deadline: Option<Duration>,
    /// A node that stays unavailable is skipped instead of failed.
    pub skips_unavailable: bool,
    pub is_suspended: bool,
    /// How many nodes the caller can handle at once, whatever `parallelism` allows.
    pub capacity: Option<usize>,
}
