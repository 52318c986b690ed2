//! One operation's lifetime: its work runs until it ends, times out, is interrupted or loses its lease.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::fault::{Fault, Faults};
use landfall_core::release::Outcome;
use landfall_core::status::{Outlook, rejection};
use landfall_core::track::Report;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::api::{Api, Error};
use crate::client::Client;
use crate::event::Verdict;
use crate::events::Events;
use crate::masking::SecretRefs;

/// Why an operation did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// Nothing has been written.
    #[error("{0}")]
    Refused(Faults),
    #[error("it failed")]
    Failed,
    #[error("it timed out")]
    TimedOut,
    #[error("{0}")]
    Unknown(String),
    #[error("it was interrupted")]
    Interrupted,
    /// Holds the name of the lease's new holder.
    #[error("{0} has taken the release over, so this operation stopped writing")]
    LeaseLost(String),
}

impl From<Faults> for Stop {
    fn from(faults: Faults) -> Self {
        Self::Refused(faults)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault.into())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Unknown(match error {
            Error::Refused(refusal, _) => format!("the cluster cannot be read: {refusal}"),
            other => other.to_string(),
        })
    }
}

/// A handle that interrupts an operation from any task or thread.
#[derive(Clone, Debug)]
pub struct Interrupter {
    first: CancellationToken,
    second: CancellationToken,
}

impl Interrupter {
    /// Makes the operation stop writing and waiting. Its verdict lists what was written; nothing is rolled back.
    ///
    /// A run stops its command and gives it its grace period, which a second call cuts short.
    pub fn interrupt(&self) {
        if self.first.is_cancelled() { self.second.cancel() } else { self.first.cancel() }
    }
}

pub struct Session {
    pub api: Arc<Api>,
    pub client: Client,
    pub events: Arc<Events>,
    pub id: String,
    pub(crate) interrupter: Interrupter,
    started: Instant,
    deadlines: Mutex<Deadlines>,
}

#[derive(Default)]
struct Deadlines {
    end: Option<Instant>,
    /// The deadline for the workloads to start, and a token that cancels it.
    start: Option<(Instant, CancellationToken)>,
}

pub fn random_id() -> String {
    format!("{:016x}", random())
}

/// Seeded by the operating system, so that processes that start together still differ.
pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(Timestamp::now())
}

impl Session {
    pub(crate) fn new(api: Arc<Api>, events: Events) -> Self {
        let (events, (first, second)) = (Arc::new(events), Default::default());
        let (client, interrupter) = (Client::new(api.clone(), events.clone()), Interrupter { first, second });
        Self { api, client, events, id: random_id(), interrupter, started: Instant::now(), deadlines: Mutex::default() }
    }

    /// The cluster's time.
    pub fn now(&self) -> Timestamp {
        self.api.clock.now()
    }

    /// The timeout counts from this call.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.deadlines().end = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    }

    /// The time that the workloads have to start, from this call. `None` cancels an earlier start timeout.
    pub fn set_start_timeout(&self, timeout: Option<Duration>) {
        let start = timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, CancellationToken::new())));
        std::mem::replace(&mut self.deadlines().start, start).into_iter().for_each(|(_, cancel)| cancel.cancel());
    }

    pub fn time_left(&self) -> Duration {
        self.deadlines().end.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// Runs `work` until it ends, a timeout passes, the caller interrupts or the lease is lost.
    pub fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> impl Future<Output = Result<T, Stop>> {
        // Each async fn that passes a future on doubles its size, which would overflow a thread's stack.
        self.until_deadlines(Box::pin(work))
    }

    async fn until_deadlines<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let start = self.deadlines().start.clone();
        let is_late = or_never(start.map(|(deadline, cancel)| async move {
            or_never(cancel.run_until_cancelled(sleep_until(deadline)).await.map(std::future::ready)).await;
        }));
        tokio::select! {
            biased;
            result = self.without_timeout(self.clean_up(self.time_left(), work)) => result,
            () = is_late => {
                self.events.note("the start timeout has passed, and not every workload is running".to_owned());
                Err(self.timed_out())
            }
        }
    }

    /// Runs `work` until it ends or the caller interrupts.
    pub async fn without_timeout<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.interrupter.first.cancelled() => Err(Stop::Interrupted),
            result = work => result,
        }
    }

    /// Runs `work` for at most `limit`, even after an interrupt or the timeout.
    pub async fn clean_up<T>(&self, limit: Duration, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let lease = self.client.lease();
        tokio::select! {
            biased;
            holder = or_never(lease.as_ref().map(|lease| lease.lost())) => Err(Stop::LeaseLost(holder)),
            result = work => result,
            why = self.api.credentials_expired() => Err(Stop::Unknown(self.client.retry.unreachable(&why))),
            () = tokio::time::sleep(limit) => Err(self.timed_out()),
        }
    }

    /// Like [`Self::clean_up`], but a second interrupt ends it.
    pub async fn clean_up_unless_forced<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let work = self.clean_up(limit, work);
        self.interrupter.second.run_until_cancelled(work).await.unwrap_or(Err(Stop::Interrupted))
    }

    /// Asks the caller. The time spent waiting does not count against the timeouts.
    pub async fn ask_untimed(&self) -> Result<bool, Stop> {
        let asked = Instant::now();
        let answer = self.without_timeout(async { Ok(self.events.ask().await) }).await;
        let mut deadlines = self.deadlines();
        deadlines.end = deadlines.end.and_then(|end| end.checked_add(asked.elapsed()));
        deadlines.start.iter_mut().for_each(|(start, _)| *start += asked.elapsed());
        answer
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupter.first.is_cancelled()
    }

    /// Must be called before emitting output of the pods that use `secrets`.
    pub async fn read_secrets(&self, secrets: &SecretRefs, max_age: Duration) {
        self.client.read_secrets(&self.events.masker, secrets, max_age).await;
        if self.events.masker.forbidden(secrets).is_some() {
            let note = "reading secrets is forbidden, so Landfall cannot mask their values in what pods wrote";
            self.events.note(note.to_owned());
        }
    }

    /// The verdict is not masked until it is emitted.
    pub fn verdict(&self, result: Result<(), Stop>, reports: Vec<Report>) -> Verdict {
        let mut verdict = Verdict::new(Outcome::Succeeded, self.started.elapsed());
        verdict.causes = reports.iter().flat_map(|report| report.causes.clone()).collect();
        verdict.causes.sort_by_key(|cause| cause.patience != Outlook::Spent);
        verdict.pod = reports.iter().find_map(|report| report.pod.clone()).filter(|_| result.is_ok());
        verdict.objects = reports;
        (verdict.outcome, verdict.message) = match result {
            Ok(()) => (Outcome::Succeeded, None),
            Err(Stop::Failed) => (Outcome::Failed, None),
            Err(Stop::TimedOut) => (Outcome::TimedOut, None),
            Err(Stop::Interrupted) => (Outcome::Interrupted, None),
            Err(Stop::Unknown(why)) => (Outcome::Unknown, Some(why)),
            Err(stop @ Stop::LeaseLost(_)) => (Outcome::Failed, Some(stop.to_string())),
            Err(Stop::Refused(faults)) => {
                (verdict.faults, verdict.objects) = (faults.into_vec(), Vec::new());
                verdict.causes = verdict.faults.iter().filter_map(rejection).collect();
                (Outcome::Failed, None)
            }
        };
        verdict
    }

    /// A timeout during an outage says nothing about the workload.
    fn timed_out(&self) -> Stop {
        self.client.retry.outage().map_or(Stop::TimedOut, Stop::Unknown)
    }

    fn deadlines(&self) -> MutexGuard<'_, Deadlines> {
        self.deadlines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}
