//! Polls the database, and wakes this process's subscribers when any replica has changed something.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast;

use crate::store::{Counters, Store, StoreError, with_timeout};

/// How soon another replica's change is seen. Each poll is one small query.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Above this many changes, it is cheaper to wake every subscriber than to query which users they affect.
const MAX_CHANGES: i64 = 1000;

#[derive(Clone, Debug)]
pub(crate) enum Notification {
    /// Workloads of these users have changed.
    Changed(Arc<HashSet<String>>),
    /// Anything may have changed, including tokens.
    Unknown,
}

pub(crate) struct Notifier(broadcast::Sender<Notification>);

pub(crate) struct Subscription(broadcast::Receiver<Notification>);

impl Default for Notifier {
    fn default() -> Self {
        Self(broadcast::Sender::new(64))
    }
}

impl Notifier {
    pub(crate) fn subscribe(&self) -> Subscription {
        Subscription(self.0.subscribe())
    }

    pub(crate) async fn run(&self, store: &Store) -> Infallible {
        let (mut known, mut is_in_outage) = (None, false);
        loop {
            match (with_timeout(self.poll(store, known)).await, is_in_outage) {
                (Ok(counters), false) => known = Some(counters),
                (Ok(_), true) => {
                    tracing::info!("the database is reachable again");
                    (known, is_in_outage) = (None, false);
                }
                (Err(error), false) => {
                    tracing::warn!(error = error.to_string(), "the database is unreachable");
                    is_in_outage = true;
                }
                (Err(_), true) => {}
            }
            let _ = tokio::time::timeout(POLL_INTERVAL, store.next_commit()).await;
        }
    }

    async fn poll(&self, store: &Store, known: Option<Counters>) -> Result<Counters, StoreError> {
        let counters = store.counters().await?;
        let notification = match known {
            Some(known) if known == counters => return Ok(counters),
            Some(known)
                if known.revocations == counters.revocations && counters.changes - known.changes <= MAX_CHANGES =>
            {
                Notification::Changed(Arc::new(store.owners_changed_after(known.changes).await?))
            }
            _ => Notification::Unknown,
        };
        // Having no subscriber is not an error.
        let _ = self.0.send(notification);
        Ok(counters)
    }
}

impl Subscription {
    /// Waits until tokens may have changed.
    pub(crate) async fn next_revocation(&mut self) {
        while let Ok(Notification::Changed(_)) = self.0.recv().await {}
    }

    /// Waits for a change that affects `user`, or for any change if that is `None`.
    pub(crate) async fn next(&mut self, user: Option<&str>) {
        while let Ok(Notification::Changed(users)) = self.0.recv().await {
            if user.is_none_or(|user| users.contains(user)) {
                break;
            }
        }
        // The caller reads the store next, which covers every notification that is still queued.
        self.0 = self.0.resubscribe();
    }
}
