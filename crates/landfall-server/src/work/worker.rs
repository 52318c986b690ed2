//! One workload, from wherever the store says that it stands to the removal of its objects.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::duration;
use landfall_core::hosting::{Placement, Sighting};
use landfall_engine::fleet::{Hindrance, Leftover, Unmade};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::vigil::Vigil;
use crate::Context;
use crate::record::{self, Kind, Phase, Record, Status};
use crate::store::{Claim, Duty, StoreError, timely};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(super) struct Worker {
    pub(super) context: Arc<Context>,
    pub(super) claim: Claim,
    pub(super) stop: CancellationToken,
    /// Says that the workload is no longer among this replica's duties.
    pub(super) dismissal: CancellationToken,
}

/// Why the work starts again from what is stored.
#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error("the database: {0}")]
    Store(#[from] StoreError),
    #[error("the cluster: {0}")]
    Cluster(#[from] Hindrance),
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
            && let Err(setback) = self.remove(&placement).await
        {
            tracing::warn!(workload = self.claim.workload, error = setback.to_string(), "objects may be left behind");
        }
    }

    /// `made` has the objects that this worker may have made, for as long as the store does not know of them.
    async fn persist(&self, made: &mut Option<Placement>) {
        let (mut pause, mut said) = (FIRST_PAUSE, String::new());
        loop {
            let began = Instant::now();
            let why = match self.tend(made).await {
                Ok(()) | Err(Setback::Store(StoreError::Displaced)) => return,
                Err(setback) => setback.to_string(),
            };
            if why != said {
                tracing::warn!(
                    workload = self.claim.workload,
                    error = why,
                    "a workload is held up, and is tried again"
                );
                said = why;
            }
            pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = self.stop.cancelled(), if !self.stop.is_cancelled() => {}
            }
        }
    }

    /// Changes the status, and logs a new phase.
    pub(super) async fn report(&self, uid: Option<&str>, edit: impl FnOnce(&mut Status)) -> Result<Record, Setback> {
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

    pub(super) async fn remove(&self, placement: &Placement) -> Result<Option<Leftover>, Setback> {
        Ok(self.context.fleet.remove(&self.claim.workload, placement).await?)
    }

    async fn tend(&self, made: &mut Option<Placement>) -> Result<(), Setback> {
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
    ) -> Result<(), Setback> {
        let Duty { placement, objects, sent, uid, mut bookmark, log_size } = duty;
        let (Context { fleet, store, config, .. }, main) = (&*self.context, &placement.main);
        let uid = match uid {
            Some(uid) => uid,
            None if record.status.phase == Phase::Stopping => return self.end_unseen(Sighting::default()).await,
            None => {
                *made = Some(placement.clone());
                let uid = match self.launch(main, objects, &sent).await {
                    Ok(uid) => uid,
                    Err(unmade) => return self.tell_why(unmade).await,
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
        if let Some(followed) = fleet.follow(&placement, &uid, bookmark.clone(), !is_stopping, masks_log).await? {
            return Vigil::new(self, followed, record, log_size).keep(&placement).await;
        }
        let deleted = Sighting::deleted(main);
        if let Some(remark) = bookmark.remark_on_a_loss(&deleted) {
            timely(store.append_log(&self.claim, log_size, &remark, &bookmark, config.limits.log_size.0.0)).await?;
        }
        self.end_unseen(deleted).await
    }

    async fn tell_why(&self, unmade: Unmade) -> Result<(), Setback> {
        match unmade {
            Unmade::Refused(causes) => self.end_unseen(Sighting::failure(causes)).await,
            Unmade::Postponed(causes) => {
                let waiting = Sighting { causes, ..Sighting::default() };
                self.report(None, |status| status.observe(&waiting, record::now())).await.and(Err(Setback::Postponed))
            }
            Unmade::Disowned => Err(StoreError::Displaced.into()),
            Unmade::Hindered(hindrance) => Err(hindrance.into()),
        }
    }

    /// Ends a workload that has nothing in the cluster to follow.
    async fn end_unseen(&self, failure: Sighting) -> Result<(), Setback> {
        let end = |status: &mut Status| match status.phase {
            Phase::Stopping => status.end(Phase::Stopped, None, record::now()),
            _ => status.end_as(&failure, record::now()),
        };
        self.report(None, end).await.map(drop)
    }
}
