//! Reconciling one DaemonJob for as long as it exists.

mod run;
mod status;

use std::sync::Arc;

use landfall_core::fault::InvalidValue;
use landfall_core::nodes::{DaemonJob, Due, Problem, status_with_problem};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{DeleteReason, Guard};
use landfall_core::resource::Resource;
use landfall_runtime::api::Error;
use landfall_runtime::delete;
use landfall_runtime::masking::{Masker, SecretRefs};
use landfall_runtime::retry::Backoff;
use landfall_runtime::session::{Session, Stop};
use tokio::sync::watch;

use self::status::Precondition;

pub(super) struct Reconciler {
    session: Arc<Session>,
    resource: Resource,
    /// The spec that is being reconciled, and the status that was last written.
    object: Object,
    /// The finished nodes whose Jobs the runner still tracks.
    ended: Vec<(String, ObjectRef)>,
    /// The Secrets that the run's pods use.
    secrets: SecretRefs,
    masker: Masker,
    latest: watch::Receiver<Object>,
}

enum ReconcileError {
    Invalid(InvalidValue),
    /// Someone else has written the object, or deleted it.
    Stale(String),
    Stalled(String),
}

impl From<InvalidValue> for ReconcileError {
    fn from(error: InvalidValue) -> Self {
        Self::Invalid(error)
    }
}

impl From<Stop> for ReconcileError {
    fn from(stop: Stop) -> Self {
        Self::Stalled(stop.to_string())
    }
}

impl From<Error> for ReconcileError {
    fn from(error: Error) -> Self {
        Self::Stalled(error.to_string())
    }
}

impl Reconciler {
    pub(super) fn new(session: &Arc<Session>, resource: &Resource, latest: watch::Receiver<Object>) -> Self {
        let object = latest.borrow().clone();
        let (ended, secrets, masker) = Default::default();
        Self { session: session.clone(), resource: resource.clone(), object, ended, secrets, masker, latest }
    }

    pub(super) async fn reconcile_until_gone(mut self) {
        let mut backoff = Backoff::for_reconciles();
        loop {
            let error = match self.reconcile().await {
                Err(ReconcileError::Invalid(error)) => self.await_valid_spec(&error).await.err(),
                other => other.err(),
            };
            match error {
                None | Some(ReconcileError::Invalid(_)) => backoff.reset(),
                Some(ReconcileError::Stale(_)) if backoff.failures() == 0 => drop(backoff.next_delay()),
                Some(ReconcileError::Stale(why) | ReconcileError::Stalled(why)) => {
                    // If the status cannot be written either, log the problem.
                    if self.report_problem(Problem::Stalled, &why).await.is_err() {
                        self.log(&format!("reconciling it failed, and is retried: {why}"));
                    }
                    tokio::time::sleep(backoff.next_delay()).await;
                }
            }
            // The watch may not have delivered this task's own last write yet.
            match self.session.client.get(&self.resource, &self.object).await {
                Ok(Some(object)) if object.uid() == self.object.uid() && !object.is_terminating() => {
                    self.object = object
                }
                Ok(_) => return,
                Err(error) => {
                    self.log(&format!("it cannot be read: {error}"));
                    tokio::time::sleep(backoff.next_delay()).await;
                }
            }
        }
    }

    /// Waits for a newer generation than the one being reconciled.
    async fn next_generation(&mut self) -> Object {
        let current = self.object.at("metadata.generation").int();
        let next = self
            .latest
            .wait_for(|latest| latest.at("metadata.generation").int() > current)
            .await
            .map(|latest| latest.clone());
        match next {
            Ok(object) => object,
            Err(_) => std::future::pending().await,
        }
    }

    async fn reconcile(&mut self) -> Result<(), ReconcileError> {
        match DaemonJob(&self.object).due(self.session.now())? {
            Due::Begin(run) => self.run(&run, None).await,
            Due::Resume(run, recorded) => self.run(&run, Some(recorded)).await,
            Due::Nothing => self.idle().await,
        }
    }

    async fn idle(&mut self) -> Result<(), ReconcileError> {
        self.masker = Masker::default();
        if let Some(status) = DaemonJob(&self.object).refreshed_final_status() {
            self.write_status(status, Precondition::Unchanged).await?;
        }
        let (session, expiry) = (self.session.clone(), DaemonJob(&self.object).expiry());
        if expiry.is_some_and(|expiry| expiry <= session.now()) {
            // Log first: the deletion aborts this task, possibly before the response arrives.
            self.log("its TTL has expired, so it is deleted");
            let guard = Guard { deletes_data: true, ..Guard::new(DeleteReason::Prune) };
            let (deletions, _) =
                delete::check(&session, guard, vec![(self.object.clone(), self.resource.clone())]).await?;
            delete::all(&session, &deletions).await?;
            self.next_generation().await;
        }
        tokio::select! {
            _ = self.next_generation() => Ok(()),
            () = session.api.clock.sleep_until(expiry) => Ok(()),
        }
    }

    async fn await_valid_spec(&mut self, error: &InvalidValue) -> Result<(), ReconcileError> {
        self.report_problem(Problem::Invalid, &error.to_string()).await?;
        self.next_generation().await;
        Ok(())
    }

    async fn report_problem(&mut self, problem: Problem, why: &str) -> Result<(), ReconcileError> {
        let status = status_with_problem(DaemonJob(&self.object), problem, why, self.session.now());
        self.write_status(status, Precondition::Unchanged).await
    }
}
