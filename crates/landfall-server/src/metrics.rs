//! Prometheus metrics. No label names a user or a workload.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::record::Phase;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Histogram,
    ended: Family<Labels<1>, Counter>,
    pub(crate) queued: Gauge,
    pub(crate) active: Gauge,
    pub(crate) owned: Gauge,
    pub(crate) streams: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let (requests, ended) = (Family::default(), Family::default());
        let seconds = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let [queued, active, owned, streams]: [Gauge; 4] = Default::default();
        let mut registry = Registry::with_prefix("landfall");
        registry.register("http_requests", "Requests by route and status", requests.clone());
        registry.register("http_request_seconds", "Time to the response headers, except waits", seconds.clone());
        registry.register("http_streams", "Open streams and waits on this replica", streams.clone());
        registry.register("workloads_queued", "Workloads in the queue", queued.clone());
        registry.register("workloads_active", "Workloads that start, run or stop", active.clone());
        registry.register("workloads_tended", "Workloads that this replica follows or removes", owned.clone());
        registry.register("workloads_ended", "Workloads that this replica has seen end, by phase", ended.clone());
        Self { registry, requests, seconds, ended, queued, active, owned, streams }
    }
}

impl Metrics {
    pub(crate) fn count_request(&self, route: &str, status: u16, time: Option<Duration>) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_string())]).inc();
        time.into_iter().for_each(|time| self.seconds.observe(time.as_secs_f64()));
    }

    pub(crate) fn count_ending(&self, phase: Phase) {
        self.ended.get_or_create(&[("phase", phase.to_string())]).inc();
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
