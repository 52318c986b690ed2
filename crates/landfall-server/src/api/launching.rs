//! `POST /v1/workloads`

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use landfall_core::input::{check_json, decode};
use serde_json::Value;

use super::LONGEST_BODY;
use super::caller::Caller;
use super::problem::{PROBLEM, Problem};
use crate::form::{self, Complaint};
use crate::identifiers;
use crate::launch::{Launch, Origin, Refusal, Request};
use crate::record::{self, Record};
use crate::store::{Key, Submission};

const KEY: &str = "Idempotency-Key";
const LONGEST_KEY: usize = 255;

/// Launch a workload
///
/// It is stored before the answer is given.
#[utoipa::path(post, path = "/v1/workloads", request_body = Request,
    params(("Idempotency-Key" = Option<String>, Header, description = "With the same key and body, nothing is launched again")),
    responses(
        (status = 201, description = "It is queued", body = Record),
        (status = 200, description = "The key is known, and this is its workload", body = Record),
        (status = "default", description = "It is not launched; after a 503 that is not certain", body = Problem, content_type = PROBLEM),
    ))]
pub(super) async fn launch(
    caller: Caller,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Problem> {
    let (body, store) = (parse(body)?, &caller.context.store);
    let key = key(&headers)?.map(|key| Key::new(&caller.token.user, key, &body.to_string()));
    // What was accepted once is not checked again: the configuration may have changed since.
    let earlier = if let Some(key) = &key { store.earlier_use(key).await? } else { None };
    let most_queued = caller.context.config.limits.queued_per_user.get();
    let submission = match earlier {
        Some(earlier) => earlier,
        None => store.submit(&prepare(&caller, body).await?, key.as_ref(), most_queued).await?,
    };
    let (status, id) = match submission {
        Submission::Stored(id) => {
            tracing::info!(workload = id, user = caller.token.user, "a workload is queued");
            (StatusCode::CREATED, id)
        }
        Submission::Repeated(id) => (StatusCode::OK, id),
        Submission::KeyIsTaken => {
            return Err(unfit(Complaint::new(KEY, "has been used with another body; choose a new key")));
        }
        Submission::QueueIsFull => {
            let detail = format!("you have the limit of {most_queued} workloads in the queue; wait, or stop some");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
    };
    let record = caller.record_with_history(&id).await?;
    Ok((status, [(header::LOCATION, format!("/v1/workloads/{id}"))], Json(record)).into_response())
}

fn parse(body: Result<Bytes, BytesRejection>) -> Result<Value, Problem> {
    let body = body.map_err(|rejection| {
        let why = format!("has not arrived whole, or is longer than the limit of {} KiB", LONGEST_BODY >> 10);
        Problem::about(rejection.status(), Complaint::new("", why))
    })?;
    let text = decode(&body).map_err(|_| Complaint::new("", "is not UTF-8 text"))?;
    let mut body: Value = serde_json::from_str(&text).map_err(|error| {
        Complaint::new("", format!("is not JSON, at line {} and column {}", error.line(), error.column()))
    })?;
    check_json(&text).map_err(|fault| Complaint::new(fault.field.as_deref().unwrap_or_default(), fault.message))?;
    body.sort_all_objects();
    if body.is_object() { Ok(body) } else { Err(Complaint::new("", "must be a JSON object").into()) }
}

fn key(headers: &HeaderMap) -> Result<Option<&str>, Complaint> {
    let refusal = || Complaint::new(KEY, format!("must be 1 to {LONGEST_KEY} characters of ASCII"));
    headers
        .get(KEY)
        .map(|key| key.to_str().ok().filter(|key| (1..=LONGEST_KEY).contains(&key.len())).ok_or_else(refusal))
        .transpose()
}

async fn prepare(caller: &Caller, body: Value) -> Result<Launch, Problem> {
    let request: Request = form::read(&body).map_err(unfit)?;
    let (context, user) = (caller.context.clone(), caller.token.user.clone());
    let id = identifiers::random(8).map_err(|_| Problem::unavailable("the server has no source of randomness"))?;
    let origin = Origin { id, user, namespace: context.namespace.clone(), time: record::now() };
    // A template reads files, and may take a while.
    let launch = tokio::task::spawn_blocking(move || Launch::new(&request, origin, &context.config)).await;
    launch.map_err(|_| Problem::unavailable("the server is shutting down"))?.map_err(|refusal| match refusal {
        Refusal::Request(complaint) => unfit(complaint),
        Refusal::Template(faults) => {
            let places: Vec<_> = faults.clone().into_vec().into_iter().map(|fault| (fault.file, fault.line)).collect();
            tracing::warn!(?places, "a template cannot be rendered");
            let why = faults.into_vec().into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("; ");
            unfit(Complaint::new("parameters", format!("the template cannot be rendered with these: {why}")))
        }
    })
}

fn unfit(complaint: Complaint) -> Problem {
    Problem::about(StatusCode::UNPROCESSABLE_ENTITY, complaint)
}
