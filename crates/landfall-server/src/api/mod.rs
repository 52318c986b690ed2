//! The HTTP API. The routes and the OpenAPI document are made from the same declarations.

mod caller;
mod catalog;
mod events;
mod extract;
mod files;
mod launching;
mod logs;
mod page;
mod probes;
mod problem;
mod proxy;
mod quotas;
mod sessions;
mod tokens;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio::time::Instant;
use tower::ServiceExt;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::problem::Problem;
use self::quotas::Quotas;
use crate::Context;

const MAX_BODY_BYTES: usize = 512 << 10;
/// For the request body to arrive and the response to start.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_WAIT: Duration = Duration::from_secs(300);
const MAX_TRANSFER: Duration = Duration::from_secs(6 * 3600);
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(OpenApi)]
#[openapi(
    info(title = "Landfall", description = "Launches workloads, and keeps every result."),
    security(("token" = []))
)]
struct Document;

#[derive(Clone)]
struct Api {
    context: Arc<Context>,
    quotas: Arc<Quotas>,
}

/// Some response types also deserialize the configuration, where they deny unknown fields. A response has more fields
/// and may gain others, so its schema must allow them.
fn allow_additional_properties(mut document: serde_json::Value) -> serde_json::Value {
    let schemas = document["components"]["schemas"].as_object_mut().into_iter().flatten();
    for schema in
        schemas.filter(|(name, _)| !name.ends_with("Request")).filter_map(|(_, schema)| schema.as_object_mut())
    {
        schema.retain(|key, value| key != "additionalProperties" || *value != false);
    }
    document
}

pub(crate) async fn serve(context: Arc<Context>, listener: TcpListener) {
    let (routes, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(launching::launch, workloads::list))
        .routes(routes!(workloads::show, workloads::delete))
        .routes(routes!(workloads::stop))
        .routes(routes!(logs::logs))
        .routes(routes!(files::upload))
        .routes(routes!(files::download))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(events::events))
        .routes(routes!(catalog::profiles))
        .routes(routes!(catalog::templates))
        .routes(routes!(catalog::me))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let document = Json(allow_additional_properties(serde_json::json!(document)));
    let (shutdown, api) = (context.shutdown.clone(), Api { quotas: Arc::new(Quotas::new(&context)), context });
    let routes = routes
        .route("/openapi.json", get(document.clone()))
        .route("/v1/openapi.json", get(document))
        .route("/session/tickets/{id}", post(proxy::ticket))
        .merge(sessions::routes())
        .merge(probes::routes())
        .merge(page::routes())
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the route has no such method")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(api.clone(), wrap_request))
        .with_state(api.clone());
    // A service's host serves nothing of the page or the API.
    let by_host = async move |request: Request| {
        let service = api.context.config.services.service_at(caller::host_in(request.headers()));
        match service {
            Some((id, wildcard)) => proxy::serve(&api, proxy::Site { id, wildcard }, request).await,
            None => routes.oneshot(request).await.into_response(),
        }
    };
    // Otherwise Nagle's algorithm delays small events.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    // It never fails: a failed accept is retried.
    let _ =
        axum::serve(listener, Router::new().fallback(by_host)).with_graceful_shutdown(shutdown.cancelled_owned()).await;
}

/// Applies to every request: the cross-site check, the timeout, the response headers and the metrics.
async fn wrap_request(State(api): State<Api>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let waits =
        form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).any(|(key, _)| key == "wait");
    // Defence in depth against CSRF: there are no cookies, so a cross-site request has no credentials anyway.
    let is_cross_site =
        request.headers().get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    let is_transfer = route == files::UPLOADS || route.ends_with("/files");
    let time = if is_transfer { MAX_TRANSFER } else { REQUEST_TIMEOUT + if waits { MAX_WAIT } else { Duration::ZERO } };
    let began = Instant::now();
    let mut response = if is_cross_site && !request.method().is_safe() {
        Problem::new(StatusCode::FORBIDDEN, "another site cannot make this request").into_response()
    } else {
        let late =
            |_| Problem::unavailable("timed out reading the request or waiting for the database").into_response();
        tokio::time::timeout(time, next.run(request)).await.unwrap_or_else(late)
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CSP),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
        // A service that opens the page, or is opened by it, gets no handle on its window.
        (header::HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        // nginx would otherwise buffer streams.
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let latency = (!waits && !is_transfer).then(|| began.elapsed());
    api.context.metrics.count_request(&route, response.status().as_u16(), latency);
    response
}
