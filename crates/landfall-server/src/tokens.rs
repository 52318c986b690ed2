//! Creating, listing and revoking API tokens.

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::Fault;

use crate::store::{Database, OpenError, Store, Token};
use crate::{identifiers, record};

/// Safe to use while a server is running on the same database.
#[derive(Debug)]
pub struct Tokens(Store);

impl Tokens {
    /// Creates a token, and the database if there is none. Returns the secret; only its hash is stored.
    pub async fn create(
        database: &Database,
        user: &str,
        admin: bool,
        life: Option<Duration>,
    ) -> Result<String, OpenError> {
        check_user(user)?;
        let secret = format!("lf_{}", identifiers::random(32).map_err(|error| Fault::new(error.to_string()))?);
        let (hash, created_at) = (identifiers::hash(&[&secret]), record::now());
        let expires_at = life.map(|life| duration::after(created_at, life));
        let store = Store::open(database).await?;
        store
            .add_token(
                &hash,
                &Token { id: hash[..12].to_owned(), user: user.to_owned(), admin, created_at, expires_at },
            )
            .await?;
        store.close().await;
        Ok(secret)
    }

    /// Fails if the database does not exist.
    pub async fn of(database: &Database) -> Result<Self, OpenError> {
        database.check_it_exists()?;
        Store::open(database).await.map(Self)
    }

    pub async fn list(self, user: Option<&str>) -> Result<Vec<Token>, OpenError> {
        let tokens = self.0.tokens(user).await?;
        self.0.close().await;
        Ok(tokens)
    }

    /// Revokes one of a user's tokens, or all of them. Returns how many.
    pub async fn revoke(self, user: &str, id: Option<&str>) -> Result<u64, OpenError> {
        let count = self.0.revoke_tokens(user, id).await?;
        self.0.close().await;
        let none = Fault::new(format!("{user:?} has no {}token", if id.is_some() { "such " } else { "" }));
        if count == 0 { Err(none.with_hint("landfall token list shows them").into()) } else { Ok(count) }
    }
}

pub(crate) fn check_user(name: &str) -> Result<(), Fault> {
    let is_valid =
        (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@+-".contains(c));
    let rule = "use at most 100 letters, digits, \".\", \"_\", \"@\", \"+\" and \"-\"";
    is_valid.then_some(()).ok_or_else(|| Fault::new(format!("{name:?} is not a valid user name")).with_hint(rule))
}
