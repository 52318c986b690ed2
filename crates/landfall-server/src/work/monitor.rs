//! Following a workload that is in the cluster to its final phase. Its log is stored before that, and before any deletion.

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
use crate::store::timely;
use crate::workload::{Observation, Placement, Progress};

/// Lines are gathered for this long, or up to this size, and stored together.
const GATHERING_TIME: Duration = Duration::from_millis(100);
const MOST_GATHERED: usize = 256 << 10;
/// A pod on a dead node stays until the node is removed, and must not keep its workload stopping for good.
const STOPPING_TIME: Duration = Duration::from_secs(180);

pub(super) struct Monitor<'a> {
    worker: &'a Worker,
    status: StatusWatch,
    log: LogRelay,
    record: Record,
    observation: Observation,
    has_observed: bool,
    log_size: i64,
    gathered: Vec<u8>,
    due: Option<Instant>,
}

#[derive(PartialEq, Eq)]
enum Step {
    Taken,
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
            gathered: Vec::new(),
            due: None,
        }
    }

    pub(super) async fn run(mut self, placement: &Placement) -> Result<(), WorkError> {
        self.settle().await?;
        while self.ending().is_none() && !self.is_stopping() {
            let left = self.record.status.expires_at.map(|time| duration::between(record::now(), time));
            let stop = &self.worker.stop;
            let is_called_off = async {
                tokio::select! {
                    () = stop.cancelled() => {}
                    Some(()) = OptionFuture::from(left.map(sleep)) => {}
                }
            };
            if self.step(is_called_off).await? == Step::Interrupted {
                // A user's stop is stored already, and stays as it is.
                let causes = [out_of_time(placement)];
                self.report(|status| status.stop(None, &causes, record::now())).await?;
            }
            self.settle().await?;
        }
        if self.ending().is_none() {
            self.catch_up().await?;
            self.settle().await?;
        }
        let Some(mut ending) = self.ending() else { return self.stop(placement).await };
        if ending.is_leaving || ending.interruption.is_some() {
            self.wait_for_the_pods(is_silent).await?;
            ending.exit_code = self.observation.exit_code.or(ending.exit_code);
        }
        self.catch_up().await?;
        self.report(|status| status.end_as(&ending, record::now())).await
    }

    /// Waits until it is known whether the workload has ended, so that no stop can come before its own result.
    async fn settle(&mut self) -> Result<(), WorkError> {
        while !self.has_observed || self.observation.progress == Progress::Ending {
            self.step(pending()).await?;
        }
        Ok(())
    }

    async fn stop(&mut self, placement: &Placement) -> Result<(), WorkError> {
        let leftover = self.worker.remove(placement).await?;
        match &leftover {
            None => self.wait_for_the_pods(|observation| observation.is_gone).await?,
            Some(leftover) if leftover.is_stopped => self.wait_for_the_pods(is_silent).await?,
            Some(_) => {}
        }
        self.catch_up().await?;
        let exit_code = self.observation.exit_code;
        self.report(|status| {
            status.causes.extend(leftover.map(|leftover| json!(leftover.cause)));
            status.end(Phase::Stopped, exit_code, record::now());
        })
        .await
    }

    async fn wait_for_the_pods(&mut self, is_over: fn(&Observation) -> bool) -> Result<(), WorkError> {
        let deadline = Instant::now() + STOPPING_TIME;
        while !is_over(&self.observation) && self.step(sleep_until(deadline)).await? != Step::Interrupted {}
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.record.status.phase == Phase::Stopping
    }

    /// The end that the workload has come to by itself. What follows from stopping it is none.
    fn ending(&self) -> Option<Observation> {
        let has_ended = matches!(self.observation.progress, Progress::Succeeded | Progress::Failed);
        (has_ended && !(self.is_stopping() && self.observation.is_leaving)).then(|| self.observation.clone())
    }

    async fn catch_up(&mut self) -> Result<(), WorkError> {
        self.log.catch_up();
        while self.step(pending()).await? != Step::CaughtUp {}
        self.store_the_log().await
    }

    /// Takes in one change of the status or one piece of the log, unless `interrupt` comes first.
    async fn step(&mut self, interrupt: impl Future<Output = ()>) -> Result<Step, WorkError> {
        tokio::select! {
            observation = self.status.next() => self.observe(observation?).await?,
            text = self.log.next() => {
                let Some(text) = text? else { return Ok(Step::CaughtUp) };
                self.gathered.extend(text);
                self.due.get_or_insert_with(|| Instant::now() + GATHERING_TIME);
                if self.gathered.len() >= MOST_GATHERED {
                    self.store_the_log().await?;
                }
            }
            Some(()) = OptionFuture::from(self.due.map(sleep_until)) => self.store_the_log().await?,
            () = interrupt => return Ok(Step::Interrupted),
        }
        Ok(Step::Taken)
    }

    async fn observe(&mut self, observation: Observation) -> Result<(), WorkError> {
        self.log.update(&observation, &self.status.secrets);
        let observation = observation.after(&self.observation);
        let (mut expected, created) = (self.record.status.clone(), self.record.description.created_at);
        expected.observe(&observation, created);
        if expected != self.record.status {
            self.report(|status| status.observe(&observation, created)).await?;
        }
        (self.observation, self.has_observed) = (observation, true);
        Ok(())
    }

    async fn report(&mut self, edit: impl FnOnce(&mut Status)) -> Result<(), WorkError> {
        self.record = self.worker.report(None, edit).await?;
        Ok(())
    }

    async fn store_the_log(&mut self) -> Result<(), WorkError> {
        let (context, text) = (&self.worker.context, std::mem::take(&mut self.gathered));
        if self.due.take().is_some() {
            let (bookmark, cap) = (self.log.bookmark.clone(), context.config.limits.log_size.0.0);
            self.log_size =
                timely(context.store.append_log(&self.worker.claim, self.log_size, &text, &bookmark, cap)).await?;
        }
        Ok(())
    }
}

fn is_silent(observation: &Observation) -> bool {
    observation.logs.iter().all(|log| !log.state.is_running)
}

fn out_of_time(placement: &Placement) -> Cause {
    let limit = duration::display(Duration::from_secs(placement.seconds.unwrap_or_default()));
    Cause::new(
        CauseCode::DeadlineExceeded,
        placement.main.clone(),
        format!("it has reached its time limit of {limit}"),
        None,
    )
}
