//! Signing in and out. These routes are the page's own, and not a part of the API.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;
use super::caller::{Caller, host_in, invalid};
use super::extract::JsonBody;
use super::problem::Problem;
use super::quotas::RateKey;
use crate::oidc::{Attempt, Identity, Provider};
use crate::store::{Token, TokenKind};
use crate::tokens::{hash_of, new_secret};

#[derive(Deserialize)]
struct Callback {
    attempt: Attempt,
    code: String,
}

pub(super) fn routes() -> Router<Api> {
    let methods = async |State(api): State<Api>| Json(json!({"oidc": api.context.config.oidc.is_some()}));
    Router::new()
        .route("/session", get(methods).post(open_with_token).delete(close))
        .route("/session/oidc", post(begin))
        .route("/session/oidc/callback", post(finish))
}

/// So that a browser keeps only a secret that expires, and that signing out revokes.
async fn open_with_token(caller: Caller) -> Result<Json<Value>, Problem> {
    let (secret, life) = (new_secret()?, caller.context.config.lifetimes.session.0.0);
    let is_added =
        caller.context.store.add_token(&caller.token.child(TokenKind::Session, hash_of(&secret), life)).await?;
    is_added.then(|| Json(json!({"secret": secret}))).ok_or_else(invalid)
}

async fn close(Caller { context, token, .. }: Caller) -> Result<StatusCode, Problem> {
    if token.kind == TokenKind::Session {
        context.store.revoke_tokens(&token.user, Some(&token.id)).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn begin(State(api): State<Api>, headers: HeaderMap) -> Result<Json<Attempt>, Problem> {
    Ok(Json(provider(&api, &headers).await?.begin()))
}

async fn finish(
    State(api): State<Api>,
    headers: HeaderMap,
    JsonBody(callback): JsonBody<Callback>,
) -> Result<Json<Value>, Problem> {
    let (store, config) = (&api.context.store, &api.context.config);
    let refuse = |why: String| {
        tracing::warn!(error = why, "a sign-in was refused");
        Problem::new(StatusCode::FORBIDDEN, why)
    };
    let Identity { user, groups } =
        provider(&api, &headers).await?.finish(callback.attempt, callback.code).await.map_err(refuse)?;
    store.set_groups(&user, &groups).await?;
    if !config.oidc.as_ref().is_some_and(|oidc| oidc.admits(&groups)) {
        return Err(refuse(format!("{user} is in none of the groups that may use this server")));
    }
    let secret = new_secret()?;
    let session = Token::new(TokenKind::Session, hash_of(&secret), &user, Some(config.lifetimes.session.0.0));
    store.add_token(&Token { groups, is_from_provider: true, ..session }).await?;
    tracing::info!(user, "a user has signed in");
    Ok(Json(json!({"secret": secret})))
}

async fn provider<'a>(api: &'a Api, headers: &HeaderMap) -> Result<Provider<'a>, Problem> {
    api.quotas.count_request(&RateKey::SignIn)?;
    let config = &api.context.config;
    let oidc =
        config.oidc.as_ref().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this server takes only tokens"))?;
    let page = config.page_url().map_or_else(|| format!("http://{}", host_in(headers)), str::to_owned);
    Provider::discover(oidc, format!("{page}/callback")).await.map_err(|why| {
        tracing::warn!(error = why, "the OpenID Connect provider cannot be used");
        Problem::new(StatusCode::BAD_GATEWAY, format!("the sign-in provider cannot be used: {why}"))
    })
}
