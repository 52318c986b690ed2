//! Deletes expired records and logs, and purges users' environment variables from SQLite's WAL.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::Context;
use crate::store::with_timeout;

const TICK: Duration = Duration::from_secs(1);
const MAX_EXPIRY_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) async fn clean_up_database(context: &Context) -> Infallible {
    let (records, logs) = (context.config.keep.records.0.0, context.config.keep.logs.0.0);
    let ago = |age: Duration| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN);
    let mut due = Instant::now();
    loop {
        // Errors are ignored: the notifier logs a database outage, and both calls are retried.
        let _ = with_timeout(context.store.truncate_wal()).await;
        if due <= Instant::now() && !with_timeout(context.store.expire(ago(records), ago(logs))).await.unwrap_or(true) {
            due = Instant::now() + MAX_EXPIRY_INTERVAL.min(records.min(logs) / 4);
        }
        tokio::time::sleep(TICK).await;
    }
}
