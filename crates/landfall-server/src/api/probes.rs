//! The health probes and the metrics endpoint. These need no token.

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;

use super::Api;
use super::problem::Problem;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn routes() -> Router<Api> {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).route("/metrics", get(metrics))
}

async fn readiness(State(api): State<Api>) -> Result<&'static str, Problem> {
    api.context.store.counters().await?;
    if api.context.cluster.is_reachable() {
        Ok("ok\n")
    } else {
        Err(Problem::unavailable("the cluster is unreachable"))
    }
}

async fn metrics(State(api): State<Api>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, OPEN_METRICS)], api.context.metrics.text())
}
