//! Everything that one judgement reads, and what it leaves behind.

use std::sync::Arc;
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

/// How long a controller has to answer before its silence is worth a word.
pub(super) const CONTROLLER_GRACE: Duration = Duration::from_secs(10);

/// The way out where no controller will ever answer.
pub(super) const SKIP_THE_WAIT: &str = "the annotation landfall.dev/wait: \"false\" skips the wait for this object";

/// What is the same for every object of an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub(crate) now: Timestamp,
    pub(crate) began: Timestamp,
    /// Until when trouble from before the operation is not believed, and the cluster's next attempt is waited for.
    pub(crate) doubts_until: Timestamp,
    /// Whether the scene holds all that the object owns. Saved objects may come alone.
    pub(crate) is_live: bool,
    pub(crate) outage: Option<Outage>,
}

impl Context {
    /// Whether someone waits for a verdict, rather than looking at how things stand.
    pub(super) fn awaits_verdict(&self) -> bool {
        self.doubts_until > self.began
    }

    /// Whether something that happened at `time` proves nothing for now.
    pub(crate) fn doubts(&self, time: Timestamp) -> bool {
        time < duration::whole_second(self.began) && self.now < self.doubts_until
    }
}

/// The last time that the cluster could not be seen, or could not report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub(crate) from: Timestamp,
    pub(crate) until: Timestamp,
}

/// What the operation did to the object.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) before: Option<Arc<Object>>,
    /// The API's answer to the write.
    pub(crate) after: Arc<Object>,
}

/// One object before the judge.
pub(crate) struct Case<'a> {
    /// The object, or the last that was seen of it.
    pub(crate) object: &'a Object,
    pub(crate) is_gone: bool,
    /// Whether it went while nobody was watching.
    pub(crate) went_unseen: bool,
    pub(crate) write: Option<&'a Write>,
    pub(crate) declares_status: bool,
    pub(crate) rule: Result<Option<&'a Rule>, &'a Fault>,
    /// See [`crate::track::Target::command`].
    pub(crate) command: Option<&'a str>,
    /// When it was written, or else first followed.
    pub(crate) since: Timestamp,
    pub(crate) soak: Duration,
    /// Whether the user has set the soak, which then holds for every container that keeps running.
    pub(crate) is_soak_given: bool,
    pub(crate) until_running: bool,
    pub(crate) cache: &'a Cache,
    pub(crate) context: Context,
    pub(crate) memory: &'a mut Memory,
    pub(crate) judgement: Judgement,
}

/// What the judge says of an object.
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
    /// The pods by which it counts as running.
    pub(crate) members: Vec<ObjectRef>,
    pub(crate) named_pods: NamedPods,
    /// Whether its success holds only if its pods and events are in view, which they need not be for most verdicts.
    pub(crate) rests_on_pods: bool,
    /// Whether its operator says that it runs.
    pub(crate) is_said_to_run: bool,
    /// Whether it runs, or has landed.
    pub(crate) has_started: bool,
    pub(crate) main_pod: Option<MainPod>,
    pub(crate) explanation: Option<Explanation>,
    /// That a Job's last pod was deleted or evicted in mid-run.
    pub(crate) interruption: Option<Finding>,
    /// Whether that pod was seen being told to stop, so that no earlier observer can know better.
    pub(crate) has_seen_the_stop: bool,
    /// Pods of an earlier revision that only their deletion would get out of the way.
    pub(crate) stuck_pods: Vec<Object>,
    /// When the answer may change though nothing happens.
    pub(crate) wake: Option<Timestamp>,
    /// The answer holds only if nothing happened until this time, so the cluster must have been in sight until then.
    pub(crate) rests_on: Option<Timestamp>,
    /// Whether all the pods of a failed Job have been seen to end, so that no list can add to its causes.
    pub(crate) is_fully_explained: bool,
    /// How the command of a `run` has exited.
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
            rests_on_pods: false,
            is_said_to_run: false,
            has_started: false,
            main_pod: None,
            explanation: None,
            interruption: None,
            has_seen_the_stop: false,
            stuck_pods: Vec::new(),
            wake: None,
            rests_on: None,
            is_fully_explained: false,
            exit: None,
            is_result_lost: false,
        }
    }
}

impl Case<'_> {
    pub(super) fn report(&mut self, finding: Finding) {
        self.judgement.findings.push(finding);
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        self.judgement.notes.push(note.into());
    }

    pub(super) fn count(&mut self, ready: u32, wanted: u32) {
        self.judgement.replicas = Some(Replicas { ready, wanted });
    }

    /// Reports that the object has ended badly.
    pub(super) fn fail(&mut self, finding: Finding) -> Assessment {
        self.report(finding.weight(Weight::Final));
        State::Failed.with("")
    }

    /// Whether `time` has come. Rules read the clock only this way, so that they are asked again when it has.
    pub(super) fn has_passed(&mut self, time: Timestamp) -> bool {
        let has_passed = self.context.now >= time;
        if has_passed {
            self.judgement.rests_on = self.judgement.rests_on.max(Some(time));
        } else {
            self.judgement.wake = Some(self.judgement.wake.map_or(time, |wake| wake.min(time)));
        }
        has_passed
    }

    /// A success that holds only if nothing against it is still on its way on the watches of pods and events.
    pub(super) fn succeed_once_confirmed(&mut self, ended: Option<Timestamp>) -> Assessment {
        let seen_at = *self.memory.succeeded_at.get_or_insert(self.context.now);
        let ended = ended.map_or(seen_at, |time| duration::after(time, Duration::from_secs(1)).min(seen_at));
        self.judgement.rests_on = self.judgement.rests_on.max(Some(ended));
        self.judgement.rests_on_pods = true;
        State::Succeeded.with("")
    }

    /// Whether the object's controller has had its time to answer.
    pub(super) fn controller_is_overdue(&mut self) -> bool {
        let since = match self.object.created() {
            Some(created) if !self.has_new_spec() && self.context.is_live => created,
            created => created.map_or(self.since, |created| created.max(self.since)),
        };
        self.has_passed(duration::after(since, CONTROLLER_GRACE))
    }

    /// Whether the operation changed the specification of an object that was already there.
    pub(super) fn has_new_spec(&self) -> bool {
        self.write.is_some_and(|Write { before, after }| {
            before.as_ref().is_some_and(|before| before.at("metadata.generation") != after.at("metadata.generation"))
        })
    }

    /// Whether the operation made the object, or changed its specification.
    pub(super) fn has_changed_it(&self) -> bool {
        self.has_new_spec() || self.write.is_some_and(|write| write.before.is_none())
    }

    /// Whether the status speaks of the present specification.
    pub(super) fn is_observed(&self) -> bool {
        self.object.at("status.observedGeneration").int() >= self.object.at("metadata.generation").int()
    }

    /// Waits for a built-in controller to take up the present specification.
    pub(super) fn await_controller(&mut self) -> Assessment {
        if self.context.is_live && self.controller_is_overdue() {
            let finding = Finding::new(CauseCode::NotReady, "its controller has not taken up this change");
            self.report(finding.hint("check that the cluster's controller manager is running"));
        }
        State::Progressing.with("waiting for its controller")
    }

    pub(super) fn has_lost_its_result(&self) -> bool {
        self.judgement.is_result_lost
    }

    /// Puts `finding` in the place of all others, and keeps the evidence of the last failure with it.
    pub(super) fn replace_findings(&mut self, finding: Finding) {
        self.judgement.findings.clear();
        let finding = self.with_last_failure(finding);
        self.report(finding.weight(Weight::Final));
    }

    /// `finding`, with the pod, exit code and log of the last failure that was seen.
    pub(super) fn with_last_failure(&self, finding: Finding) -> Finding {
        let Some((_, failure)) = self.memory.last_failure.clone() else { return finding };
        let words = [finding.words, failure.words].join("\n").trim().to_owned();
        Finding {
            code: finding.code,
            headline: format!("{}: {}", finding.headline, failure.headline),
            facts: [failure.facts, finding.facts].concat(),
            words,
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
