//! Which logs a pod has.

use jiff::Timestamp;

use crate::field::Field;
use crate::object::Object;

/// How one container stands, as far as its log goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogState {
    /// How many runs came before the one whose log the node serves; none if there has been no run.
    pub run: Option<u32>,
    /// Whether that run is going on.
    pub is_running: bool,
    /// Whether a run has ended, and its log is kept as the previous one.
    pub has_previous: bool,
    /// When that run ended, if it has and no other is due yet.
    pub ended: Option<Timestamp>,
    /// Whether a signal ended it.
    pub was_killed: bool,
    /// Whether no other run will start.
    pub is_final: bool,
}

impl LogState {
    /// How a container stands that is never restarted.
    pub fn of_one_run(pod: &Object, container: &str) -> Self {
        let state = Self::all_in(pod).find(|(name, _)| *name == container).map(|(_, state)| state);
        state.map(|now| Self { is_final: now.ended.is_some(), ..now }).unwrap_or_default()
    }

    /// Each container's name and standing, the init containers first.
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
