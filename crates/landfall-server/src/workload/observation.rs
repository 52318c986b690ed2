//! What the judge says of a workload, in the terms of its record.

use jiff::Timestamp;
use landfall_core::field::Field;
use landfall_core::judge::{CommandState, never_began};
use landfall_core::logs::LogState;
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::{Decision, Ending, Tracked, Tracker};

use super::causes::{for_the_user, idleness, interruption};

/// How far a workload has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Progress {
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
pub(crate) struct Observation {
    /// How far it has got.
    pub(crate) progress: Progress,
    /// What is wrong with it, the gravest first.
    pub(crate) causes: Vec<Cause>,
    /// That its latest pod was deleted in mid-run, after which even exit code 0 is no success.
    pub(crate) interruption: Option<Cause>,
    /// Whether this process saw that pod being told to stop, and so needs no earlier word on it.
    pub(crate) has_seen_the_stop: bool,
    /// The exit code of its latest pod, if that has ended.
    pub(crate) exit_code: Option<i32>,
    /// Its latest pod.
    pub(crate) pod: Option<String>,
    /// That pod's node.
    pub(crate) node: Option<String>,
    /// When its first container started.
    pub(crate) started: Option<Timestamp>,
    /// Whether it has been deleted, and may still be there.
    pub(crate) is_leaving: bool,
    /// Whether it is gone from the cluster.
    pub(crate) is_gone: bool,
    /// Its logs, the oldest first.
    pub(crate) logs: Vec<PodLog>,
}

/// One container's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PodLog {
    /// The pod's name.
    pub(crate) pod: String,
    /// The container's name.
    pub(crate) container: String,
    /// What tells it from every other log.
    pub(crate) key: String,
    /// How the container stands.
    pub(crate) state: LogState,
}

impl Observation {
    /// A workload that has ended with no pod to show for it.
    pub(crate) fn failure(causes: Vec<Cause>) -> Self {
        Self { progress: Progress::Failed, causes, is_leaving: true, is_gone: true, ..Self::default() }
    }

    /// A workload that was deleted while nobody was watching.
    pub(crate) fn deleted(main: &ObjectRef) -> Self {
        let message = "it was deleted from the cluster, so how it would have ended is not known".to_owned();
        Self::failure(vec![Cause::new(CauseCode::Deleted, main.clone(), message, None)])
    }

    /// Takes over what was known of a pod that has gone since. An earlier process may have seen an interruption of
    /// which the cluster has kept no trace.
    #[must_use]
    pub(crate) fn after(mut self, earlier: &Self) -> Self {
        if !self.has_seen_the_stop && (self.pod.is_none() || self.pod == earlier.pod) {
            self.interruption = self.interruption.or_else(|| earlier.interruption.clone());
        }
        if self.pod.is_none() {
            (self.pod, self.node) = (earlier.pod.clone(), earlier.node.clone());
            self.exit_code = earlier.exit_code.or(self.exit_code);
        }
        // A Job that waits for its next pod may have trouble of its own.
        let is_of_that_pod = |cause: &Cause| matches!(cause.code, CauseCode::JobFailed | CauseCode::PodFailed);
        if let Some(mut cause) = self.interruption.clone().filter(|_| self.causes.iter().all(is_of_that_pod)) {
            self.progress = if self.progress == Progress::Succeeded { Progress::Failed } else { self.progress };
            cause.patience = if self.progress == Progress::Failed { Outlook::Spent } else { Outlook::Unlimited };
            self.causes = vec![cause];
        }
        self
    }

    /// How `main` stands. An end is held back until it is certain, since it is never taken back.
    pub(crate) fn of(tracker: &Tracker, main: &ObjectRef) -> Option<Self> {
        let tracked = tracker.get(main)?;
        let (pods, report, decision) = (tracker.pods_of(tracked), &tracked.report, tracker.decision_of(tracked));
        let (latest, started) = (pods.last().copied(), pods.iter().copied().flat_map(starts).min());
        let progress = match decision.map(Decision::confirmed) {
            Some(Some(Ending::Succeeded)) => Progress::Succeeded,
            Some(Some(Ending::Failed | Ending::Unknown)) => Progress::Failed,
            Some(None) => Progress::Ending,
            None if runs(tracked, started.is_some()) => Progress::Running,
            None => Progress::Waiting,
        };
        let is_complete = main.kind == "Job" && report.state == State::Succeeded && latest.is_none();
        let culprit = report.causes.iter().find(|cause| cause.pod.is_some() && cause.code != CauseCode::CannotStart);
        let exit_code = culprit.and_then(|cause| cause.exit_code).or_else(|| exit_code(latest?));
        Some(Self {
            progress,
            causes: report.causes.iter().map(|cause| for_the_user(cause, &pods)).chain(idleness(report)).collect(),
            interruption: tracked.interruption().map(|stop| interruption(main, stop)),
            has_seen_the_stop: tracked.has_seen_the_stop(),
            exit_code: exit_code.or(is_complete.then_some(0)),
            pod: latest.map(|pod| pod.name().to_owned()),
            node: latest.and_then(|pod| pod.at("spec.nodeName").nonempty()).map(str::to_owned),
            started,
            is_leaving: tracked.live().is_none_or(|object| object.is_terminating()),
            is_gone: tracked.live().is_none(),
            logs: pods.iter().copied().flat_map(logs).collect(),
        })
    }
}

fn runs(tracked: &Tracked, has_begun: bool) -> bool {
    match (tracked.report.state, tracked.live()) {
        (State::Ready, _) => true,
        (State::Progressing | State::Degraded, Some(object)) if is_custom_group(object.group()) => {
            tracked.is_said_to_run()
        }
        (State::Progressing | State::Degraded, Some(object)) => has_begun && !keeps_running(object),
        _ => false,
    }
}

fn keeps_running(workload: &Object) -> bool {
    matches!(workload.pod_spec().key("restartPolicy").text(), "Always" | "")
}

/// As `landfall run` has it, so a program that is not in the image gives 127.
fn exit_code(pod: &Object) -> Option<i32> {
    match CommandState::of(pod, pod.at("spec.containers").items().next()?.key("name").text()) {
        CommandState::Exited(code) => Some(code),
        CommandState::CannotStart(code) => code,
        _ => None,
    }
}

fn starts(pod: &Object) -> impl Iterator<Item = Timestamp> {
    let runs =
        |status| ["state.running", "state.terminated", "lastState.terminated"].map(|path| Field::at(status, path));
    let runs = pod.at("status.containerStatuses").items().flat_map(runs);
    runs.filter(|run| !never_began(*run)).filter_map(|run| run.key("startedAt").time())
}

fn logs(pod: &Object) -> impl Iterator<Item = PodLog> {
    LogState::all_in(pod).filter(|(_, state)| state.run.is_some()).map(|(container, state)| PodLog {
        pod: pod.name().to_owned(),
        container: container.to_owned(),
        key: format!("{}/{container}", pod.uid()),
        state,
    })
}
