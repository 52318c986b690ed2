//! The queue: first in, first out for each user, and fair between users.

use std::collections::BTreeMap;

use landfall_core::wording::counted;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::leases::REPLICA_TIMEOUT_MS;
use super::{Store, StoreError};
use crate::config::{Amounts, Limits};
use crate::record::{Phase, Record, Waiting};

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
    used: Amounts,
    /// By the oldest queued workload.
    needed: Amounts,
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
        let may_start = |user: &&UserQueue| user.queued > 0 && self.obstacle(user, limits).is_none();
        self.0
            .values()
            .filter(may_start)
            .min_by_key(|user| (user.active, user.last_admitted, user.head))
            .map(|user| user.head)
    }

    /// What keeps the user's oldest queued workload from starting.
    fn obstacle(&self, user: &UserQueue, limits: &Limits) -> Option<String> {
        let per_user = limits.running_per_user.get();
        if user.active >= i64::from(per_user) {
            return Some(format!("you are running your limit of {}", counted(per_user, "workload")));
        }
        let full = || format!("the server is running its limit of {}", counted(limits.running.get(), "workload"));
        limits
            .shortage(user.used, user.needed)
            .or_else(|| (self.active() >= i64::from(limits.running.get())).then(full))
    }

    async fn read(connection: &mut AnyConnection) -> Result<Self, StoreError> {
        let select = sqlx::query_as(
            "SELECT phase, owner, count(*), min(seq), \
             coalesce((SELECT turn FROM turns WHERE turns.owner = workloads.owner), 0), \
             CAST(sum(cpu) AS BIGINT), CAST(sum(memory) AS BIGINT), CAST(sum(gpu) AS BIGINT) \
             FROM workloads JOIN duties ON workload = id \
             WHERE phase IN ('queued', 'starting', 'running', 'stopping') GROUP BY phase, owner",
        );
        type Row = (String, String, i64, i64, i64, i64, i64, i64);
        let (rows, mut queue): (Vec<Row>, _) = (select.fetch_all(&mut *connection).await?, Self::default());
        for (phase, owner, count, head, last_admitted, cpu, memory, gpu) in rows {
            let user = queue.0.entry(owner).or_default();
            if phase == "queued" {
                let select = sqlx::query_as(
                    "SELECT cpu, memory, gpu FROM duties JOIN workloads ON workload = id WHERE seq = $1",
                );
                let needed: Option<(i64, i64, i64)> = select.bind(head).fetch_optional(&mut *connection).await?;
                (user.queued, user.head, user.last_admitted) = (count, head, last_admitted);
                user.needed = needed.unwrap_or_default().into();
            } else {
                user.active += count;
                user.used.iter_mut().zip([cpu, memory, gpu]).for_each(|(used, more)| *used += more);
            }
        }
        Ok(queue)
    }
}

impl Store {
    pub(crate) async fn queue(&self) -> Result<Queue, StoreError> {
        Queue::read(&mut *self.readers.acquire().await?).await
    }

    /// Gives each queued record its place, and what it waits for.
    pub(crate) async fn explain_waits(&self, records: &mut [Record], limits: &Limits) -> Result<(), StoreError> {
        let queued: Vec<&mut Record> =
            records.iter_mut().filter(|record| record.status.phase == Phase::Queued).collect();
        let queue = if queued.is_empty() { return Ok(()) } else { self.queue().await? };
        for Record { description, waiting, .. } in queued {
            let count = sqlx::query_scalar(
                "SELECT count(*) FROM workloads WHERE phase = 'queued' AND owner = $1 \
                 AND seq < (SELECT seq FROM workloads WHERE id = $2)",
            );
            let ahead: i64 = count.bind(&description.user).bind(&description.id).fetch_one(&self.readers).await?;
            let reason = match ahead {
                0 => queue.0.get(&description.user).and_then(|user| queue.obstacle(user, limits)),
                _ => Some(format!("it is behind {} of yours", counted(ahead, "queued workload"))),
            };
            *waiting = reason.map(|reason| Waiting { position: ahead + 1, reason });
        }
        Ok(())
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
