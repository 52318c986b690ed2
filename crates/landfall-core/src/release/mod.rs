//! A release's stored state: its revisions, and which objects it owns.
//!
//! Each revision is one [`Record`]. It is saved before the revision's first write, as its intent, and again with its
//! verdict. The latest record's inventory is what the release owns.

mod inventory;
mod record;
mod revisions;
mod storage;
#[cfg(test)]
mod tests;

pub use self::inventory::{Entry, Inventory};
pub use self::record::{Outcome, Record, Revision, end_revision, new_revision, revision_of};
pub use self::revisions::{Known, merge};
pub use self::storage::{Head, Stored, expired, part_names, release_of, selector, unpack, unpack_revision};
