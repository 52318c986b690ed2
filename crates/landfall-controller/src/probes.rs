//! The controller's health and readiness probes, and its Prometheus metrics.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use landfall_engine::Event;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type ByState = Family<[(&'static str, String); 1], Counter>;

/// Clones share their state.
#[derive(Clone, Debug)]
pub struct Probes(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    registry: Registry,
    is_ready: AtomicBool,
    leader: Gauge,
    transitions: ByState,
    nodes: ByState,
}

impl Default for Probes {
    fn default() -> Self {
        let (leader, transitions, nodes) = (Gauge::default(), ByState::default(), ByState::default());
        let mut registry = Registry::with_prefix("landfall");
        registry.register("controller_leader", "Whether this replica leads", leader.clone());
        registry.register("daemonjob_transitions", "How often a DaemonJob has entered a state", transitions.clone());
        registry.register("daemonjob_node_results", "How many nodes have finished in a state", nodes.clone());
        Self(Arc::new(Shared { registry, is_ready: AtomicBool::new(false), leader, transitions, nodes }))
    }
}

impl Probes {
    /// Counts an event of [`crate::run`].
    pub fn observe(&self, event: &Event) {
        let count = |family: &ByState, state: String| family.get_or_create(&[("state", state)]).inc();
        match event {
            Event::State(report) => drop(count(&self.0.transitions, report.state.to_string())),
            Event::Node(result) => drop(count(&self.0.nodes, result.state.to_string())),
            _ => {}
        }
    }

    /// A standby replica is ready too, or a rollout of the controller could never finish.
    pub(crate) fn set_leader(&self, is_leader: bool) {
        self.0.is_ready.store(true, Ordering::Relaxed);
        self.0.leader.set(i64::from(is_leader));
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        axum::serve(listener, routes.with_state(self)).await
    }
}

async fn readiness(State(probes): State<Probes>) -> impl IntoResponse {
    match probes.0.is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the cluster's DaemonJobs have not been read yet\n"),
    }
}

async fn metrics(State(probes): State<Probes>) -> impl IntoResponse {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &probes.0.registry)
        .map(|()| ([(header::CONTENT_TYPE, OPEN_METRICS)], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
