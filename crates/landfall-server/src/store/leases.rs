//! Which replica owns which workload (the `duties` table). Every write by a worker checks that it is still the owner.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use landfall_core::object::{Object, ObjectRef};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::records::delete_manifests;
use super::{Store, StoreError, decode, encode, time};
use crate::record::{self, Record, Status};
use crate::workload::{Inventory, LogCheckpoint};

/// A replica without a heartbeat for this long loses its leases.
pub(super) const REPLICA_TIMEOUT_MS: i64 = 5000;

/// One replica's ownership of one workload. It is a row in the database, not a Kubernetes Lease.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub(crate) workload: String,
    pub(crate) replica: String,
}

/// The stored state from which a worker resumes.
pub(crate) struct Assignment {
    pub(crate) inventory: Inventory,
    /// Empty once they have been created.
    pub(crate) objects: Vec<Object>,
    /// The objects that may have reached the cluster, and must not be sent again.
    pub(crate) sent: Vec<ObjectRef>,
    /// The main object's, once it has been created.
    pub(crate) uid: Option<String>,
    pub(crate) checkpoint: LogCheckpoint,
    pub(crate) log_size: i64,
}

/// The column `placement`.
#[derive(Serialize, Deserialize)]
struct StoredInventory {
    #[serde(flatten)]
    inventory: Inventory,
    #[serde(default)]
    sent: Vec<ObjectRef>,
}

impl Store {
    /// Renews this replica's leases, and takes over those of replicas that have timed out.
    pub(crate) async fn heartbeat(&self, replica: &str) -> Result<(), StoreError> {
        let now = self.database.now();
        let beat =
            format!("INSERT INTO replicas VALUES ($1, {now}) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen");
        sqlx::query(AssertSqlSafe(beat)).bind(replica).execute(&self.writers).await?;
        sqlx::query(AssertSqlSafe(format!("DELETE FROM replicas WHERE seen < {now} - {REPLICA_TIMEOUT_MS}")))
            .execute(&self.writers)
            .await?;
        let adopt =
            "UPDATE duties SET replica = $1 WHERE replica IS NOT NULL AND replica NOT IN (SELECT id FROM replicas)";
        Ok(sqlx::query(adopt).bind(replica).execute(&self.writers).await.map(drop)?)
    }

    pub(crate) async fn deregister(&self, replica: &str) -> Result<(), StoreError> {
        Ok(sqlx::query("DELETE FROM replicas WHERE id = $1").bind(replica).execute(&self.writers).await.map(drop)?)
    }

    /// A replica's workloads, and whether each is to be stopped.
    pub(crate) async fn workloads_owned_by(&self, replica: &str) -> Result<Vec<(String, bool)>, StoreError> {
        let select = sqlx::query_as(
            "SELECT workload, phase FROM duties LEFT JOIN workloads ON id = workload WHERE replica = $1 ORDER BY seq",
        );
        let rows: Vec<(String, Option<String>)> = select.bind(replica).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(id, phase)| (id, phase.as_deref() == Some("stopping"))).collect())
    }

    pub(crate) async fn assignment(&self, lease: &Lease) -> Result<Assignment, StoreError> {
        type Row = (String, Option<String>, Option<String>, Option<String>, i64);
        let select = sqlx::query_as(
            "SELECT placement, objects, uid, bookmark, log_size FROM duties LEFT JOIN launches USING (workload) \
             WHERE workload = $1 AND replica = $2",
        );
        let row: Option<Row> = select.bind(&lease.workload).bind(&lease.replica).fetch_optional(&self.readers).await?;
        let (inventory, objects, uid, checkpoint, log_size) = row.ok_or(StoreError::LeaseLost)?;
        let StoredInventory { inventory, sent } = decode(&inventory)?;
        Ok(Assignment {
            inventory,
            sent,
            objects: objects.as_deref().map(decode).transpose()?.unwrap_or_default(),
            uid,
            checkpoint: checkpoint.as_deref().map(decode).transpose()?.unwrap_or_default(),
            log_size,
        })
    }

    /// Marks an object as sent, or clears the mark. It is a compare-and-swap, so only one worker can set it.
    pub(crate) async fn set_sent(&self, lease: &Lease, object: &ObjectRef, is_sent: bool) -> Result<(), StoreError> {
        let select = sqlx::query_scalar("SELECT placement FROM duties WHERE workload = $1").bind(&lease.workload);
        let before: String = select.fetch_optional(&self.writers).await?.ok_or(StoreError::LeaseLost)?;
        let mut stored: StoredInventory = decode(&before)?;
        if stored.sent.contains(object) == is_sent {
            return Err(StoreError::LeaseLost);
        }
        stored.sent.retain(|sent| sent != object);
        stored.sent.extend(is_sent.then(|| object.clone()));
        let update = sqlx::query(
            "UPDATE duties SET placement = $1 WHERE workload = $2 AND replica = $3 AND placement = $4 AND uid IS NULL",
        );
        let update = update.bind(encode(&stored)?).bind(&lease.workload).bind(&lease.replica).bind(before);
        if update.execute(&self.writers).await?.rows_affected() == 0 { Err(StoreError::LeaseLost) } else { Ok(()) }
    }

    /// Edits a status. Once there is a `uid` or a final phase, the stored manifests, which hold secrets, are deleted.
    pub(crate) async fn update_status(
        &self,
        lease: &Lease,
        uid: Option<&str>,
        edit: impl FnOnce(&mut Status),
    ) -> Result<Record, StoreError> {
        let mut change = self.begin_change().await?;
        let update = sqlx::query(
            "UPDATE duties SET uid = coalesce(uid, $1) WHERE workload = $2 AND replica = $3 \
             AND coalesce(uid = $1, TRUE)",
        );
        let update = update.bind(uid).bind(&lease.workload).bind(&lease.replica);
        if update.execute(change.connection()).await?.rows_affected() == 0 {
            return Err(StoreError::LeaseLost);
        }
        let record = change.update_status(&lease.workload, edit).await?.ok_or(StoreError::LeaseLost)?;
        let drops_manifests = uid.is_some() || record.status.phase.is_final();
        if drops_manifests {
            delete_manifests(change.connection(), &lease.workload).await?;
        }
        change.commit().await?;
        self.wal_has_secrets.fetch_or(drops_manifests, Ordering::Relaxed);
        Ok(record)
    }

    /// Any replica may record this, since any may proxy a request.
    pub(crate) async fn record_use(&self, id: &str) -> Result<(), StoreError> {
        let update =
            sqlx::query("UPDATE duties SET used = $1 WHERE workload = $2").bind(record::now().as_millisecond());
        Ok(update.bind(id).execute(&self.writers).await.map(drop)?)
    }

    pub(crate) async fn last_use(&self, id: &str) -> Result<Option<Timestamp>, StoreError> {
        let select = sqlx::query_scalar("SELECT used FROM duties WHERE workload = $1 AND used IS NOT NULL").bind(id);
        Ok(select.fetch_optional(&self.readers).await?.map(time))
    }

    /// Records that the workload has no objects left to delete.
    pub(crate) async fn release_lease(&self, lease: &Lease) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM duties WHERE workload = $1 AND replica = $2");
        Ok(delete.bind(&lease.workload).bind(&lease.replica).execute(&self.writers).await.map(drop)?)
    }
}
