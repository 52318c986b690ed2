//! `landfall serve`: an API and a page where each workload has a true status, a cause and a log that outlive its pod.
//!
//! ```text
//! api ─▶ launch: a request becomes objects ─▶ store ◀─▶ work: the queue, and a worker for each workload ─▶ cluster
//!  ▲                                            │
//!  └──────────────────── news ◀─────────────────┘
//! ```
//!
//! The store is the only state. A worker that meets any trouble starts again from it, as it does after a crash.
//!
//! This crate is the inside of the `landfall serve` and `landfall token` commands, and changes with them.

mod api;
mod cluster;
mod config;
mod form;
mod identifiers;
mod installation;
mod launch;
mod metrics;
mod news;
mod record;
mod store;
mod tokens;
mod work;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use landfall_engine::{Event, Fault};
use landfall_runtime::api::Api;
use landfall_runtime::operation;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
pub use self::config::Config;
pub use self::installation::Installation;
use self::metrics::Metrics;
use self::news::Newsroom;
use self::store::Store;
pub use self::store::{Database, OpenError, Token};
pub use self::tokens::Tokens;

/// How long the requests that are under way get at a shutdown.
const PARTING_TIME: Duration = Duration::from_secs(5);

/// A server whose database is open.
#[derive(Debug)]
pub struct Server {
    store: Store,
    config: Config,
}

/// What the parts of a running server share.
struct Context {
    store: Store,
    config: Config,
    cluster: Cluster,
    news: Newsroom,
    metrics: Metrics,
    /// Where workloads go, unless each user has a namespace.
    namespace: String,
    /// This process, among those that share the database.
    replica: String,
    shutdown: CancellationToken,
}

impl Server {
    /// Opens the database, and brings it to this release's format.
    pub async fn open(database: &Database, config: Config) -> Result<Self, OpenError> {
        Ok(Self { store: Store::open_to_serve(database).await?, config })
    }

    /// Whether anyone can sign in.
    pub async fn has_tokens(&self) -> Result<bool, OpenError> {
        Ok(!self.store.tokens(None).await?.is_empty())
    }

    /// Serves until `stop`, and leaves the workloads running. It ends sooner if it lacks the right to follow Jobs.
    pub async fn run(self, api: &Arc<Api>, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Fault> {
        let (session, events) = operation::open(api);
        let cluster = Cluster::new(session, self.config.policy().into());
        let context = Arc::new(Context {
            store: self.store,
            config: self.config,
            cluster,
            news: Newsroom::default(),
            metrics: Metrics::default(),
            namespace: api.namespace().to_owned(),
            replica: identifiers::random(8).map_err(|error| Fault::new(error.to_string()))?,
            shutdown: CancellationToken::new(),
        });
        let serving = tokio::spawn(api::serve(context.clone(), listener));
        let result = tokio::select! {
            () = stop => Ok(()),
            Err(stop) = context.cluster.watch_health() => {
                Err(Fault::new(stop.to_string()).with_hint("landfall serve manifests shows the permissions"))
            }
            () = events.for_each(log_note) => Ok(()),
            never = work::dispatch(&context) => match never {},
            never = work::keep_house(&context) => match never {},
            never = context.news.gather(&context.store) => match never {},
        };
        context.shutdown.cancel();
        // Whatever is left undone here is made up for: a replica that falls silent loses its duties.
        let _ =
            tokio::time::timeout(PARTING_TIME, async { tokio::join!(context.store.resign(&context.replica), serving) })
                .await;
        let _ = tokio::time::timeout(PARTING_TIME, context.store.close()).await;
        result
    }
}

async fn log_note(event: Event) {
    if let Event::Note { message, .. } = event {
        tracing::warn!(note = message, "the cluster needs attention");
    }
}
