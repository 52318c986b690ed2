//! Running once on every node, for both `run --each-node` and the DaemonJob controller.
//!
//! ```text
//! pod template ─▶ JobTemplate ─┐
//!                   RunPolicy ─┼─▶ NodePlan ─▶ one Job per node ─▶ (the tracker judges each) ─▶ NodeResults
//!                    Recorded ─┘
//! ```

mod daemon_job;
mod job_template;
mod ledger;
mod placement;
mod plan;
mod policy;
mod status;
#[cfg(test)]
mod tests;

pub use self::daemon_job::{DaemonJob, Due};
pub use self::job_template::{JobTemplate, in_host_namespaces};
pub use self::ledger::Recorded;
pub use self::placement::{Toleration, tolerate};
pub use self::plan::{Actions, NodePlan, Progress};
pub use self::policy::{OnFailure, Parallelism, RunPolicy};
pub use self::status::{MAX_LISTED_NODES, Problem, RunRecord, status, status_with_problem};
