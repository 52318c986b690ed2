//! What a caller may launch, and who they are.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::caller::Caller;
use super::problem::{PROBLEM, Problem};
use crate::config::{Profile, Template};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Profiles<'a> {
    items: Vec<NamedProfile<'a>>,
    /// Image patterns; null if every image is allowed.
    allowed_images: Option<&'a Vec<String>>,
    /// The most bytes in an upload or a result.
    max_file_size: u64,
}

#[derive(Serialize, ToSchema)]
struct NamedProfile<'a> {
    name: &'a str,
    /// Whether a request that names no profile gets this one.
    default: bool,
    #[serde(flatten)]
    profile: &'a Profile,
}

#[derive(Serialize, ToSchema)]
struct Templates<'a> {
    items: Vec<NamedTemplate<'a>>,
}

#[derive(Serialize, ToSchema)]
struct NamedTemplate<'a> {
    name: &'a str,
    #[serde(flatten)]
    template: &'a Template,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Me {
    user: String,
    admin: bool,
}

/// List the profiles and the allowed images
#[utoipa::path(get, path = "/v1/profiles", responses(
    (status = 200, description = "The profiles", body = Profiles),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn profiles(caller: Caller) -> Response {
    let config = &caller.context.config;
    let items = config
        .profiles
        .iter()
        .filter(|(_, profile)| caller.may_use(&profile.groups))
        .map(|(name, profile)| NamedProfile { name, default: config.default_profile() == Some(name), profile });
    Json(Profiles {
        items: items.collect(),
        allowed_images: config.allowed_images.0.as_ref(),
        max_file_size: config.files.max_size(),
    })
    .into_response()
}

/// List the templates, with their parameters
#[utoipa::path(get, path = "/v1/templates", responses(
    (status = 200, description = "The templates", body = Templates),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn templates(caller: Caller) -> Response {
    let allowed = caller.context.config.templates.iter().filter(|(_, template)| caller.may_use(&template.groups));
    let items = allowed.map(|(name, template)| NamedTemplate { name, template });
    Json(Templates { items: items.collect() }).into_response()
}

/// Show whose token this is
#[utoipa::path(get, path = "/v1/me", responses(
    (status = 200, description = "The user", body = Me),
    (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn me(caller: Caller) -> Json<Me> {
    Json(Me { user: caller.token.user, admin: caller.token.admin })
}
