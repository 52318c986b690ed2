//! Deletes expired records, logs and files, and purges users' environment variables from SQLite's WAL.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::Context;
use crate::storage::Storage;
use crate::store::with_timeout;

const TICK: Duration = Duration::from_secs(1);
/// From its last launch, so that a job can be run again.
const UPLOAD_RETENTION: Duration = Duration::from_secs(86_400);
const MAX_EXPIRY_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) async fn clean_up_database(context: &Context) -> Infallible {
    let (records, logs) = (context.config.keep.records.0.0, context.config.keep.logs.0.0);
    let mut due = Instant::now();
    loop {
        // Errors are ignored: the notifier logs a database outage, and both calls are retried.
        let _ = with_timeout(context.store.truncate_wal()).await;
        context.upstreams.close_unused();
        if due <= Instant::now() && !with_timeout(context.store.expire(ago(records), ago(logs))).await.unwrap_or(true) {
            let _ = with_timeout(context.store.delete_expired_sessions()).await;
            due = Instant::now() + MAX_EXPIRY_INTERVAL.min(records.min(logs) / 4);
        }
        tokio::time::sleep(TICK).await;
    }
}

pub(crate) async fn clean_up_storage(context: Arc<Context>) -> Infallible {
    let (Ok(storage), results) = (&context.storage, context.config.keep.files.0.0) else {
        return std::future::pending().await;
    };
    loop {
        let expired = with_timeout(context.store.expired_files(ago(UPLOAD_RETENTION.min(results)), ago(results))).await;
        for id in expired.unwrap_or_default() {
            match storage.delete(&id).await {
                Ok(()) => drop(with_timeout(context.store.forget_file(&id)).await),
                Err(error) => {
                    tracing::warn!(file = id, error = error.to_string(), "an expired file cannot be deleted yet")
                }
            }
        }
        let own = context.clone();
        let _ = tokio::task::spawn_blocking(move || own.storage.iter().for_each(Storage::delete_abandoned_parts)).await;
        tokio::time::sleep(MAX_EXPIRY_INTERVAL.min(results / 4)).await;
    }
}

fn ago(age: Duration) -> Timestamp {
    Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)
}
