//! A user's own tokens.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Caller, invalid};
use super::extract::{Id, JsonBody};
use super::problem::{PROBLEM, Problem};
use crate::identifiers;
use crate::launch::check_name;
use crate::store::{Token, TokenKind};
use crate::tokens::{hash_of, new_secret};
use crate::validation::{FieldError, Parsed, Span};

const MAX_TOKENS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenRequest {
    name: String,
    /// Like `12h`. By default it is the longest that the server allows.
    #[schema(value_type = Option<String>)]
    expires: Option<Parsed<Span>>,
    /// For `landfall remote login`, which makes the secret itself and shows only this hash.
    hash: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct NewToken {
    /// It is never shown again.
    secret: Option<String>,
    #[serde(flatten)]
    token: Token,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TokenList {
    items: Vec<Token>,
}

/// List your tokens
#[utoipa::path(get, path = "/v1/tokens", responses(
    (status = 200, description = "The tokens, without their secrets", body = TokenList),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn list_tokens(caller: Caller) -> Result<Json<TokenList>, Problem> {
    Ok(Json(TokenList { items: caller.context.store.tokens(Some(&caller.token.user)).await? }))
}

/// Make a token with your rights
///
/// If you have authenticated with a token, the new one expires and is revoked no later than that.
#[utoipa::path(post, path = "/v1/tokens", request_body = TokenRequest, responses(
    (status = 201, description = "The token", body = NewToken),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn create_token(
    caller: Caller,
    JsonBody(request): JsonBody<TokenRequest>,
) -> Result<(StatusCode, Json<NewToken>), Problem> {
    let (store, longest) = (&caller.context.store, Span(caller.context.config.lifetimes.token.0.0));
    check_name(&request.name)?;
    let life = request.expires.map_or(longest, |life| life.0);
    let is_valid = |token: &&Token| !token.time_left().is_zero();
    if life > longest {
        return Err(FieldError::new("expires", format!("must be at most {longest}")).into());
    } else if request.hash.as_ref().is_some_and(|hash| !identifiers::is_hex(hash, 64)) {
        return Err(FieldError::new("hash", "is incomplete; copy the whole link from the terminal").into());
    } else if store.tokens(Some(&caller.token.user)).await?.iter().filter(is_valid).count() >= MAX_TOKENS {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            format!("you have the limit of {MAX_TOKENS} tokens; revoke some"),
        ));
    }
    let secret = new_secret()?;
    let (hash, secret) = request.hash.map_or_else(|| (hash_of(&secret), Some(secret)), |hash| (hash, None));
    // It outlives a session, but not the token with which the session was opened.
    let token = match (caller.token.kind, &caller.token.parent) {
        (TokenKind::Session, Some(parent)) => {
            store.token(parent).await?.ok_or_else(invalid)?.child(TokenKind::Api, hash, life.0)
        }
        (TokenKind::Session, None) => {
            let unbounded = Token { expires_at: None, ..caller.token.clone() };
            Token { parent: None, ..unbounded.child(TokenKind::Api, hash, life.0) }
        }
        _ => caller.token.child(TokenKind::Api, hash, life.0),
    };
    let token = Token { name: Some(request.name), ..token };
    if !store.add_token(&token).await? {
        return Err(Problem::new(StatusCode::CONFLICT, "that sign-in has been approved already"));
    }
    tracing::info!(user = token.user, id = token.id, "a token was made");
    Ok((StatusCode::CREATED, Json(NewToken { secret, token })))
}

/// Revoke one of your tokens, and those that it has made
#[utoipa::path(delete, path = "/v1/tokens/{id}", params(("id" = String, Path)), responses(
    (status = 204, description = "It is revoked"),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn revoke_token(caller: Caller, id: Result<Id, Problem>) -> Result<StatusCode, Problem> {
    let id = id.map(|Id(id)| id).unwrap_or_default();
    if caller.context.store.revoke_tokens(&caller.token.user, Some(&id)).await? == 0 {
        return Err(Problem::new(StatusCode::NOT_FOUND, "you have no such token"));
    }
    tracing::info!(user = caller.token.user, id, "a token was revoked");
    Ok(StatusCode::NO_CONTENT)
}
