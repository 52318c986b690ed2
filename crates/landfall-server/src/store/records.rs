//! What users do to records: submit, read, list, stop and delete.

use std::sync::atomic::Ordering;

use sqlx::{AnyConnection, AssertSqlSafe};

use super::files::renew_upload;
use super::{Store, StoreError, decode, encode};
use crate::identifiers::hash;
use crate::launch::Launch;
use crate::record::{self, Kind, Phase, Record, Status};

/// An idempotency key, and the request that came with it.
pub(crate) struct IdempotencyKey {
    hash: String,
    /// Salted with the key, which is not stored, so that an environment variable cannot be brute-forced from it.
    fingerprint: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Submission {
    Stored(String),
    /// This workload has the same key and request.
    Repeated(String),
    /// The key was used with a different request.
    KeyIsTaken,
    QueueIsFull,
    NoSuchUpload,
}

#[derive(Default)]
pub(crate) struct Filter {
    pub(crate) user: Option<String>,
    pub(crate) phase: Option<Phase>,
    pub(crate) kind: Option<Kind>,
    pub(crate) name: Option<String>,
    /// A part of the name, in any letter case.
    pub(crate) search: Option<String>,
    pub(crate) before: Option<i64>,
}

impl IdempotencyKey {
    pub(crate) fn new(user: &str, key: &str, request: &str) -> Self {
        Self { hash: hash(&[user, key]), fingerprint: hash(&[user, key, request]) }
    }

    async fn find_by_key(&self, connection: &mut AnyConnection) -> Result<Option<Submission>, StoreError> {
        let select = sqlx::query_as("SELECT id, fingerprint FROM workloads WHERE key_hash = $1").bind(&self.hash);
        let found: Option<(String, String)> = select.fetch_optional(connection).await?;
        Ok(found.map(
            |(id, known)| if known == self.fingerprint { Submission::Repeated(id) } else { Submission::KeyIsTaken },
        ))
    }
}

impl Store {
    pub(crate) async fn find_by_key(&self, key: &IdempotencyKey) -> Result<Option<Submission>, StoreError> {
        key.find_by_key(&mut *self.readers.acquire().await?).await
    }

    pub(crate) async fn submit(
        &self,
        launch: &Launch,
        key: Option<&IdempotencyKey>,
        max_queued: u32,
    ) -> Result<Submission, StoreError> {
        let (description, status) = (&launch.description, Status::default());
        let mut change = self.begin_change().await?;
        if let Some(key) = key
            && let Some(earlier) = key.find_by_key(change.connection()).await?
        {
            return Ok(earlier);
        }
        let count = sqlx::query_scalar("SELECT count(*) FROM workloads WHERE phase = 'queued' AND owner = $1");
        let queued: i64 = count.bind(&description.user).fetch_one(change.connection()).await?;
        if queued >= i64::from(max_queued) {
            return Ok(Submission::QueueIsFull);
        }
        if let Some(upload) = &description.upload
            && !renew_upload(change.connection(), upload, &description.user).await?
        {
            return Ok(Submission::NoSuchUpload);
        }
        sqlx::query("INSERT INTO workloads VALUES ($1, $2, $3, $4, $5, 'queued', NULL, 1, $6, $7, $8, $9)")
            .bind(change.number)
            .bind(&description.id)
            .bind(&description.user)
            .bind(description.kind.to_string())
            .bind(description.name.as_deref())
            .bind(key.map(|key| key.hash.as_str()))
            .bind(key.map(|key| key.fingerprint.as_str()))
            .bind(encode(description)?)
            .bind(encode(&status)?)
            .execute(change.connection())
            .await?;
        let insert = sqlx::query("INSERT INTO launches VALUES ($1, $2)").bind(&description.id);
        insert.bind(encode(&launch.objects)?).execute(change.connection()).await?;
        let insert = sqlx::query("INSERT INTO duties VALUES ($1, NULL, $2, NULL, NULL, 0, $3, $4, $5, $6, NULL)");
        let insert = insert.bind(&description.id).bind(encode(&launch.inventory)?);
        let insert = launch.amounts.into_iter().fold(insert, |insert, amount| insert.bind(amount));
        insert.bind(description.upload.as_deref()).execute(change.connection()).await?;
        change.insert_event(&description.id, &description.user, Some(&status)).await?;
        change.commit().await.map(|()| Submission::Stored(description.id.clone()))
    }

    pub(crate) async fn record(&self, id: &str) -> Result<Option<Record>, StoreError> {
        find(&mut *self.readers.acquire().await?, id).await
    }

    /// Newest first, each with the number to pass as `before` to continue after it.
    pub(crate) async fn list(&self, filter: Filter, limit: u32) -> Result<Vec<(i64, Record)>, StoreError> {
        let Filter { user, phase, kind, name, search, before } = filter;
        let (phase, kind) = (phase.map(|phase| phase.to_string()), kind.map(|kind| kind.to_string()));
        let pattern = search.map(|text| format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_")));
        let terms = [
            ("owner = $", user),
            ("phase = $", phase),
            ("kind = $", kind),
            ("name = $", name),
            ("lower(name) LIKE lower($) ESCAPE '!'", pattern),
        ];
        let terms: Vec<_> = terms.into_iter().filter_map(|(test, value)| Some((test, value?))).collect();
        let numbered =
            |((test, _), place): (&(&str, String), u8)| format!(" AND {}", test.replace('$', &format!("${place}")));
        let tests: String = terms.iter().zip(3..).map(numbered).collect();
        let select =
            format!("SELECT seq, description, status FROM workloads WHERE seq < $1{tests} ORDER BY seq DESC LIMIT $2");
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(before.unwrap_or(i64::MAX)).bind(i64::from(limit));
        let select = terms.into_iter().fold(select, |select, (_, value)| select.bind(value));
        let rows: Vec<(i64, String, String)> = select.fetch_all(&self.readers).await?;
        rows.into_iter().map(|(seq, description, status)| Ok((seq, record((description, status))?))).collect()
    }

    pub(crate) async fn stop(&self, id: &str, user: &str) -> Result<(), StoreError> {
        let mut change = self.begin_change().await?;
        change.update_status(id, |status| status.stop(Some(user), &[], record::now())).await?;
        // A queued workload has nothing in the cluster.
        let unstarted = sqlx::query("DELETE FROM duties WHERE workload = $1 AND replica IS NULL").bind(id);
        if unstarted.execute(change.connection()).await?.rows_affected() > 0 {
            delete_manifests(change.connection(), id).await?;
        }
        change.commit().await?;
        self.wal_has_secrets.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Deletes a record with its history, its log and its result, if it is final.
    pub(crate) async fn delete(&self, id: &str) -> Result<(), StoreError> {
        let mut change = self.begin_change().await?;
        let delete = sqlx::query_scalar("DELETE FROM workloads WHERE id = $1 AND finished IS NOT NULL RETURNING owner");
        let Some(owner): Option<String> = delete.bind(id).fetch_optional(change.connection()).await? else {
            return Ok(());
        };
        for delete in [
            "DELETE FROM changes WHERE workload = $1",
            "DELETE FROM logs WHERE workload = $1",
            "UPDATE files SET kind = 'expired' WHERE id = $1",
        ] {
            sqlx::query(delete).bind(id).execute(change.connection()).await?;
        }
        change.insert_event(id, &owner, None).await?;
        change.commit().await
    }
}

pub(super) async fn delete_manifests(connection: &mut AnyConnection, id: &str) -> Result<(), StoreError> {
    Ok(sqlx::query("DELETE FROM launches WHERE workload = $1").bind(id).execute(connection).await.map(drop)?)
}

pub(super) async fn find(connection: &mut AnyConnection, id: &str) -> Result<Option<Record>, StoreError> {
    let select = sqlx::query_as("SELECT description, status FROM workloads WHERE id = $1").bind(id);
    select.fetch_optional(connection).await?.map(record).transpose()
}

pub(super) fn record((description, status): (String, String)) -> Result<Record, StoreError> {
    Ok(Record { description: decode(&description)?, status: decode(&status)?, waiting: None, history: Vec::new() })
}
