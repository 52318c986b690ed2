//! Authentication and authorization.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::Api;
use super::problem::Problem;
use super::quotas::{Quotas, RateKey, StreamPermit};
use crate::Context;
use crate::config::Groups;
use crate::notifier::Subscription;
use crate::record::{self, Kind, Record};
use crate::store::{Token, with_timeout};
use crate::tokens::{check_user, hash_of};
use crate::validation::FieldError;

/// A request with a valid token. Every route of the API takes one.
pub(super) struct Caller {
    pub(super) context: Arc<Context>,
    pub(super) token: Token,
    /// The host at which it has reached the server.
    host: String,
    quotas: Arc<Quotas>,
}

/// The caller of a stream or a long poll.
pub(super) struct Listener {
    pub(super) caller: Caller,
    changes: Subscription,
    _permit: StreamPermit,
}

impl FromRequestParts<Api> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let secret = bearer(&request.headers)
            .ok_or_else(|| Problem::unauthorized("send the header Authorization: Bearer TOKEN"))?;
        let caller = Self::with_hash(api, &hash_of(secret), &request.headers).await?;
        let key = caller.as_ref().map_or(RateKey::InvalidToken, |caller| RateKey::User(caller.token.user.clone()));
        api.quotas.count_request(&key)?;
        caller.ok_or_else(invalid)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim())
}

pub(super) fn host_in(headers: &HeaderMap) -> &str {
    headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

impl Caller {
    pub(super) async fn with_hash(api: &Api, hash: &str, headers: &HeaderMap) -> Result<Option<Self>, Problem> {
        let (context, quotas, host) = (api.context.clone(), api.quotas.clone(), host_in(headers).to_owned());
        Ok(valid_token(&context, hash).await?.map(|token| Self { context, token, host, quotas }))
    }

    pub(super) fn may_use(&self, groups: &Groups) -> bool {
        self.token.admin || groups.admit(&self.token.groups)
    }

    pub(super) fn origin_of(&self, service: &str) -> String {
        self.context.config.services.wildcard(&self.host, self.context.port).origin_of(service)
    }

    /// Gives a service its URL. One that format 1 has launched keeps the path under which its program serves.
    pub(super) fn add_url(&self, Record { description, .. }: &mut Record) {
        let path = description.url.as_deref().and_then(|url| url.splitn(4, '/').nth(3)).unwrap_or_default();
        description.url =
            (description.kind == Kind::Service).then(|| format!("{}/{path}", self.origin_of(&description.id)));
    }

    /// Adds to stored records what is known only now.
    pub(super) async fn complete(&self, records: &mut [Record]) -> Result<(), Problem> {
        records.iter_mut().for_each(|record| self.add_url(record));
        Ok(self.context.store.explain_waits(records, &self.context.config.limits).await?)
    }

    /// Resolves when the token is revoked, expires or loses its rights, or the server shuts down.
    pub(super) fn revoked(&self) -> impl Future<Output = ()> + use<> {
        let (context, token) = (self.context.clone(), self.token.clone());
        let mut changes = context.notifier.subscribe();
        async move {
            let watch = async {
                // During an outage of the database nothing can be revoked, and its end is a notification too.
                while is_still_valid(&context, &token).await.unwrap_or(true) {
                    changes.next_revocation().await;
                }
            };
            context.shutdown.run_until_cancelled(tokio::time::timeout(token.time_left(), watch)).await;
        }
    }

    /// The one access check for a workload.
    pub(super) fn authorize(&self, record: Option<Record>) -> Result<Record, Problem> {
        record
            .filter(|record| self.token.admin || record.description.user == self.token.user)
            .ok_or_else(Problem::no_such_workload)
    }

    pub(super) async fn record(&self, id: &str) -> Result<Record, Problem> {
        self.authorize(self.context.store.record(id).await?)
    }

    pub(super) async fn record_with_history(&self, id: &str) -> Result<Record, Problem> {
        let mut record = self.authorize(with_timeout(self.context.store.record_with_history(id)).await?)?;
        self.complete(std::slice::from_mut(&mut record)).await.map(|()| record)
    }

    /// The user whose workloads a list or a stream covers; `None` for all users.
    pub(super) fn scope(&self, user: Option<String>, is_of_all: bool) -> Result<Option<String>, Problem> {
        let is_of_others = user.as_ref().map_or(is_of_all, |user| *user != self.token.user);
        if is_of_others && !self.token.admin {
            let field = if user.is_some() { "user" } else { "all" };
            let error = FieldError::new(field, "needs an administrator's token");
            return Err(Problem::about(StatusCode::FORBIDDEN, error));
        }
        user.as_deref().map(check_user).transpose().map_err(|fault| FieldError::new("user", fault.message))?;
        Ok(user.or_else(|| (!is_of_all).then(|| self.token.user.clone())))
    }

    /// Call this before first reading the store, so that no later change is missed.
    pub(super) fn listen(self) -> Result<Listener, Problem> {
        let _permit = self.quotas.acquire_stream(&self.token.user)?;
        Ok(Listener { _permit, changes: self.context.notifier.subscribe(), caller: self })
    }
}

impl Listener {
    /// Waits at most `timeout` for a change to a user's workloads or to tokens. Returns whether there was one.
    pub(super) async fn wait_for_change(&mut self, user: Option<&str>, timeout: Duration) -> Result<bool, Problem> {
        let lifetime = self.caller.token.time_left();
        let change = tokio::time::timeout(timeout.min(lifetime), self.changes.next(user));
        let woken = self.caller.context.shutdown.run_until_cancelled(change).await;
        let has_changed = woken.ok_or_else(|| Problem::unavailable("the server is shutting down"))?.is_ok();
        if has_changed || lifetime <= timeout {
            self.check_token().await?;
        }
        Ok(has_changed)
    }

    /// Call this between reading and sending, so that nothing newer than a revocation is sent.
    pub(super) async fn check_token(&self) -> Result<(), Problem> {
        if is_still_valid(&self.caller.context, &self.caller.token).await? { Ok(()) } else { Err(invalid()) }
    }
}

/// A token that is no longer an administrator's does not count.
async fn is_still_valid(context: &Context, token: &Token) -> Result<bool, Problem> {
    Ok(valid_token(context, &token.hash).await?.is_some_and(|now| now.admin >= token.admin))
}

/// A provider's groups are judged by today's configuration, so that a change to it also applies to existing tokens.
async fn valid_token(context: &Context, hash: &str) -> Result<Option<Token>, Problem> {
    let token = with_timeout(context.store.token(hash))
        .await?
        .filter(|token| token.expires_at.is_none_or(|time| record::now() < time));
    Ok(token.and_then(|token| match &context.config.oidc {
        _ if !token.is_from_provider => Some(token),
        Some(oidc) if oidc.admits(&token.groups) => Some(Token { admin: oidc.is_admin(&token.groups), ..token }),
        _ => None,
    }))
}

pub(super) fn invalid() -> Problem {
    Problem::unauthorized("the token is unknown, revoked or expired")
}
