//! Extractors whose rejections name the invalid field.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::validation;

pub(super) struct Parameters<T>(pub(super) T);

/// A well-formed workload id.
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
