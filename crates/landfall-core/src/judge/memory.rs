//! The judge's state for one object, kept between judgements.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::pod::History;
use super::{Cache, Finding};
use crate::gate::Exit;
use crate::object::Object;

/// History that the cluster does not keep. A judgement with an empty memory is valid too.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// By pod and container.
    pub(super) containers: HashMap<(String, String), ContainerMemory>,
    /// A Job's or a pod's last failure and when it was: a pod may be deleted before its owner gives up.
    pub(super) last_failure: Option<Box<(Option<Timestamp>, Finding)>>,
    /// The pods of the current revision that have failed since the operation began.
    pub(super) failed_pods: Vec<String>,
    /// How many of those failed before the workload was last ready.
    pub(super) overcome_failures: usize,
    /// When the workload's own pods last freed capacity; `Timestamp::MAX` while they are doing so.
    pub(super) capacity_freed_at: Option<Timestamp>,
    /// A Job's pods, or a bare pod itself, by UID and name.
    pods: BTreeMap<(String, String), History>,
    /// The exit that a gate has reported, and the UID of its pod.
    pub(crate) reported_exit: Option<(String, Exit)>,
    /// Whether a Job has been seen before it was complete.
    pub(super) was_incomplete: bool,
    /// Whether a Job has been seen neither complete nor suspended.
    pub(super) was_active: bool,
    /// When a Job or a pod was first seen to have succeeded.
    pub(super) succeeded_at: Option<Timestamp>,
    pub(super) running_since: Option<Timestamp>,
    pub(super) custom: super::kinds::CustomMemory,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ContainerMemory {
    /// The exits that do not count towards the current crash loop.
    pub(super) ignored_runs: u32,
    /// The run that was last seen up, and since when.
    pub(super) up: Option<(u32, Timestamp)>,
}

impl Memory {
    /// Must be called for every version of a pod, since a pod can end and be deleted between two judgements.
    pub(crate) fn record_pod(&mut self, pod: &Object) {
        let known = self.pods.entry((pod.uid().to_owned(), pod.name().to_owned()));
        known.and_modify(|history| history.update(pod)).or_insert_with(|| History::new(pod.clone()));
    }

    /// Records the pods that were cached before the Job was followed.
    pub(super) fn record_pods_of(&mut self, job: &Object, cache: &Cache) {
        cache.pods_of(job).into_iter().for_each(|pod| self.record_pod(pod));
    }

    pub(super) fn history_of(&self, pod: &Object) -> History {
        let known = self.pods.get(&(pod.uid().to_owned(), pod.name().to_owned())).cloned();
        known.unwrap_or_else(|| History::new(pod.clone()))
    }

    /// Every pod of the Job that has been seen. An earlier Job of its name has another UID.
    pub(super) fn pods_of(&self, job: &Object) -> impl Iterator<Item = &History> {
        self.pods.values().filter(|history| {
            let owner = history.pod.controller().map_or("", |owner| owner.key("uid").text());
            owner == job.uid() || owner.is_empty() || job.uid().is_empty()
        })
    }
}
