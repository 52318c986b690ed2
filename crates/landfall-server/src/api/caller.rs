//! Authentication and authorization.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use landfall_core::duration;

use super::Api;
use super::problem::Problem;
use super::quotas::{Quotas, StreamPermit};
use crate::notifier::Subscription;
use crate::record::{self, Record};
use crate::store::{Token, with_timeout};
use crate::tokens::check_user;
use crate::validation::FieldError;
use crate::{Context, identifiers};

/// A request with a valid token. Every route of the API takes one.
pub(super) struct Caller {
    pub(super) context: Arc<Context>,
    pub(super) token: Token,
    hash: String,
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
        let credentials =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let secret =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
        let secret = secret
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "send the header Authorization: Bearer TOKEN"))?;
        let hash = identifiers::hash(&[secret]);
        let token = valid_token(&api.context, &hash).await?;
        api.quotas.count_request(token.as_ref().map(|token| token.user.as_str()))?;
        Ok(Self { context: api.context.clone(), token: token.ok_or_else(invalid)?, hash, quotas: api.quotas.clone() })
    }
}

impl Caller {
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
        self.authorize(self.context.store.record_with_history(id).await?)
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
        let lifetime =
            self.caller.token.expires_at.map_or(Duration::MAX, |time| duration::between(record::now(), time));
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
        valid_token(&self.caller.context, &self.caller.hash).await?.map(drop).ok_or_else(invalid)
    }
}

async fn valid_token(context: &Context, hash: &str) -> Result<Option<Token>, Problem> {
    Ok(with_timeout(context.store.token(hash))
        .await?
        .filter(|token| token.expires_at.is_none_or(|time| record::now() < time)))
}

fn invalid() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "the token is unknown, revoked or expired")
}
