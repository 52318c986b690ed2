//! Drives one workload from its stored state to the deletion of its objects.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::duration;
use landfall_core::object::{Object, ObjectRef};
use landfall_runtime::api::Error;
use landfall_runtime::retry::Backoff;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::monitor::Monitor;
use crate::Context;
use crate::cluster::{CreateError, Leftover};
use crate::record::{self, Kind, Phase, Record, Status};
use crate::store::{Assignment, Lease, StoreError, with_timeout};
use crate::workload::{Inventory, Observation};

/// An attempt that lasts this long resets the backoff.
const BACKOFF_RESET_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Worker {
    pub(super) context: Arc<Context>,
    pub(super) lease: Lease,
    pub(super) stop: CancellationToken,
    /// Cancelled when this replica no longer owns the workload.
    pub(super) lease_lost: CancellationToken,
}

/// After any of these but a lost lease, the worker retries from the stored state.
#[derive(Debug, thiserror::Error)]
pub(super) enum WorkError {
    #[error("the database: {0}")]
    Store(#[from] StoreError),
    #[error("the cluster: {0}")]
    Cluster(#[from] Error),
    #[error("the cluster rejects its objects for now")]
    Postponed,
}

impl Worker {
    pub(super) async fn run(self) {
        let mut unrecorded = None;
        self.lease_lost.run_until_cancelled(self.reconcile_with_retries(&mut unrecorded)).await;
        // A replica that was paused may have created objects after their workload ended. No other will delete them.
        if let Some(inventory) = unrecorded
            && let Ok(record) = with_timeout(self.context.store.record(&self.lease.workload)).await
            && record.is_none_or(|record| record.status.phase.is_final())
            && let Err(error) = self.remove(&inventory).await
        {
            tracing::warn!(workload = self.lease.workload, error = error.to_string(), "objects may be left behind");
        }
    }

    /// `unrecorded` holds the objects that this worker may have created, until the store has the main one's UID.
    async fn reconcile_with_retries(&self, unrecorded: &mut Option<Inventory>) {
        let (mut backoff, mut last_logged) = (Backoff::for_reconciles(), String::new());
        loop {
            let began = Instant::now();
            let why = match self.reconcile(unrecorded).await {
                Ok(()) | Err(WorkError::Store(StoreError::LeaseLost)) => return,
                Err(error) => error.to_string(),
            };
            if why != last_logged {
                tracing::warn!(workload = self.lease.workload, error = why, "a workload is held up; retrying");
                last_logged = why;
            }
            if began.elapsed() > BACKOFF_RESET_AFTER {
                backoff.reset();
            }
            tokio::select! {
                () = tokio::time::sleep(backoff.next_delay()) => {}
                () = self.stop.cancelled(), if !self.stop.is_cancelled() => {}
            }
        }
    }

    /// Updates the status, and logs a change of phase.
    pub(super) async fn update_status(
        &self,
        uid: Option<&str>,
        edit: impl FnOnce(&mut Status),
    ) -> Result<Record, WorkError> {
        let mut before = None;
        let edit_and_note_phase = |status: &mut Status| {
            before = Some(status.phase);
            edit(status);
        };
        let record = with_timeout(self.context.store.update_status(&self.lease, uid, edit_and_note_phase)).await?;
        let (phase, user) = (record.status.phase, &record.description.user);
        if before.is_some_and(|before| before != phase) {
            let (exit_code, cause) = (record.status.exit_code, record.status.moment(record::now()).code);
            tracing::info!(workload = self.lease.workload, user, %phase, exit_code, cause, "a workload changed phase");
            if phase.is_final() {
                self.context.metrics.count_ending(phase);
            }
        }
        Ok(record)
    }

    pub(super) async fn remove(&self, inventory: &Inventory) -> Result<Option<Leftover>, WorkError> {
        Ok(self.context.cluster.remove(&self.lease.workload, inventory).await?)
    }

    async fn reconcile(&self, unrecorded: &mut Option<Inventory>) -> Result<(), WorkError> {
        let store = &self.context.store;
        let assignment = with_timeout(store.assignment(&self.lease)).await?;
        let inventory = assignment.inventory.clone();
        if let Some(record) =
            with_timeout(store.record(&self.lease.workload)).await?.filter(|record| !record.status.phase.is_final())
        {
            self.run_to_completion(assignment, record, unrecorded).await?;
        }
        self.remove(&inventory).await?;
        *unrecorded = None;
        Ok(with_timeout(store.release_lease(&self.lease)).await?)
    }

    async fn run_to_completion(
        &self,
        assignment: Assignment,
        mut record: Record,
        unrecorded: &mut Option<Inventory>,
    ) -> Result<(), WorkError> {
        let Assignment { inventory, mut objects, sent, uid, mut checkpoint, log_size } = assignment;
        let (Context { cluster, store, config, .. }, main) = (&*self.context, &inventory.main);
        let kind = record.description.kind;
        let uid = match uid {
            Some(uid) => uid,
            None if record.status.phase == Phase::Stopping => {
                return self.end_without_object(&record, main, Observation::default()).await;
            }
            None => {
                *unrecorded = Some(inventory.clone());
                // A service that format 1 has queued would be open to anyone through its Service and Ingress.
                let is_entrance = |object: &Object| matches!(object.kind(), "Service" | "Ingress");
                objects.retain(|object| kind != Kind::Service || !is_entrance(object));
                let uid = match self.launch(main, objects, &sent).await {
                    Ok(uid) => uid,
                    Err(error) => return self.record_create_error(&record, main, error).await,
                };
                // A job's time counts from its start.
                let limit = inventory
                    .seconds
                    .filter(|_| kind != Kind::Job)
                    .map(|seconds| duration::after(record::now(), Duration::from_secs(seconds)));
                record =
                    self.update_status(Some(&uid), |status| status.expires_at = status.expires_at.or(limit)).await?;
                *unrecorded = None;
                uid
            }
        };
        let is_stopping = record.status.phase == Phase::Stopping;
        // A template's Secrets are the administrator's and must be masked. A job's or service's are the user's own.
        let masks_log = kind == Kind::Template;
        if let Some(followed) = cluster.follow(&inventory, &uid, checkpoint.clone(), !is_stopping, masks_log).await? {
            return Monitor::new(self, &inventory, followed, record, log_size).run().await;
        }
        let deleted = Observation::deleted(main);
        if let Some(notice) = checkpoint.loss_notice(&deleted) {
            with_timeout(store.append_log(&self.lease, log_size, &notice, &checkpoint, config.limits.log_size.0.0))
                .await?;
        }
        self.end_without_object(&record, main, deleted).await
    }

    async fn record_create_error(
        &self,
        record: &Record,
        main: &ObjectRef,
        error: CreateError,
    ) -> Result<(), WorkError> {
        match error {
            CreateError::Refused(causes) => self.end_without_object(record, main, Observation::failure(causes)).await,
            CreateError::Postponed(causes) => {
                let waiting = Observation { causes, ..Observation::default() };
                self.update_status(None, |status| status.observe(&waiting, record::now())).await?;
                Err(WorkError::Postponed)
            }
            CreateError::LeaseLost => Err(StoreError::LeaseLost.into()),
            CreateError::NoResponse(error) => Err(error.into()),
        }
    }

    async fn end_without_object(
        &self,
        record: &Record,
        main: &ObjectRef,
        failure: Observation,
    ) -> Result<(), WorkError> {
        let end = |status: &mut Status| {
            match status.phase {
                Phase::Stopping => status.end_stopping(record.description.kind, None, record::now()),
                _ => status.end_as(&failure, record::now()),
            }
            status.report_missing_result(&record.description, main);
        };
        self.update_status(None, end).await.map(drop)
    }
}
