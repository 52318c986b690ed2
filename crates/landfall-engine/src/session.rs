//! What the parts of one operation share: the cluster, the retries, the deadline and the way to the caller.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use landfall_core::check::Resource;
use landfall_core::fault::{Fault, Faults};
use landfall_core::follow::Report;
use landfall_core::judge::{Outlook, rejection};
use landfall_core::object::Object;
use landfall_core::secrets::Redactor;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::api::{self, Api, Error, Reply, Request};
use crate::event::{Event, Outcome, Verdict};

/// How many requests one operation has under way at once.
pub(crate) const CONCURRENCY: usize = 16;
/// How long a request may be met with silence. It doubles with each attempt, since a webhook may take 30 s.
pub(crate) const SILENCE: Duration = Duration::from_secs(8);
/// For how long a cluster that has never answered is tried again.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
const FIRST_SILENCE: Duration = Duration::from_secs(6);
/// An API server that has just started denies what it will allow once it has read its roles.
const WARM_UP: Duration = Duration::from_secs(10);

/// Why an operation ends other than by success.
#[derive(Debug)]
pub(crate) enum Stop {
    /// Before the first write.
    Refused(Faults),
    Failed,
    TimedOut,
    Unknown(String),
    Interrupted,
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
            Error::Refused(refusal, _) if refusal.code == 401 => {
                "the cluster does not accept the credentials: log in again".to_owned()
            }
            Error::Refused(refusal, _) => format!("the cluster cannot be read: {refusal}"),
            Error::Unreachable(why) | Error::Untrusted(why) => why,
        })
    }
}

pub(crate) struct Session {
    pub(crate) api: Arc<Api>,
    /// The namespace that the caller asked for by name, if any.
    pub(crate) asked_namespace: Option<String>,
    events: UnboundedSender<Event>,
    interrupt: CancellationToken,
    started: Instant,
    redactor: OnceLock<Redactor>,
    state: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    said: HashSet<String>,
    /// What the last request failed with, unless one has been answered since.
    trouble: Option<String>,
    last_unreachable: Option<Instant>,
}

impl Session {
    pub(crate) fn new(
        api: Arc<Api>,
        asked_namespace: Option<String>,
        events: UnboundedSender<Event>,
        interrupt: CancellationToken,
    ) -> Self {
        Self {
            api,
            asked_namespace,
            events,
            interrupt,
            started: Instant::now(),
            redactor: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    /// From now on, the values of the Secrets among `objects` are masked in all that is said.
    pub(crate) fn protect<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        let _ = self.redactor.set(Redactor::of(objects));
    }

    /// When an operation with this timeout must end.
    pub(crate) fn deadline(&self, timeout: Option<Duration>) -> Option<Instant> {
        self.started.checked_add(timeout?)
    }

    /// Runs `work` until it ends, the deadline passes or the caller interrupts.
    pub(crate) async fn bounded<T>(
        &self,
        deadline: Option<Instant>,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let timeout = async {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.interrupt.cancelled() => Err(Stop::Interrupted),
            result = work => result,
            () = timeout => Err(match self.state().trouble.clone() {
                Some(why) => Stop::Unknown(self.out_of_reach(&why)),
                None if !self.api.has_answered() => Stop::Unknown(self.out_of_reach("no answer")),
                None => Stop::TimedOut,
            }),
        }
    }

    /// Makes a request that is safe to repeat, until it has an answer that is worth keeping.
    pub(crate) async fn call(&self, request: Request) -> Result<Reply, Error> {
        self.call_unless(request, |_| false).await
    }

    /// As [`Self::call`], but an error that `is_final` is not retried.
    pub(crate) async fn call_unless(
        &self,
        request: Request,
        is_final: impl Fn(&Error) -> bool,
    ) -> Result<Reply, Error> {
        let mut failures = 0;
        loop {
            let patience = if self.api.has_answered() { SILENCE * (1 << failures.min(2)) } else { FIRST_SILENCE };
            let error = match self.api.call(&request, patience).await {
                Err(error) if self.is_worth_retrying(&error, failures) && !is_final(&error) => error,
                Err(Error::Untrusted(why)) => return Err(Error::Untrusted(self.out_of_reach(&why))),
                answered => {
                    self.state().trouble = None;
                    return answered;
                }
            };
            if !self.api.has_answered() && self.started.elapsed() >= FIRST_CONTACT {
                return Err(Error::Unreachable(self.out_of_reach(&error.to_string())));
            }
            failures += 1;
            if failures == 3 && self.api.has_answered() {
                self.note(format!("the cluster is not answering properly, so Landfall keeps trying: {error}"));
            }
            if error.refusal().is_none() {
                self.state().last_unreachable = Some(Instant::now());
            }
            self.state().trouble = Some(error.to_string());
            tokio::time::sleep(error.back_off(failures)).await;
        }
    }

    /// The object at `request`, if there is one.
    pub(crate) async fn find(&self, request: Request) -> Result<Option<Object>, Error> {
        match self.call(request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.object().map(Some),
        }
    }

    /// The objects of a kind that `keep` lets through.
    pub(crate) async fn list(
        &self,
        resource: &Resource,
        request: Request,
        keep: impl Fn(Object) -> Option<Object>,
    ) -> Result<Vec<Object>, Error> {
        Ok(api::list(resource, request, |page| self.call(page), keep).await?.objects)
    }

    fn is_worth_retrying(&self, error: &Error, failures: u32) -> bool {
        let is_warming_up = self.state().last_unreachable.is_some_and(|time| time.elapsed() < WARM_UP);
        match error {
            // The credentials have been renewed for the second attempt.
            Error::Refused(refusal, _) if refusal.code == 401 => failures == 0 || is_warming_up,
            Error::Refused(refusal, _) => refusal.is_transient() || refusal.is_missing_right() && is_warming_up,
            Error::Unreachable(_) => true,
            Error::Untrusted(_) => false,
        }
    }

    pub(crate) fn out_of_reach(&self, why: &str) -> String {
        format!("cannot reach the cluster at {}: {why}", self.api.server())
    }

    /// Says something, unless it has been said already.
    pub(crate) fn note(&self, message: String) {
        if self.state().said.insert(message.clone()) {
            self.announce(message);
        }
    }

    /// Says something that may be worth saying again.
    pub(crate) fn announce(&self, mut message: String) {
        self.redact(&mut message);
        self.emit(Event::Note { message });
    }

    pub(crate) fn report(&self, report: Report) {
        self.emit(Event::State(self.for_the_caller(report)));
    }

    pub(crate) fn emit(&self, event: Event) {
        // A caller who has stopped listening has also stopped the operation.
        let _ = self.events.send(event);
    }

    /// The verdict of an operation that ended with `result`.
    pub(crate) fn verdict(&self, result: Result<(), Stop>, reports: Vec<Report>) -> Verdict {
        let mut verdict = Verdict::new(Outcome::Succeeded, self.started.elapsed());
        verdict.objects = reports.into_iter().map(|report| self.for_the_caller(report)).collect();
        verdict.causes = verdict.objects.iter().flat_map(|report| report.causes.clone()).collect();
        verdict.causes.sort_by_key(|cause| cause.patience != Outlook::Spent);
        match result {
            Ok(()) => {}
            Err(Stop::Failed) => verdict.outcome = Outcome::Failed,
            Err(Stop::TimedOut) => verdict.outcome = Outcome::TimedOut,
            Err(Stop::Interrupted) => verdict.outcome = Outcome::Interrupted,
            Err(Stop::Unknown(why)) => (verdict.outcome, verdict.message) = (Outcome::Unknown, Some(why)),
            Err(Stop::Refused(faults)) => {
                verdict.faults = faults.into_vec();
                verdict.faults.iter_mut().for_each(|fault| self.redact(&mut fault.message));
                verdict.causes = verdict.faults.iter().filter_map(rejection).collect();
                (verdict.outcome, verdict.objects) = (Outcome::Failed, Vec::new());
            }
        }
        verdict.message.iter_mut().for_each(|message| self.redact(message));
        verdict
    }

    fn for_the_caller(&self, mut report: Report) -> Report {
        for cause in &mut report.causes {
            cause.log.iter_mut().chain([&mut cause.message]).for_each(|text| self.redact(text));
            if let Outlook::Timed { until } = &mut cause.patience {
                *until = self.api.clock.to_local(*until);
            }
        }
        report.notes.iter_mut().chain([&mut report.summary]).for_each(|text| self.redact(text));
        report
    }

    fn redact(&self, text: &mut String) {
        if let Some(redactor) = self.redactor.get() {
            redactor.redact(text);
        }
    }

    fn state(&self) -> MutexGuard<'_, Shared> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
