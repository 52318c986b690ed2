//! One-off commands, as Jobs.

mod borrow;
pub mod heartbeat;
mod job;
#[cfg(test)]
mod tests;

pub use self::borrow::{Template, borrow};
pub use self::job::{Command, Lifetime, job, name};
