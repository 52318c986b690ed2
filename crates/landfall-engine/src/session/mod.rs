//! What the parts of one operation share: the cluster, the retries, the deadline and the way to the caller.

mod calls;
mod masking;
mod telling;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use landfall_core::fault::{Fault, Faults};
use landfall_core::object::ObjectRef;
use landfall_core::plan::Plan;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::calls::SILENCE;
pub(crate) use self::masking::{FRESH, FRESH_FOR_A_STREAM, Masker, SecretRefs, secrets_of};
pub(crate) use self::telling::Queued;
use crate::api::{Api, Error};
use crate::lease::Lease;
use crate::options::Consent;
use crate::{Event, Interrupter};

/// How long an operation that is ending may try to give its lease back. It expires anyway.
const UNLOCK_TIME: Duration = Duration::from_secs(15);
/// The same after an interrupt, or while the cluster is away.
const HURRIED_UNLOCK_TIME: Duration = Duration::from_secs(2);
/// How many requests one operation has under way at once.
pub(crate) const CONCURRENCY: usize = 32;
/// Why an operation ends other than by success.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    /// Before the first write.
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
    /// Another operation has taken the release's lease.
    #[error("{0} has taken the release over, so this operation stopped writing")]
    Displaced(String),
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

pub(crate) struct Session {
    pub(crate) api: Arc<Api>,
    /// The namespace that the caller asked for by name, if any.
    pub(crate) asked_namespace: Option<String>,
    /// The values that are masked in all that the caller is told.
    pub(crate) masker: Masker,
    events: UnboundedSender<Queued>,
    /// The bytes of logs and output that may wait for the caller.
    backlog: Arc<Semaphore>,
    interrupt: Interrupter,
    started: Instant,
    answers: tokio::sync::Mutex<UnboundedReceiver<bool>>,
    state: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    deadline: Option<Instant>,
    /// When the workloads must have started, and what says that they have.
    start: Option<(Instant, CancellationToken)>,
    lease: Option<Arc<Lease>>,
    /// For each object that has had a cause, the Secrets that its pods use.
    secrets: HashMap<ObjectRef, SecretRefs>,
    said: HashSet<String>,
    /// What the last request failed with, unless one has been answered since.
    trouble: Option<String>,
    last_unreachable: Option<Instant>,
}

impl Session {
    pub(crate) fn new(
        api: Arc<Api>,
        asked_namespace: Option<String>,
        events: UnboundedSender<Queued>,
        answers: UnboundedReceiver<bool>,
        interrupt: Interrupter,
    ) -> Self {
        Self {
            api,
            asked_namespace,
            masker: Masker::default(),
            events,
            backlog: Arc::new(Semaphore::new(telling::BACKLOG as usize)),
            interrupt,
            started: Instant::now(),
            answers: answers.into(),
            state: Mutex::default(),
        }
    }

    /// Gives the operation this long from now; for ever, if there is no timeout.
    pub(crate) fn set_timeout(&self, timeout: Option<Duration>) {
        self.state().deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    }

    /// Gives the operation this long from now, unless [`Self::lift_start_timeout`] is called by then.
    pub(crate) fn set_start_timeout(&self, timeout: Option<Duration>) {
        self.state().start =
            timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, CancellationToken::new())));
    }

    pub(crate) fn lift_start_timeout(&self) {
        self.state().start.take().into_iter().for_each(|(_, has_started)| has_started.cancel());
    }

    /// Runs `work` until it ends, a deadline passes, the caller interrupts or the lease is lost.
    pub(crate) async fn bounded<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let start = self.state().start.clone();
        let is_late = or_never(start.map(|(deadline, has_started)| async move {
            or_never(has_started.run_until_cancelled(tokio::time::sleep_until(deadline)).await.map(std::future::ready))
                .await;
        }));
        tokio::select! {
            biased;
            result = self.allowing(Duration::ZERO, work) => result,
            () = is_late => {
                self.note("the start timeout has passed, and not all that is waited for runs".to_owned());
                Err(self.out_of_time())
            }
        }
    }

    /// As [`Self::bounded`], but `work` has at least this long, whatever the deadline.
    pub(crate) async fn allowing<T>(
        &self,
        least: Duration,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let deadline = self.state().deadline.map(|deadline| deadline.max(Instant::now() + least));
        tokio::select! {
            biased;
            () = self.interrupt.first.cancelled() => Err(Stop::Interrupted),
            result = self.until(deadline, work) => result,
        }
    }

    /// As [`Self::bounded`], whatever the deadline.
    pub(crate) async fn untimed<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        self.interrupt.first.run_until_cancelled(work).await.unwrap_or(Err(Stop::Interrupted))
    }

    /// Runs the tidying up that even an operation which was interrupted, or is out of time, owes.
    pub(crate) async fn briefly<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        self.until(Some(Instant::now() + limit), work).await
    }

    /// Returns when the caller has interrupted twice.
    pub(crate) async fn insistence(&self) {
        self.interrupt.second.cancelled().await;
    }

    async fn until<T>(
        &self,
        deadline: Option<Instant>,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let lease = self.lease();
        let timeout = or_never(deadline.map(tokio::time::sleep_until));
        tokio::select! {
            biased;
            holder = or_never(lease.as_ref().map(|lease| lease.lost())) => Err(Stop::Displaced(holder)),
            result = work => result,
            why = self.api.credentials_are_lost() => Err(Stop::Unknown(self.out_of_reach(&why))),
            () = timeout => Err(self.out_of_time()),
        }
    }

    fn out_of_time(&self) -> Stop {
        match self.state().trouble.clone() {
            Some(why) => Stop::Unknown(self.out_of_reach(&why)),
            None if !self.api.has_answered() => Stop::Unknown(self.out_of_reach("no answer")),
            None => Stop::TimedOut,
        }
    }

    /// Shows the plan and asks, as far as `consent` has it. Answers whether to go on. The deadline waits meanwhile.
    pub(crate) async fn may_proceed(&self, consent: Consent, plan: &Plan) -> Result<bool, Stop> {
        if consent != Consent::Given {
            self.show_plan(plan.clone());
        }
        if consent != Consent::Asked || plan.is_empty() {
            return Ok(consent != Consent::Withheld);
        }
        let asked = Instant::now();
        let answer = self.interrupt.first.run_until_cancelled(self.ask()).await;
        let mut state = self.state();
        state.deadline = state.deadline.and_then(|deadline| deadline.checked_add(asked.elapsed()));
        state.start.iter_mut().for_each(|(deadline, _)| *deadline += asked.elapsed());
        match answer.ok_or(Stop::Interrupted)? {
            true => Ok(true),
            false => Err(Fault::new("the plan was not confirmed").into()),
        }
    }

    /// Waits for the caller's yes or no.
    pub(crate) async fn ask(&self) -> bool {
        self.emit(Event::Question {});
        self.answers.lock().await.recv().await == Some(true)
    }

    /// From now on, nothing is written unless this lease is held.
    pub(crate) fn hold(&self, lease: Arc<Lease>) {
        self.state().lease = Some(lease);
    }

    /// Asks the cluster whether the lease is still held, before a step that follows a wait.
    pub(crate) async fn check_lease(&self) {
        if let Some(lease) = self.lease() {
            // A failure here is met again, and retried, by the next write.
            let _ = lease.renew_if_older(Duration::ZERO).await;
        }
    }

    pub(crate) fn lease(&self) -> Option<Arc<Lease>> {
        self.state().lease.clone()
    }

    /// Gives the lease back, if there is one.
    pub(crate) async fn unlock(&self) {
        let lease = self.state().lease.take();
        if let Some(lease) = lease {
            let is_in_a_hurry = self.interrupt.first.is_cancelled() || self.state().trouble.is_some();
            let _ =
                tokio::time::timeout(if is_in_a_hurry { HURRIED_UNLOCK_TIME } else { UNLOCK_TIME }, lease.release())
                    .await;
        }
    }

    pub(crate) fn out_of_reach(&self, why: &str) -> String {
        format!("cannot reach the cluster at {}: {why}", self.api.server())
    }

    fn state(&self) -> MutexGuard<'_, Shared> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}
