//! The proxy through which services are reached. Each has a host, and so a browser origin, of its own.

mod access;
mod headers;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, Version, header};
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_util::io::InspectReader;

pub(super) use self::access::ticket;
use super::Api;
use super::caller::Caller;
use super::problem::Problem;
use crate::Context;
use crate::cluster::DialError;
use crate::config::Wildcard;
use crate::record::{Kind, Phase};
use crate::store::with_timeout;
use crate::upstream::Upstream;

/// A service's host, as a request has named it.
pub(super) struct Site {
    pub(super) id: String,
    pub(super) wildcard: Wildcard,
}

pub(super) async fn serve(api: &Api, site: Site, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let admitted = match access::admit(api, &site, &head).await {
        Ok(caller) => forward(caller, &site, Request::from_parts(head, body)).await,
        Err(response) => Ok(*response),
    };
    let response = admitted.unwrap_or_else(IntoResponse::into_response);
    api.context.metrics.count_request("service", response.status().as_u16(), None);
    response
}

async fn forward(caller: Caller, site: &Site, mut request: Request) -> Result<Response, Problem> {
    let (context, mut revoked) = (&caller.context, Box::pin(caller.revoked()));
    let record = caller.authorize(
        with_timeout(context.store.record(&site.id)).await?.filter(|it| it.description.kind == Kind::Service),
    )?;
    if record.status.phase != Phase::Running {
        let status =
            if record.status.phase < Phase::Running { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::GONE };
        let problem = || Problem::new(status, format!("the service is {}", record.status.phase));
        return access::to_page(context, site, request.headers(), request.uri()).ok_or_else(problem);
    }
    let upstream = context.upstreams.of(&record.description);
    let unreachable = |error: DialError| Problem::new(StatusCode::BAD_GATEWAY, error.to_string());
    let jupyter = upstream.jupyter(&context.cluster).await.map_err(unreachable)?;
    // JupyterLab polls for as long as its tab is open. Jupyter itself knows whether anyone is working.
    if jupyter.is_none() || request.method() != Method::GET || access::is_navigation(request.headers()) {
        record_use(context, &upstream);
    }
    let upgrade = request.headers().contains_key(header::UPGRADE).then(|| hyper::upgrade::on(&mut request));
    headers::for_program(request.headers_mut(), site, jupyter.and_then(|jupyter| jupyter.authorization.clone()));
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
    *request.version_mut() = Version::HTTP_11;
    let mut response = tokio::select! {
        biased;
        response = upstream.send(&context.cluster, request) => response.map_err(unreachable)?,
        () = &mut revoked => return Err(super::caller::invalid()),
    };
    let is_upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    headers::for_client(response.headers_mut(), is_upgraded);
    *response.version_mut() = Version::HTTP_11;
    if let Some(client) = upgrade.filter(|_| is_upgraded) {
        let (context, upstream, counts) = (context.clone(), upstream.clone(), jupyter.is_none());
        let tunnel = tunnel(client, hyper::upgrade::on(&mut response), move || {
            if counts {
                record_use(&context, &upstream)
            }
        });
        tokio::spawn(futures::future::select(Box::pin(tunnel), revoked).map(drop));
        return Ok(response.map(|_| Body::empty()));
    }
    // The error aborts the connection, so that a body that is cut short does not look whole.
    let cut = stream::once(revoked).map(|()| Some(Err(axum::Error::new("the token was revoked"))));
    Ok(response.map(|body| {
        let chunks = Body::new(body).into_data_stream().map(Some).chain(stream::iter([None]));
        Body::from_stream(stream::select(chunks, cut).scan((), |(), chunk| std::future::ready(chunk)))
    }))
}

/// Carries a WebSocket, or any other upgraded connection.
async fn tunnel(client: OnUpgrade, program: OnUpgrade, on_input: impl Fn()) {
    let Ok((client, program)) = futures::try_join!(client, program) else { return };
    let mut client = InspectReader::new(TokioIo::new(client), |_| on_input());
    let _ = tokio::io::copy_bidirectional(&mut client, &mut TokioIo::new(program)).await;
}

fn record_use(context: &Arc<Context>, upstream: &Upstream) {
    if context.config.services.idle_timeout.is_some_and(|timeout| upstream.is_use_due(timeout.0.0)) {
        let (context, id) = (context.clone(), upstream.id.clone());
        tokio::spawn(async move { with_timeout(context.store.record_use(&id)).await });
    }
}
