//! Metacontroller's sync hook for DaemonJobs, over HTTP.

mod sync;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// Room for a parent, a child and the CompositeController, each as large as the API server allows.
const MAX_REQUEST_BYTES: usize = 8 << 20;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Answers a POST on any path until `stop`, and then finishes the requests in flight.
pub async fn serve_hook(listener: TcpListener, stop: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let others = || async { (StatusCode::METHOD_NOT_ALLOWED, "a sync request is a POST\n") };
    let routes = Router::new()
        .route("/healthz", post(answer).get("ok\n"))
        .fallback_service(post(answer).fallback(others))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES));
    let (stopping, stopped) = oneshot::channel();
    let server = axum::serve(listener, routes).with_graceful_shutdown(async {
        stop.await;
        let _ = stopping.send(());
    });
    tokio::select! {
        served = server => served,
        () = async { let _ = stopped.await; tokio::time::sleep(SHUTDOWN_TIMEOUT).await } => Ok(()),
    }
}

async fn answer(body: Result<Bytes, BytesRejection>) -> Result<impl IntoResponse, (StatusCode, String)> {
    let body = body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            (rejection.status(), "the request is larger than the limit of 8 MiB\n".to_owned())
        }
        status => (status, format!("{}\n", rejection.body_text())),
    })?;
    let refuse = |why: String| (StatusCode::BAD_REQUEST, why + "\n");
    let request: Value =
        serde_json::from_slice(&body).map_err(|error| refuse(format!("the request is not JSON: {error}")))?;
    let answer = sync::answer(request).map_err(|error| refuse(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "application/json")], answer.to_string()))
}
