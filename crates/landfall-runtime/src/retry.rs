//! The retry policy: which failed requests are retried, how soon, and for how long.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::api::{Api, Error, REQUEST_TIMEOUT};
use crate::events::Events;

/// For the first attempts to reach a cluster that has never answered. Together they stay under 10 s.
const FIRST_CONTACT_TIMEOUTS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(6)];
/// An API server that has just started denies requests until it has loaded its RBAC rules.
const WARM_UP: Duration = Duration::from_secs(10);
/// How long writes are retried while a webhook is down: enough for its pod to restart.
pub const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub fn for_requests() -> Self {
        Self { first: Duration::from_millis(100), longest: Duration::from_millis(1600), failures: 0 }
    }

    /// For a loop that starts over from stored state, such as a controller's.
    pub fn for_reconciles() -> Self {
        Self { first: Duration::from_millis(250), longest: Duration::from_secs(10), failures: 0 }
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failure, and returns how long to wait.
    pub fn next_delay(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.first.saturating_mul(2_u32.saturating_pow(self.failures - 1)).min(self.longest)
    }

    /// Like [`Self::next_delay`], but at least the response's `Retry-After`.
    pub fn delay_after(&mut self, error: &Error) -> Duration {
        let retry_after = if let Error::Refused(_, retry_after) = error { *retry_after } else { None };
        self.next_delay().max(retry_after.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Plain,
    /// Goes through admission, and is retried while a webhook is down.
    Admission,
    /// Proxied to a kubelet, so a failure says nothing about the API server's health.
    ToKubelet,
}

/// Retries one operation's requests, and tracks whether the cluster is reachable.
pub struct Retry {
    api: Arc<Api>,
    events: Arc<Events>,
    started: Instant,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    /// The last request's error, until a request gets a response.
    error: Option<String>,
    unreachable_at: Option<Instant>,
    /// When a webhook was first and last seen down. All writes share one timeout, so that many take no longer than one.
    webhook_down: Option<(Instant, Instant)>,
}

impl Retry {
    pub(crate) fn new(api: Arc<Api>, events: Arc<Events>) -> Self {
        Self { api, events, started: Instant::now(), health: Mutex::default() }
    }

    /// Calls `attempt` with a timeout until it succeeds, or fails with an error that is not retried.
    ///
    /// `should_retry` gets each error and the number of earlier failures, and can override the policy.
    pub async fn run<T, Attempt: Future<Output = Result<T, Error>>>(
        &self,
        kind: RequestKind,
        should_retry: impl Fn(&Error, u32) -> Option<bool>,
        attempt: impl Fn(Duration) -> Attempt,
    ) -> Result<T, Error> {
        let (mut backoff, mut timeouts) = (Backoff::for_requests(), 0);
        loop {
            let failures = backoff.failures();
            let timeout = match self.api.has_answered() {
                // Doubles after a timeout, because a webhook may take 30 s.
                true => REQUEST_TIMEOUT * (1 << timeouts.min(2)),
                false => FIRST_CONTACT_TIMEOUTS[failures.min(1) as usize],
            };
            let sent = Instant::now();
            let result = attempt(timeout).await;
            if let Err(error) = &result {
                self.observe(error);
            }
            let retries =
                |error| should_retry(error, failures).unwrap_or_else(|| self.is_retried(kind, error, failures, sent));
            let error = match result.as_ref().err().filter(|error| retries(error)) {
                Some(error) => error.clone(),
                None if kind == RequestKind::ToKubelet => return result,
                None => {
                    if !matches!(result, Err(Error::Unreachable(_) | Error::Untrusted(_))) {
                        self.health().error = None;
                    }
                    return result.map_err(|error| match error {
                        Error::Untrusted(why) => Error::Untrusted(self.unreachable(&why)),
                        other => other,
                    });
                }
            };
            if !self.api.has_answered() && failures > 0 && self.started.elapsed() >= FIRST_CONTACT_TIMEOUTS[0] {
                return Err(Error::Unreachable(self.unreachable(&error.to_string())));
            }
            if kind != RequestKind::ToKubelet && !error.is_webhook_down() {
                if failures == 2 && self.api.has_answered() {
                    self.events.note(format!("requests to the cluster are failing, so Landfall retries: {error}"));
                }
                self.health().error = Some(error.to_string());
            }
            timeouts += u32::from(sent.elapsed() >= timeout);
            tokio::time::sleep(backoff.delay_after(&error)).await;
        }
    }

    /// Records the error of a request that its caller retries itself.
    pub(crate) fn observe(&self, error: &Error) {
        if matches!(error, Error::Unreachable(_)) {
            self.health().unreachable_at = Some(Instant::now());
        }
    }

    /// Whether a 401 or 403 may come from an API server that has just started.
    pub(crate) fn is_warming_up(&self) -> bool {
        self.health().unreachable_at.is_some_and(|time| time.elapsed() < WARM_UP)
    }

    /// Why the cluster is unreachable, if the last request went unanswered.
    pub(crate) fn outage(&self) -> Option<String> {
        let error = self.health().error.clone();
        error.or_else(|| (!self.api.has_answered()).then(|| "no answer".to_owned())).map(|why| self.unreachable(&why))
    }

    pub(crate) fn unreachable(&self, why: &str) -> String {
        format!("cannot reach the cluster at {}: {why}", self.api.server())
    }

    fn is_retried(&self, kind: RequestKind, error: &Error, failures: u32, sent: Instant) -> bool {
        match error {
            Error::Unreachable(_) => true,
            Error::Untrusted(_) => false,
            Error::Unauthenticated => failures == 0 || self.is_warming_up(),
            _ if error.is_webhook_down() => kind == RequestKind::Admission && self.waits_for_webhook(error, sent),
            Error::Refused(refusal, _) => {
                refusal.is_transient() || refusal.is_forbidden_by_rbac() && self.is_warming_up()
            }
        }
    }

    fn waits_for_webhook(&self, error: &Error, sent: Instant) -> bool {
        let (now, mut health) = (Instant::now(), self.health());
        let ongoing = health.webhook_down.filter(|(_, last)| sent - *last < WEBHOOK_TIMEOUT).map(|(since, _)| since);
        let (since, _) = *health.webhook_down.insert((ongoing.unwrap_or(now), now));
        if ongoing.is_none() {
            let seconds = WEBHOOK_TIMEOUT.as_secs();
            self.events.announce(format!("a webhook is down, so Landfall retries for {seconds} s: {error}"));
        }
        now - since < WEBHOOK_TIMEOUT
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
