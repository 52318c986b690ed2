//! Tokens, stored by the hash of their secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};
use utoipa::ToSchema;

use super::{Store, StoreError, decode, encode, time};
use crate::record;

const COLUMNS: &str = "hash, id, owner, is_admin, created, expires, kind, parent, name, group_names, is_from_provider";
type Row = (String, String, String, i64, i64, Option<i64>, String, Option<String>, Option<String>, String, i64);

/// A token's metadata, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: String,
    pub user: String,
    /// Whether it has access to every user's workloads.
    pub admin: bool,
    pub groups: Vec<String>,
    pub name: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) hash: String,
    #[serde(skip)]
    pub(crate) kind: TokenKind,
    /// The hash of the token that it is revoked with.
    #[serde(skip)]
    pub(crate) parent: Option<String>,
    /// Whether its groups are those of the user's last sign-in, and decide what it may do.
    #[serde(skip)]
    pub(crate) is_from_provider: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TokenKind {
    Api,
    /// The page's.
    Session,
    /// Carries a browser from the page to one service, where it is exchanged for a cookie.
    Ticket,
    Cookie,
}

impl Store {
    /// Returns false if the hash is taken, or the parent has been revoked.
    pub(crate) async fn add_token(&self, token: &Token) -> Result<bool, StoreError> {
        let mut transaction = self.writers.begin().await?;
        // Takes the lock that a revocation holds, so that no child can outlive one.
        sqlx::query("UPDATE counters SET revocations = revocations").execute(&mut *transaction).await?;
        let insert = format!(
            "INSERT INTO tokens ({COLUMNS}) SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11 \
             WHERE CAST($8 AS TEXT) IS NULL OR $8 IN (SELECT hash FROM tokens) ON CONFLICT DO NOTHING"
        );
        let inserted = sqlx::query(AssertSqlSafe(insert))
            .bind(&token.hash)
            .bind(&token.id)
            .bind(&token.user)
            .bind(i64::from(token.admin))
            .bind(token.created_at.as_millisecond())
            .bind(token.expires_at.map(|time| time.as_millisecond()))
            .bind(encode(&token.kind)?.trim_matches('"'))
            .bind(token.parent.as_deref())
            .bind(token.name.as_deref())
            .bind(encode(&token.groups)?)
            .bind(i64::from(token.is_from_provider))
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(inserted.rows_affected() > 0)
    }

    pub(crate) async fn token(&self, hash: &str) -> Result<Option<Token>, StoreError> {
        let select = sqlx::query_as(AssertSqlSafe(format!("SELECT {COLUMNS} FROM tokens WHERE hash = $1")));
        select.bind(hash).fetch_optional(&self.readers).await?.map(token).transpose()
    }

    /// Deletes a ticket, and returns the hash of the token that made it.
    pub(crate) async fn redeem_ticket(&self, hash: &str) -> Result<Option<String>, StoreError> {
        let delete = sqlx::query_scalar("DELETE FROM tokens WHERE hash = $1 AND expires > $2 RETURNING parent");
        Ok(delete.bind(hash).bind(record::now().as_millisecond()).fetch_optional(&self.writers).await?)
    }

    /// Only those for the API.
    pub(crate) async fn tokens(&self, user: Option<&str>) -> Result<Vec<Token>, StoreError> {
        let select = format!(
            "SELECT {COLUMNS} FROM tokens WHERE owner = coalesce($1, owner) AND kind = 'api' ORDER BY owner, created"
        );
        let rows = sqlx::query_as(AssertSqlSafe(select)).bind(user).fetch_all(&self.readers).await?;
        rows.into_iter().map(token).collect()
    }

    /// Revokes them with all that they have made.
    pub(crate) async fn revoke_tokens(&self, user: &str, id: Option<&str>) -> Result<u64, StoreError> {
        let mut transaction = self.writers.begin().await?;
        count_revocation(&mut transaction).await?;
        let delete = sqlx::query("DELETE FROM tokens WHERE owner = $1 AND id = coalesce($2, id)").bind(user).bind(id);
        let count = delete.execute(&mut *transaction).await?.rows_affected();
        let orphans = "DELETE FROM tokens WHERE parent IS NOT NULL AND parent NOT IN (SELECT hash FROM tokens)";
        while sqlx::query(orphans).execute(&mut *transaction).await?.rows_affected() > 0 {}
        transaction.commit().await?;
        Ok(count)
    }

    /// Gives all that came from the user's earlier sign-ins the groups of the latest.
    pub(crate) async fn set_groups(&self, user: &str, groups: &[String]) -> Result<(), StoreError> {
        let mut transaction = self.writers.begin().await?;
        count_revocation(&mut transaction).await?;
        let update = sqlx::query("UPDATE tokens SET group_names = $1 WHERE owner = $2 AND is_from_provider = 1");
        update.bind(encode(&groups)?).bind(user).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Those for the API stay, so that a user can see why one has stopped working.
    pub(crate) async fn delete_expired_sessions(&self) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM tokens WHERE kind <> 'api' AND expires < $1");
        Ok(delete.bind(record::now().as_millisecond()).execute(&self.writers).await.map(drop)?)
    }
}

/// Makes every open stream check its token again.
async fn count_revocation(connection: &mut AnyConnection) -> Result<(), StoreError> {
    Ok(sqlx::query("UPDATE counters SET revocations = revocations + 1").execute(connection).await.map(drop)?)
}

fn token(
    (hash, id, user, is_admin, created, expires, kind, parent, name, groups, is_from_provider): Row,
) -> Result<Token, StoreError> {
    Ok(Token {
        id,
        user,
        admin: is_admin != 0,
        groups: decode(&groups)?,
        name,
        created_at: time(created),
        expires_at: expires.map(time),
        hash,
        kind: serde_json::from_value(kind.into())?,
        parent,
        is_from_provider: is_from_provider != 0,
    })
}
