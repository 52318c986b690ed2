//! The pods of a command's Job. Each pod that starts gets a relay, one at a time.

use std::collections::HashSet;

use landfall_core::judge::CommandState;
use landfall_core::logs::LogState;
use landfall_core::object::{Object, ObjectRef};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinError};

use super::relay::{Relay, RelayResult};
use super::{Console, Job, JobKind, Runner, WriteResult};
use crate::event::Event;
use crate::logs::{ContainerRef, reader};

#[derive(Default)]
pub(super) struct Pods {
    /// The latest pod's container, as it was last seen.
    latest: Option<(ContainerRef, CommandState)>,
    is_running: bool,
    max_pods_seen: usize,
    /// The UIDs of the pods whose container has started.
    started: HashSet<String>,
    relay: Option<ActiveRelay>,
    result: RelayResult,
}

struct ActiveRelay {
    pod_uid: String,
    container: ContainerRef,
    /// Dropped when the pod is gone, which tells the relay.
    state: Option<watch::Sender<LogState>>,
    task: AbortHandle,
}

/// Why a gated command is certain not to have run, so that another Job may run it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotRun {
    #[error("the image has no /bin/sh")]
    NoShell,
    #[error("the container cannot be attached to ({0})")]
    CannotAttach(String),
    #[error("the attachment was lost before the command began")]
    GateNeverOpened,
    #[error("{}", super::HEARTBEAT_LAPSED)]
    HeartbeatLapsed,
}

impl Pods {
    pub(super) fn is_relaying(&self) -> bool {
        self.relay.is_some()
    }

    /// Whether the command itself still runs. Its container outlives it, until the last output has been read.
    pub(super) fn is_command_running(&self) -> bool {
        self.is_running && self.result.exit.is_none() && self.result.refusal.is_none()
    }
}

impl Runner {
    /// The state of the command in the Job's latest pod.
    pub fn command_state(&self, job: &ObjectRef) -> CommandState {
        self.pods(job).and_then(|pods| pods.latest.as_ref()).map_or(CommandState::Pending, |(_, state)| *state)
    }

    pub fn has_started(&self, job: &ObjectRef) -> bool {
        self.pods(job).is_some_and(|pods| !pods.started.is_empty())
    }

    /// Whether its container runs, which the pod's status may not show yet.
    pub fn is_running(&self, job: &ObjectRef) -> bool {
        self.pods(job).is_some_and(|pods| pods.is_running)
    }

    pub fn is_relaying(&self, job: &ObjectRef) -> bool {
        self.pods(job).is_some_and(Pods::is_relaying)
    }

    pub fn is_relaying_any(&self) -> bool {
        self.jobs.values().any(|job| job.pods.is_relaying())
    }

    /// How the last relay ended.
    pub fn relay_result(&self, job: &ObjectRef) -> RelayResult {
        self.pods(job).map(|pods| pods.result.clone()).unwrap_or_default()
    }

    pub fn take_console(&mut self, job: &ObjectRef) -> Option<Console> {
        self.jobs.get_mut(job)?.console.take()
    }

    pub fn not_run(&self, name: &ObjectRef) -> Option<NotRun> {
        let job = self.jobs.get(name).filter(|job| job.stdio.gate.is_some() && job.pods.max_pods_seen <= 1)?;
        let is_unattached = !job.pods.is_relaying() && !job.pods.result.has_attached;
        match (self.command_state(name), &job.pods.result.refusal) {
            (CommandState::NoShell, _) => Some(NotRun::NoShell),
            // Input that has been sent cannot be sent again.
            (CommandState::GateClosed, _) if !job.stdio.has_input || !self.has_started(name) => {
                Some(NotRun::GateNeverOpened)
            }
            (_, Some(why)) if is_unattached => Some(NotRun::CannotAttach(why.clone())),
            _ if is_unattached && job.has_lapsed() && !self.follower.is_in_outage() => Some(NotRun::HeartbeatLapsed),
            _ => None,
        }
    }

    /// Whether the cluster has ended the Job at its heartbeat's deadline.
    pub fn was_ended_by_heartbeat(&self, name: &ObjectRef) -> bool {
        let is_past_deadline = |job: &Object| {
            let mut ends = ["FailureTarget", "Failed"].iter().filter_map(|name| job.condition(name));
            ends.any(|end| end.key("reason").text() == "DeadlineExceeded")
        };
        self.jobs.get(name).is_some_and(|job| job.has_lapsed() && job.stored.is_some())
            && self.follower.tracker.find(name).is_none_or(is_past_deadline)
    }

    /// Reports that some of the command's output may be missing.
    pub fn report_gap(&self, job: &ObjectRef, why: &str) {
        let latest = self.pods(job).and_then(|pods| pods.latest.as_ref());
        latest.into_iter().for_each(|(container, _)| self.session.events.emit(container.gap(why.to_owned())));
    }

    /// Aborts the relay. With `why`, reports a gap in the output.
    pub fn abandon(&mut self, job: &ObjectRef, why: Option<&str>) {
        if let Some(relay) = self.jobs.get_mut(job).and_then(|job| job.pods.relay.take()) {
            relay.task.abort();
            why.into_iter().for_each(|why| self.session.events.emit(relay.container.gap(why.to_owned())));
        }
    }

    pub(super) fn supervise_pods(&mut self) {
        let JobKind::Command(jobs) = self.kind.clone() else { return };
        let (cache, container, mut detached) = (self.follower.tracker.cache(), jobs.container.as_str(), Vec::new());
        for (name, job) in &mut self.jobs {
            let mut pods = job.stored.as_ref().map(|stored| cache.pods_of(stored)).unwrap_or_default();
            pods.sort_by_key(|pod| pod.created());
            (job.pods.max_pods_seen, job.pods.is_running) = (job.pods.max_pods_seen.max(pods.len()), false);
            if let Some(relay) = &mut job.pods.relay {
                match pods.iter().find(|pod| pod.uid() == relay.pod_uid).zip(relay.state.as_ref()) {
                    Some((pod, state)) => reader::update_state(state, LogState::of_one_run(pod, container)),
                    None => relay.state = None,
                }
            }
            for pod in pods {
                let (state, source) = (CommandState::of(pod, container), ContainerRef::new(pod, container));
                let has_started_event = job.stdio.gate.is_some() && cache.has_started_event(pod, container);
                // The gate of a Job that is being stopped must stay shut.
                let stays_gated =
                    job.stdio.gate.is_some() && job.cleanup.is_some() && !job.pods.started.contains(pod.uid());
                job.pods.is_running = !stays_gated
                    && (state == CommandState::Running || state == CommandState::Pending && has_started_event);
                job.pods.latest = Some((source.clone(), state));
                let has_started = job.pods.is_running || matches!(state, CommandState::Exited(_));
                if !has_started || job.pods.is_relaying() || !job.pods.started.insert(pod.uid().to_owned()) {
                    continue;
                }
                job.pods.result = RelayResult::default();
                // A run on every node reports each node's state instead.
                if source.node.is_none() {
                    let node = pod.at("spec.nodeName").text().to_owned();
                    self.session.events.emit(Event::Started { object: name.clone(), pod: source.pod.clone(), node });
                }
                let Some(console) = job.console.take() else {
                    detached.extend(job.heartbeat.clone().map(|heartbeat| (name.clone(), heartbeat)));
                    continue;
                };
                let (state, receiver) = watch::channel(LogState::of_one_run(pod, container));
                let relay = Relay::new(&self.session, source.clone(), job.stdio, console, receiver);
                let task = self.relays.spawn(relay.run(job.heartbeat.clone()));
                job.pods.relay =
                    Some(ActiveRelay { pod_uid: pod.uid().to_owned(), container: source, state: Some(state), task });
            }
        }
        // A detached command has no relay to release its heartbeat.
        detached.retain(|(name, _)| !self.was_ended_by_heartbeat(name));
        for (_, heartbeat) in detached {
            self.write(async move {
                heartbeat.release().await;
                Ok(WriteResult::Nothing)
            });
        }
    }

    pub(super) fn end_relay(&mut self, ended: Result<(Id, (RelayResult, Console)), JoinError>) {
        let id = ended.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
        let has_this_id = |relay: &mut ActiveRelay| relay.task.id() == id;
        let found =
            self.jobs.iter_mut().find_map(|(name, job)| Some((job.pods.relay.take_if(has_this_id)?, name, job)));
        let Some((relay, name, job)) = found else { return };
        let Ok((_, (result, console))) = ended else {
            job.pods.result.doubt = Some("the output could not be relayed".to_owned());
            return;
        };
        let has_run =
            relay.state.is_none() || matches!(job.pods.latest, Some((_, CommandState::Exited(_) | CommandState::Lost)));
        match result.exit {
            Some(exit) => self.follower.tracker.record_exit(name, &relay.pod_uid, exit),
            None if job.stdio.gate.is_some() && result.has_attached && has_run => {
                let why = "the container ended before all of its output was read";
                self.session.events.emit(relay.container.gap(why.to_owned()));
            }
            None => {}
        }
        (job.pods.result, job.console) = (result, Some(console));
    }

    fn pods(&self, job: &ObjectRef) -> Option<&Pods> {
        self.jobs.get(job).map(|job| &job.pods)
    }
}

impl Job {
    fn has_lapsed(&self) -> bool {
        self.heartbeat.as_ref().is_some_and(super::Heartbeat::has_lapsed)
    }
}
