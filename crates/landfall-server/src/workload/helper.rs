//! The containers that move a job's files. Each only waits: the server runs `tar` in it, and then lets it exit.
//!
//! So the pod needs no credentials and no route to the server, and a result waits in the pod while no server is up.

use jiff::Timestamp;
use landfall_core::object::Object;

pub(crate) const WORK_FOLDER: &str = "/work";
/// An init container, which holds the program back until its upload is there.
pub(crate) const UPLOADER: &str = "landfall-upload";
/// Keeps the pod until its result is stored.
pub(crate) const COLLECTOR: &str = "landfall-download";
/// A helper exits once this has a file of its name. The program's container does not mount it.
pub(crate) const SIGNAL_FOLDER: &str = "/landfall";
/// A signal file, which says that the server has terminated the program.
pub(crate) const STOPPED: &str = "stopped";

/// A helper that is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Helper {
    pub(crate) namespace: String,
    pub(crate) pod: String,
    pub(crate) task: Task,
    /// Set while the program runs.
    pub(crate) running_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Upload,
    /// The program has not ended.
    Wait,
    Collect,
}

pub(crate) fn is_helper(container: &str) -> bool {
    [UPLOADER, COLLECTOR].contains(&container)
}

impl Helper {
    pub(super) fn in_pod(pod: &Object) -> Option<Self> {
        let is = |statuses: &str, name: &str, state: &str| {
            pod.at(statuses).find("name", name).is_some_and(|it| it.at(state).exists())
        };
        let task = if is("status.initContainerStatuses", UPLOADER, "state.running") {
            Task::Upload
        } else if !is("status.containerStatuses", COLLECTOR, "state.running") {
            return None;
        } else if is("status.containerStatuses", super::MAIN_CONTAINER, "state.terminated") {
            Task::Collect
        } else {
            Task::Wait
        };
        let main = pod.at("status.containerStatuses").find("name", super::MAIN_CONTAINER);
        let running_since = main.and_then(|main| main.at("state.running.startedAt").time());
        Some(Self { namespace: pod.namespace()?.to_owned(), pod: pod.name().to_owned(), task, running_since })
    }

    pub(crate) fn container(&self) -> &'static str {
        if self.task == Task::Upload { UPLOADER } else { COLLECTOR }
    }

    pub(crate) fn signal_file(container: &str) -> String {
        format!("{SIGNAL_FOLDER}/{container}")
    }
}
