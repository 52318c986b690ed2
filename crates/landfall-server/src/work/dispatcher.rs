//! Moving the queue, and keeping one worker for each of this replica's duties.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::worker::Worker;
use crate::Context;
use crate::store::{Claim, StoreError, timely};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How soon it is noticed that the cluster has come into sight.
const GLANCE: Duration = Duration::from_millis(50);
/// Each admission is news, so the rest follow at once, after a heartbeat if one is due.
const ADMISSIONS_AT_ONCE: usize = 8;

/// Dropping them dismisses the worker.
struct WorkerHandle {
    task: AbortHandle,
    stop: CancellationToken,
    _dismissal: DropGuard,
}

struct Dispatcher<'a> {
    context: &'a Arc<Context>,
    tasks: JoinSet<()>,
    workers: HashMap<String, WorkerHandle>,
    heard_at: Option<Instant>,
}

/// A replica that cannot see the cluster falls silent, so that its duties go to one that can.
pub(crate) async fn dispatch(context: &Arc<Context>) -> Infallible {
    let mut dispatcher = Dispatcher { context, tasks: JoinSet::new(), workers: HashMap::new(), heard_at: None };
    let (mut news, mut has_failed) = (context.news.subscribe(), false);
    loop {
        if !context.cluster.is_reachable() {
            tokio::time::sleep(GLANCE).await;
            continue;
        }
        let result = timely(dispatcher.pass()).await;
        if let (Err(error), false) = (&result, std::mem::replace(&mut has_failed, result.is_err())) {
            tracing::warn!(error = error.to_string(), "the queue cannot be moved");
        }
        let _ = tokio::time::timeout(HEARTBEAT, news.next(None)).await;
    }
}

impl Dispatcher<'_> {
    async fn pass(&mut self) -> Result<(), StoreError> {
        let Context { store, config, metrics, replica, .. } = &**self.context;
        if self.heard_at.is_none_or(|time| time.elapsed() >= HEARTBEAT) {
            let now = Instant::now();
            store.report_for_duty(replica).await?;
            self.heard_at = Some(now);
        }
        let queue = store.queue().await?;
        metrics.queued.set(queue.queued());
        metrics.active.set(queue.active());
        let mut admissions = if queue.can_move(&config.limits) { ADMISSIONS_AT_ONCE } else { 0 };
        while admissions > 0 && store.admit(&config.limits, replica).await? {
            admissions -= 1;
        }
        self.staff(store.duties_of(replica).await?);
        metrics.tended.set(self.workers.len() as i64);
        Ok(())
    }

    fn staff(&mut self, duties: Vec<(String, bool)>) {
        while self.tasks.try_join_next().is_some() {}
        let mut earlier = std::mem::take(&mut self.workers);
        for (workload, is_to_stop) in duties {
            let handle = earlier.remove(&workload).filter(|handle| !handle.task.is_finished()).unwrap_or_else(|| {
                let claim = Claim { workload: workload.clone(), replica: self.context.replica.clone() };
                let (stop, dismissal): (CancellationToken, CancellationToken) = Default::default();
                let worker =
                    Worker { context: self.context.clone(), claim, stop: stop.clone(), dismissal: dismissal.clone() };
                WorkerHandle { task: self.tasks.spawn(worker.run()), stop, _dismissal: dismissal.drop_guard() }
            });
            if is_to_stop {
                handle.stop.cancel();
            }
            self.workers.insert(workload, handle);
        }
    }
}
