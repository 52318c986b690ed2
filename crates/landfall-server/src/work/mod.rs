//! The work in the cluster, and the upkeep of the store.

mod dispatcher;
mod housekeeping;
mod launching;
mod monitor;
mod worker;

pub(crate) use self::dispatcher::dispatch;
pub(crate) use self::housekeeping::keep_house;
