//! What the judge carries from one look at an object to the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::pod::History;
use super::{Cache, Finding};
use crate::gate::Exit;
use crate::object::{Identity, Object};

/// What the cluster does not keep. It starts empty, and a single look with an empty memory is a valid judgement.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// By pod and container.
    containers: HashMap<(String, String), ContainerMemory>,
    /// A Job's or a pod's last failure and when it was: a pod may be deleted before its owner gives up.
    pub(super) last_failure: Option<(Option<Timestamp>, Finding)>,
    /// The pods of the current revision that have failed since the operation began.
    pub(super) failed_pods: Vec<String>,
    /// When the workload's own pods last made room for others; the end of time while they are doing so.
    pub(super) room_made: Option<Timestamp>,
    /// A Job's pods, or a bare pod itself, by UID and name.
    pods: BTreeMap<(String, String), History>,
    /// The exit that a gate has reported, and the UID of its pod.
    pub(crate) reported_exit: Option<(String, Exit)>,
    /// Whether a Job has been seen before it was complete.
    pub(super) was_incomplete: bool,
    /// Whether it has been seen neither complete nor suspended.
    pub(super) was_active: bool,
    /// When a Job or a pod was first seen to have succeeded.
    pub(super) succeeded_at: Option<Timestamp>,
    /// Since when a workload has been seen running.
    pub(super) running_since: Option<Timestamp>,
    pub(super) custom: super::kinds::CustomMemory,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ContainerMemory {
    /// The ended runs that are not part of the present streak.
    pub(super) forgiven_runs: u32,
    /// The run that was last seen up, and since when.
    pub(super) up: Option<(u32, Timestamp)>,
}

impl Memory {
    /// Takes in a state of a pod. Each must be passed, since a pod can end and go between two judgements.
    pub(crate) fn witness(&mut self, pod: &Arc<Object>) {
        let known = self.pods.entry((pod.uid().to_owned(), pod.name().to_owned()));
        known.and_modify(|history| history.update(pod)).or_insert_with(|| History::new(pod.clone()));
    }

    /// Takes in the pods that were in view before the Job was followed.
    pub(super) fn witness_pods_of(&mut self, job: &Object, cache: &Cache) {
        let pods = cache.owned(job, "Pod").into_iter().filter_map(|pod| cache.get(&Identity::from(pod)));
        pods.for_each(|pod| self.witness(pod));
    }

    pub(super) fn history_of(&self, pod: &Object) -> History {
        let known = self.pods.get(&(pod.uid().to_owned(), pod.name().to_owned())).cloned();
        known.unwrap_or_else(|| History::new(Arc::new(pod.clone())))
    }

    /// Every pod of the Job that has been seen. An earlier Job of its name has another UID.
    pub(super) fn pods_of(&self, job: &Object) -> impl Iterator<Item = &History> {
        self.pods.values().filter(|history| {
            let owner = history.pod.controller().map_or("", |owner| owner.key("uid").text());
            owner == job.uid() || owner.is_empty() || job.uid().is_empty()
        })
    }

    pub(super) fn container(&self, pod: &str, container: &str) -> Option<ContainerMemory> {
        self.containers.get(&(pod.to_owned(), container.to_owned())).copied()
    }

    pub(super) fn remember(&mut self, pod: &str, container: &str, memory: ContainerMemory) {
        self.containers.insert((pod.to_owned(), container.to_owned()), memory);
    }
}
