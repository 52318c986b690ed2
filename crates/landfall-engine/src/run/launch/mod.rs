//! One Job of a run, from its making to its removal.

mod ending;
mod tidying;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::follow::Importance;
use landfall_core::judge::{CauseCode, Outlook};
use landfall_core::logs::Standing;
use landfall_core::object::Object;
use landfall_core::run::{Exit, Fate, Wiring, conclude};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::heartbeat::{self, Heartbeat};
use super::maker::JobMaker;
use super::relay::{Relay, Relayed};
use super::{Console, Run, jobs};
use crate::follow::Follower;
use crate::logs::request::Origin;
use crate::session::{Session, Stop};
use crate::{Event, Verdict};

/// A pod that has not started by then may never.
const SLOW_START: Duration = Duration::from_secs(10);

pub(super) enum Ending {
    Verdict(Box<Verdict>),
    /// The command is certain not to have run, and has read no input.
    NotRun(Console, Obstacle),
}

pub(super) enum Obstacle {
    /// The gate cannot be used, for this reason.
    Lasting(String),
    /// The attachment came too late, or was lost before it had opened the gate.
    Passing,
    /// The cluster ended the Job at its heartbeat's deadline.
    Lapsed,
}

pub(super) struct Launch<'a> {
    session: &'a Arc<Session>,
    run: &'a Run,
    job: Object,
    container: &'a str,
    wiring: Wiring,
    is_detached: bool,
    follower: Follower,
    heartbeat: Option<Heartbeat>,
    /// The pod, as it was last seen.
    pod: Option<Object>,
    fate: Fate,
    has_started: bool,
    /// It is with the relay while that runs.
    console: Option<Console>,
    lead: Option<watch::Sender<Standing>>,
    relay: JoinSet<(Relayed, Console)>,
    relayed: Relayed,
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        session: &'a Arc<Session>,
        run: &'a Run,
        job: Object,
        container: &'a str,
        wiring: Wiring,
        console: Option<Console>,
    ) -> Self {
        Self {
            follower: jobs::follower(session, &jobs::wait_options(run), std::slice::from_ref(&job)),
            is_detached: console.is_none(),
            heartbeat: None,
            pod: None,
            fate: Fate::Pending,
            has_started: false,
            lead: None,
            relay: JoinSet::new(),
            relayed: Relayed::default(),
            session,
            run,
            job,
            container,
            wiring,
            console,
        }
    }

    pub(super) async fn carry_out(mut self) -> Ending {
        let session = self.session;
        let mut result = session.bounded(self.pursue()).await;
        if matches!(result, Err(Stop::Refused(_))) {
            if !self.job.uid().is_empty() {
                self.tidy(&result, true).await;
            }
            return Ending::Verdict(session.verdict(result, Vec::new()).into());
        }
        let mut locked = self.obstacle().filter(|_| result.is_ok());
        if matches!(result, Ok(()) | Err(Stop::Failed | Stop::Unknown(_))) && self.has_lapsed() {
            if self.wiring.gate.is_some() && self.console.is_some() && !self.relayed.has_opened_the_gate {
                (result, locked) = (Ok(()), Some(Obstacle::Lapsed));
            } else {
                session.note(heartbeat::LAPSED.to_owned());
            }
        }
        if result.is_ok() {
            // The command has ended in time, however long its reader takes.
            result = session.untimed(self.await_output()).await;
        }
        let (result, mut reports) = self.follower.finish(result).await;
        let exit = self.exit(&reports);
        self.follower.is_reporting = false;
        self.tidy(&result, locked.is_some()).await;
        let is_unread = !self.relay.is_empty() && matches!(result, Err(Stop::Unknown(_) | Stop::TimedOut));
        if let Some(pod) = self.pod.as_ref().filter(|_| is_unread) {
            session.emit(Origin::new(pod, self.container).gap("the output was not read to its end".to_owned()));
        }
        let result = match (result, locked.zip(self.console.take())) {
            (Ok(()), Some((obstacle, console))) => return Ending::NotRun(console, obstacle),
            (Ok(()), _) if self.is_detached && exit.is_none() => {
                return Ending::Verdict(session.verdict(Ok(()), reports).into());
            }
            (Ok(()), _) => self.judge(exit),
            (stopped, _) => stopped,
        };
        let exit_code = match (&result, self.fate) {
            (Err(Stop::Failed), Fate::Unstartable(code)) => code,
            (Err(Stop::Failed), Fate::NoShell) => Some(127),
            (Ok(()) | Err(Stop::Failed), _) => exit.map(|exit| exit.code),
            _ => None,
        };
        if exit_code.is_some() {
            reports.iter_mut().for_each(|report| conclude(report, result.is_ok()));
        }
        Ending::Verdict(Verdict { exit_code, ..session.verdict(result, reports) }.into())
    }

    /// Returns when the command has ended, has turned out to be locked, or has started and is left to itself.
    async fn pursue(&mut self) -> Result<(), Stop> {
        let (maker, began) = (self.start().await?, Instant::now());
        loop {
            self.look();
            if self.wiring.has_terminal {
                maker.warn_if_unguarded("the command");
            } else if !self.has_started && began.elapsed() > SLOW_START {
                maker.warn_if_unguarded("a Job that has not started");
            }
            let is_gone = self.has_started && self.follower.tracker.pods().next().is_none();
            let fate = self.fate;
            match fate {
                Fate::NoShell | Fate::Locked if self.wiring.gate.is_some() => return Ok(()),
                _ if self.relayed.refusal.is_some() => return Ok(()),
                // Any other end is worth waiting for the node's account of.
                _ if self.relayed.exit == Some(Exit { code: 0, was_stopped: false }) => return Ok(()),
                Fate::Running | Fate::Ended(_) if self.is_detached && !self.has_lapsed() => {
                    OptionFuture::from(self.heartbeat.as_ref().map(Heartbeat::release)).await;
                    return Ok(());
                }
                Fate::Ended(_) => return Ok(()),
                Fate::Lost if self.has_started => return Ok(()),
                // The Job may still know how it ended.
                Fate::Pending | Fate::Running if is_gone => {
                    return match self.follower.settle().await {
                        Err(Stop::Failed) => Ok(()),
                        other => other,
                    };
                }
                // A Job fails as soon as its pod is told to stop, and the command still has its last words.
                Fate::Running if !self.has_lost_its_node() => {}
                Fate::Running => {
                    if self.follower.has_landed().await.is_err() && self.has_lost_its_node() {
                        return Err(Stop::Unknown(
                            "its node is unavailable, so there is no telling how the command ends".to_owned(),
                        ));
                    }
                    continue;
                }
                _ if self.follower.has_landed().await? => return Ok(()),
                _ => {}
            }
            self.step().await;
        }
    }

    async fn start(&mut self) -> Result<JobMaker, Stop> {
        let check = JobMaker::check(self.session, &self.run.command, &self.job);
        let (synced, maker) = tokio::join!(self.follower.sync(Importance::Essential), check);
        let maker = synced.and(maker)?;
        self.heartbeat = maker.start_heartbeat(&mut self.job);
        self.job = jobs::start(self.session, &mut self.follower, &self.job).await?;
        maker.add_secret(&self.job).await?;
        Ok(maker)
    }

    /// Whether the Job has been ended, or is gone, after its heartbeat had lapsed.
    fn has_lapsed(&self) -> bool {
        let is_ended = |job: &Arc<Object>| {
            ["FailureTarget", "Failed"]
                .iter()
                .filter_map(|name| job.condition(name))
                .any(|end| end.key("reason").text() == "DeadlineExceeded")
        };
        self.heartbeat.as_ref().is_some_and(Heartbeat::has_lapsed)
            && !self.job.uid().is_empty()
            && self.follower.tracker.find(&self.job.reference()).is_none_or(is_ended)
    }

    async fn step(&mut self) {
        tokio::select! {
            () = self.follower.step() => {}
            Some(ended) = self.relay.join_next() => match ended {
                Ok((relayed, console)) => (self.relayed, self.console) = (relayed, Some(console)),
                Err(_) => self.relayed.doubt = Some("the output could not be passed on".to_owned()),
            },
        }
    }

    /// Takes in how the pod stands, and starts the relay once there is something to attach to.
    fn look(&mut self) {
        let is_ours = |pod: &&Object| self.pod.as_ref().is_none_or(|known| known.uid() == pod.uid());
        let Some(pod) = self.follower.tracker.pods().find(is_ours).cloned() else {
            self.lead = None;
            return;
        };
        self.fate = Fate::of(&pod, self.container);
        let standing = Standing::of_one_run(&pod, self.container);
        self.lead.iter().for_each(|lead| crate::logs::container::inform(lead, standing));
        // The event comes up to a second before the status.
        let is_announced =
            self.fate == Fate::Pending && self.follower.tracker.has_announced_start(&pod, self.container);
        if !self.has_started
            && (is_announced && self.wiring.gate.is_some() || matches!(self.fate, Fate::Running | Fate::Ended(_)))
        {
            self.has_started = true;
            let (object, node) = (self.job.reference(), pod.at("spec.nodeName").text().to_owned());
            self.session.emit(Event::Started { object, pod: pod.name().to_owned(), node });
            if let Some(console) = self.console.take() {
                let (lead, standing) = watch::channel(standing);
                let origin = Origin::new(&pod, self.container);
                let relay = Relay::new(self.session, origin, self.wiring, console, standing);
                self.relay.spawn(relay.run(self.heartbeat.clone()));
                self.lead = Some(lead);
            }
        }
        self.pod = Some(pod);
    }

    /// Whether the container runs, which the pod's status may not show yet.
    fn is_running(&self) -> bool {
        self.has_started && matches!(self.fate, Fate::Pending | Fate::Running)
    }

    fn has_lost_its_node(&mut self) -> bool {
        let reports = self.follower.tracker.final_reports();
        let mut causes = reports.iter().flat_map(|report| &report.causes);
        causes.any(|cause| cause.code == CauseCode::NodeUnavailable && cause.patience == Outlook::Spent)
    }

    async fn await_output(&mut self) -> Result<(), Stop> {
        if !matches!(self.fate, Fate::Ended(_)) {
            self.lead = None;
        }
        while !self.relay.is_empty() {
            self.step().await;
        }
        Ok(())
    }
}
