//! When a service counts as unused.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::duration;

use crate::cluster::DialError;
use crate::record::{self, Phase};
use crate::store::with_timeout;
use crate::{Context, upstream};

/// Returns once nobody has used it for `timeout`.
pub(super) async fn until_idle(context: Arc<Context>, id: String, timeout: Duration) {
    let timeout = timeout.saturating_add(upstream::use_interval(timeout));
    loop {
        // A stop loses a kernel's memory, so any doubt counts as use.
        let used = last_use(&context, &id, timeout).await.unwrap_or_else(record::now);
        match timeout.checked_sub(duration::between(used, record::now())) {
            Some(left) => tokio::time::sleep(left + Duration::from_millis(1)).await,
            None => return,
        }
    }
}

async fn last_use(context: &Context, id: &str, timeout: Duration) -> Option<Timestamp> {
    let record = with_timeout(context.store.record_with_history(id)).await.ok()??;
    let ready = record.history.iter().find(|moment| moment.phase == Phase::Running)?.time;
    let used = with_timeout(context.store.last_use(id)).await.ok()?.unwrap_or(ready).max(ready);
    if duration::between(used, record::now()) < timeout {
        return Some(used);
    }
    let upstream = context.upstreams.of(&record.description);
    match upstream.jupyter(&context.cluster).await {
        Ok(Some(jupyter)) => Some(upstream.last_activity(&context.cluster, jupyter).await?.max(used)),
        Ok(None) => Some(used),
        // A service with a port that has stopped answering may be a notebook, whose kernel cannot be asked.
        Err(DialError::NoAnswer) if record.description.port.is_none() => Some(used),
        Err(_) => None,
    }
}
