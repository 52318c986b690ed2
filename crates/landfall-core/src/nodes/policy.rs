//! How a run goes over the nodes.

use std::str::FromStr;
use std::time::Duration;

use crate::fault::InvalidValue;

/// On how many nodes a run may be at once: a number, or a percentage of its nodes, like `25%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parallelism {
    amount: u32,
    is_percentage: bool,
}

impl Parallelism {
    /// A percentage is rounded down, but not to nothing.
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

/// What a run does once some nodes have failed. Nodes that are at work always finish. A limit of 0 counts as 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// It goes on with the other nodes.
    #[default]
    Continue,
    /// After this many failures it starts no more nodes, and ends.
    Stop(u32),
    /// After this many failures it starts no more nodes until it is told to go on.
    Pause(u32),
}

/// The settings of a run that may change while it goes on.
#[derive(Clone, Debug, Default)]
pub struct RunPolicy {
    /// On how many nodes it may be at once; by default on all.
    pub parallelism: Option<Parallelism>,
    /// What it does once some nodes have failed.
    pub on_failure: OnFailure,
    /// How often a node's pod is made anew after a failure.
    pub retries: u32,
    /// How long a node may take, with its retries.
    pub deadline: Option<Duration>,
    /// Whether a node that stays unavailable is skipped, and not a failure.
    pub skips_unavailable: bool,
    /// Whether it starts no more nodes for now.
    pub is_suspended: bool,
    /// How many nodes whoever drives it can attend to at once.
    pub capacity: Option<usize>,
}
