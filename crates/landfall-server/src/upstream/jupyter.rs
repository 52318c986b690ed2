//! What is particular to Jupyter: its token, and its kernels.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderValue, Request, header};
use jiff::Timestamp;
use serde_json::Value;

use super::Upstream;
use crate::cluster::{Cluster, DialError};
use crate::record;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 1 << 20;

pub(crate) struct Jupyter {
    /// Presented for the user, who has signed in already.
    pub(crate) authorization: Option<HeaderValue>,
}

impl Upstream {
    /// Asks the program once whether it is Jupyter. Another would reject an `Authorization` header that it does not know.
    pub(crate) async fn jupyter(&self, cluster: &Cluster) -> Result<Option<&Jupyter>, DialError> {
        let ask = async || {
            if !self.ask_tornado(cluster, "/api", None).await?.is_some_and(|answer| answer["version"].is_string()) {
                return Ok(None);
            }
            let token = cluster.jupyter_token(&self.namespace, &self.id).await?;
            Ok(Some(Jupyter { authorization: token.and_then(|token| format!("token {token}").parse().ok()) }))
        };
        self.jupyter.get_or_try_init(ask).await.map(Option::as_ref)
    }

    /// Now if a kernel is busy, and else the last activity in a kernel, a terminal or a file. `None` if it does not say.
    pub(crate) async fn last_activity(&self, cluster: &Cluster, jupyter: &Jupyter) -> Option<Timestamp> {
        let ask = async |path| self.ask_tornado(cluster, path, jupyter.authorization.clone()).await.ok().flatten();
        let kernels = ask("/api/kernels?no_track_activity=1").await?;
        if kernels.as_array()?.iter().any(|kernel| kernel["execution_state"] == "busy") {
            return Some(record::now());
        }
        ask("/api/status").await?["last_activity"].as_str()?.parse().ok()
    }

    /// The JSON that it answers, if it is served by Tornado, as Jupyter is.
    async fn ask_tornado(
        &self,
        cluster: &Cluster,
        path: &str,
        authorization: Option<HeaderValue>,
    ) -> Result<Option<Value>, DialError> {
        let mut request = Request::get(path)
            .header(header::HOST, "localhost")
            .body(Body::empty())
            .map_err(|_| DialError::NoAnswer)?;
        request.headers_mut().extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        let ask = async {
            let (head, body) = self.send(cluster, request).await?.into_parts();
            let is_tornado =
                head.headers.get(header::SERVER).is_some_and(|name| name.as_bytes().starts_with(b"Tornado"));
            if !is_tornado {
                return Ok(None);
            }
            let body = axum::body::to_bytes(Body::new(body), MAX_BODY_BYTES).await;
            Ok(body.ok().and_then(|body| serde_json::from_slice(&body).ok()))
        };
        tokio::time::timeout(TIMEOUT, ask).await.map_err(|_| DialError::TooSlow)?
    }
}
