//! Single requests to the API server, each with a timeout. [`crate::retry`] repeats them.
//!
//! kube supplies the kubeconfig, credentials and TLS. Its typed API and its retries are not used: they have no timeouts,
//! drop `Warning` headers, and repeat a POST without the caller's knowledge.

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

/// Why a request has no useful answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(Refusal, Option<Duration>),
    /// A 401. The credentials have been renewed for another attempt.
    #[error("the cluster does not accept the credentials: log in again")]
    Unauthenticated,
    /// No answer, or a broken one. A write may have gone through all the same.
    #[error("{0}")]
    Unreachable(String),
    /// The certificate or the credentials are at fault, so trying again is unlikely to help.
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

/// How long a request may go unanswered.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);

/// Builds a client with new connections and credentials. It blocks while a credential plugin runs.
type BuildClient = Arc<dyn Fn() -> Result<kube::Client, ConnectError> + Send + Sync>;

/// A connection to one cluster.
pub struct Api {
    server: String,
    namespace: String,
    is_namespace_explicit: bool,
    build_client: BuildClient,
    client: Mutex<Arc<kube::Client>>,
    renewal: tokio::sync::Mutex<()>,
    refreshing: credentials::Refreshing,
    has_answered: AtomicBool,
    pub clock: Clock,
}

/// A successful answer whose body is still to be read.
pub struct Answer {
    pub warnings: Vec<String>,
    body: kube::client::Body,
    client: Arc<kube::Client>,
}

/// A whole successful answer.
pub struct Reply {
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

/// serde's message may quote the body, so only the kind of error is passed on.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(json)
        .map_err(|error| Error::Unreachable(format!("the answer is not the API's JSON ({:?} error)", error.classify())))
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
        let ((renewal, refreshing, has_answered), clock) = (Default::default(), Clock::start());
        Ok(Arc::new(Self {
            server,
            namespace,
            is_namespace_explicit,
            build_client,
            client,
            renewal,
            refreshing,
            has_answered,
            clock,
        }))
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of objects that name none.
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

    /// Returns why, once the credentials have expired and the attempts to refresh them are spent.
    pub async fn credentials_are_lost(&self) -> String {
        self.refreshing.given_up().await
    }

    /// Sends a request and reads its answer. `timeout` bounds each silence, not the whole.
    pub async fn call(&self, request: &Request, timeout: Duration) -> Result<Reply, Error> {
        let mut answer = self.open(request, timeout).await?;
        let body = self.read_all(&mut answer, timeout).await?;
        Ok(Reply { warnings: answer.warnings, body })
    }

    /// Sends a request, and returns once the headers of a successful answer are there.
    pub async fn open(&self, request: &Request, timeout: Duration) -> Result<Answer, Error> {
        let client = self.valid_client().await?;
        let response = match tokio::time::timeout(timeout, client.send(request.to_http()?)).await {
            Ok(response) => response.map_err(|error| self.failure(&error))?,
            Err(_) => return Err(self.silence(&client, timeout).await),
        };
        let (parts, body) = response.into_parts();
        let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
        if !matches!(parts.status.as_u16(), 502..=504) {
            self.has_answered.store(true, Ordering::Relaxed);
            self.clock.adjust(header("date"));
        }
        if parts.status != http::StatusCode::UNAUTHORIZED {
            self.refreshing.has_worked();
        }
        let warnings = parts.headers.get_all("warning").iter().filter_map(|value| warning_text(value.as_bytes()));
        let mut answer = Answer { warnings: warnings.collect(), body, client };
        if parts.status.is_success() {
            return Ok(answer);
        }
        let mut refusal = Refusal::new(parts.status.as_u16(), &self.read_all(&mut answer, timeout).await?);
        refusal.warnings = answer.warnings;
        if refusal.code == 401 {
            return Err(self.unauthenticated(&answer.client).await);
        }
        let retry_after = header("retry-after").and_then(|seconds| seconds.parse().ok());
        Err(Error::Refused(refusal, retry_after.map(|seconds: u32| Duration::from_secs(seconds.into()))))
    }

    /// The next piece of an answer's body.
    pub async fn read(&self, answer: &mut Answer, timeout: Duration) -> Result<Option<Bytes>, Error> {
        match tokio::time::timeout(timeout, answer.body.frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => Err(self.failure(&error)),
            Err(_) => Err(self.silence(&answer.client, timeout).await),
        }
    }

    async fn read_all(&self, answer: &mut Answer, timeout: Duration) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(piece) = self.read(answer, timeout).await? {
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }

    async fn valid_client(&self) -> Result<Arc<kube::Client>, Error> {
        self.refreshing.check()?;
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
        let _only_one = self.renewal.lock().await;
        self.refreshing.check()?;
        self.renew(stale).await.map_err(|error| self.refreshing.has_failed(error.to_string()))
    }

    fn failure(&self, error: &kube::Error) -> Error {
        if let Some(error) = credentials::auth_error(error) {
            return self.refreshing.has_failed(credentials::describe(error));
        }
        let root = root_cause(error);
        if root.contains("certificate") { Error::Untrusted(root) } else { Error::Unreachable(root) }
    }

    fn client(&self) -> Arc<kube::Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Where one connection has gone silent, the idle ones beside it most likely have too.
    async fn silence(&self, client: &Arc<kube::Client>, timeout: Duration) -> Error {
        let _only_one = self.renewal.lock().await;
        // A plugin that needs the network fails in an outage too, and the old credentials may outlast that.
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

/// The words of the error that the others only wrap.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// The text in `299 - "text"`.
fn warning_text(header: &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(header);
    let quoted = header.strip_prefix("299 ")?.split_once(" \"")?.1.rsplit_once('"')?.0;
    Some(quoted.replace("\\\"", "\"").replace("\\\\", "\\"))
}
