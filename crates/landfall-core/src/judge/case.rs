//! The inputs and the result of judging one object.

use std::time::Duration;

use jiff::Timestamp;

use super::assessment::Assessment;
use super::{Cache, Finding, MainPod, Memory, Weight};
use crate::duration;
use crate::fault::Fault;
use crate::gate::Exit;
use crate::object::{Object, ObjectRef};
use crate::rules::{NamedPods, Rule};
use crate::status::{CauseCode, Explanation, NodeResult, Replicas, State};

/// How long a controller may take to respond before that is reported.
pub(super) const CONTROLLER_GRACE: Duration = Duration::from_secs(10);

pub(super) const SKIP_THE_WAIT: &str = "the annotation landfall.dev/wait: \"false\" skips the wait for this object";

/// What is the same for every object of an operation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Context {
    pub(crate) now: Timestamp,
    pub(crate) began: Timestamp,
    /// Until this time, failures from before the operation are ignored, to give the cluster a chance to retry.
    pub(crate) stale_until: Timestamp,
    /// Whether the cache comes from a cluster, and so has all that the object owns. Saved objects may come alone.
    pub(crate) is_live: bool,
    pub(crate) outage: Option<Outage>,
}

impl Context {
    /// Whether the operation waits for a verdict, rather than reporting the current status.
    pub(super) fn awaits_verdict(&self) -> bool {
        self.stale_until > self.began
    }

    /// Whether something happened since the operation began. The API's times are whole seconds.
    pub(super) fn is_new(&self, time: Option<Timestamp>) -> bool {
        time >= Some(duration::whole_second(self.began))
    }

    /// Whether something that happened at `time` predates the operation, and is ignored for now.
    pub(crate) fn is_stale(&self, time: Timestamp) -> bool {
        !self.is_new(Some(time)) && self.now < self.stale_until
    }
}

/// The last period in which the API server was unreachable, or the kubelets had yet to catch up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub(crate) from: Timestamp,
    pub(crate) until: Timestamp,
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) before: Option<Object>,
    /// The API server's response to the write.
    pub(crate) after: Object,
}

pub(crate) struct Case<'a> {
    /// The last known version, if the object is gone.
    pub(crate) object: &'a Object,
    pub(crate) is_gone: bool,
    /// Whether its deletion was found by a relist, so that its final state is unknown.
    pub(crate) missed_deletion: bool,
    pub(crate) write: Option<&'a Write>,
    pub(crate) declares_status: bool,
    pub(crate) rule: Result<Option<&'a Rule>, &'a Fault>,
    /// See [`crate::track::Target::command`].
    pub(crate) command: Option<&'a str>,
    /// When it was written, or else first followed.
    pub(crate) since: Timestamp,
    pub(crate) soak: Duration,
    /// A soak that the user has set also applies to containers with a readiness probe.
    pub(crate) is_soak_explicit: bool,
    pub(crate) until_running: bool,
    pub(crate) cache: &'a Cache,
    pub(crate) context: Context,
    pub(crate) memory: &'a mut Memory,
    pub(crate) judgement: Judgement,
}

#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub(crate) state: State,
    pub(crate) summary: String,
    pub(crate) replicas: Option<Replicas>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
    pub(crate) nodes: Vec<NodeResult>,
    /// How many pods of the current revision there are.
    pub(crate) pods: u32,
    /// The pods that decide whether it is running.
    pub(crate) members: Vec<ObjectRef>,
    pub(crate) named_pods: NamedPods,
    /// Whether its success also needs the optional watches (pods and events) to be synced.
    pub(crate) depends_on_pods: bool,
    /// Whether its operator reports it as running.
    pub(crate) is_reported_running: bool,
    /// Whether it runs, or has landed.
    pub(crate) has_started: bool,
    pub(crate) main_pod: Option<MainPod>,
    pub(crate) explanation: Option<Explanation>,
    /// Set if a Job's last pod was deleted or evicted while it ran.
    pub(crate) interruption: Option<Finding>,
    /// Whether this tracker saw that pod's deletion begin, so that no earlier observer has better evidence.
    pub(crate) saw_pod_deletion: bool,
    /// Pods of an earlier revision that block the rollout until they are deleted.
    pub(crate) stuck_pods: Vec<Object>,
    /// When to judge again even without a watch event.
    pub(crate) wake: Option<Timestamp>,
    /// The result assumes that nothing happened until this time, so the watches must be synced up to it.
    pub(crate) needs_sync_at: Option<Timestamp>,
    /// Whether all pods of a failed Job were seen to end, so that a relist cannot add to its causes.
    pub(crate) is_fully_explained: bool,
    /// How the command of a `run` exited.
    pub(crate) exit: Option<Exit>,
    /// The object has ended, and there is no way left to learn how.
    pub(crate) is_result_lost: bool,
}

impl Default for Judgement {
    fn default() -> Self {
        Self {
            state: State::Progressing,
            summary: String::new(),
            replicas: None,
            findings: Vec::new(),
            notes: Vec::new(),
            nodes: Vec::new(),
            pods: 0,
            members: Vec::new(),
            named_pods: NamedPods::default(),
            depends_on_pods: false,
            is_reported_running: false,
            has_started: false,
            main_pod: None,
            explanation: None,
            interruption: None,
            saw_pod_deletion: false,
            stuck_pods: Vec::new(),
            wake: None,
            needs_sync_at: None,
            is_fully_explained: false,
            exit: None,
            is_result_lost: false,
        }
    }
}

impl<'a> Case<'a> {
    pub(super) fn report(&mut self, finding: Finding) {
        self.judgement.findings.push(finding);
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        self.judgement.notes.push(note.into());
    }

    pub(super) fn count(&mut self, ready: u32, wanted: u32) {
        self.judgement.replicas = Some(Replicas { ready, wanted });
    }

    pub(super) fn fail(&mut self, finding: Finding) -> Assessment {
        self.report(finding.weight(Weight::Final));
        State::Failed.with("")
    }

    /// Rules compare with the clock only through this, so that they are run again when `time` comes.
    pub(super) fn has_passed(&mut self, time: Timestamp) -> bool {
        let has_passed = self.context.now >= time;
        if has_passed {
            self.judgement.needs_sync_at = self.judgement.needs_sync_at.max(Some(time));
        } else {
            self.judgement.wake = Some(self.judgement.wake.map_or(time, |wake| wake.min(time)));
        }
        has_passed
    }

    pub(super) fn has_elapsed(&mut self, since: Timestamp, length: Duration) -> bool {
        self.has_passed(duration::after(since, length))
    }

    /// A success that is certain only once the pod and event watches have caught up.
    pub(super) fn succeed_once_confirmed(&mut self, ended: Option<Timestamp>) -> Assessment {
        let seen_at = *self.memory.succeeded_at.get_or_insert(self.context.now);
        let ended = ended.map_or(seen_at, |time| duration::after(time, Duration::from_secs(1)).min(seen_at));
        self.judgement.needs_sync_at = self.judgement.needs_sync_at.max(Some(ended));
        self.judgement.depends_on_pods = true;
        State::Succeeded.with("")
    }

    pub(super) fn controller_is_overdue(&mut self) -> bool {
        let since = match self.object.created() {
            Some(created) if !self.has_new_spec() && self.context.is_live => created,
            created => created.map_or(self.since, |created| created.max(self.since)),
        };
        self.has_elapsed(since, CONTROLLER_GRACE)
    }

    /// Whether the operation changed the field at `path` of an existing object.
    pub(super) fn has_changed(&self, path: &str) -> bool {
        self.write.is_some_and(|write| write.before.as_ref().is_some_and(|old| old.at(path) != write.after.at(path)))
    }

    pub(super) fn has_new_spec(&self) -> bool {
        self.has_changed("metadata.generation")
    }

    /// Whether the operation wrote the object, and its status has not changed since.
    pub(super) fn is_status_unchanged(&self) -> bool {
        self.write.is_some_and(|write| write.after.at("status") == self.object.at("status"))
    }

    pub(super) fn was_created_or_changed(&self) -> bool {
        self.has_new_spec() || self.write.is_some_and(|write| write.before.is_none())
    }

    pub(super) fn is_observed(&self) -> bool {
        self.object.at("status.observedGeneration").int() >= self.object.at("metadata.generation").int()
    }

    /// Waits for a built-in controller to observe the current generation.
    pub(super) fn await_controller(&mut self) -> Assessment {
        if self.context.is_live && self.controller_is_overdue() {
            let finding = Finding::new(CauseCode::NotReady, "its controller has not observed this change");
            self.report(finding.hint("check that the cluster's controller manager is running"));
        }
        State::Progressing.with("waiting for its controller")
    }

    pub(super) fn member_pods(&self) -> Vec<&'a Object> {
        let cache = self.cache;
        self.judgement.members.iter().filter_map(|pod| cache.pod(pod.namespace.as_deref(), &pod.name)).collect()
    }

    /// Replaces all findings with this final one, and keeps the evidence of the last failure.
    pub(super) fn replace_findings(&mut self, finding: Finding) {
        self.judgement.findings.clear();
        let finding = self.with_last_failure(finding);
        self.report(finding.weight(Weight::Final));
    }

    /// `finding`, with the pod, exit code and log of the last failure that was seen.
    pub(super) fn with_last_failure(&self, finding: Finding) -> Finding {
        let Some((_, failure)) = self.memory.last_failure.as_deref().cloned() else { return finding };
        let detail = [finding.detail, failure.detail].join("\n").trim().to_owned();
        Finding {
            code: finding.code,
            headline: format!("{}: {}", finding.headline, failure.headline),
            facts: [failure.facts, finding.facts].concat(),
            detail,
            hint: finding.hint.or(failure.hint),
            cli_hint: finding.cli_hint,
            topic: finding.topic,
            ..failure
        }
    }

    pub(super) fn conclude(self, Assessment { state, summary }: Assessment) -> Judgement {
        let mut judgement = Judgement { state, summary, ..self.judgement };
        if state.has_landed() {
            judgement.findings.clear();
        } else if state == State::Progressing && !judgement.findings.is_empty() {
            judgement.state = State::Degraded;
        }
        judgement
    }
}
