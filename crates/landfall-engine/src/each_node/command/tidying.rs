//! Removing each node's Job once its result and its output are there, and all the rest at the end.

use std::collections::HashSet;

use landfall_core::judge::CauseCode;
use landfall_core::nodes::{NodeResult, NodeState};
use landfall_core::object::Object;

use super::Command;
use crate::each_node::sweep::Done;
use crate::run::jobs::{self, PARTING_TIME};
use crate::session::Stop;

impl Command {
    pub(super) fn put_away(&mut self) {
        let is_lost = |result: &NodeResult| result.causes.iter().any(|cause| cause.code == CauseCode::NodeUnavailable);
        let ended =
            self.open.keys().filter_map(|node| self.sweep.plan.result(node)).filter(|result| result.state.is_final());
        let ended: Vec<_> = ended.map(|result| (result.node.clone(), result.state, is_lost(result))).collect();
        for (node, state, is_lost) in ended {
            if let Some(origin) = is_lost.then(|| self.listeners.leave(&node)).flatten() {
                self.session.emit(origin.gap("the node is unavailable".to_owned()));
            }
            // A command that is being stopped still has its last words, and its time for them.
            let is_at_work = state == NodeState::Stopped && !is_lost;
            if self.keeps && !self.listeners.is_listening_to(&node) {
                self.open.remove(&node);
            } else if !self.keeps && (is_at_work || !self.listeners.is_listening_to(&node)) {
                self.remove(&node, is_at_work);
            }
        }
        if self.keeps {
            self.sweep.halt_unstopped(true);
        }
        let open: HashSet<_> = self.open.values().collect();
        self.sweep.heartbeats.retain(|job, _| open.contains(job));
        let tracker = &mut self.sweep.follower.tracker;
        let gone: Vec<Object> = self.leaving.extract_if(.., |job| !tracker.lingers(job)).collect();
        for job in gone {
            tracker.forget(&job.reference());
        }
    }

    /// Deletes a node's Job. Only if it `is_at_work` does its pod get time to stop.
    pub(super) fn remove(&mut self, node: &str, is_at_work: bool) {
        let tracker = &self.sweep.follower.tracker;
        let Some(job) = self.open.get(node).and_then(|job| tracker.find(job)).map(|job| (**job).clone()) else {
            // It may still be being made.
            if !self.sweep.is_busy() {
                self.open.remove(node);
                self.sweep.plan.stopped(node);
            }
            return;
        };
        let pods = tracker.pods_of(&job).into_iter().filter(|_| !is_at_work).cloned().collect();
        let (session, node) = (self.session.clone(), node.to_owned());
        self.open.remove(&node);
        self.leaving.push(job.clone());
        self.sweep.start(async move { jobs::delete(&session, vec![job], pods).await.map(|()| Done::Stopped(node)) });
    }

    /// Stops what still runs, and waits until all that is not to be kept is gone.
    pub(super) async fn tidy(&mut self, result: &Result<(), Stop>) {
        let (session, selector) = (self.session.clone(), self.selector.clone());
        if self.is_detached && matches!(result, Ok(()) | Err(Stop::Failed)) {
            if result.is_err() && self.sweep.refusal.is_none() && self.sweep.plan.with_jobs().next().is_some() {
                session.note(format!(
                    "the Jobs stay, and the other nodes go on; landfall delete -l {selector} removes them"
                ));
            }
            return;
        }
        if let Err(stop) = result {
            let why = match stop {
                Stop::TimedOut => "the run timed out",
                Stop::Interrupted => "the run was interrupted",
                _ => "the run could not be followed to its end",
            };
            self.sweep.plan.give_up(why, true);
            self.sweep.plan.take_changes().into_iter().for_each(|result| session.report_node(result));
        }
        let limit = match result {
            Err(Stop::Unknown(_)) => PARTING_TIME,
            _ => jobs::removal_time(self.ungated.at("spec")),
        };
        let tidied = tokio::select! {
            tidied = session.briefly(limit, self.finish_putting_away()) => tidied,
            () = session.insistence() => Err(Stop::Interrupted),
        };
        let way_out = format!("landfall delete -l {selector} removes them");
        match tidied {
            Ok(()) if self.keeps && self.sweep.plan.with_jobs().next().is_some() => {
                session.note(format!("the Jobs are kept; {way_out}"))
            }
            Ok(()) => {}
            Err(stop) => session.note(format!("some Jobs may still be there ({stop}); {way_out}")),
        }
    }

    async fn finish_putting_away(&mut self) -> Result<(), Stop> {
        loop {
            self.listen();
            self.put_away();
            if self.open.is_empty() && self.leaving.is_empty() && !self.sweep.is_busy() {
                return Ok(());
            }
            self.step().await?;
        }
    }
}
