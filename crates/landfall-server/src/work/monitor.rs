//! Follows a created workload to its final phase. Its log is stored before that phase, and before any deletion.

use std::future::pending;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::duration;
use landfall_engine::{Cause, CauseCode};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::idle::until_idle;
use super::transfers::Transfers;
use super::worker::{WorkError, Worker};
use crate::cluster::{LogRelay, StatusWatch};
use crate::record::{self, Kind, Phase, Record, Status};
use crate::store::with_timeout;
use crate::workload::{Inventory, Observation, Progress, time_limit_reached};

/// Log lines are buffered for this long, or up to [`FLUSH_BYTES`], and stored in one write.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const FLUSH_BYTES: usize = 256 << 10;
/// A pod on a dead node stays until the Node is deleted, and must not keep its workload `stopping` forever.
const STOP_TIMEOUT: Duration = Duration::from_secs(180);
const STREAM_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Monitor<'a> {
    worker: &'a Worker,
    inventory: &'a Inventory,
    status: StatusWatch,
    log: LogRelay,
    record: Record,
    observation: Observation,
    has_observed: bool,
    log_size: i64,
    buffer: Vec<u8>,
    flush_at: Option<Instant>,
    transfers: Transfers<'a>,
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
        inventory: &'a Inventory,
        (status, log): (StatusWatch, LogRelay),
        record: Record,
        log_size: i64,
    ) -> Self {
        let (observation, transfers) =
            (record.status.as_observation(), Transfers::new(worker, record.description.clone()));
        Self {
            worker,
            inventory,
            status,
            log,
            record,
            observation,
            has_observed: false,
            log_size,
            buffer: Vec::new(),
            flush_at: None,
            transfers,
        }
    }

    pub(super) async fn run(mut self) -> Result<(), WorkError> {
        self.settle().await?;
        self.until_ended_or_stopped().await?;
        let (helper, has_started) = (self.observation.helper.clone(), self.record.status.started_at.is_some());
        if self.transfers.collect_now(helper, has_started).await && self.is_stopping() {
            return self.stop().await;
        } else if self.ending().is_none() {
            self.catch_up().await?;
            self.settle().await?;
        }
        let Some(mut ending) = self.ending() else { return self.stop().await };
        if ending.is_deleted || ending.interruption.is_some() {
            self.wait_for_pods(has_no_running_container).await?;
            ending.exit_code = self.observation.exit_code.or(ending.exit_code);
        }
        self.catch_up().await?;
        self.end(|status| status.end_as(&ending, record::now())).await
    }

    async fn until_ended_or_stopped(&mut self) -> Result<(), WorkError> {
        let (context, mut idleness) = (&self.worker.context, JoinSet::new());
        let idle_timeout = context.config.services.idle_timeout.map(|timeout| timeout.0.0);
        if let Some(timeout) = idle_timeout.filter(|_| self.record.description.kind == Kind::Service) {
            idleness.spawn(until_idle(context.clone(), self.record.description.id.clone(), timeout));
        }
        while self.ending().is_none() && !self.is_stopping() {
            let left = self.record.status.expires_at.map(|time| duration::between(record::now(), time));
            let (stop, mut is_idle) = (&self.worker.stop, false);
            let must_stop = async {
                tokio::select! {
                    () = stop.cancelled() => {}
                    Some(()) = OptionFuture::from(left.map(sleep)) => {}
                    Some(Ok(())) = idleness.join_next() => is_idle = true,
                }
            };
            if self.step(must_stop).await? == Step::Interrupted {
                let cause = match idle_timeout.filter(|_| is_idle) {
                    Some(timeout) => {
                        self.cause(CauseCode::Idle, format!("nobody has used it for {}", duration::display(timeout)))
                    }
                    None => self.cause(
                        CauseCode::DeadlineExceeded,
                        time_limit_reached(self.inventory.seconds.unwrap_or_default()),
                    ),
                };
                // If a user stopped it, that is already stored and this changes nothing.
                self.update_status(|status| status.stop(None, &[cause], record::now())).await?;
            }
            self.settle().await?;
        }
        Ok(())
    }

    fn cause(&self, code: CauseCode, message: String) -> Cause {
        Cause::new(code, self.inventory.main.clone(), message, None)
    }

    fn transfer_failed(&self, why: &str) -> Cause {
        self.cause(CauseCode::TransferFailed, why.to_owned())
    }

    /// Waits until it is known whether the workload has ended, so that a stop cannot overwrite its own result.
    async fn settle(&mut self) -> Result<(), WorkError> {
        while !self.has_observed || self.observation.progress == Progress::Ending && self.transfers.failure().is_none()
        {
            self.step(pending()).await?;
        }
        Ok(())
    }

    async fn stop(&mut self) -> Result<(), WorkError> {
        // The node removes a log with its pod, so only a stream that is open by then gets the last lines.
        let deadline = Instant::now() + STREAM_TIMEOUT;
        self.log.await_streams();
        while self.step(sleep_until(deadline)).await? == Step::Handled {}
        let leftover = self.worker.remove(self.inventory).await?;
        match &leftover {
            None => self.wait_for_pods(|observation| observation.is_gone).await?,
            Some(leftover) if leftover.is_stopped => self.wait_for_pods(has_no_running_container).await?,
            Some(_) => {}
        }
        self.catch_up().await?;
        let (exit_code, kind) = (self.observation.exit_code, self.record.description.kind);
        self.end(|status| {
            status.causes.extend(leftover.map(|leftover| json!(leftover.cause)));
            status.end_stopping(kind, exit_code, record::now());
        })
        .await
    }

    /// Stores the final phase, with a cause if the job has run and its results were not kept.
    async fn end(&mut self, end: impl FnOnce(&mut Status)) -> Result<(), WorkError> {
        let loss = self.transfers.loss().map(|why| json!(self.transfer_failed(why)));
        let has_cause = loss.is_some() || self.transfers.failure().is_some();
        let (description, job) = (self.record.description.clone(), &self.inventory.main);
        self.update_status(|status| {
            end(status);
            status.causes.extend(loss);
            if !has_cause {
                status.report_missing_result(&description, job);
            }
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
        if let Some(why) = self.transfers.failure() {
            let causes = vec![self.transfer_failed(why)];
            return Some(Observation { progress: Progress::Failed, causes, ..self.observation.clone() });
        }
        let has_ended = matches!(self.observation.progress, Progress::Succeeded | Progress::Failed);
        (has_ended && !(self.is_stopping() && self.observation.is_deleted)).then(|| self.observation.clone())
    }

    async fn catch_up(&mut self) -> Result<(), WorkError> {
        self.log.catch_up();
        while self.step(pending()).await? != Step::CaughtUp {}
        while let Some(notice) = self.transfers.take_notice() {
            self.add_notice(&notice);
        }
        self.flush_log().await
    }

    fn add_notice(&mut self, notice: &str) {
        self.buffer.extend(self.log.checkpoint.notice(notice));
        self.flush_at = Some(Instant::now());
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
            notice = self.transfers.next() => notice.iter().for_each(|notice| self.add_notice(notice)),
            Some(()) = OptionFuture::from(self.flush_at.map(sleep_until)) => self.flush_log().await?,
            () = interrupt => return Ok(Step::Interrupted),
        }
        Ok(Step::Handled)
    }

    async fn observe(&mut self, observation: Observation) -> Result<(), WorkError> {
        self.log.update(&observation, &self.status.secrets);
        let observation = observation.after(&self.observation);
        let (mut expected, created) = (self.record.status.clone(), self.record.description.created_at);
        // A job's time counts from the start of each attempt.
        let limit = self.inventory.seconds.filter(|_| self.record.description.kind == Kind::Job);
        let (since, is_stopping) = (observation.helper.as_ref().and_then(|it| it.running_since), self.is_stopping());
        let edit = |status: &mut Status| {
            status.observe(&observation, created);
            if let Some(limit) = limit.filter(|_| !is_stopping) {
                status.expires_at = since.map(|start| duration::after(start, Duration::from_secs(limit)));
            }
        };
        edit(&mut expected);
        if expected != self.record.status {
            self.update_status(edit).await?;
        }
        let task_of = |observation: &Observation| observation.helper.as_ref().map(|it| (it.pod.clone(), it.task));
        if task_of(&observation) != task_of(&self.observation) {
            self.transfers.follow(observation.helper.clone());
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
