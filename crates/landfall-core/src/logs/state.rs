//! Which logs a pod has.

use jiff::Timestamp;

use crate::field::Field;
use crate::object::Object;

/// The parts of a container's status that matter for reading its log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogState {
    /// The container's restart count, or `None` if it has never started.
    pub run: Option<u32>,
    pub is_running: bool,
    /// Whether there is a log to read with `previous=true`.
    pub has_previous: bool,
    /// Set while the container's state is `terminated`.
    pub ended: Option<Timestamp>,
    /// It ended by SIGKILL or SIGTERM.
    pub was_killed: bool,
    /// It will not be restarted.
    pub is_final: bool,
}

impl LogState {
    /// For a container that is never restarted.
    pub fn of_one_run(pod: &Object, container: &str) -> Self {
        let state = Self::all_in(pod).find(|(name, _)| *name == container).map(|(_, state)| state);
        state.map(|now| Self { is_final: now.ended.is_some(), ..now }).unwrap_or_default()
    }

    /// Every container of the pod by name, init containers first.
    pub fn all_in(pod: &Object) -> impl Iterator<Item = (&str, Self)> {
        let lists = [
            ("initContainers", "initContainerStatuses"),
            ("containers", "containerStatuses"),
            ("ephemeralContainers", "ephemeralContainerStatuses"),
        ];
        lists.into_iter().flat_map(move |(specs, statuses)| {
            pod.at("spec").key(specs).items().map(move |spec| {
                let name = spec.key("name").text();
                (name, Self::of(pod, pod.at("status").key(statuses).find("name", name).unwrap_or(Field::ABSENT)))
            })
        })
    }

    fn of(pod: &Object, status: Field<'_>) -> Self {
        let (is_running, has_previous) =
            (status.at("state.running").exists(), status.at("lastState.terminated").exists());
        let has_run = is_running || has_previous || status.at("state.terminated").exists();
        Self {
            run: has_run.then(|| status.key("restartCount").count()),
            is_running,
            has_previous,
            ended: status.at("state.terminated").present().map(|run| run.key("finishedAt").time().unwrap_or_default()),
            was_killed: matches!(status.at("state.terminated.exitCode").int(), Some(137 | 143)),
            is_final: matches!(pod.at("status.phase").text(), "Succeeded" | "Failed"),
        }
    }
}
