//! The limits on the request rate and on open streams. Each replica enforces them on its own.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use prometheus_client::metrics::gauge::Gauge;

use super::problem::Problem;
use crate::Context;

/// How many seconds' worth of requests may arrive at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);

/// Whose rate a request counts against. A script with an expired token must not keep others from signing in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum RateKey {
    User(String),
    InvalidToken,
    SignIn,
    Ticket,
}

pub(super) struct Quotas {
    rate: DefaultKeyedRateLimiter<RateKey>,
    per_second: NonZeroU32,
    streams: Mutex<HashMap<String, u32>>,
    open: Gauge,
    max_streams: (u32, u32),
}

/// Counts as one open stream until it is dropped.
pub(super) struct StreamPermit {
    quotas: Arc<Quotas>,
    user: String,
}

impl Quotas {
    pub(super) fn new(context: &Context) -> Self {
        let (limits, per_second) = (&context.config.limits, context.config.limits.requests_per_second);
        Self {
            rate: RateLimiter::keyed(
                Quota::per_second(per_second).allow_burst(per_second.saturating_mul(BURST_SECONDS)),
            ),
            per_second,
            streams: Mutex::default(),
            open: context.metrics.streams.clone(),
            max_streams: (limits.streams_per_user.get(), limits.streams.get()),
        }
    }

    pub(super) fn count_request(&self, key: &RateKey) -> Result<(), Problem> {
        let refusal = |_| too_many(format!("the limit is {} requests a second", self.per_second));
        self.rate.check_key(key).map_err(refusal)
    }

    pub(super) fn acquire_stream(self: &Arc<Self>, user: &str) -> Result<StreamPermit, Problem> {
        let (mut streams, (each, all)) = (self.streams(), self.max_streams);
        let own = streams.entry(user.to_owned()).or_default();
        if *own >= each || self.open.get() >= i64::from(all) {
            return Err(too_many(format!("the limit is {each} open streams and waits for a user, and {all} in all")));
        }
        *own += 1;
        self.open.inc();
        Ok(StreamPermit { quotas: self.clone(), user: user.to_owned() })
    }

    fn streams(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        self.quotas.streams().get_mut(&self.user).into_iter().for_each(|own| *own -= 1);
        self.quotas.open.dec();
    }
}

fn too_many(detail: String) -> Problem {
    Problem::new(StatusCode::TOO_MANY_REQUESTS, detail)
}
