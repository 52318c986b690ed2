//! The one retry policy: which failures of a read or a write are tried again, how soon, and for how long.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::api::{Api, Error, REQUEST_TIMEOUT};
use crate::events::Events;

/// The timeouts of the first attempts at a cluster that has never answered. Together they stay under 10 s.
const FIRST_CONTACT: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(6)];
/// An API server that has just started denies what it will allow once it has loaded its RBAC rules.
const WARM_UP: Duration = Duration::from_secs(10);
/// How long writes wait for a webhook that is down. It is enough for the webhook's pod to restart.
pub const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(30);

/// Exponential back-off.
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

    /// As [`Self::next_delay`], and at least what `Retry-After` asks for.
    pub fn delay_after(&mut self, error: &Error) -> Duration {
        let retry_after = if let Error::Refused(_, retry_after) = error { *retry_after } else { None };
        self.next_delay().max(retry_after.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Plain,
    /// It passes admission, and waits for a webhook that is down.
    Admitted,
    /// The API server passes it on to a kubelet, so its failure says nothing of the cluster's health.
    ToKubelet,
}

/// Retries the requests of one operation, and knows how the cluster has been answering them.
pub struct Retry {
    api: Arc<Api>,
    events: Arc<Events>,
    started: Instant,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    /// What the last request failed with, unless one has been answered since.
    error: Option<String>,
    unreachable_at: Option<Instant>,
    /// When a webhook was first and last found down. All writes share the wait, so that many take no longer than one.
    webhook_down: Option<(Instant, Instant)>,
}

impl Retry {
    pub(crate) fn new(api: Arc<Api>, events: Arc<Events>) -> Self {
        Self { api, events, started: Instant::now(), health: Mutex::default() }
    }

    /// Repeats `attempt`, which gets its timeout, until its result is worth keeping.
    ///
    /// `exception` gets each error and the number of failures before it, and may say whether to try again.
    pub async fn run<T, Attempt: Future<Output = Result<T, Error>>>(
        &self,
        kind: RequestKind,
        exception: impl Fn(&Error, u32) -> Option<bool>,
        attempt: impl Fn(Duration) -> Attempt,
    ) -> Result<T, Error> {
        let (mut backoff, mut timeouts) = (Backoff::for_requests(), 0);
        loop {
            let failures = backoff.failures();
            let timeout = match self.api.has_answered() {
                // It grows, since a webhook may take 30 s.
                true => REQUEST_TIMEOUT * (1 << timeouts.min(2)),
                false => FIRST_CONTACT[failures.min(1) as usize],
            };
            let sent = Instant::now();
            let result = attempt(timeout).await;
            result.as_ref().err().into_iter().for_each(|error| self.observe(error));
            let retries = |error| exception(error, failures).unwrap_or_else(|| self.is_retried(kind, error, failures));
            let error = match result.as_ref().err().filter(|error| retries(error)) {
                Some(error) => error.clone(),
                None if kind == RequestKind::ToKubelet => return result,
                None => {
                    self.health().error = None;
                    return result.map_err(|error| match error {
                        Error::Untrusted(why) => Error::Untrusted(self.unreachable(&why)),
                        other => other,
                    });
                }
            };
            if !self.api.has_answered() && failures > 0 && self.started.elapsed() >= FIRST_CONTACT[0] {
                return Err(Error::Unreachable(self.unreachable(&error.to_string())));
            }
            if kind != RequestKind::ToKubelet && !error.is_webhook_down() {
                if failures == 2 && self.api.has_answered() {
                    self.events
                        .note(format!("the cluster is not answering properly, so Landfall keeps trying: {error}"));
                }
                self.health().error = Some(error.to_string());
            }
            timeouts += u32::from(sent.elapsed() >= timeout);
            tokio::time::sleep(backoff.delay_after(&error)).await;
        }
    }

    /// Takes in the error of a request that its caller repeats itself.
    pub(crate) fn observe(&self, error: &Error) {
        if matches!(error, Error::Unreachable(_)) {
            self.health().unreachable_at = Some(Instant::now());
        }
    }

    /// Whether a refusal may be that of an API server which has just started.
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

    fn is_retried(&self, kind: RequestKind, error: &Error, failures: u32) -> bool {
        match error {
            Error::Unreachable(_) => true,
            Error::Untrusted(_) => false,
            Error::Unauthenticated => failures == 0 || self.is_warming_up(),
            _ if error.is_webhook_down() => kind == RequestKind::Admitted && self.waits_for_webhook(error),
            Error::Refused(refusal, _) => {
                refusal.is_transient() || refusal.is_forbidden_by_rbac() && self.is_warming_up()
            }
        }
    }

    fn waits_for_webhook(&self, error: &Error) -> bool {
        let (now, mut health) = (Instant::now(), self.health());
        let ongoing = health.webhook_down.filter(|(_, last)| now - *last < WEBHOOK_TIMEOUT).map(|(since, _)| since);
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
