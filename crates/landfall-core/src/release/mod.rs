//! A release's stored state: its revisions, and which objects it owns.
//!
//! Each revision is one [`Record`]. It is saved before the revision's first write, as its intent, and again with its
//! verdict. The latest record's inventory is what the release owns.

mod content;
mod inventory;
mod record;
mod revisions;
mod saved_plan;
mod storage;
#[cfg(test)]
mod tests;

pub use self::content::{RevisionContent, content_of, difference, images_of};
pub use self::inventory::{Entry, Inventory};
pub use self::record::{Outcome, Record, Revision, end_revision, new_revision, revision_of};
pub use self::revisions::{StoredRevision, current, expired, merge};
pub use self::saved_plan::{Basis, PlanContent, PlanFlags, SavedPlan, content_of_plan, save_plan};
pub use self::storage::{Head, Stored, part_names, release_of, selector, unpack, unpack_revision};
