//! Background tasks: the queue, one worker per workload, and database cleanup.

mod cleanup;
mod dispatcher;
mod launching;
mod monitor;
mod worker;

pub(crate) use self::cleanup::clean_up_database;
pub(crate) use self::dispatcher::dispatch;
