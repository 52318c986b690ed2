//! Deciding what to send, in which order, and what may be deleted.

pub mod applied;
mod change;
mod defaults;
mod exported;
mod fields;
mod guard;
mod hand_edits;
mod job;
mod last_changes;
mod marks;
mod ownership;
mod repeats;
mod replicas;
pub mod restart;
pub mod service;
mod stage;
mod takeover;
#[cfg(test)]
mod tests;
mod usage;
mod wave;

pub use self::change::{Change, Plan, Step, Warning, with_difference};
pub(crate) use self::exported::drop_empty_metadata;
pub use self::exported::{is_same_content, strip_server_fields, would_change};
pub use self::fields::FieldPath;
pub(crate) use self::fields::project;
pub use self::guard::{Approved, DeleteReason, Guard, Kept, has_keep_mark, make_safe_to_restore};
pub(crate) use self::job::rerun_fault;
pub use self::job::{is_running, job_step, reruns_on_change, runs_once};
pub use self::last_changes::last_changes;
pub use self::marks::{Owner, ReleaseName, created_by, mark_created_by, unmark, unmark_patch};
pub use self::ownership::{
    HELM, MANAGER, displaced, has_same_owned_fields, is_earlier_tool, manager_of, may_override, original,
    set_helm_as_manager,
};
pub use self::repeats::drop_repeated_variables;
pub use self::replicas::{Autoscalers, is_scalable, leave_replicas_to_autoscaler, scales, would_change_replicas};
pub(crate) use self::stage::STAGE;
pub use self::stage::Stage;
pub use self::takeover::{ForeignField, Takeover, predict, version_precondition};
pub use self::usage::{Usage, User, is_needed_by_pods, needs};
pub use self::wave::Wave;
