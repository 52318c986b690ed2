//! The cluster's time.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use landfall_core::duration;
use tokio::time::Instant;

/// A monotonic clock that is set by the API server's, because the judge compares it with timestamps in objects.
pub struct Clock {
    origin: (Instant, Timestamp),
    skew: OnceLock<SignedDuration>,
}

impl Clock {
    pub(super) fn start() -> Self {
        Self { origin: (Instant::now(), Timestamp::now()), skew: OnceLock::new() }
    }

    /// Sets the skew once, to the smallest value that agrees with a `Date` header, which has only whole seconds.
    pub(super) fn adjust(&self, date: Option<&str>) {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(date) =
            date.filter(|_| self.skew.get().is_none()).and_then(|date| parser.parse_timestamp(date).ok())
        {
            let now = self.now();
            let latest = duration::after(date, Duration::from_millis(1100));
            let _ = self.skew.set(now.clamp(date, latest).duration_since(now));
        }
    }

    pub fn now(&self) -> Timestamp {
        let local = duration::after(self.origin.1, self.origin.0.elapsed());
        local.checked_add(self.skew()).unwrap_or(local)
    }

    /// Converts a cluster timestamp to this machine's clock.
    pub fn to_local(&self, time: Timestamp) -> Timestamp {
        time.checked_sub(self.skew()).unwrap_or(time)
    }

    /// Never returns if `time` is `None`.
    pub async fn sleep_until(&self, time: Option<Timestamp>) {
        match time {
            Some(time) => tokio::time::sleep(duration::between(self.now(), time)).await,
            None => std::future::pending().await,
        }
    }

    fn skew(&self) -> SignedDuration {
        self.skew.get().copied().unwrap_or_default()
    }
}

/// Uses both clocks: the monotonic one stops while a laptop sleeps, and the wall clock can be set back.
#[derive(Clone, Copy)]
pub struct Stopwatch(Instant, SystemTime);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}
