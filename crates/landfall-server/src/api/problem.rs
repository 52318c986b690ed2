//! Error responses in the format of RFC 9457.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::StoreError;
use crate::validation::FieldError;

pub(super) const PROBLEM: &str = "application/problem+json";

/// Why a request failed.
#[derive(Debug, Serialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub(super) struct Problem {
    title: String,
    status: u16,
    detail: String,
    /// The field, parameter or header at fault, like `env.KEY`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self { title, status: status.as_u16(), detail: detail.into(), field: None }
    }

    pub(super) fn about(status: StatusCode, FieldError { field, message }: FieldError) -> Self {
        let field = if field.is_empty() { "body".to_owned() } else { field };
        Self { field: Some(field.clone()), ..Self::new(status, format!("{field}: {message}")) }
    }

    pub(super) fn unauthorized(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub(super) fn unavailable(detail: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// Also for another user's workload, so that its existence is not revealed.
    pub(super) fn no_such_workload() -> Self {
        Self::new(StatusCode::NOT_FOUND, "you have no such workload")
    }
}

/// For a parameter or a header.
impl From<FieldError> for Problem {
    fn from(field_error: FieldError) -> Self {
        Self::about(StatusCode::BAD_REQUEST, field_error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        tracing::warn!(error = error.to_string(), "a request failed");
        Self::unavailable("the database cannot be used at the moment; try again")
    }
}

impl From<getrandom::Error> for Problem {
    fn from(_: getrandom::Error) -> Self {
        Self::unavailable("the server has no source of randomness")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        let mut response = (status, [(header::CONTENT_TYPE, PROBLEM)], Json(self)).into_response();
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
