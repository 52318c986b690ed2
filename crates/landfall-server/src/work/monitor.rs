//! Follows a created workload to its final phase. Its log is stored before that phase, and before any deletion.

use std::future::pending;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::duration;
use landfall_engine::{Cause, CauseCode};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::worker::{WorkError, Worker};
use crate::cluster::{LogRelay, StatusWatch};
use crate::record::{self, Phase, Record, Status};
use crate::store::with_timeout;
use crate::workload::{Inventory, Observation, Progress};

/// Log lines are buffered for this long, or up to [`FLUSH_BYTES`], and stored in one write.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const FLUSH_BYTES: usize = 256 << 10;
/// A pod on a dead node stays until the Node is deleted, and must not keep its workload `stopping` forever.
const STOP_TIMEOUT: Duration = Duration::from_secs(180);

pub(super) struct Monitor<'a> {
    worker: &'a Worker,
    status: StatusWatch,
    log: LogRelay,
    record: Record,
    observation: Observation,
    has_observed: bool,
    log_size: i64,
    buffer: Vec<u8>,
    flush_at: Option<Instant>,
}

#[derive(PartialEq, Eq)]
enum Step {
    Handled,
    CaughtUp,
    Interrupted,
}

impl<'a> Monitor<'a> {
    pub(super) fn new(
        worker: &'a Worker,
        (status, log): (StatusWatch, LogRelay),
        record: Record,
        log_size: i64,
    ) -> Self {
        let observation = record.status.as_observation();
        Self {
            worker,
            status,
            log,
            record,
            observation,
            has_observed: false,
            log_size,
            buffer: Vec::new(),
            flush_at: None,
        }
    }

    pub(super) async fn run(mut self, inventory: &Inventory) -> Result<(), WorkError> {
        self.settle().await?;
        while self.ending().is_none() && !self.is_stopping() {
            let left = self.record.status.expires_at.map(|time| duration::between(record::now(), time));
            let stop = &self.worker.stop;
            let must_stop = async {
                tokio::select! {
                    () = stop.cancelled() => {}
                    Some(()) = OptionFuture::from(left.map(sleep)) => {}
                }
            };
            if self.step(must_stop).await? == Step::Interrupted {
                // If a user stopped it, that is already stored and this changes nothing.
                let causes = [time_limit_exceeded(inventory)];
                self.update_status(|status| status.stop(None, &causes, record::now())).await?;
            }
            self.settle().await?;
        }
        if self.ending().is_none() {
            self.catch_up().await?;
            self.settle().await?;
        }
        let Some(mut ending) = self.ending() else { return self.stop(inventory).await };
        if ending.is_deleted || ending.interruption.is_some() {
            self.wait_for_pods(has_no_running_container).await?;
            ending.exit_code = self.observation.exit_code.or(ending.exit_code);
        }
        self.catch_up().await?;
        self.update_status(|status| status.end_as(&ending, record::now())).await
    }

    /// Waits until it is known whether the workload has ended, so that a stop cannot overwrite its own result.
    async fn settle(&mut self) -> Result<(), WorkError> {
        while !self.has_observed || self.observation.progress == Progress::Ending {
            self.step(pending()).await?;
        }
        Ok(())
    }

    async fn stop(&mut self, inventory: &Inventory) -> Result<(), WorkError> {
        let leftover = self.worker.remove(inventory).await?;
        match &leftover {
            None => self.wait_for_pods(|observation| observation.is_gone).await?,
            Some(leftover) if leftover.is_stopped => self.wait_for_pods(has_no_running_container).await?,
            Some(_) => {}
        }
        self.catch_up().await?;
        let exit_code = self.observation.exit_code;
        self.update_status(|status| {
            status.causes.extend(leftover.map(|leftover| json!(leftover.cause)));
            status.end(Phase::Stopped, exit_code, record::now());
        })
        .await
    }

    async fn wait_for_pods(&mut self, is_over: fn(&Observation) -> bool) -> Result<(), WorkError> {
        let deadline = Instant::now() + STOP_TIMEOUT;
        while !is_over(&self.observation) && self.step(sleep_until(deadline)).await? != Step::Interrupted {}
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.record.status.phase == Phase::Stopping
    }

    /// The workload's own result, if it has ended. An end that stopping it caused does not count.
    fn ending(&self) -> Option<Observation> {
        let has_ended = matches!(self.observation.progress, Progress::Succeeded | Progress::Failed);
        (has_ended && !(self.is_stopping() && self.observation.is_deleted)).then(|| self.observation.clone())
    }

    async fn catch_up(&mut self) -> Result<(), WorkError> {
        self.log.catch_up();
        while self.step(pending()).await? != Step::CaughtUp {}
        self.flush_log().await
    }

    /// Handles one status change or one chunk of log, unless `interrupt` completes first.
    async fn step(&mut self, interrupt: impl Future<Output = ()>) -> Result<Step, WorkError> {
        tokio::select! {
            observation = self.status.next() => self.observe(observation?).await?,
            text = self.log.next() => {
                let Some(text) = text? else { return Ok(Step::CaughtUp) };
                self.buffer.extend(text);
                self.flush_at.get_or_insert_with(|| Instant::now() + FLUSH_INTERVAL);
                if self.buffer.len() >= FLUSH_BYTES {
                    self.flush_log().await?;
                }
            }
            Some(()) = OptionFuture::from(self.flush_at.map(sleep_until)) => self.flush_log().await?,
            () = interrupt => return Ok(Step::Interrupted),
        }
        Ok(Step::Handled)
    }

    async fn observe(&mut self, observation: Observation) -> Result<(), WorkError> {
        self.log.update(&observation, &self.status.secrets);
        let observation = observation.after(&self.observation);
        let (mut expected, created) = (self.record.status.clone(), self.record.description.created_at);
        expected.observe(&observation, created);
        if expected != self.record.status {
            self.update_status(|status| status.observe(&observation, created)).await?;
        }
        (self.observation, self.has_observed) = (observation, true);
        Ok(())
    }

    async fn update_status(&mut self, edit: impl FnOnce(&mut Status)) -> Result<(), WorkError> {
        self.record = self.worker.update_status(None, edit).await?;
        Ok(())
    }

    async fn flush_log(&mut self) -> Result<(), WorkError> {
        let (context, text) = (&self.worker.context, std::mem::take(&mut self.buffer));
        if self.flush_at.take().is_some() {
            let (checkpoint, cap) = (self.log.checkpoint.clone(), context.config.limits.log_size.0.0);
            self.log_size =
                with_timeout(context.store.append_log(&self.worker.lease, self.log_size, &text, &checkpoint, cap))
                    .await?;
        }
        Ok(())
    }
}

fn has_no_running_container(observation: &Observation) -> bool {
    observation.logs.iter().all(|log| !log.state.is_running)
}

fn time_limit_exceeded(inventory: &Inventory) -> Cause {
    let limit = duration::display(Duration::from_secs(inventory.seconds.unwrap_or_default()));
    let message = format!("it has reached its time limit of {limit}");
    Cause::new(CauseCode::DeadlineExceeded, inventory.main.clone(), message, None)
}
