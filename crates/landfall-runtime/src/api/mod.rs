//! Single requests to the API server, each with a timeout. [`crate::retry`] retries them.
//!
//! kube supplies the kubeconfig, credentials and TLS. Its typed API and its retries are not used: they have no
//! timeouts, drop `Warning` headers, and repeat a POST without the caller's knowledge.

mod clock;
mod connection;
mod credentials;
mod list;
mod request;
mod socket;
mod transport;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use landfall_core::check::Refusal;
use landfall_core::object::Object;
use serde::Deserialize;

pub use self::clock::{Clock, Stopwatch};
pub use self::connection::{ConnectError, Connection, is_loopback};
pub use self::list::{Listing, list};
pub use self::request::Request;
pub use self::socket::{Frame, Incoming, Outgoing};
pub use self::transport::install_tls_provider;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(Refusal, Option<Duration>),
    /// A 401. The credentials have been refreshed for the next attempt.
    #[error("the cluster does not accept the credentials: log in again")]
    Unauthenticated,
    /// No response, or a broken one. A write may still have succeeded.
    #[error("{0}")]
    Unreachable(String),
    /// A problem with the certificate or the credentials, so a retry is unlikely to help.
    #[error("{0}")]
    Untrusted(String),
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.code)
    }

    /// Whether an admission or conversion webhook could not be reached.
    pub fn is_webhook_down(&self) -> bool {
        self.refusal().is_some_and(Refusal::is_webhook_down)
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal, _) = self { Some(refusal) } else { None }
    }
}

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);

/// Builds a client with new connections and credentials. It blocks while a credential plugin runs.
type BuildClient = Arc<dyn Fn() -> Result<kube::Client, ConnectError> + Send + Sync>;

pub struct Api {
    server: String,
    namespace: String,
    is_namespace_explicit: bool,
    build_client: BuildClient,
    client: Mutex<Arc<kube::Client>>,
    renewal: tokio::sync::Mutex<()>,
    refresh_state: credentials::RefreshState,
    has_answered: AtomicBool,
    pub clock: Clock,
}

/// A successful response whose body is still to be read.
pub struct Response {
    pub(crate) content_type: Option<http::HeaderValue>,
    pub warnings: Vec<String>,
    body: kube::client::Body,
    client: Arc<kube::Client>,
}

/// A successful response with its whole body.
pub struct Reply {
    pub(crate) content_type: Option<http::HeaderValue>,
    pub warnings: Vec<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        parse(&self.body)
    }

    pub fn object(&self) -> Result<Object, Error> {
        self.parse()
    }
}

/// serde's message may quote the body, so only the error's category is reported.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| {
        Error::Unreachable(format!("the response is not valid Kubernetes JSON ({:?} error)", error.classify()))
    })
}

impl Api {
    /// Reads the kubeconfig and gets credentials. It makes no request.
    pub async fn connect(connection: &Connection) -> Result<Arc<Self>, ConnectError> {
        let config = connection.config().await?;
        let (url, namespace) = (&config.cluster_url, config.default_namespace.clone());
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}://{}{port}", url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default());
        Self::new(server, namespace, connection.namespace.is_some(), move || connection::build_client(config.clone()))
            .await
    }

    pub(crate) async fn new(
        server: String,
        namespace: String,
        is_namespace_explicit: bool,
        build_client: impl Fn() -> Result<kube::Client, ConnectError> + Send + Sync + 'static,
    ) -> Result<Arc<Self>, ConnectError> {
        let build_client: BuildClient = Arc::new(build_client);
        let client = Arc::new(build(build_client.clone()).await?).into();
        Ok(Arc::new(Self {
            server,
            namespace,
            is_namespace_explicit,
            build_client,
            client,
            renewal: Default::default(),
            refresh_state: Default::default(),
            has_answered: AtomicBool::new(false),
            clock: Clock::start(),
        }))
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The default namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The namespace, if the user has named it, as with `-n`.
    pub fn explicit_namespace(&self) -> Option<&str> {
        self.is_namespace_explicit.then_some(&self.namespace)
    }

    /// Whether the API server itself, and not just a proxy in front of it, has ever answered.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Waits until the credentials have expired and all attempts to refresh them have failed, and returns the error.
    pub async fn credentials_expired(&self) -> String {
        self.refresh_state.given_up().await
    }

    /// `timeout` is an idle timeout: it applies to each read, not to the whole request.
    pub async fn call(&self, request: &Request, timeout: Duration) -> Result<Reply, Error> {
        let mut response = self.open(request, timeout).await?;
        let body = self.read_all(&mut response, timeout).await?;
        Ok(Reply { content_type: response.content_type, warnings: response.warnings, body })
    }

    /// Returns as soon as the headers of a successful response have arrived.
    pub async fn open(&self, request: &Request, timeout: Duration) -> Result<Response, Error> {
        let client = self.valid_client().await?;
        let response = match tokio::time::timeout(timeout, client.send(request.to_http()?)).await {
            Ok(response) => response.map_err(|error| self.classify(&error))?,
            Err(_) => return Err(self.on_timeout(&client, timeout).await),
        };
        let (parts, body) = response.into_parts();
        let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
        if !matches!(parts.status.as_u16(), 502..=504) {
            self.has_answered.store(true, Ordering::Relaxed);
            self.clock.adjust(header("date"));
        }
        if parts.status != http::StatusCode::UNAUTHORIZED {
            self.refresh_state.record_success();
        }
        let warnings = parts.headers.get_all("warning").iter().filter_map(|value| warning_text(value.as_bytes()));
        let content_type = parts.headers.get("content-type").cloned();
        let mut response = Response { content_type, warnings: warnings.collect(), body, client };
        if parts.status.is_success() {
            return Ok(response);
        }
        let mut refusal = Refusal::new(parts.status.as_u16(), &self.read_all(&mut response, timeout).await?);
        refusal.warnings = response.warnings;
        if refusal.code == 401 {
            return Err(self.unauthenticated(&response.client).await);
        }
        let retry_after = header("retry-after").and_then(|seconds| seconds.parse().ok());
        Err(Error::Refused(refusal, retry_after.map(|seconds: u32| Duration::from_secs(seconds.into()))))
    }

    /// The next chunk of the body.
    pub async fn read(&self, response: &mut Response, timeout: Duration) -> Result<Option<Bytes>, Error> {
        match tokio::time::timeout(timeout, response.body.frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => Err(self.classify(&error)),
            Err(_) => Err(self.on_timeout(&response.client, timeout).await),
        }
    }

    async fn read_all(&self, response: &mut Response, timeout: Duration) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.read(response, timeout).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn valid_client(&self) -> Result<Arc<kube::Client>, Error> {
        self.refresh_state.check()?;
        let client = self.client();
        if client.valid_until().is_some_and(|until| until <= jiff::Timestamp::now()) {
            self.refresh(&client).await?;
        }
        Ok(self.client())
    }

    async fn unauthenticated(&self, client: &Arc<kube::Client>) -> Error {
        self.refresh(client).await.err().unwrap_or(Error::Unauthenticated)
    }

    async fn refresh(&self, stale: &Arc<kube::Client>) -> Result<(), Error> {
        let _guard = self.renewal.lock().await;
        self.refresh_state.check()?;
        self.renew(stale).await.map_err(|error| self.refresh_state.record_failure(error.to_string()))
    }

    fn classify(&self, error: &kube::Error) -> Error {
        if let Some(error) = credentials::auth_error(error) {
            return self.refresh_state.record_failure(credentials::describe(error));
        }
        let root = root_cause(error);
        if root.contains("certificate") { Error::Untrusted(root) } else { Error::Unreachable(root) }
    }

    fn client(&self) -> Arc<kube::Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Replaces the client: if one connection has stalled, the idle ones in its pool most likely have too.
    async fn on_timeout(&self, client: &Arc<kube::Client>, timeout: Duration) -> Error {
        let _guard = self.renewal.lock().await;
        // A credential plugin that needs the network also fails in an outage, and the old credentials may still work.
        let _ = self.renew(client).await;
        Error::Unreachable(format!("no answer for {} s", timeout.as_secs()))
    }

    /// Replaces `stale` by a client with new connections and new credentials, unless another request already has.
    async fn renew(&self, stale: &Arc<kube::Client>) -> Result<(), ConnectError> {
        if Arc::ptr_eq(stale, &self.client()) {
            let client = build(self.build_client.clone()).await?;
            *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(client);
        }
        Ok(())
    }
}

async fn build(build_client: BuildClient) -> Result<kube::Client, ConnectError> {
    let built = tokio::task::spawn_blocking(move || build_client()).await;
    built.map_err(|error| ConnectError::Unavailable(error.to_string()))?
}

/// The message of the innermost error.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// The text in `299 - "text"`.
fn warning_text(header: &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(header);
    let quoted = header.strip_prefix("299 ")?.split_once(" \"")?.1.rsplit_once('"')?.0;
    Some(quoted.replace("\\\"", "\"").replace("\\\\", "\\"))
}
