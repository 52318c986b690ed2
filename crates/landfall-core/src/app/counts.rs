//! Replica counts of process types.

use std::collections::BTreeMap;

use super::process_type;
use crate::object::Object;

/// On a stopped Deployment, the replica count that `start` restores.
const STOPPED: &str = "landfall.dev/stopped-replicas";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Wanted(u32),
    /// Scaled to zero, with the count that `start` restores.
    Stopped(u32),
}

impl Count {
    pub(super) fn stopped(self) -> Self {
        Self::Stopped(self.number())
    }

    pub(super) fn started(self) -> Self {
        Self::Wanted(self.number())
    }

    pub(super) fn within(self, min: u32, max: u32) -> Self {
        let number = self.number().max(min).min(max);
        if let Self::Stopped(_) = self { Self::Stopped(number) } else { Self::Wanted(number) }
    }

    pub fn running(self) -> u32 {
        if let Self::Wanted(number) = self { number } else { 0 }
    }

    pub(super) fn write(self, deployment: &mut Object) {
        deployment.set(&["spec", "replicas"], self.running());
        deployment.set_or_remove(&["metadata", "annotations", STOPPED], self.if_stopped().map(|it| it.to_string()));
    }

    pub(super) fn if_stopped(self) -> Option<u32> {
        if let Self::Stopped(number) = self { Some(number) } else { None }
    }

    pub(super) fn number(self) -> u32 {
        let (Self::Wanted(number) | Self::Stopped(number)) = self;
        number
    }
}

pub(super) fn of(objects: &[Object]) -> BTreeMap<String, Count> {
    let count = |deployment: &Object| {
        let running = deployment.at("spec.replicas").count_or(1);
        let remembered = deployment.annotation(STOPPED).and_then(|number| number.parse().ok());
        remembered.filter(|_| running == 0).map_or(Count::Wanted(running), Count::Stopped)
    };
    let deployments = objects.iter().filter(|object| super::is_process(object) && !object.is_terminating());
    deployments.filter_map(|deployment| Some((process_type(deployment)?.to_owned(), count(deployment)))).collect()
}

pub(super) fn are_stopped(counts: &BTreeMap<String, Count>) -> bool {
    !counts.is_empty() && counts.values().all(|count| matches!(count, Count::Stopped(_)))
}
