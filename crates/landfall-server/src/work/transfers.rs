//! Which of a job's transfers runs, and how they have ended.

use std::convert::Infallible;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::transfer::Transfer;
use super::worker::Worker;
use crate::record::Description;
use crate::workload::helper::{Helper, Task};

pub(super) struct Transfers<'a> {
    worker: &'a Worker,
    description: Description,
    /// The task for the observed helper. It is not polled here, where a pause could leave it holding the database.
    task: JoinSet<Result<Infallible, String>>,
    state: State,
    notices: (UnboundedSender<String>, UnboundedReceiver<String>),
}

enum State {
    Following,
    Failed(String),
    /// The result was collected before the program had ended by itself.
    CutShort(Result<(), String>),
}

impl<'a> Transfers<'a> {
    pub(super) fn new(worker: &'a Worker, description: Description) -> Self {
        Self { worker, description, task: JoinSet::new(), state: State::Following, notices: unbounded_channel() }
    }

    /// Replaces the running transfer with the one that this helper waits for.
    pub(super) fn follow(&mut self, helper: Option<Helper>) {
        self.task = JoinSet::new();
        let is_due = |helper: &Helper| helper.task != Task::Wait && !matches!(self.state, State::CutShort(_));
        if let Some(helper) = helper.filter(is_due) {
            self.task.spawn(self.transfer(helper).run());
        }
    }

    /// Waits for a notice for the workload's log, or for a failure. It is cancel-safe.
    pub(super) async fn next(&mut self) -> Option<String> {
        tokio::select! {
            notice = self.notices.1.recv() => notice,
            Some(Ok(Err(why))) = self.task.join_next() => {
                self.state = State::Failed(why);
                None
            }
        }
    }

    pub(super) fn take_notice(&mut self) -> Option<String> {
        self.notices.1.try_recv().ok()
    }

    /// Ends the program and keeps its result, before its pod is deleted. Returns whether that was due.
    pub(super) async fn collect_now(&mut self, helper: Option<Helper>, has_started: bool) -> bool {
        let is_due = |helper: &Helper| helper.task != Task::Upload && self.failure().is_none();
        let Some(helper) = helper.filter(is_due) else { return false };
        self.task.shutdown().await;
        self.state = State::CutShort(Ok(()));
        if has_started {
            let transfer = self.transfer(Helper { task: Task::Wait, ..helper });
            transfer.terminate_program().await;
            self.state = State::CutShort(transfer.attempt_until_stopped().await);
        }
        true
    }

    /// Why a transfer has failed, which fails the job.
    pub(super) fn failure(&self) -> Option<&str> {
        if let State::Failed(why) = &self.state { Some(why) } else { None }
    }

    /// Why [`Self::collect_now`] has lost the result.
    pub(super) fn loss(&self) -> Option<&str> {
        if let State::CutShort(Err(why)) = &self.state { Some(why) } else { None }
    }

    fn transfer(&self, helper: Helper) -> Transfer {
        let (worker, description) = (self.worker.clone(), self.description.clone());
        Transfer { worker, description, helper, notices: self.notices.0.clone() }
    }
}
