//! The `changes` table: the one way to change a status, and reading the changes as events or as a history.

use std::collections::HashSet;

use sqlx::{Any, AnyConnection, Transaction};

use super::{Store, StoreError, decode, encode, time};
use crate::record::{self, Record, Status};

/// A long history keeps only its first and its last changes.
const FIRST_KEPT: i64 = 20;
const LAST_KEPT: i64 = 80;
const PAGE: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counters {
    pub(crate) changes: i64,
    pub(crate) revocations: i64,
}

/// A workload's record after a change, or `None` if the change deleted it.
#[derive(Debug)]
pub(crate) struct WorkloadEvent {
    pub(crate) number: i64,
    pub(crate) workload: String,
    pub(crate) record: Option<Record>,
}

/// A transaction for one change. It locks the counter, so changes are serialized across all replicas.
pub(super) struct ChangeTransaction<'a> {
    store: &'a Store,
    transaction: Transaction<'static, Any>,
    pub(super) number: i64,
}

impl Store {
    pub(super) async fn begin_change(&self) -> Result<ChangeTransaction<'_>, StoreError> {
        let mut transaction = self.writers.begin().await?;
        let count = sqlx::query_scalar("UPDATE counters SET changes = changes + 1 RETURNING changes");
        let number = count.fetch_one(&mut *transaction).await?;
        Ok(ChangeTransaction { store: self, transaction, number })
    }

    pub(crate) async fn counters(&self) -> Result<Counters, StoreError> {
        let (changes, revocations) =
            sqlx::query_as("SELECT changes, revocations FROM counters").fetch_one(&self.readers).await?;
        Ok(Counters { changes, revocations })
    }

    pub(crate) async fn owners_changed_after(&self, number: i64) -> Result<HashSet<String>, StoreError> {
        let select = sqlx::query_scalar("SELECT owner FROM changes WHERE id > $1").bind(number);
        Ok(select.fetch_all(&self.readers).await?.into_iter().collect())
    }

    /// The next page of events for one user's workloads, or for everyone's.
    pub(crate) async fn events_after(&self, number: i64, user: Option<&str>) -> Result<Vec<WorkloadEvent>, StoreError> {
        let user_filter = if user.is_some() { "AND changes.owner = $2" } else { "" };
        let select = format!(
            "SELECT changes.id, workload, changes.status, description FROM changes \
             LEFT JOIN workloads ON workloads.id = workload WHERE changes.id > $1 {user_filter} \
             ORDER BY changes.id LIMIT {PAGE}"
        );
        let select = user
            .into_iter()
            .fold(sqlx::query_as(sqlx::AssertSqlSafe(select)).bind(number), |select, user| select.bind(user));
        let rows: Vec<(i64, String, Option<String>, Option<String>)> = select.fetch_all(&self.readers).await?;
        let change = |(number, workload, status, description): (_, _, Option<String>, Option<String>)| {
            let record = description.zip(status).map(super::records::record).transpose()?;
            Ok(WorkloadEvent { number, workload, record })
        };
        rows.into_iter().map(change).collect()
    }

    /// The status is taken from the history's last row, so that the two always agree.
    pub(crate) async fn record_with_history(&self, id: &str) -> Result<Option<Record>, StoreError> {
        let Some(mut record) = self.record(id).await? else { return Ok(None) };
        let select =
            sqlx::query_as("SELECT time, status FROM changes WHERE workload = $1 AND status IS NOT NULL ORDER BY id");
        let rows: Vec<(i64, String)> = select.bind(id).fetch_all(&self.readers).await?;
        for (milliseconds, status) in rows {
            record.status = decode(&status)?;
            record.history.push(record.status.moment(time(milliseconds)));
        }
        record.history.dedup_by(|later, earlier| (later.phase, &later.code) == (earlier.phase, &earlier.code));
        Ok(Some(record))
    }
}

impl ChangeTransaction<'_> {
    pub(super) fn connection(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    /// Edits a status, unless it is final. Returns the resulting record, if the workload exists.
    pub(super) async fn update_status(
        &mut self,
        id: &str,
        edit: impl FnOnce(&mut Status),
    ) -> Result<Option<Record>, StoreError> {
        let Some(mut record) = super::records::find(self.connection(), id).await? else { return Ok(None) };
        let before = record.status.clone();
        if !before.phase.is_final() {
            edit(&mut record.status);
        }
        if record.status != before {
            let status = &record.status;
            let update = sqlx::query("UPDATE workloads SET phase = $1, finished = $2, status = $3 WHERE id = $4");
            let update =
                update.bind(status.phase.to_string()).bind(status.finished_at.map(|time| time.as_millisecond()));
            update.bind(encode(status)?).bind(id).execute(self.connection()).await?;
            self.insert_event(id, &record.description.user, Some(status)).await?;
            let trim = sqlx::query(
                "DELETE FROM changes WHERE workload = $1 \
                 AND id > (SELECT id FROM changes WHERE workload = $1 ORDER BY id LIMIT 1 OFFSET $2) \
                 AND id < (SELECT id FROM changes WHERE workload = $1 ORDER BY id DESC LIMIT 1 OFFSET $3)",
            );
            trim.bind(id).bind(FIRST_KEPT - 1).bind(LAST_KEPT - 1).execute(self.connection()).await?;
        }
        Ok(Some(record))
    }

    pub(super) async fn insert_event(
        &mut self,
        id: &str,
        user: &str,
        status: Option<&Status>,
    ) -> Result<(), StoreError> {
        let insert =
            sqlx::query("INSERT INTO changes VALUES ($1, $2, $3, $4, $5)").bind(self.number).bind(id).bind(user);
        let insert = insert.bind(record::now().as_millisecond()).bind(status.map(encode).transpose()?);
        Ok(insert.execute(self.connection()).await.map(drop)?)
    }

    pub(super) async fn commit(self) -> Result<(), StoreError> {
        self.transaction.commit().await?;
        self.store.commits.notify_one();
        Ok(())
    }
}
