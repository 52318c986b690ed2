//! Translates the judge's report on a workload into the terms of its record.

use jiff::Timestamp;
use landfall_core::field::Field;
use landfall_core::judge::{CommandState, never_began};
use landfall_core::logs::LogState;
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::{Decision, Ending, Tracked, Tracker};

use super::causes::{adapt_for_user, interruption, suspension_cause};
use super::helper::{Helper, Task, is_helper};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Waiting,
    /// Running; a service must also be ready.
    Running,
    /// It appears to have ended, which is not confirmed yet.
    Ending,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Observation {
    pub(crate) progress: Progress,
    /// Most severe first.
    pub(crate) causes: Vec<Cause>,
    /// Set if its latest pod was deleted while running. After that, even exit code 0 is not a success.
    pub(crate) interruption: Option<Cause>,
    /// Whether this process saw that pod being terminated, so that it need not rely on an earlier observation.
    pub(crate) saw_pod_deletion: bool,
    pub(crate) exit_code: Option<i32>,
    /// Its latest pod, which `exit_code` and `node` also refer to.
    pub(crate) pod: Option<String>,
    pub(crate) node: Option<String>,
    /// When its first container started.
    pub(crate) started: Option<Timestamp>,
    /// Whether it is terminating or gone.
    pub(crate) is_deleted: bool,
    pub(crate) is_gone: bool,
    /// Oldest first.
    pub(crate) logs: Vec<PodLog>,
    pub(crate) helper: Option<Helper>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PodLog {
    pub(crate) pod: String,
    pub(crate) container: String,
    /// The pod's UID and the container's name.
    pub(crate) key: String,
    pub(crate) state: LogState,
}

impl Observation {
    /// A workload that failed with nothing in the cluster to follow.
    pub(crate) fn failure(causes: Vec<Cause>) -> Self {
        Self { progress: Progress::Failed, causes, is_deleted: true, is_gone: true, ..Self::default() }
    }

    /// A workload that was deleted while no replica was watching it.
    pub(crate) fn deleted(main: &ObjectRef) -> Self {
        let message = "it was deleted from the cluster, so how it would have ended is not known".to_owned();
        Self::failure(vec![Cause::new(CauseCode::Deleted, main.clone(), message, None)])
    }

    /// Carries over what was known of a pod that has since been deleted. An earlier process may have seen an
    /// interruption that left no trace in the cluster.
    #[must_use]
    pub(crate) fn after(mut self, earlier: &Self) -> Self {
        if !self.saw_pod_deletion && (self.pod.is_none() || self.pod == earlier.pod) {
            self.interruption = self.interruption.or_else(|| earlier.interruption.clone());
        }
        if self.pod.is_none() {
            (self.pod, self.node) = (earlier.pod.clone(), earlier.node.clone());
            self.exit_code = earlier.exit_code.or(self.exit_code);
        }
        // A Job that is waiting for its next pod may have other causes, which take precedence.
        let is_of_that_pod = |cause: &Cause| matches!(cause.code, CauseCode::JobFailed | CauseCode::PodFailed);
        if let Some(mut cause) = self.interruption.clone().filter(|_| self.causes.iter().all(is_of_that_pod)) {
            self.progress = if self.progress == Progress::Succeeded { Progress::Failed } else { self.progress };
            cause.patience = if self.progress == Progress::Failed { Outlook::Spent } else { Outlook::Unlimited };
            self.causes = vec![cause];
        }
        self
    }

    /// Success and failure are reported only once confirmed, since a final phase never changes.
    pub(crate) fn of(tracker: &Tracker, main: &ObjectRef) -> Option<Self> {
        let tracked = tracker.get(main)?;
        let (pods, report, decision) = (tracker.pods_of(tracked), &tracked.report, tracker.decision_of(tracked));
        let (latest, started) = (pods.last().copied(), pods.iter().copied().flat_map(start_times).min());
        let helper = latest.and_then(Helper::in_pod);
        let progress = match decision.map(Decision::confirmed) {
            Some(Some(Ending::Succeeded)) => Progress::Succeeded,
            Some(Some(Ending::Failed | Ending::Unknown)) => Progress::Failed,
            Some(None) => Progress::Ending,
            None if helper.as_ref().is_some_and(|helper| helper.task == Task::Collect) => Progress::Ending,
            None if is_running(tracked, started.is_some()) => Progress::Running,
            None => Progress::Waiting,
        };
        let is_complete = main.kind == "Job" && report.state == State::Succeeded && latest.is_none();
        let culprit = report.causes.iter().find(|cause| cause.pod.is_some() && cause.code != CauseCode::CannotStart);
        let culprit = culprit.filter(|cause| !cause.container.as_deref().is_some_and(is_helper));
        let exit_code = culprit.and_then(|cause| cause.exit_code).or_else(|| exit_code(latest?));
        Some(Self {
            progress,
            causes: report
                .causes
                .iter()
                .filter_map(|cause| adapt_for_user(cause, &pods))
                .chain(suspension_cause(report))
                .collect(),
            interruption: tracked.interruption().map(|stop| interruption(main, stop)),
            saw_pod_deletion: tracked.saw_pod_deletion(),
            exit_code: exit_code.or(is_complete.then_some(0)),
            pod: latest.map(|pod| pod.name().to_owned()),
            node: latest.and_then(|pod| pod.at("spec.nodeName").nonempty()).map(str::to_owned),
            started,
            is_deleted: tracked.live().is_none_or(|object| object.is_terminating()),
            is_gone: tracked.live().is_none(),
            logs: pods.iter().copied().flat_map(logs).collect(),
            helper,
        })
    }
}

fn is_running(tracked: &Tracked, has_begun: bool) -> bool {
    match (tracked.report.state, tracked.live()) {
        (State::Ready, _) => true,
        (State::Progressing | State::Degraded, Some(object)) if is_custom_group(object.group()) => {
            tracked.is_reported_running()
        }
        (State::Progressing | State::Degraded, Some(object)) => has_begun && !keeps_running(object),
        _ => false,
    }
}

fn keeps_running(workload: &Object) -> bool {
    matches!(workload.pod_spec().key("restartPolicy").text(), "Always" | "")
}

/// The same code as `landfall run` gives, so a command that is not in the image is 127.
fn exit_code(pod: &Object) -> Option<i32> {
    match CommandState::of(pod, pod.at("spec.containers").items().next()?.key("name").text()) {
        CommandState::Exited(code) => Some(code),
        CommandState::CannotStart(code) => code,
        _ => None,
    }
}

fn start_times(pod: &Object) -> impl Iterator<Item = Timestamp> {
    let runs =
        |status| ["state.running", "state.terminated", "lastState.terminated"].map(|path| Field::at(status, path));
    let runs = pod
        .at("status.containerStatuses")
        .items()
        .filter(|status| !is_helper(status.key("name").text()))
        .flat_map(runs);
    runs.filter(|run| !never_began(*run)).filter_map(|run| run.key("startedAt").time())
}

fn logs(pod: &Object) -> impl Iterator<Item = PodLog> {
    LogState::all_in(pod).filter(|(name, state)| state.run.is_some() && !is_helper(name)).map(|(container, state)| {
        PodLog {
            pod: pod.name().to_owned(),
            container: container.to_owned(),
            key: format!("{}/{container}", pod.uid()),
            state,
        }
    })
}
