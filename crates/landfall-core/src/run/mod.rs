//! One-off commands, as Jobs.

mod borrow;
mod fate;
pub mod gate;
pub mod heartbeat;
mod job;
mod seal;
#[cfg(test)]
mod tests;

pub use self::borrow::{Template, borrow};
pub(crate) use self::fate::never_began;
pub use self::fate::{Exit, Fate, conclude};
pub use self::job::{Command, Lifetime, Wiring, job, name};
pub(crate) use self::seal::SEAL_START;
pub use self::seal::Seals;
