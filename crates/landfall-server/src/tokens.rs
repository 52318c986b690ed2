//! Creating, listing and revoking API tokens.

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::Fault;

use crate::store::{Database, OpenError, Store, Token, TokenKind};
use crate::{identifiers, record};

pub(crate) const SECRET_PREFIX: &str = "lf_";

/// Safe to use while a server is running on the same database.
#[derive(Debug)]
pub struct Tokens(Store);

impl Tokens {
    /// Creates a token, and the database if there is none. Returns the secret; only its hash is stored.
    pub async fn create(
        database: &Database,
        user: &str,
        admin: bool,
        groups: &[String],
        life: Option<Duration>,
    ) -> Result<String, OpenError> {
        check_user(user)?;
        let (secret, store) =
            (new_secret().map_err(|error| Fault::new(error.to_string()))?, Store::open(database).await?);
        let token = Token::new(TokenKind::Api, hash_of(&secret), user, life);
        store.add_token(&Token { admin, groups: groups.to_vec(), ..token }).await?;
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

pub fn new_secret() -> Result<String, getrandom::Error> {
    Ok(format!("{SECRET_PREFIX}{}", identifiers::random(32)?))
}

/// The hash of a secret that opens the API.
pub fn hash_of(secret: &str) -> String {
    identifiers::hash(&[secret])
}

/// The hash of a ticket or a cookie. It covers the service's id, so that the secret is unknown anywhere else.
pub(crate) fn scoped_hash(kind: TokenKind, service: &str, secret: &str) -> String {
    identifiers::hash(&[if kind == TokenKind::Ticket { "ticket" } else { "cookie" }, service, secret])
}

impl Token {
    pub(crate) fn new(kind: TokenKind, hash: String, user: &str, life: Option<Duration>) -> Self {
        let created_at = record::now();
        Self {
            id: hash.chars().take(12).collect(),
            user: user.to_owned(),
            admin: false,
            groups: Vec::new(),
            name: None,
            created_at,
            expires_at: life.map(|life| duration::after(created_at, life)),
            hash,
            kind,
            parent: None,
            is_from_provider: false,
        }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.expires_at.map_or(Duration::MAX, |time| duration::between(record::now(), time))
    }

    /// One with the same rights, which expires and is revoked no later than this one.
    pub(crate) fn child(&self, kind: TokenKind, hash: String, life: Duration) -> Self {
        let child = Self::new(kind, hash, &self.user, Some(life));
        let expires_at = child.expires_at.min(self.expires_at.or(child.expires_at));
        let (parent, groups) = (Some(self.hash.clone()), self.groups.clone());
        Self { admin: self.admin, groups, expires_at, parent, is_from_provider: self.is_from_provider, ..child }
    }
}

pub(crate) fn check_user(name: &str) -> Result<(), Fault> {
    let is_valid =
        (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@+-".contains(c));
    let rule = "use at most 100 letters, digits, \".\", \"_\", \"@\", \"+\" and \"-\"";
    is_valid.then_some(()).ok_or_else(|| Fault::new(format!("{name:?} is not a valid user name")).with_hint(rule))
}
