//! The queue: first in, first out for each user, and fair between users.

use std::collections::BTreeMap;

use sqlx::{AnyConnection, AssertSqlSafe};

use super::leases::REPLICA_TIMEOUT_MS;
use super::{Store, StoreError};
use crate::config::Limits;
use crate::record::Phase;

/// Has an entry for each user with unfinished workloads.
#[derive(Debug, Default)]
pub(crate) struct Queue(BTreeMap<String, UserQueue>);

#[derive(Debug, Default)]
struct UserQueue {
    queued: i64,
    active: i64,
    /// The `seq` of the oldest queued workload.
    head: i64,
    last_admitted: i64,
}

impl Queue {
    pub(crate) fn queued(&self) -> i64 {
        self.0.values().map(|user| user.queued).sum()
    }

    pub(crate) fn active(&self) -> i64 {
        self.0.values().map(|user| user.active).sum()
    }

    pub(crate) fn can_admit(&self, limits: &Limits) -> bool {
        self.next(limits).is_some()
    }

    /// The user with the fewest active workloads goes first; in a tie, the one served longest ago.
    fn next(&self, limits: &Limits) -> Option<i64> {
        let may_start = |user: &&UserQueue| user.queued > 0 && user.active < i64::from(limits.running_per_user.get());
        let first = self.0.values().filter(may_start).min_by_key(|user| (user.active, user.last_admitted, user.head));
        first.map(|user| user.head).filter(|_| self.active() < i64::from(limits.running.get()))
    }

    async fn read(connection: &mut AnyConnection) -> Result<Self, StoreError> {
        let select = sqlx::query_as(
            "SELECT phase, owner, count(*), min(seq), \
             coalesce((SELECT turn FROM turns WHERE turns.owner = workloads.owner), 0) \
             FROM workloads WHERE phase IN ('queued', 'starting', 'running', 'stopping') GROUP BY phase, owner",
        );
        let rows: Vec<(String, String, i64, i64, i64)> = select.fetch_all(connection).await?;
        let mut queue = Self::default();
        for (phase, owner, count, head, last_admitted) in rows {
            let user = queue.0.entry(owner).or_default();
            match phase.as_str() {
                "queued" => *user = UserQueue { queued: count, head, last_admitted, ..*user },
                _ => user.active += count,
            }
        }
        Ok(queue)
    }
}

impl Store {
    pub(crate) async fn queue(&self) -> Result<Queue, StoreError> {
        Queue::read(&mut *self.readers.acquire().await?).await
    }

    /// Assigns the next workload to the least busy live replica. Returns whether there was one.
    pub(crate) async fn admit(&self, limits: &Limits, replica: &str) -> Result<bool, StoreError> {
        let mut change = self.begin_change().await?;
        let Some(seq) = Queue::read(change.connection()).await?.next(limits) else { return Ok(false) };
        let select = sqlx::query_as("SELECT id, owner FROM workloads WHERE seq = $1").bind(seq);
        let (id, owner): (String, String) = select.fetch_one(change.connection()).await?;
        let assign = format!(
            "UPDATE duties SET replica = coalesce((SELECT id FROM replicas WHERE seen > {} - {REPLICA_TIMEOUT_MS} \
             ORDER BY (SELECT count(*) FROM duties AS theirs WHERE theirs.replica = replicas.id), \
             id <> $1 LIMIT 1), $1) WHERE workload = $2",
            self.database.now()
        );
        sqlx::query(AssertSqlSafe(assign)).bind(replica).bind(&id).execute(change.connection()).await?;
        let served = sqlx::query("INSERT INTO turns VALUES ($1, $2) ON CONFLICT (owner) DO UPDATE SET turn = $2");
        served.bind(owner).bind(change.number).execute(change.connection()).await?;
        change.update_status(&id, |status| status.phase = Phase::Starting).await?;
        change.commit().await.map(|()| true)
    }
}
