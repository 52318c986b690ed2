//! One-off commands, as Jobs.

pub mod heartbeat;
mod job;
mod template;
#[cfg(test)]
mod tests;

pub use self::job::{Command, Lifetime, job, name};
pub(crate) use self::template::{DROPPED_POD_FIELDS, remove_fields};
pub use self::template::{Template, template_from};
