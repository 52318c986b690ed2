//! Deleting expired records and logs in batches.

use jiff::Timestamp;

use super::{Store, StoreError};

const BATCH_SIZE: i64 = 100;

impl Store {
    /// Deletes a batch of the records and logs that ended before these times. Returns whether there may be more.
    pub(crate) async fn expire(&self, records: Timestamp, logs: Timestamp) -> Result<bool, StoreError> {
        // A log never outlives its record, so it is deleted first.
        let without_a_log = self.ended_before(1, logs.max(records)).await?;
        for id in &without_a_log {
            let mut transaction = self.writers.begin().await?;
            for statement in
                ["UPDATE workloads SET keeps_log = 0 WHERE id = $1", "DELETE FROM logs WHERE workload = $1"]
            {
                sqlx::query(statement).bind(id).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        }
        let due = self.ended_before(0, records).await?;
        for id in &due {
            self.delete(id).await?;
        }
        let forget =
            sqlx::query("DELETE FROM changes WHERE status IS NULL AND time < $1").bind(records.as_millisecond());
        forget.execute(&self.writers).await?;
        Ok(without_a_log.len().max(due.len()) as i64 == BATCH_SIZE)
    }

    async fn ended_before(&self, keeps_log: i64, time: Timestamp) -> Result<Vec<String>, StoreError> {
        let select = sqlx::query_scalar(
            "SELECT id FROM workloads WHERE keeps_log = $1 AND finished < $2 ORDER BY finished LIMIT $3",
        );
        Ok(select.bind(keeps_log).bind(time.as_millisecond()).bind(BATCH_SIZE).fetch_all(&self.readers).await?)
    }
}
