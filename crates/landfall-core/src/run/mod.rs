//! One-off commands, as Jobs.

mod borrow;
pub mod heartbeat;
mod job;
#[cfg(test)]
mod tests;

pub(crate) use self::borrow::{DROPPED_POD_FIELDS, remove_fields};
pub use self::borrow::{Template, borrow};
pub use self::job::{Command, Lifetime, job, name};
