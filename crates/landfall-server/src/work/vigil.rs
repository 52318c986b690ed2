//! Following a workload that is in the cluster to its final phase. Its log is stored before that, and before any deletion.

use std::future::pending;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::duration;
use landfall_core::hosting::{Placement, Progress, Sighting};
use landfall_engine::fleet::{Followed, News};
use landfall_engine::{Cause, CauseCode};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::worker::{Setback, Worker};
use crate::record::{self, Phase, Record, Status};
use crate::store::timely;

/// Lines are gathered for this long, or up to this size, and stored together.
const GATHERING_TIME: Duration = Duration::from_millis(100);
const MOST_GATHERED: usize = 256 << 10;
/// A pod on a dead node stays until the node is removed, and must not keep its workload stopping for good.
const STOPPING_TIME: Duration = Duration::from_secs(180);

pub(super) struct Vigil<'a> {
    worker: &'a Worker,
    followed: Followed,
    record: Record,
    sighting: Sighting,
    has_sighted: bool,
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

impl<'a> Vigil<'a> {
    pub(super) fn new(worker: &'a Worker, followed: Followed, record: Record, log_size: i64) -> Self {
        let sighting = record.status.as_sighting();
        Self { worker, followed, record, sighting, has_sighted: false, log_size, gathered: Vec::new(), due: None }
    }

    pub(super) async fn keep(mut self, placement: &Placement) -> Result<(), Setback> {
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
            self.hear_the_last_words(is_silent).await?;
            ending.exit_code = self.sighting.exit_code.or(ending.exit_code);
        }
        self.catch_up().await?;
        self.report(|status| status.end_as(&ending, record::now())).await
    }

    /// Waits until it is known whether the workload has ended, so that no stop can come before its own result.
    async fn settle(&mut self) -> Result<(), Setback> {
        while !self.has_sighted || self.sighting.progress == Progress::Ending {
            self.step(pending()).await?;
        }
        Ok(())
    }

    async fn stop(&mut self, placement: &Placement) -> Result<(), Setback> {
        let leftover = self.worker.remove(placement).await?;
        match &leftover {
            None => self.hear_the_last_words(|sighting| sighting.is_gone).await?,
            Some(leftover) if leftover.is_halted => self.hear_the_last_words(is_silent).await?,
            Some(_) => {}
        }
        self.catch_up().await?;
        let exit_code = self.sighting.exit_code;
        self.report(|status| {
            status.causes.extend(leftover.map(|leftover| json!(leftover.cause)));
            status.end(Phase::Stopped, exit_code, record::now());
        })
        .await
    }

    async fn hear_the_last_words(&mut self, is_over: fn(&Sighting) -> bool) -> Result<(), Setback> {
        let deadline = Instant::now() + STOPPING_TIME;
        while !is_over(&self.sighting) && self.step(sleep_until(deadline)).await? != Step::Interrupted {}
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.record.status.phase == Phase::Stopping
    }

    /// The end that the workload has come to by itself. What follows from stopping it is none.
    fn ending(&self) -> Option<Sighting> {
        let has_ended = matches!(self.sighting.progress, Progress::Succeeded | Progress::Failed);
        (has_ended && !(self.is_stopping() && self.sighting.is_leaving)).then(|| self.sighting.clone())
    }

    async fn catch_up(&mut self) -> Result<(), Setback> {
        self.followed.catch_up();
        while self.step(pending()).await? != Step::CaughtUp {}
        self.store_the_log().await
    }

    /// Takes in one piece of news, unless `interrupt` comes first.
    async fn step(&mut self, interrupt: impl Future<Output = ()>) -> Result<Step, Setback> {
        let news = tokio::select! {
            news = self.followed.next() => news?,
            Some(()) = OptionFuture::from(self.due.map(sleep_until)) => return self.store_the_log().await.map(|()| Step::Taken),
            () = interrupt => return Ok(Step::Interrupted),
        };
        match news {
            News::CaughtUp => return Ok(Step::CaughtUp),
            News::Sighted(sighting) => self.observe(*sighting).await?,
            News::Wrote(text) => {
                self.gathered.extend(text);
                self.due.get_or_insert_with(|| Instant::now() + GATHERING_TIME);
                if self.gathered.len() >= MOST_GATHERED {
                    self.store_the_log().await?;
                }
            }
        }
        Ok(Step::Taken)
    }

    async fn observe(&mut self, sighting: Sighting) -> Result<(), Setback> {
        let sighting = sighting.after(&self.sighting);
        let (mut expected, created) = (self.record.status.clone(), self.record.description.created_at);
        expected.observe(&sighting, created);
        if expected != self.record.status {
            self.report(|status| status.observe(&sighting, created)).await?;
        }
        (self.sighting, self.has_sighted) = (sighting, true);
        Ok(())
    }

    async fn report(&mut self, edit: impl FnOnce(&mut Status)) -> Result<(), Setback> {
        self.record = self.worker.report(None, edit).await?;
        Ok(())
    }

    async fn store_the_log(&mut self) -> Result<(), Setback> {
        let (context, text) = (&self.worker.context, std::mem::take(&mut self.gathered));
        if self.due.take().is_some() {
            let (bookmark, cap) = (self.followed.bookmark().clone(), context.config.limits.log_size.0.0);
            self.log_size =
                timely(context.store.append_log(&self.worker.claim, self.log_size, &text, &bookmark, cap)).await?;
        }
        Ok(())
    }
}

fn is_silent(sighting: &Sighting) -> bool {
    sighting.logs.iter().all(|log| !log.standing.is_running)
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
