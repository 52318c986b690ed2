//! Admits workloads from the queue, and runs one worker for each workload that this replica owns.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::worker::Worker;
use crate::Context;
use crate::store::{Lease, StoreError, with_timeout};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const OUTAGE_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Each admission wakes the dispatcher again, so batches only keep a long queue from delaying the heartbeat.
const ADMISSION_BATCH: usize = 8;

/// Dropping it cancels the worker.
struct WorkerHandle {
    task: AbortHandle,
    stop: CancellationToken,
    _cancel_on_drop: DropGuard,
}

struct Dispatcher<'a> {
    context: &'a Arc<Context>,
    tasks: JoinSet<()>,
    workers: HashMap<String, WorkerHandle>,
    last_heartbeat: Option<Instant>,
}

/// A replica that cannot reach the cluster sends no heartbeat, so that its leases go to one that can.
pub(crate) async fn dispatch(context: &Arc<Context>) -> Infallible {
    let mut dispatcher = Dispatcher { context, tasks: JoinSet::new(), workers: HashMap::new(), last_heartbeat: None };
    let (mut changes, mut has_failed) = (context.notifier.subscribe(), false);
    loop {
        if !context.cluster.is_reachable() {
            tokio::time::sleep(OUTAGE_POLL_INTERVAL).await;
            continue;
        }
        let result = with_timeout(dispatcher.reconcile()).await;
        if let (Err(error), false) = (&result, std::mem::replace(&mut has_failed, result.is_err())) {
            tracing::warn!(error = error.to_string(), "the queue cannot be processed");
        }
        let _ = tokio::time::timeout(HEARTBEAT_INTERVAL, changes.next(None)).await;
    }
}

impl Dispatcher<'_> {
    async fn reconcile(&mut self) -> Result<(), StoreError> {
        let Context { store, config, metrics, replica, .. } = &**self.context;
        if self.last_heartbeat.is_none_or(|time| time.elapsed() >= HEARTBEAT_INTERVAL) {
            let now = Instant::now();
            store.heartbeat(replica).await?;
            self.last_heartbeat = Some(now);
        }
        let queue = store.queue().await?;
        metrics.queued.set(queue.queued());
        metrics.active.set(queue.active());
        let mut admissions = if queue.can_admit(&config.limits) { ADMISSION_BATCH } else { 0 };
        while admissions > 0 && store.admit(&config.limits, replica).await? {
            admissions -= 1;
        }
        self.sync_workers(store.workloads_owned_by(replica).await?);
        metrics.owned.set(self.workers.len() as i64);
        Ok(())
    }

    fn sync_workers(&mut self, owned: Vec<(String, bool)>) {
        while self.tasks.try_join_next().is_some() {}
        let mut earlier = std::mem::take(&mut self.workers);
        for (workload, is_stopping) in owned {
            let handle = earlier.remove(&workload).filter(|handle| !handle.task.is_finished()).unwrap_or_else(|| {
                let lease = Lease { workload: workload.clone(), replica: self.context.replica.clone() };
                let (stop, lease_lost): (CancellationToken, CancellationToken) = Default::default();
                let worker =
                    Worker { context: self.context.clone(), lease, stop: stop.clone(), lease_lost: lease_lost.clone() };
                WorkerHandle { task: self.tasks.spawn(worker.run()), stop, _cancel_on_drop: lease_lost.drop_guard() }
            });
            if is_stopping {
                handle.stop.cancel();
            }
            self.workers.insert(workload, handle);
        }
    }
}
