//! What Landfall reports: states, causes and the results of nodes. The judge and the rules produce them.

mod cause;
mod node;
mod state;

pub use self::cause::{Cause, CauseCode, Outlook, rejection};
pub(crate) use self::node::group_causes;
pub use self::node::{NodeCounts, NodeResult, NodeState, results_in_status};
pub use self::state::{Explanation, Replicas, State};
