//! The database. The same statements serve SQLite and PostgreSQL; `database` has what differs.

mod changes;
mod database;
mod files;
mod leases;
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

pub(crate) use self::changes::{Counters, WorkloadEvent};
pub use self::database::Database;
pub(crate) use self::files::FileKind;
pub(crate) use self::leases::{Assignment, Lease};
pub(crate) use self::logs::LogCursor;
pub(crate) use self::records::{Filter, IdempotencyKey, Submission};
pub use self::tokens::Token;
pub(crate) use self::tokens::TokenKind;

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Store {
    database: Database,
    readers: AnyPool,
    /// One connection for SQLite, so that writers queue here instead of spinning on its lock.
    writers: AnyPool,
    commits: Notify,
    /// Whether SQLite's WAL may still hold the environment variables of launched workloads.
    wal_has_secrets: AtomicBool,
    /// Keeps a second server off a SQLite file.
    lock: Option<File>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("timed out after {} s", QUERY_TIMEOUT.as_secs())]
    Timeout,
    /// serde's message is left out, since it may quote a secret.
    #[error("a stored value cannot be read (column {})", .0.column())]
    Corrupt(#[from] serde_json::Error),
    #[error("another replica owns the workload")]
    LeaseLost,
}

#[derive(Debug)]
pub enum OpenError {
    /// The request is invalid, and nothing was changed.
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

pub(crate) async fn with_timeout<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    tokio::time::timeout(QUERY_TIMEOUT, work).await.unwrap_or(Err(StoreError::Timeout))
}

impl Store {
    pub(crate) async fn open(database: &Database) -> Result<Self, OpenError> {
        let (readers, writers) = database.connect().await?;
        schema::migrate(&writers, database).await?;
        let wal_has_secrets = true.into();
        Ok(Self { database: database.clone(), readers, writers, commits: Notify::new(), wal_has_secrets, lock: None })
    }

    pub(crate) async fn open_to_serve(database: &Database) -> Result<Self, OpenError> {
        let mut store = Self::open(database).await?;
        store.lock = database.lock().await?;
        if store.lock.is_some() {
            // The lock proves that no other server is alive, so its leases need not time out first.
            sqlx::query("DELETE FROM replicas").execute(&store.writers).await?;
        }
        Ok(store)
    }

    pub(crate) async fn close(&self) {
        tokio::join!(self.readers.close(), self.writers.close());
    }

    /// Returns when this process commits a change. Supports only one waiter.
    pub(crate) async fn next_commit(&self) {
        self.commits.notified().await;
    }

    /// Truncates SQLite's WAL if it may hold secrets.
    pub(crate) async fn truncate_wal(&self) -> Result<(), StoreError> {
        if self.database.is_sqlite() && self.wal_has_secrets.swap(false, Ordering::Relaxed) {
            let is_busy =
                sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.writers).await;
            self.wal_has_secrets.fetch_or(!matches!(is_busy, Ok(0)), Ordering::Relaxed);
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
