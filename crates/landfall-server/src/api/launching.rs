//! `POST /v1/workloads`

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use landfall_core::input::{check_json, decode};
use serde_json::Value;

use super::MAX_BODY_BYTES;
use super::caller::Caller;
use super::problem::{PROBLEM, Problem};
use crate::identifiers;
use crate::launch::{Launch, LaunchError, Origin, Request};
use crate::record::{self, Record};
use crate::store::{IdempotencyKey, Submission};
use crate::validation::{self, FieldError};

const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
const MAX_KEY_BYTES: usize = 255;

/// Launch a workload
///
/// The workload is stored before the response is sent.
#[utoipa::path(post, path = "/v1/workloads", request_body = Request,
    params(("Idempotency-Key" = Option<String>, Header,
        description = "A request with the same key and body launches nothing new")),
    responses(
        (status = 201, description = "It is queued", body = Record),
        (status = 200, description = "The key is known, and this is its workload", body = Record),
        (status = "default", description = "Not launched; after a 503 it may have been",
            body = Problem, content_type = PROBLEM),
    ))]
pub(super) async fn launch(
    caller: Caller,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Problem> {
    let (body, store) = (parse(body)?, &caller.context.store);
    let key = key(&headers)?.map(|key| IdempotencyKey::new(&caller.token.user, key, &body.to_string()));
    // A repeated request is not validated again: the configuration may have changed since.
    let earlier = if let Some(key) = &key { store.find_by_key(key).await? } else { None };
    let max_queued = caller.context.config.limits.queued_per_user.get();
    let submission = match earlier {
        Some(earlier) => earlier,
        None => store.submit(&prepare(&caller, body).await?, key.as_ref(), max_queued).await?,
    };
    let (status, id) = match submission {
        Submission::Stored(id) => {
            tracing::info!(workload = id, user = caller.token.user, "a workload is queued");
            (StatusCode::CREATED, id)
        }
        Submission::Repeated(id) => (StatusCode::OK, id),
        Submission::KeyIsTaken => {
            let why = "has been used with another body; choose a new key";
            return Err(unprocessable(FieldError::new(IDEMPOTENCY_KEY, why)));
        }
        Submission::NoSuchUpload => {
            return Err(unprocessable(FieldError::new("upload", "has expired, or is not yours; send the files again")));
        }
        Submission::QueueIsFull => {
            let detail = format!("you have the limit of {max_queued} workloads in the queue; wait, or stop some");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
    };
    let record = caller.record_with_history(&id).await?;
    Ok((status, [(header::LOCATION, format!("/v1/workloads/{id}"))], Json(record)).into_response())
}

fn parse(body: Result<Bytes, BytesRejection>) -> Result<Value, Problem> {
    let body = body.map_err(|rejection| {
        let why = format!("is incomplete, or is longer than the limit of {} KiB", MAX_BODY_BYTES >> 10);
        Problem::about(rejection.status(), FieldError::new("", why))
    })?;
    let text = decode(&body).map_err(|_| FieldError::new("", "is not UTF-8 text"))?;
    let mut body: Value = serde_json::from_str(&text).map_err(|error| {
        FieldError::new("", format!("is not JSON, at line {} and column {}", error.line(), error.column()))
    })?;
    check_json(&text).map_err(|fault| FieldError::new(fault.field.as_deref().unwrap_or_default(), fault.message))?;
    body.sort_all_objects();
    if body.is_object() { Ok(body) } else { Err(FieldError::new("", "must be a JSON object").into()) }
}

fn key(headers: &HeaderMap) -> Result<Option<&str>, FieldError> {
    let refusal = || FieldError::new(IDEMPOTENCY_KEY, format!("must be 1 to {MAX_KEY_BYTES} characters of ASCII"));
    headers
        .get(IDEMPOTENCY_KEY)
        .map(|key| key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len())).ok_or_else(refusal))
        .transpose()
}

async fn prepare(caller: &Caller, body: Value) -> Result<Launch, Problem> {
    let request: Request = validation::read(&body).map_err(unprocessable)?;
    let (context, user) = (caller.context.clone(), caller.token.user.clone());
    if request.download.as_ref().is_some_and(|paths| !paths.is_empty()) {
        super::files::storage(&context, "download")?;
    }
    let (id, secret) = (identifiers::random(8)?, identifiers::random(24)?);
    let groups = (!caller.token.admin).then(|| caller.token.groups.clone());
    let origin = Origin { id, user, groups, secret, namespace: context.namespace.clone(), time: record::now() };
    // Rendering a template reads files, and may take a while.
    let launch = tokio::task::spawn_blocking(move || Launch::new(&request, origin, &context.config)).await;
    launch.map_err(|_| Problem::unavailable("the server is shutting down"))?.map_err(|refusal| match refusal {
        LaunchError::Request(field_error) => unprocessable(field_error),
        LaunchError::Template(faults) => {
            let places: Vec<_> = faults.clone().into_vec().into_iter().map(|fault| (fault.file, fault.line)).collect();
            tracing::warn!(?places, "a template cannot be rendered");
            let why = faults.into_vec().into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("; ");
            unprocessable(FieldError::new("parameters", format!("the template cannot be rendered with these: {why}")))
        }
    })
}

fn unprocessable(field_error: FieldError) -> Problem {
    Problem::about(StatusCode::UNPROCESSABLE_ENTITY, field_error)
}
