//! Applies watch events and outages to the tracker.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::Tracker;
use crate::duration;
use crate::judge::{self, Outage, is_newer};
use crate::object::{Identity, Object, ObjectRef, group_of};
use crate::resource::Resource;
use crate::rules::template_source;
use crate::track::{Target, Tracked, WATCH_TIMEOUT, WatchEvent, WatchSpec};

/// A kubelet that could not report tries again within 10 s, so pods' statuses may be that stale after an outage.
const SETTLING_TIME: Duration = Duration::from_secs(12);
/// A shorter gap is a dropped connection, not an API server outage.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);

impl Tracker {
    pub fn observe(&mut self, spec: &WatchSpec, change: WatchEvent) {
        match change {
            WatchEvent::Stored(object) => self.store(&spec.resource, object),
            WatchEvent::Deleted(object) => self.delete(object, false),
            WatchEvent::Listed(objects, version) => {
                let (group, kind) = (spec.resource.group(), spec.resource.kind.as_str());
                let listed: HashSet<(&str, &str)> =
                    objects.iter().map(|object| (object.name(), object.uid())).collect();
                let own = self.objects.iter().filter_map(Tracked::live);
                let known =
                    self.cache.of_kind(group, kind).chain(own.filter(|object| object.group_kind() == (group, kind)));
                let has_gone = |object: &&Object| {
                    spec.covers(object)
                        && !listed.contains(&(object.name(), object.uid()))
                        && !is_newer(object, &version)
                };
                let gone: Vec<Object> = known.filter(has_gone).cloned().collect();
                gone.into_iter().for_each(|object| self.delete(object, true));
                objects.into_iter().for_each(|object| self.store(&spec.resource, object));
                self.cache.has_pods |= (group, kind) == ("", "Pod");
                if (group, kind) == ("", "Node") {
                    self.cache.has_nodes = true;
                    self.dirty.extend(0..self.objects.len());
                }
            }
        }
    }

    /// Records that the API server has been unreachable since `since`. No patience runs out meanwhile.
    pub fn begin_outage(&mut self, since: Timestamp, now: Timestamp) {
        // After a silence that outlasts a watch, the API server was out of reach before that showed.
        let was_silent = duration::between(since, now) > WATCH_TIMEOUT;
        if self.unreachable_since.replace(if was_silent { since } else { now }).is_none() {
            let from = self.context.outage.filter(|outage| outage.until > since).map_or(since, |outage| outage.from);
            self.context.outage = Some(Outage { from, until: Timestamp::MAX });
            self.objects.iter_mut().for_each(|tracked| tracked.timers.refund(since, now));
            self.dirty.extend(0..self.objects.len());
        }
    }

    pub fn end_outage(&mut self, now: Timestamp) {
        if let (Some(since), Some(outage)) = (self.unreachable_since.take(), &mut self.context.outage) {
            let was_brief = duration::between(since, now) < SHORTEST_OUTAGE;
            outage.until = if was_brief { now } else { duration::after(now, SETTLING_TIME) };
            self.dirty.extend(0..self.objects.len());
        }
    }

    fn store(&mut self, resource: &Resource, object: Object) {
        let identity = Identity::from(&object);
        // A watch repeats what a write has returned, and one copy is enough.
        let written = self.positions.get(&identity).and_then(|position| self.objects[*position].latest.clone());
        let object = written.filter(|written| *written == object).unwrap_or(object);
        let known = self.cache.get(&identity);
        if known.is_some_and(|known| is_newer(known, object.resource_version()) || known == &object) {
            return;
        }
        self.touch(&object);
        self.record_pod(&object);
        self.cache.insert(object.clone());
        if self.tracks_everything && !self.positions.contains_key(&identity) && stands_alone(&object) {
            self.follow(&Target { is_waited_for: true, ..Target::new(object.clone(), resource.clone(), &self.policy) });
        }
        let Some(tracked) = self.get_mut(&object.reference()) else { return };
        // An object with the same name and another UID is not the one that the operation wrote.
        let is_another = tracked.write.as_ref().is_some_and(|write| write.after.uid() != object.uid());
        if !is_another && !tracked.latest.as_ref().is_some_and(|latest| is_newer(latest, object.resource_version())) {
            (tracked.latest, tracked.is_gone, tracked.missed_deletion) = (Some(object), false, false);
        }
    }

    fn delete(&mut self, object: Object, was_missed: bool) {
        self.touch(&object);
        self.record_pod(&object);
        let identity = Identity::from(&object);
        if self.cache.get(&identity).is_some_and(|known| known.uid() == object.uid()) {
            self.cache.remove(&identity);
        }
        let Some(tracked) = self.get_mut(&object.reference()) else { return };
        if tracked.latest.as_ref().is_none_or(|latest| latest.uid() == object.uid()) {
            if !was_missed {
                tracked.latest = Some(object);
            }
            (tracked.is_gone, tracked.missed_deletion) = (true, was_missed);
        }
    }

    /// Records a pod's version in the memory of its Job, or in its own if it is tracked.
    fn record_pod(&mut self, object: &Object) {
        if object.group_kind() != ("", "Pod") {
            return;
        }
        for identity in self.cache.lineage(object).iter().take(2) {
            if let Some(position) = self.positions.get(identity).filter(|_| matches!(&*identity.kind, "Pod" | "Job")) {
                self.objects[*position].memory.record_pod(object);
            }
        }
    }

    /// Marks the tracked objects that `object` affects as dirty.
    fn touch(&mut self, object: &Object) {
        let lineage = self.cache.lineage(object);
        let is_shared =
            |identity: &Identity| matches!(identity.kind.as_str(), "Node" | "PersistentVolumeClaim" | "StorageClass");
        if lineage.iter().any(is_shared) || object.at("reason").text() == "Nominated" {
            self.dirty.extend(0..self.objects.len());
        } else {
            self.dirty.extend(lineage.iter().filter_map(|identity| self.positions.get(identity)));
        }
        // Only its name ties the events of a pod that is gone to its Job.
        if let Some(pod) = lineage.last().filter(|last| last.kind == "Pod" && object.kind() == "Event") {
            let names = pod.name.match_indices('-').map(|(end, _)| &pod.name[..end]);
            let jobs = names.map(|name| Identity::from(&ObjectRef::new("batch/v1", "Job", object.namespace(), name)));
            self.dirty.extend(jobs.filter_map(|job| self.positions.get(&job)));
        }
        let cached = lineage.iter().filter(|identity| identity.kind == "Pod").filter_map(|pod| self.cache.get(pod));
        let pods: Vec<&Object> = cached.chain((object.kind() == "Pod").then_some(object)).collect();
        let (is_scalable, is_deployment) =
            (object.at("spec.replicas").exists(), object.group_kind() == ("apps", "Deployment"));
        let is_affected = |position: &&usize| {
            let Tracked { reference, latest, judgement, .. } = &self.objects[**position];
            is_scalable && reference.kind == "HorizontalPodAutoscaler"
                || is_deployment && latest.as_ref().and_then(template_source).is_some_and(|it| it.name == object.name())
                || pods.iter().any(|pod| judgement.named_pods.includes(pod))
        };
        self.dirty.extend(self.observers.iter().filter_map(|it| self.positions.get(it)).filter(is_affected));
    }
}

/// Whether the object has a state of its own, rather than being part of a workload or evidence about one.
fn stands_alone(object: &Object) -> bool {
    let (group, kind) = object.group_kind();
    (judge::has_rule(group, kind) || crate::object::is_custom_group(group)) && !is_part_of_a_workload(object)
}

/// Whether the object is a workload's pod or ReplicaSet, or a DaemonJob's Job, and so is judged with its owner.
pub fn is_part_of_a_workload(object: &Object) -> bool {
    let is_workload = |owner: crate::field::Field<'_>| {
        let (group, kind) = (group_of(owner.key("apiVersion").text()), owner.key("kind").text());
        match object.kind() {
            "Pod" | "ReplicaSet" => judge::has_rule(group, kind),
            "Job" => kind == "DaemonJob",
            _ => false,
        }
    };
    object.controller().is_some_and(is_workload)
}
