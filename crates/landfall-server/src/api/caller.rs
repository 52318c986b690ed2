//! Who is asking, and what they may see.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use landfall_core::duration;

use super::Api;
use super::problem::Problem;
use super::quotas::{Quotas, Seat};
use crate::form::Complaint;
use crate::news::Subscription;
use crate::record::{self, Record};
use crate::store::{Token, timely};
use crate::tokens::check_user;
use crate::{Context, identifiers};

/// A request with a valid token. Every route of the API takes one.
pub(super) struct Caller {
    pub(super) context: Arc<Context>,
    pub(super) token: Token,
    hash: String,
    quotas: Arc<Quotas>,
}

/// A caller who stays, for a stream or a wait.
pub(super) struct Listener {
    pub(super) caller: Caller,
    news: Subscription,
    _seat: Seat,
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
    /// The one gate before a workload.
    pub(super) fn admit(&self, record: Option<Record>) -> Result<Record, Problem> {
        record
            .filter(|record| self.token.admin || record.description.user == self.token.user)
            .ok_or_else(Problem::no_such_workload)
    }

    pub(super) async fn record(&self, id: &str) -> Result<Record, Problem> {
        self.admit(self.context.store.record(id).await?)
    }

    pub(super) async fn record_with_history(&self, id: &str) -> Result<Record, Problem> {
        self.admit(self.context.store.record_with_history(id).await?)
    }

    /// Whose workloads a list or a stream has; everyone's, if it is nobody's.
    pub(super) fn scope(&self, user: Option<String>, is_of_all: bool) -> Result<Option<String>, Problem> {
        let is_of_others = user.as_ref().map_or(is_of_all, |user| *user != self.token.user);
        if is_of_others && !self.token.admin {
            let field = if user.is_some() { "user" } else { "all" };
            return Err(Problem::about(StatusCode::FORBIDDEN, Complaint::new(field, "needs an administrator's token")));
        }
        user.as_deref().map(check_user).transpose().map_err(|fault| Complaint::new("user", fault.message))?;
        Ok(user.or_else(|| (!is_of_all).then(|| self.token.user.clone())))
    }

    /// Call it before the first look at the store, so that nothing after that look is missed.
    pub(super) fn stay(self) -> Result<Listener, Problem> {
        Ok(Listener { _seat: self.quotas.seat(&self.token.user)?, news: self.context.news.subscribe(), caller: self })
    }
}

impl Listener {
    /// Waits for news of a user's workloads or of tokens, for `longest` at most. Answers whether any has come.
    pub(super) async fn pause(&mut self, user: Option<&str>, longest: Duration) -> Result<bool, Problem> {
        let life = self.caller.token.expires_at.map_or(Duration::MAX, |time| duration::between(record::now(), time));
        let news = tokio::time::timeout(longest.min(life), self.news.next(user));
        let woken = self.caller.context.shutdown.run_until_cancelled(news).await;
        let has_news = woken.ok_or_else(|| Problem::unavailable("the server is shutting down"))?.is_ok();
        if has_news || life <= longest {
            self.check_token().await?;
        }
        Ok(has_news)
    }

    /// Call it between reading something and sending it, so that nothing from after a revocation is sent.
    pub(super) async fn check_token(&self) -> Result<(), Problem> {
        valid_token(&self.caller.context, &self.caller.hash).await?.map(drop).ok_or_else(invalid)
    }
}

async fn valid_token(context: &Context, hash: &str) -> Result<Option<Token>, Problem> {
    Ok(timely(context.store.token(hash))
        .await?
        .filter(|token| token.expires_at.is_none_or(|time| record::now() < time)))
}

fn invalid() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "the token is unknown, revoked or expired")
}
