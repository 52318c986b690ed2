//! Background tasks: the queue, one worker per workload, and database cleanup.

mod cleanup;
mod dispatcher;
mod idle;
mod launching;
mod monitor;
mod transfer;
mod transfers;
mod worker;

pub(crate) use self::cleanup::{clean_up_database, clean_up_storage};
pub(crate) use self::dispatcher::dispatch;
