//! Which replica tends which workload. Each write of a worker checks that the workload is still its own.

use std::sync::atomic::Ordering;

use landfall_core::object::{Object, ObjectRef};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::records::forget_objects;
use super::{Store, StoreError, decode, encode};
use crate::record::{Record, Status};
use crate::workload::{Bookmark, Placement};

/// A replica that has not been heard from for this many milliseconds loses its duties.
pub(super) const SILENCE: i64 = 5000;

/// One replica's hold on one workload.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub(crate) workload: String,
    pub(crate) replica: String,
}

/// How far the work on a workload has got.
pub(crate) struct Duty {
    pub(crate) placement: Placement,
    /// The objects, until they are made.
    pub(crate) objects: Vec<Object>,
    /// Those of them that may have reached the cluster, and must not be sent again.
    pub(crate) sent: Vec<ObjectRef>,
    /// That of the main object, once it is made.
    pub(crate) uid: Option<String>,
    pub(crate) bookmark: Bookmark,
    pub(crate) log_size: i64,
}

/// The column `placement`.
#[derive(Serialize, Deserialize)]
struct StoredPlacement {
    #[serde(flatten)]
    placement: Placement,
    #[serde(default)]
    sent: Vec<ObjectRef>,
}

impl Store {
    /// Says that this replica is able to work, and takes over from those that have fallen silent.
    pub(crate) async fn report_for_duty(&self, replica: &str) -> Result<(), StoreError> {
        let now = self.database.now();
        let beat =
            format!("INSERT INTO replicas VALUES ($1, {now}) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen");
        sqlx::query(AssertSqlSafe(beat)).bind(replica).execute(&self.writers).await?;
        sqlx::query(AssertSqlSafe(format!("DELETE FROM replicas WHERE seen < {now} - {SILENCE}")))
            .execute(&self.writers)
            .await?;
        let adopt =
            "UPDATE duties SET replica = $1 WHERE replica IS NOT NULL AND replica NOT IN (SELECT id FROM replicas)";
        Ok(sqlx::query(adopt).bind(replica).execute(&self.writers).await.map(drop)?)
    }

    pub(crate) async fn resign(&self, replica: &str) -> Result<(), StoreError> {
        Ok(sqlx::query("DELETE FROM replicas WHERE id = $1").bind(replica).execute(&self.writers).await.map(drop)?)
    }

    /// A replica's workloads, and whether each is to be stopped.
    pub(crate) async fn duties_of(&self, replica: &str) -> Result<Vec<(String, bool)>, StoreError> {
        let select = sqlx::query_as(
            "SELECT workload, phase FROM duties LEFT JOIN workloads ON id = workload WHERE replica = $1 ORDER BY seq",
        );
        let rows: Vec<(String, Option<String>)> = select.bind(replica).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(id, phase)| (id, phase.as_deref() == Some("stopping"))).collect())
    }

    pub(crate) async fn duty(&self, claim: &Claim) -> Result<Duty, StoreError> {
        type Row = (String, Option<String>, Option<String>, Option<String>, i64);
        let select = sqlx::query_as(
            "SELECT placement, objects, uid, bookmark, log_size FROM duties LEFT JOIN launches USING (workload) \
             WHERE workload = $1 AND replica = $2",
        );
        let row: Option<Row> = select.bind(&claim.workload).bind(&claim.replica).fetch_optional(&self.readers).await?;
        let (placement, objects, uid, bookmark, log_size) = row.ok_or(StoreError::Displaced)?;
        let StoredPlacement { placement, sent } = decode(&placement)?;
        Ok(Duty {
            placement,
            sent,
            objects: objects.as_deref().map(decode).transpose()?.unwrap_or_default(),
            uid,
            bookmark: bookmark.as_deref().map(decode).transpose()?.unwrap_or_default(),
            log_size,
        })
    }

    /// Notes that an object is about to be sent, which only one worker ever can; or takes that back.
    pub(crate) async fn note_sending(
        &self,
        claim: &Claim,
        object: &ObjectRef,
        is_sent: bool,
    ) -> Result<(), StoreError> {
        let select = sqlx::query_scalar("SELECT placement FROM duties WHERE workload = $1").bind(&claim.workload);
        let before: String = select.fetch_optional(&self.writers).await?.ok_or(StoreError::Displaced)?;
        let mut stored: StoredPlacement = decode(&before)?;
        if stored.sent.contains(object) == is_sent {
            return Err(StoreError::Displaced);
        }
        stored.sent.retain(|sent| sent != object);
        stored.sent.extend(is_sent.then(|| object.clone()));
        let update = sqlx::query(
            "UPDATE duties SET placement = $1 WHERE workload = $2 AND replica = $3 AND placement = $4 AND uid IS NULL",
        );
        let update = update.bind(encode(&stored)?).bind(&claim.workload).bind(&claim.replica).bind(before);
        if update.execute(&self.writers).await?.rows_affected() == 0 { Err(StoreError::Displaced) } else { Ok(()) }
    }

    /// Changes a status. With `uid`, the objects have been made, and are forgotten here; so they are at the end.
    pub(crate) async fn report(
        &self,
        claim: &Claim,
        uid: Option<&str>,
        edit: impl FnOnce(&mut Status),
    ) -> Result<Record, StoreError> {
        let mut turn = self.turn().await?;
        let hold = sqlx::query(
            "UPDATE duties SET uid = coalesce(uid, $1) WHERE workload = $2 AND replica = $3 AND coalesce(uid = $1, TRUE)",
        );
        if hold.bind(uid).bind(&claim.workload).bind(&claim.replica).execute(turn.connection()).await?.rows_affected()
            == 0
        {
            return Err(StoreError::Displaced);
        }
        let record = turn.change(&claim.workload, edit).await?.ok_or(StoreError::Displaced)?;
        let forgets = uid.is_some() || record.status.phase.is_final();
        if forgets {
            forget_objects(turn.connection(), &claim.workload).await?;
        }
        turn.commit().await?;
        self.needs_scrubbing.fetch_or(forgets, Ordering::Relaxed);
        Ok(record)
    }

    /// Records that nothing of the workload is left to remove.
    pub(crate) async fn discharge(&self, claim: &Claim) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM duties WHERE workload = $1 AND replica = $2");
        Ok(delete.bind(&claim.workload).bind(&claim.replica).execute(&self.writers).await.map(drop)?)
    }
}
