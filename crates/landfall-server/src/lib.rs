//! `landfall serve`: an HTTP API and a web page. Each workload's status, causes and log outlive its pod.
//!
//! ```text
//! api ─▶ launch: a request becomes objects ─▶ store ◀─▶ work: the queue, and a worker for each workload ─▶ cluster
//!  ▲                                            │
//!  └────────────────── notifier ◀───────────────┘
//! ```
//!
//! A request for a service's host goes through `api/proxy` and `upstream` to its pod. Users' files are in `storage`.
//!
//! The store is the only other state. After any error a worker restarts from it, as it does after a crash.
//!
//! This crate is internal to the `landfall serve` and `landfall token` commands, and has no stable API.

mod api;
mod cluster;
mod config;
mod identifiers;
mod installation;
mod launch;
mod metrics;
mod notifier;
mod oidc;
mod record;
mod storage;
mod store;
mod tokens;
mod upstream;
mod validation;
mod work;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use landfall_engine::{Event, Fault};
use landfall_runtime::api::{Api, install_tls_provider};
use landfall_runtime::operation;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
pub use self::config::Config;
pub use self::installation::Installation;
use self::metrics::Metrics;
use self::notifier::Notifier;
use self::storage::Storage;
use self::store::Store;
pub use self::store::{Database, OpenError, Token};
pub use self::tokens::{Tokens, hash_of, new_secret};
use self::upstream::Upstreams;

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Server {
    store: Store,
    config: Config,
    storage: Result<Storage, String>,
    dials_pods: bool,
}

struct Context {
    store: Store,
    /// Or why there is none, in which case only jobs with files are refused.
    storage: Result<Storage, String>,
    upstreams: Upstreams,
    /// The one that the server listens on.
    port: u16,
    config: Config,
    cluster: Cluster,
    notifier: Notifier,
    metrics: Metrics,
    /// The namespace of workloads, unless each user has their own.
    namespace: String,
    /// The id of this process among those that share the database.
    replica: String,
    shutdown: CancellationToken,
}

impl Server {
    /// Opens the database and migrates it.
    pub async fn open(database: &Database, config: Config) -> Result<Self, OpenError> {
        install_tls_provider();
        let (store, storage) = (Store::open_to_serve(database).await?, Storage::open(&config, database));
        match storage {
            Err(why) if config.files.storage.is_some() => {
                Err(Fault::new(format!("files.storage cannot be used: {why}")).into())
            }
            storage => Ok(Self { store, config, storage, dials_pods: false }),
        }
    }

    /// Connects to services at their pods' IPs, rather than through the API server.
    #[must_use]
    pub fn dial_pods(self, dials_pods: bool) -> Self {
        Self { dials_pods, ..self }
    }

    pub async fn can_anyone_sign_in(&self) -> Result<bool, OpenError> {
        Ok(self.config.oidc.is_some() || !self.store.tokens(None).await?.is_empty())
    }

    /// Serves until `stop`, and leaves the workloads running. Fails early without permission to watch Jobs.
    pub async fn run(self, api: &Arc<Api>, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Fault> {
        let (session, events) = operation::open(api);
        let cluster = Cluster::new(session, self.config.policy().into(), self.dials_pods);
        if let Err(error) = &self.storage {
            tracing::warn!(error, "jobs with files are refused until files.storage is set");
        }
        if self.config.url.is_some() && self.config.services.url.is_none() {
            tracing::warn!("services are under .localhost, on their user's own machine, until services.url is set");
        }
        let context = Arc::new(Context {
            store: self.store,
            storage: self.storage,
            upstreams: Upstreams::default(),
            port: listener.local_addr().map_or(0, |address| address.port()),
            config: self.config,
            cluster,
            notifier: Notifier::default(),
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
            never = work::clean_up_database(&context) => match never {},
            never = work::clean_up_storage(context.clone()) => match never {},
            never = context.notifier.run(&context.store) => match never {},
        };
        context.shutdown.cancel();
        // Best effort: a replica that stops sending heartbeats loses its leases anyway.
        let draining = async { tokio::join!(context.store.deregister(&context.replica), serving) };
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, draining).await;
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, context.store.close()).await;
        result
    }
}

async fn log_note(event: Event) {
    if let Event::Note { message, .. } = event {
        tracing::warn!(note = message, "a warning about the cluster");
    }
}
