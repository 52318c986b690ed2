//! The list of the archives in the storage.

use jiff::Timestamp;
use sqlx::AnyConnection;

use super::{Store, StoreError};
use crate::record;

#[derive(Clone, Copy)]
pub(crate) enum FileKind {
    Upload,
    Result,
}

impl Store {
    pub(crate) async fn add_file(&self, id: &str, user: &str, kind: FileKind) -> Result<(), StoreError> {
        let insert = sqlx::query(
            "INSERT INTO files VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET kind = $3, created = $4",
        );
        let kind = if matches!(kind, FileKind::Upload) { "upload" } else { "result" };
        let insert = insert.bind(id).bind(user).bind(kind).bind(record::now().as_millisecond());
        Ok(insert.execute(&self.writers).await.map(drop)?)
    }

    pub(crate) async fn keeps_result(&self, id: &str) -> Result<bool, StoreError> {
        let select = sqlx::query("SELECT id FROM files WHERE id = $1 AND kind = 'result'").bind(id);
        Ok(select.fetch_optional(&self.readers).await?.is_some())
    }

    /// Expires what was stored before these times, unless a workload still needs it. Returns a batch to delete.
    pub(crate) async fn expired_files(
        &self,
        uploads: Timestamp,
        results: Timestamp,
    ) -> Result<Vec<String>, StoreError> {
        let expire = sqlx::query(
            "UPDATE files SET kind = 'expired' WHERE (kind = 'upload' AND created < $1 OR kind = 'result' AND created < $2) \
             AND id NOT IN (SELECT upload FROM duties WHERE upload IS NOT NULL) AND id NOT IN (SELECT workload FROM duties)",
        );
        expire.bind(uploads.as_millisecond()).bind(results.as_millisecond()).execute(&self.writers).await?;
        Ok(sqlx::query_scalar("SELECT id FROM files WHERE kind = 'expired' LIMIT 500").fetch_all(&self.readers).await?)
    }

    pub(crate) async fn forget_file(&self, id: &str) -> Result<(), StoreError> {
        Ok(sqlx::query("DELETE FROM files WHERE id = $1").bind(id).execute(&self.writers).await.map(drop)?)
    }
}

/// Restarts an upload's retention. Returns whether the user has it.
pub(super) async fn renew_upload(connection: &mut AnyConnection, id: &str, user: &str) -> Result<bool, StoreError> {
    let update = sqlx::query("UPDATE files SET created = $1 WHERE id = $2 AND owner = $3 AND kind = 'upload'");
    Ok(update.bind(record::now().as_millisecond()).bind(id).bind(user).execute(connection).await?.rows_affected() > 0)
}
