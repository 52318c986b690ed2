//! Tracks objects over time, until their outcome is certain.
//!
//! The [`Tracker`] is a state machine. It is told what was written, what the watches saw and what time it is. It runs
//! [`crate::judge`] on each object that may have changed, and weighs the findings against their patience.

mod blockers;
mod descendants;
mod filter;
mod labels;
mod logs;
mod patience;
mod policy;
mod report;
mod saved;
#[cfg(test)]
mod tests;
mod tracked;
mod tracker;
mod watch_spec;

pub use self::blockers::{must_wait_for_job, old_object_remains};
pub use self::descendants::Discoveries;
pub use self::filter::{ObjectFilter, trim_managed_fields};
pub use self::labels::Labels;
pub use self::logs::Excerpt;
pub(crate) use self::policy::PATIENCE;
pub use self::policy::{PatienceRule, Policy, annotation_faults};
pub(crate) use self::report::final_cause;
pub use self::report::{Action, Report, mask_report};
pub use self::saved::judge_saved;
pub use self::tracked::{Target, Tracked};
pub use self::tracker::{Check, Decision, Ending, Synced, Tracker, is_part_of_a_workload, predicted_causes};
pub use self::watch_spec::{
    Importance, WATCH_TIMEOUT, WatchEvent, WatchSpec, node_watch_specs, pod_watch_specs, watch_specs,
};
