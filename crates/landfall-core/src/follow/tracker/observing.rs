//! Taking in what the feeds see, and when they see nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Tracker;
use crate::check::Resource;
use crate::duration;
use crate::follow::{Change, Feed, Target};
use crate::judge::{self, Outage, is_newer};
use crate::object::{Identity, Object, ObjectRef, group_of};
use crate::rules::template_source;

/// A kubelet that could not report tries again within 10 s, so pods' statuses may be that stale after an outage.
const SETTLING_TIME: Duration = Duration::from_secs(12);
/// A shorter gap is a dropped connection, not an API server that was away.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);

impl Tracker {
    /// Takes in what a feed saw.
    pub fn observe(&mut self, feed: &Feed, change: Change) {
        match change {
            Change::Stored(object) => self.store(&feed.resource, object),
            Change::Deleted(object) => self.delete(Arc::new(object), false),
            Change::Listed(objects, version) => {
                let (group, kind) = (feed.resource.group(), feed.resource.kind.as_str());
                let listed: HashSet<(&str, &str)> =
                    objects.iter().map(|object| (object.name(), object.uid())).collect();
                let own = self
                    .subjects
                    .iter()
                    .filter(|subject| !subject.is_gone)
                    .filter_map(|subject| subject.latest.as_ref());
                let known =
                    self.scene.of_kind(group, kind).chain(own.filter(|object| object.group_kind() == (group, kind)));
                let has_gone = |object: &&Arc<Object>| {
                    feed.covers(object)
                        && !listed.contains(&(object.name(), object.uid()))
                        && !is_newer(object, &version)
                };
                let gone: Vec<Arc<Object>> = known.filter(has_gone).cloned().collect();
                gone.into_iter().for_each(|object| self.delete(object, true));
                objects.into_iter().for_each(|object| self.store(&feed.resource, object));
                self.scene.has_pods |= (group, kind) == ("", "Pod");
                if (group, kind) == ("", "Node") {
                    self.scene.has_nodes = true;
                    self.dirty.extend(0..self.subjects.len());
                }
            }
        }
    }

    /// Records that the cluster has been out of sight since some time ago. No patience runs out meanwhile.
    pub fn lose_sight(&mut self, since: Timestamp, now: Timestamp) {
        if self.blind_since.replace(now).is_none() {
            let from =
                self.circumstances.outage.filter(|outage| outage.until > since).map_or(since, |outage| outage.from);
            self.circumstances.outage = Some(Outage { from, until: Timestamp::MAX });
            self.subjects.iter_mut().for_each(|subject| subject.timers.refund(since, now));
            self.dirty.extend(0..self.subjects.len());
        }
    }

    /// Records that the cluster is in sight again.
    pub fn regain_sight(&mut self, now: Timestamp) {
        if let (Some(since), Some(outage)) = (self.blind_since.take(), &mut self.circumstances.outage) {
            let was_brief = duration::between(since, now) < SHORTEST_OUTAGE;
            outage.until = if was_brief { now } else { duration::after(now, SETTLING_TIME) };
            self.dirty.extend(0..self.subjects.len());
        }
    }

    fn store(&mut self, resource: &Resource, object: Object) {
        let (identity, object) = (Identity::from(&object), Arc::new(object));
        let known = self.scene.get(&identity);
        if known.is_some_and(|known| is_newer(known, object.resource_version()) || known == &object) {
            return;
        }
        self.touch(&object);
        self.witness(&object);
        self.scene.insert(object.clone());
        if self.adopts_everything && !self.positions.contains_key(&identity) && stands_alone(&object) {
            self.follow(&Target { is_waited_for: true, ..Target::new(object.clone(), resource.clone(), &self.policy) });
        }
        let Some(subject) = self.subject(&object.reference()) else { return };
        // What takes the name of an object that the operation made is not that object.
        let is_another = subject.write.as_ref().is_some_and(|write| write.after.uid() != object.uid());
        if !is_another && !subject.latest.as_ref().is_some_and(|latest| is_newer(latest, object.resource_version())) {
            (subject.latest, subject.is_gone, subject.went_unseen) = (Some(object), false, false);
        }
    }

    fn delete(&mut self, object: Arc<Object>, is_unseen: bool) {
        self.touch(&object);
        self.witness(&object);
        let identity = Identity::from(&*object);
        if self.scene.get(&identity).is_some_and(|known| known.uid() == object.uid()) {
            self.scene.remove(&identity);
        }
        let Some(subject) = self.subject(&object.reference()) else { return };
        if subject.latest.as_ref().is_none_or(|latest| latest.uid() == object.uid()) {
            if !is_unseen {
                subject.latest = Some(object);
            }
            (subject.is_gone, subject.went_unseen) = (true, is_unseen);
        }
    }

    /// Shows a pod's state to its Job, or to the subject that it is itself.
    fn witness(&mut self, object: &Arc<Object>) {
        if object.group_kind() != ("", "Pod") {
            return;
        }
        for identity in self.scene.lineage(object).iter().take(2) {
            if let Some(position) = self.positions.get(identity).filter(|_| matches!(&*identity.kind, "Pod" | "Job")) {
                self.subjects[*position].memory.witness(object);
            }
        }
    }

    /// Marks the subjects that `object` bears on.
    fn touch(&mut self, object: &Object) {
        let lineage = self.scene.lineage(object);
        let is_shared =
            |identity: &Identity| matches!(identity.kind.as_str(), "Node" | "PersistentVolumeClaim" | "StorageClass");
        if lineage.iter().any(is_shared) || object.at("reason").text() == "Nominated" {
            self.dirty.extend(0..self.subjects.len());
        } else {
            self.dirty.extend(lineage.iter().filter_map(|identity| self.positions.get(identity)));
        }
        if object.at("spec.replicas").exists() {
            let subjects = self.subjects.iter().enumerate();
            let autoscalers = subjects.filter(|(_, subject)| subject.reference.kind == "HorizontalPodAutoscaler");
            self.dirty.extend(autoscalers.map(|(position, _)| position));
        }
        // Only its name ties the events of a pod that is gone to its Job.
        if let Some(pod) = lineage.last().filter(|last| last.kind == "Pod" && object.kind() == "Event") {
            let names = pod.name.match_indices('-').map(|(end, _)| &pod.name[..end]);
            let jobs = names.map(|name| Identity::from(&ObjectRef::new("batch/v1", "Job", object.namespace(), name)));
            self.dirty.extend(jobs.filter_map(|job| self.positions.get(&job)));
        }
        if object.group_kind() == ("apps", "Deployment") {
            let sources = self.subjects.iter().map(|subject| template_source(subject.latest.as_deref()?));
            let referring = sources
                .enumerate()
                .filter(|(_, source)| source.as_ref().is_some_and(|source| source.name == object.name()));
            self.dirty.extend(referring.map(|(position, _)| position));
        }
        for pod in lineage
            .iter()
            .filter(|identity| identity.kind == "Pod")
            .filter_map(|identity| self.scene.get(identity))
            .map(|pod| &**pod)
            .chain((object.kind() == "Pod").then_some(object))
        {
            let naming =
                self.subjects.iter().enumerate().filter(|(_, subject)| subject.judgement.named_pods.includes(pod));
            self.dirty.extend(naming.map(|(position, _)| position));
        }
    }
}

/// Whether the object has a state of its own, rather than being part of a workload or evidence about one.
fn stands_alone(object: &Object) -> bool {
    let (group, kind) = object.group_kind();
    (judge::has_rule(group, kind) || judge::is_custom_group(group)) && !is_part_of_a_workload(object)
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
