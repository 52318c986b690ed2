//! API tokens, stored by the hash of their secret.

use jiff::Timestamp;
use serde::Serialize;

use super::{Store, StoreError, time};

type Row = (String, String, i64, i64, Option<i64>);

impl Store {
    pub(crate) async fn add_token(&self, hash: &str, token: &Token) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6)");
        let insert = insert.bind(hash).bind(&token.id).bind(&token.user).bind(i64::from(token.admin));
        let insert =
            insert.bind(token.created_at.as_millisecond()).bind(token.expires_at.map(|time| time.as_millisecond()));
        Ok(insert.execute(&self.writers).await.map(drop)?)
    }

    pub(crate) async fn token(&self, hash: &str) -> Result<Option<Token>, StoreError> {
        let select = sqlx::query_as("SELECT id, owner, is_admin, created, expires FROM tokens WHERE hash = $1");
        Ok(select.bind(hash).fetch_optional(&self.readers).await?.map(token))
    }

    pub(crate) async fn tokens(&self, user: Option<&str>) -> Result<Vec<Token>, StoreError> {
        let select = sqlx::query_as(
            "SELECT id, owner, is_admin, created, expires FROM tokens WHERE owner = coalesce($1, owner) \
             ORDER BY owner, created",
        );
        Ok(select.bind(user).fetch_all(&self.readers).await?.into_iter().map(token).collect())
    }

    pub(crate) async fn revoke_tokens(&self, user: &str, id: Option<&str>) -> Result<u64, StoreError> {
        let mut transaction = self.writers.begin().await?;
        sqlx::query("UPDATE counters SET revocations = revocations + 1").execute(&mut *transaction).await?;
        let delete = sqlx::query("DELETE FROM tokens WHERE owner = $1 AND id = coalesce($2, id)").bind(user).bind(id);
        let count = delete.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(count)
    }
}

fn token((id, user, is_admin, created, expires): Row) -> Token {
    Token { id, user, admin: is_admin != 0, created_at: time(created), expires_at: expires.map(time) }
}

/// A token's metadata, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: String,
    pub user: String,
    /// Whether it has access to every user's workloads.
    pub admin: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}
