//! What the judge says of a workload, in the terms of its record.

use jiff::Timestamp;

use super::causes::{for_the_user, idleness, interruption};
use crate::field::Field;
use crate::follow::{Outcome, Tracker};
use crate::judge::{Cause, CauseCode, Outlook, State, is_custom_group};
use crate::logs::Standing;
use crate::nodes::Sight;
use crate::object::{Object, ObjectRef};
use crate::run::{Fate, never_began};

/// How far a workload has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// It does not run at present.
    #[default]
    Waiting,
    /// It runs; a server is also ready.
    Running,
    /// It seems to have ended, which is being made sure of.
    Ending,
    /// It has succeeded, and that is certain.
    Succeeded,
    /// It has failed, and that is certain.
    Failed,
}

/// How a workload stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    /// How far it has got.
    pub progress: Progress,
    /// What is wrong with it, the gravest first.
    pub causes: Vec<Cause>,
    /// That its latest pod was deleted in mid-run, after which even exit code 0 is no success.
    pub interruption: Option<Cause>,
    /// Whether this process saw that pod being told to stop, and so needs no earlier word on it.
    pub has_seen_the_stop: bool,
    /// The exit code of its latest pod, if that has ended.
    pub exit_code: Option<i32>,
    /// Its latest pod.
    pub pod: Option<String>,
    /// That pod's node.
    pub node: Option<String>,
    /// When its first container started.
    pub started: Option<Timestamp>,
    /// Whether it has been deleted, and may still be there.
    pub is_leaving: bool,
    /// Whether it is gone from the cluster.
    pub is_gone: bool,
    /// Its logs, the oldest first.
    pub logs: Vec<LogStanding>,
}

/// One container's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogStanding {
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// What tells it from every other log.
    pub key: String,
    /// How the container stands.
    pub standing: Standing,
}

impl Sighting {
    /// A workload that has ended with no pod to show for it.
    pub fn failure(causes: Vec<Cause>) -> Self {
        Self { progress: Progress::Failed, causes, is_leaving: true, is_gone: true, ..Self::default() }
    }

    /// A workload that was deleted while nobody was watching.
    pub fn deleted(main: &ObjectRef) -> Self {
        let message = "it was deleted from the cluster, so how it would have ended is not known".to_owned();
        Self::failure(vec![Cause::new(CauseCode::Deleted, main.clone(), message, None)])
    }

    /// Takes over what was known of a pod that has gone since. An earlier process may have seen an interruption of
    /// which the cluster has kept no trace.
    #[must_use]
    pub fn after(mut self, earlier: &Self) -> Self {
        if !self.has_seen_the_stop && (self.pod.is_none() || self.pod == earlier.pod) {
            self.interruption = self.interruption.or_else(|| earlier.interruption.clone());
        }
        if self.pod.is_none() {
            (self.pod, self.node) = (earlier.pod.clone(), earlier.node.clone());
            self.exit_code = earlier.exit_code.or(self.exit_code);
        }
        // A Job that waits for its next pod may have trouble of its own.
        let is_of_that_pod = |cause: &Cause| matches!(cause.code, CauseCode::JobFailed | CauseCode::PodFailed);
        if let Some(cause) = self.interruption.clone().filter(|_| self.causes.iter().all(is_of_that_pod)) {
            self.progress = if self.progress == Progress::Succeeded { Progress::Failed } else { self.progress };
            let patience = if self.progress == Progress::Failed { Outlook::Spent } else { Outlook::Unlimited };
            self.causes = vec![Cause { patience, ..cause }];
        }
        self
    }

    /// How `main` stands, and whether there is more to say once the feeds have been listed anew.
    ///
    /// An end is held back until it is certain and its evidence is in view, since it is never taken back.
    pub fn of(tracker: &Tracker, main: &ObjectRef, sight: Sight) -> Option<(Self, bool)> {
        let outcome = tracker.outcome_of(main)?;
        let pods = tracker.own_pods(main);
        let latest = pods.last().copied();
        let started = pods.iter().copied().flat_map(starts).min();
        let ended = outcome.failed_at.or(outcome.succeeded_at);
        let is_plain = outcome.failed_at.is_none() && latest.is_some_and(has_succeeded) && outcome.rests_on.is_none();
        let is_unconfirmed = ended.is_some() && !is_plain && sight.confirmed_until < ended;
        let progress = match ended {
            Some(_) if !is_unconfirmed && outcome.failed_at.is_none() => Progress::Succeeded,
            Some(_) if !is_unconfirmed && sight.has_logs => Progress::Failed,
            Some(_) => Progress::Ending,
            _ if runs(&outcome, started.is_some()) => Progress::Running,
            _ => Progress::Waiting,
        };
        let is_complete = main.kind == "Job" && outcome.succeeded_at.is_some() && latest.is_none();
        let culprit =
            outcome.report.causes.iter().find(|cause| cause.pod.is_some() && cause.code != CauseCode::CannotStart);
        let sighting = Self {
            progress,
            causes: outcome
                .report
                .causes
                .iter()
                .map(|cause| for_the_user(cause, &pods))
                .chain(idleness(outcome.report))
                .collect(),
            interruption: outcome.interruption.map(|stop| interruption(main, stop)),
            has_seen_the_stop: outcome.has_seen_the_stop,
            exit_code: culprit
                .and_then(|cause| cause.exit_code)
                .or_else(|| exit_code(latest?))
                .or(is_complete.then_some(0)),
            pod: latest.map(|pod| pod.name().to_owned()),
            node: latest.and_then(|pod| pod.at("spec.nodeName").nonempty()).map(str::to_owned),
            started,
            is_leaving: outcome.object.is_none_or(Object::is_terminating),
            is_gone: outcome.object.is_none(),
            logs: pods.iter().copied().flat_map(logs).collect(),
        };
        Some((sighting, is_unconfirmed))
    }
}

fn runs(outcome: &Outcome<'_>, has_begun: bool) -> bool {
    match (outcome.report.state, outcome.object) {
        (State::Ready, _) => true,
        (State::Progressing | State::Degraded, Some(object)) if is_custom_group(object.group()) => {
            outcome.is_said_to_run
        }
        (State::Progressing | State::Degraded, Some(object)) => has_begun && !keeps_running(object),
        _ => false,
    }
}

fn keeps_running(workload: &Object) -> bool {
    matches!(workload.pod_spec().key("restartPolicy").text(), "Always" | "")
}

fn has_succeeded(pod: &Object) -> bool {
    pod.at("status.phase").text() == "Succeeded"
}

/// As `landfall run` has it, so a program that is not in the image gives 127.
fn exit_code(pod: &Object) -> Option<i32> {
    match Fate::of(pod, pod.at("spec.containers").items().next()?.key("name").text()) {
        Fate::Ended(code) => Some(code),
        Fate::Unstartable(code) => code,
        _ => None,
    }
}

fn starts(pod: &Object) -> impl Iterator<Item = Timestamp> {
    let runs =
        |status| ["state.running", "state.terminated", "lastState.terminated"].map(|path| Field::at(status, path));
    let runs = pod.at("status.containerStatuses").items().flat_map(runs);
    runs.filter(|run| !never_began(*run)).filter_map(|run| run.key("startedAt").time())
}

fn logs(pod: &Object) -> impl Iterator<Item = LogStanding> {
    Standing::all_in(pod).filter(|(_, standing)| standing.run.is_some()).map(|(container, standing)| LogStanding {
        pod: pod.name().to_owned(),
        container: container.to_owned(),
        key: format!("{}/{container}", pod.uid()),
        standing,
    })
}
