//! Listing, showing, stopping and deleting workloads.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use landfall_core::duration;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};

use super::MAX_WAIT;
use super::caller::Caller;
use super::extract::{Id, Parameters};
use super::problem::{PROBLEM, Problem};
use crate::launch::check_name;
use crate::record::{Kind, Phase, Record};
use crate::store::Filter;
use crate::validation::FieldError;

const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 200;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ListQuery {
    #[param(inline)]
    phase: Option<Phase>,
    #[param(inline)]
    kind: Option<Kind>,
    name: Option<String>,
    /// A part of the name, in any letter case.
    search: Option<String>,
    /// The page size: 50 by default, and at most 200.
    limit: Option<u32>,
    /// The `next` of the previous page.
    cursor: Option<String>,
    /// For administrators: list this user's workloads.
    user: Option<String>,
    /// For administrators: list every user's workloads.
    all: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page {
    items: Vec<Record>,
    /// The `cursor` of the next page, if there is one.
    next: Option<String>,
    /// Follow the events after this id to get every change since this page was read.
    last_event_id: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ShowQuery {
    /// Delays the response until the phase is final or this time is up, like `30s`. At most 5 minutes.
    wait: Option<String>,
}

/// List your workloads, newest first
#[utoipa::path(get, path = "/v1/workloads", params(ListQuery), responses(
    (status = 200, description = "A page", body = Page),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn list(caller: Caller, Parameters(query): Parameters<ListQuery>) -> Result<Json<Page>, Problem> {
    let ListQuery { phase, kind, name, search, limit, cursor, user, all } = query;
    name.as_deref().map(check_name).transpose()?;
    search.as_deref().map(check_name).transpose().map_err(|error| FieldError::new("search", error.message))?;
    let limit = Some(limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE)).filter(|limit| *limit > 0);
    let limit = limit.ok_or_else(|| FieldError::new("limit", "must be 1 or more"))?;
    let before = cursor
        .map(|cursor| cursor.parse())
        .transpose()
        .map_err(|_| FieldError::new("cursor", "must be a page's next value"))?;
    let filter = Filter { user: caller.scope(user, all == Some(true))?, phase, kind, name, search, before };
    let last_event_id = caller.context.store.counters().await?.changes.to_string();
    let mut found = caller.context.store.list(filter, limit + 1).await?;
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let next = found.last().filter(|_| has_more).map(|(place, _)| place.to_string());
    let mut items: Vec<Record> = found.into_iter().map(|(_, record)| record).collect();
    caller.complete(&mut items).await?;
    Ok(Json(Page { items, next, last_event_id }))
}

/// Show a workload, with its history
#[utoipa::path(get, path = "/v1/workloads/{id}", params(("id" = String, Path), ShowQuery), responses(
    (status = 200, description = "The record", body = Record),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn show(
    caller: Caller,
    Id(id): Id,
    Parameters(query): Parameters<ShowQuery>,
) -> Result<Json<Record>, Problem> {
    let wait =
        query.wait.as_deref().map(duration::parse).transpose().map_err(|error| FieldError::new("wait", error))?;
    let Some(wait) = wait.filter(|wait| *wait > Duration::ZERO) else {
        return caller.record_with_history(&id).await.map(Json);
    };
    let (deadline, mut listener) = (Instant::now() + wait.min(MAX_WAIT), caller.listen()?);
    loop {
        let record = listener.caller.record_with_history(&id).await?;
        if record.status.phase.is_final() || deadline <= Instant::now() {
            return listener.check_token().await.map(|()| Json(record));
        }
        let left = deadline.saturating_duration_since(Instant::now());
        listener.wait_for_change(Some(&record.description.user), left).await?;
    }
}

/// Stop a workload
///
/// A workload that has already ended is left unchanged.
#[utoipa::path(post, path = "/v1/workloads/{id}/stop", params(("id" = String, Path)), responses(
    (status = 200, description = "The record", body = Record),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn stop(caller: Caller, Id(id): Id) -> Result<Json<Record>, Problem> {
    if caller.record(&id).await?.status.phase < Phase::Stopping {
        caller.context.store.stop(&id, &caller.token.user).await?;
        tracing::info!(workload = id, user = caller.token.user, "a stop was requested");
    }
    caller.record_with_history(&id).await.map(Json)
}

/// Delete the record, the log and the result of a workload that has ended
#[utoipa::path(delete, path = "/v1/workloads/{id}", params(("id" = String, Path)), responses(
    (status = 204, description = "It is deleted"),
    (status = "default", description = "An error; 409 if it has not ended", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn delete(caller: Caller, Id(id): Id) -> Result<StatusCode, Problem> {
    let phase = caller.record(&id).await?.status.phase;
    if !phase.is_final() {
        return Err(Problem::new(StatusCode::CONFLICT, format!("it is {phase}; stop it, or wait until it ends")));
    }
    caller.context.store.delete(&id).await?;
    tracing::info!(workload = id, user = caller.token.user, "a record was deleted");
    Ok(StatusCode::NO_CONTENT)
}
