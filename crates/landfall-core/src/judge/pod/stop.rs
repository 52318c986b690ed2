//! Whether a pod was stopped from outside. A program may answer SIGTERM with exit code 0, and the pod is then
//! `Succeeded` with its work half done.

use std::time::Duration;

use jiff::Timestamp;

use super::container::{Container, Run};
use super::has_ended;
use crate::judge::event::Event;
use crate::judge::{Finding, is_newer};
use crate::object::Object;
use crate::status::CauseCode;

/// What has been seen of one pod. It is kept because a stopped pod is deleted as soon as it has ended.
#[derive(Clone, Debug)]
pub(in crate::judge) struct History {
    /// The latest state, up to the first in which it had ended.
    pub(in crate::judge) pod: Object,
    pub(in crate::judge) stop_requested_at: Option<Timestamp>,
}

/// A container that was still running when it was told to stop.
#[derive(Clone, Debug)]
pub(in crate::judge) struct Stop {
    pub(in crate::judge) time: Option<Timestamp>,
    pub(in crate::judge) finding: Finding,
}

impl History {
    pub(in crate::judge) fn new(pod: Object) -> Self {
        Self { stop_requested_at: stop_requested_at(&pod), pod }
    }

    pub(in crate::judge) fn update(&mut self, pod: &Object) {
        if !has_ended(&self.pod) && !is_newer(&self.pod, pod.resource_version()) {
            (self.pod, self.stop_requested_at) =
                (pod.clone(), self.stop_requested_at.or_else(|| stop_requested_at(pod)));
        }
    }

    /// Whether all its containers, sidecars aside, have exited with 0.
    pub(in crate::judge) fn has_exited_with_zero(&self) -> bool {
        self.pod.at("status.phase").text() == "Succeeded"
            || self.containers().all(|container| container.terminated().is_some_and(|run| run.exit_code() == 0))
    }

    /// Whether it could have been stopped in a way that only its events show.
    pub(in crate::judge) fn needs_events(&self) -> bool {
        let has_probe = |container: Container<'_>| {
            ["livenessProbe", "startupProbe"].iter().any(|probe| container.spec.key(probe).exists())
        };
        self.pod.is_terminating() || self.containers().any(has_probe)
    }

    /// The pod's status lags, so the container's `finishedAt` decides whether it exited before the stop. That time is
    /// by the node's clock, as is the kubelet's `Killing` event, so the event still works under clock skew.
    pub(in crate::judge) fn stop(&self, events: &[Event<'_>]) -> Option<Stop> {
        self.containers().find_map(|container| {
            let run = container.terminated();
            let started = container.running_since().or(run.and_then(Run::started));
            let killed_at = kills(events).filter(|(name, _)| *name == container.name()).map(|(_, kill)| kill.time());
            let mut times = killed_at.flatten().filter(|time| Some(*time) >= started).chain(self.stop_requested_at);
            let time = times.find(|time| run.and_then(Run::ended).is_none_or(|ended| ended >= *time))?;
            let finding = Finding {
                exit_code: run.map(Run::exit_code),
                facts: Vec::from_iter(run.map(|run| format!("exit code {}", run.exit_code()))),
                log: Some(run.map_or_else(|| container.current_log(), |run| container.ended_log(run))),
                ..explain(container.name(), self.reason(), events)
            };
            Some(Stop { time: Some(time), finding: container.attribute(finding) })
        })
    }

    fn reason(&self) -> Option<&str> {
        let disruption = self.pod.condition_with("DisruptionTarget", "True");
        let message = disruption.and_then(|condition| condition.key("message").nonempty());
        self.stop_requested_at
            .map(|_| message.or(self.pod.at("status.message").nonempty()).unwrap_or("its pod was deleted"))
    }

    fn containers(&self) -> impl Iterator<Item = Container<'_>> {
        Container::all(&self.pod).filter(|container| !container.is_init() && !container.is_sidecar())
    }
}

impl Stop {
    /// The stop of a pod of which only the events are left.
    pub(in crate::judge) fn from_events(pod: &str, events: &[Event<'_>]) -> Option<Self> {
        let (container, kill) = kills(events).next()?;
        let finding = explain(container, None, events);
        let finding = Finding { pod: Some(pod.to_owned()), container: Some(container.to_owned()), ..finding };
        Some(Self { time: kill.time(), finding })
    }
}

fn stop_requested_at(pod: &Object) -> Option<Timestamp> {
    let before = |time: Timestamp, seconds: u32| time.checked_sub(Duration::from_secs(seconds.into())).ok();
    let disruption = pod.condition_with("DisruptionTarget", "True");
    let disrupted_at = disruption.and_then(|condition| condition.key("lastTransitionTime").time());
    // Node shutdown and node-pressure eviction delete nothing, and show in the status only once the pod has ended.
    let is_by_the_node = disruption.is_some_and(|condition| condition.key("reason").text() == "TerminationByKubelet")
        || has_ended(pod) && pod.at("status.reason").exists();
    if is_by_the_node {
        let grace = pod.at("spec.terminationGracePeriodSeconds").count_or(30);
        return Some(disrupted_at.and_then(|time| before(time, grace)).unwrap_or(Timestamp::UNIX_EPOCH));
    }
    // The deletion timestamp is the end of the grace period. A pod that had ended before its deletion gets none.
    let grace = pod.at("metadata.deletionGracePeriodSeconds").count();
    let deleted_at = before(pod.at("metadata.deletionTimestamp").time()?, grace);
    deleted_at.filter(|_| grace > 0 || !has_ended(pod)).into_iter().chain(disrupted_at).min()
}

/// The `Killing` events that no restart follows. The kubelet sends none for a container that has already exited.
fn kills<'a>(events: &[Event<'a>]) -> impl Iterator<Item = (&'a str, Event<'a>)> {
    events.iter().enumerate().filter_map(|(position, event)| {
        let container = event.main_container().filter(|_| event.reason() == "Killing")?;
        let is_restarted = event.message().ends_with("will be restarted")
            || events[position..].iter().any(|later| later.reason() == "Started" && later.concerns(container));
        (!is_restarted).then_some((container, *event))
    })
}

fn explain(container: &str, reason: Option<&str>, events: &[Event<'_>]) -> Finding {
    let killed_at = kills(events).next().and_then(|(_, kill)| kill.time());
    let failed_probe = events.iter().rfind(|event| {
        let is_recent = event.time().zip(killed_at).is_some_and(|(time, kill)| kill.as_second() - time.as_second() < 3);
        let is_fatal = ["Liveness probe", "Startup probe"].iter().any(|probe| event.message().starts_with(probe));
        is_fatal && is_recent && event.concerns(container)
    });
    match failed_probe.filter(|_| reason.is_none()) {
        Some(probe) => {
            Finding::new(CauseCode::LivenessFailed, format!("container {container:?} was killed by a probe"))
                .detail(probe.message())
                .hint("its work may be half done: correct the probe, and run it again")
        }
        None => Finding::new(CauseCode::PodFailed, format!("container {container:?} was stopped from outside"))
            .detail(reason.unwrap_or_default())
            .hint("its work may be half done: find out what deletes or evicts its pod, and run it again"),
    }
}
