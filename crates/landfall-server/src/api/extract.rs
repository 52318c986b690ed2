//! Extractors whose rejections name the invalid field.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::problem::Problem;
use crate::validation::{self, FieldError};

pub(super) struct Parameters<T>(pub(super) T);

pub(super) struct JsonBody<T>(pub(super) T);

/// A well-formed id of a workload or a token.
pub(super) struct Id(pub(super) String);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(validation::read(serde_urlencoded::Deserializer::new(pairs))?))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let id = Path::<String>::from_request_parts(request, state).await.ok().map(|Path(id)| id);
        id.filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric())).map(Self).ok_or_else(Problem::no_such_workload)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let body =
            Bytes::from_request(request, state).await.ok().and_then(|body| serde_json::from_slice::<Value>(&body).ok());
        Ok(Self(validation::read(&body.ok_or_else(|| FieldError::new("", "must be a JSON object"))?)?))
    }
}
