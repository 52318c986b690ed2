//! One workload, from wherever the store says that it stands to the removal of its objects.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::duration;
use landfall_runtime::api::Error;
use landfall_runtime::retry::Backoff;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::monitor::Monitor;
use crate::Context;
use crate::cluster::{CreateError, Leftover};
use crate::record::{self, Kind, Phase, Record, Status};
use crate::store::{Claim, Duty, StoreError, timely};
use crate::workload::{Observation, Placement};

/// An error that comes after this long is a new one, and the back-off starts again.
const STABLE_TIME: Duration = Duration::from_secs(10);

pub(super) struct Worker {
    pub(super) context: Arc<Context>,
    pub(super) claim: Claim,
    pub(super) stop: CancellationToken,
    /// Says that the workload is no longer among this replica's duties.
    pub(super) dismissal: CancellationToken,
}

/// Why the work starts again from what is stored.
#[derive(Debug, thiserror::Error)]
pub(super) enum WorkError {
    #[error("the database: {0}")]
    Store(#[from] StoreError),
    #[error("the cluster: {0}")]
    Cluster(#[from] Error),
    #[error("the cluster refuses its objects for now")]
    Postponed,
}

impl Worker {
    pub(super) async fn run(self) {
        let mut made = None;
        self.dismissal.run_until_cancelled(self.persist(&mut made)).await;
        // A replica that was frozen may have made objects after their workload's end, which no other will remove.
        if let Some(placement) = made
            && let Ok(record) = timely(self.context.store.record(&self.claim.workload)).await
            && record.is_none_or(|record| record.status.phase.is_final())
            && let Err(error) = self.remove(&placement).await
        {
            tracing::warn!(workload = self.claim.workload, error = error.to_string(), "objects may be left behind");
        }
    }

    /// `made` has the objects that this worker may have made, for as long as the store does not know of them.
    async fn persist(&self, made: &mut Option<Placement>) {
        let (mut backoff, mut said) = (Backoff::for_reconciles(), String::new());
        loop {
            let began = Instant::now();
            let why = match self.tend(made).await {
                Ok(()) | Err(WorkError::Store(StoreError::Displaced)) => return,
                Err(error) => error.to_string(),
            };
            if why != said {
                tracing::warn!(
                    workload = self.claim.workload,
                    error = why,
                    "a workload is held up, and is tried again"
                );
                said = why;
            }
            if began.elapsed() > STABLE_TIME {
                backoff.reset();
            }
            tokio::select! {
                () = tokio::time::sleep(backoff.next_delay()) => {}
                () = self.stop.cancelled(), if !self.stop.is_cancelled() => {}
            }
        }
    }

    /// Changes the status, and logs a new phase.
    pub(super) async fn report(&self, uid: Option<&str>, edit: impl FnOnce(&mut Status)) -> Result<Record, WorkError> {
        let mut before = None;
        let noting = |status: &mut Status| {
            before = Some(status.phase);
            edit(status);
        };
        let record = timely(self.context.store.report(&self.claim, uid, noting)).await?;
        let (phase, user) = (record.status.phase, &record.description.user);
        if before.is_some_and(|before| before != phase) {
            let (exit_code, cause) = (record.status.exit_code, record.status.moment(record::now()).code);
            tracing::info!(workload = self.claim.workload, user, %phase, exit_code, cause, "a workload has a new phase");
            if phase.is_final() {
                self.context.metrics.count_ending(phase);
            }
        }
        Ok(record)
    }

    pub(super) async fn remove(&self, placement: &Placement) -> Result<Option<Leftover>, WorkError> {
        Ok(self.context.cluster.remove(&self.claim.workload, placement).await?)
    }

    async fn tend(&self, made: &mut Option<Placement>) -> Result<(), WorkError> {
        let store = &self.context.store;
        let duty = timely(store.duty(&self.claim)).await?;
        let placement = duty.placement.clone();
        if let Some(record) =
            timely(store.record(&self.claim.workload)).await?.filter(|record| !record.status.phase.is_final())
        {
            self.see_to_its_end(duty, record, made).await?;
        }
        self.remove(&placement).await?;
        *made = None;
        Ok(timely(store.discharge(&self.claim)).await?)
    }

    async fn see_to_its_end(
        &self,
        duty: Duty,
        mut record: Record,
        made: &mut Option<Placement>,
    ) -> Result<(), WorkError> {
        let Duty { placement, objects, sent, uid, mut bookmark, log_size } = duty;
        let (Context { cluster, store, config, .. }, main) = (&*self.context, &placement.main);
        let uid = match uid {
            Some(uid) => uid,
            None if record.status.phase == Phase::Stopping => return self.end_unseen(Observation::default()).await,
            None => {
                *made = Some(placement.clone());
                let uid = match self.launch(main, objects, &sent).await {
                    Ok(uid) => uid,
                    Err(not_created) => return self.tell_why(not_created).await,
                };
                let limit =
                    placement.seconds.map(|seconds| duration::after(record::now(), Duration::from_secs(seconds)));
                record = self.report(Some(&uid), |status| status.expires_at = status.expires_at.or(limit)).await?;
                *made = None;
                uid
            }
        };
        let is_stopping = record.status.phase == Phase::Stopping;
        // A template's Secrets are the administrator's. Those of a job or a service are the user's own.
        let masks_log = record.description.kind == Kind::Template;
        if let Some(followed) = cluster.follow(&placement, &uid, bookmark.clone(), !is_stopping, masks_log).await? {
            return Monitor::new(self, followed, record, log_size).run(&placement).await;
        }
        let deleted = Observation::deleted(main);
        if let Some(remark) = bookmark.remark_on_a_loss(&deleted) {
            timely(store.append_log(&self.claim, log_size, &remark, &bookmark, config.limits.log_size.0.0)).await?;
        }
        self.end_unseen(deleted).await
    }

    async fn tell_why(&self, not_created: CreateError) -> Result<(), WorkError> {
        match not_created {
            CreateError::Refused(causes) => self.end_unseen(Observation::failure(causes)).await,
            CreateError::Postponed(causes) => {
                let waiting = Observation { causes, ..Observation::default() };
                self.report(None, |status| status.observe(&waiting, record::now())).await.and(Err(WorkError::Postponed))
            }
            CreateError::NotAssigned => Err(StoreError::Displaced.into()),
            CreateError::Unanswered(error) => Err(error.into()),
        }
    }

    /// Ends a workload that has nothing in the cluster to follow.
    async fn end_unseen(&self, failure: Observation) -> Result<(), WorkError> {
        let end = |status: &mut Status| match status.phase {
            Phase::Stopping => status.end(Phase::Stopped, None, record::now()),
            _ => status.end_as(&failure, record::now()),
        };
        self.report(None, end).await.map(drop)
    }
}
