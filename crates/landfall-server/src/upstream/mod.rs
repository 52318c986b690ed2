//! HTTP to the programs of running services, over connections that are kept open.

mod jupyter;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub(crate) use self::jupyter::Jupyter;
use crate::cluster::{Cluster, DialError};
use crate::record::Description;

const KEPT_FOR: Duration = Duration::from_secs(120);
const MAX_KEPT_CONNECTIONS: usize = 16;

/// Each with when it was last asked for.
#[derive(Default)]
pub(crate) struct Upstreams(Mutex<HashMap<String, (Arc<Upstream>, Instant)>>);

#[derive(Default)]
pub(crate) struct Upstream {
    pub(crate) id: String,
    namespace: String,
    connections: Mutex<Vec<SendRequest<Body>>>,
    jupyter: OnceCell<Option<Jupyter>>,
    use_recorded: Mutex<Option<Instant>>,
}

/// A use is stored at most this often.
pub(crate) fn use_interval(idle_timeout: Duration) -> Duration {
    (idle_timeout / 10).min(Duration::from_secs(30))
}

impl Upstreams {
    pub(crate) fn of(&self, Description { id, namespace, .. }: &Description) -> Arc<Upstream> {
        let new = || {
            (Arc::new(Upstream { id: id.clone(), namespace: namespace.clone(), ..Upstream::default() }), Instant::now())
        };
        let mut all = lock(&self.0);
        let (upstream, asked) = all.entry(id.clone()).or_insert_with(new);
        *asked = Instant::now();
        upstream.clone()
    }

    pub(crate) fn close_unused(&self) {
        lock(&self.0).retain(|_, (_, asked)| asked.elapsed() < KEPT_FOR);
    }
}

impl Upstream {
    pub(crate) async fn send(
        &self,
        cluster: &Cluster,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, DialError> {
        // A program may close a kept connection at any moment, so only what can be repeated takes one.
        let can_repeat = request.method().is_idempotent() && request.body().is_end_stream();
        if can_repeat && let Some(mut kept) = self.take_connection() {
            let (head, _) = request.into_parts();
            if let Ok(response) = kept.send_request(Request::from_parts(head.clone(), Body::empty())).await {
                self.keep(kept);
                return Ok(response);
            }
            request = Request::from_parts(head, Body::empty());
        }
        let stream = TokioIo::new(cluster.dial(&self.namespace, &self.id).await?);
        let (mut sender, connection) = http1::handshake(stream).await.map_err(|_| DialError::NoAnswer)?;
        tokio::spawn(connection.with_upgrades());
        let response = sender.send_request(request).await.map_err(|_| DialError::NoAnswer)?;
        self.keep(sender);
        Ok(response)
    }

    /// Whether it is time to store a use again.
    pub(crate) fn is_use_due(&self, idle_timeout: Duration) -> bool {
        let mut recorded = lock(&self.use_recorded);
        let is_due = recorded.is_none_or(|time| time.elapsed() >= use_interval(idle_timeout));
        *recorded = if is_due { Some(Instant::now()) } else { *recorded };
        is_due
    }

    fn take_connection(&self) -> Option<SendRequest<Body>> {
        let mut connections = lock(&self.connections);
        let index = connections.iter().rposition(SendRequest::is_ready)?;
        Some(connections.remove(index))
    }

    /// It is ready again once its response has been read.
    fn keep(&self, connection: SendRequest<Body>) {
        let mut connections = lock(&self.connections);
        connections.retain(|kept| !kept.is_closed());
        if connections.len() < MAX_KEPT_CONNECTIONS {
            connections.push(connection);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
