//! The database. The same statements serve SQLite and PostgreSQL; `database` has what differs.

mod changes;
mod database;
mod duties;
mod logs;
mod queue;
mod records;
mod retention;
mod schema;
#[cfg(test)]
mod tests;
mod tokens;

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use landfall_engine::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::AnyPool;
use tokio::sync::Notify;

pub(crate) use self::changes::{Change, Counters};
pub use self::database::Database;
pub(crate) use self::duties::{Claim, Duty};
pub(crate) use self::logs::LogPlace;
pub(crate) use self::records::{Filter, Key, Submission};
pub use self::tokens::Token;

/// A database that takes longer than this is taken to be away.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Store {
    database: Database,
    readers: AnyPool,
    /// For SQLite this is one connection, so that writers queue here and do not spin on its lock.
    writers: AnyPool,
    commits: Notify,
    /// Whether SQLite's log of writes may hold the values of variables that have been launched.
    needs_scrubbing: AtomicBool,
    /// Keeps a second server off a SQLite file.
    lock: Option<File>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("it has not answered for {} s", PATIENCE.as_secs())]
    Silent,
    /// serde's own words may quote a secret.
    #[error("a stored value cannot be read (column {})", .0.column())]
    Damaged(#[from] serde_json::Error),
    #[error("another replica has taken the workload over")]
    Displaced,
}

/// Why a database cannot be used.
#[derive(Debug)]
pub enum OpenError {
    /// What was asked for is wrong, and nothing was changed.
    Refused(Fault),
    /// The database cannot be reached or read.
    Unreachable(Fault),
}

impl From<Fault> for OpenError {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault)
    }
}

impl From<StoreError> for OpenError {
    fn from(error: StoreError) -> Self {
        Self::Unreachable(Fault::new(format!("the database cannot be used: {error}")).with_hint("check --database"))
    }
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        StoreError::from(error).into()
    }
}

/// Gives up on a database that hangs.
pub(crate) async fn timely<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or(Err(StoreError::Silent))
}

impl Store {
    pub(crate) async fn open(database: &Database) -> Result<Self, OpenError> {
        let (readers, writers) = database.connect().await?;
        schema::migrate(&writers, database).await?;
        let needs_scrubbing = true.into();
        Ok(Self { database: database.clone(), readers, writers, commits: Notify::new(), needs_scrubbing, lock: None })
    }

    pub(crate) async fn open_to_serve(database: &Database) -> Result<Self, OpenError> {
        let mut store = Self::open(database).await?;
        store.lock = database.lock().await?;
        if store.lock.is_some() {
            // No other server is alive, so their duties need not wait for that to show.
            sqlx::query("DELETE FROM replicas").execute(&store.writers).await?;
        }
        Ok(store)
    }

    pub(crate) async fn close(&self) {
        tokio::join!(self.readers.close(), self.writers.close());
    }

    /// Returns when this process has stored a change. It serves one waiter.
    pub(crate) async fn next_commit(&self) {
        self.commits.notified().await;
    }

    /// Empties SQLite's log of writes, if that may hold secrets.
    pub(crate) async fn scrub(&self) -> Result<(), StoreError> {
        if self.database.is_sqlite() && self.needs_scrubbing.swap(false, Ordering::Relaxed) {
            let is_busy =
                sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.writers).await;
            self.needs_scrubbing.fetch_or(!matches!(is_busy, Ok(0)), Ordering::Relaxed);
            is_busy?;
        }
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    Ok(serde_json::to_string(value)?)
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T, StoreError> {
    Ok(serde_json::from_str(text)?)
}

fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}
