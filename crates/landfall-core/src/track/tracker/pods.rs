//! The pods of the tracked objects.

use super::Tracker;
use crate::object::{Object, ObjectRef, is_custom_group};
use crate::track::{Discoveries, ObjectFilter, Tracked};

impl Tracker {
    /// The pods that the followed objects own, at any depth. Where none is a workload, a Service's count too.
    pub fn pods(&self) -> impl Iterator<Item = &Object> {
        let objects = || self.objects.iter().filter_map(|tracked| tracked.latest.as_ref());
        let has_workload = objects().any(Object::is_workload);
        let services: Vec<&Object> = objects().filter(|object| !has_workload && object.is_service()).collect();
        let is_followed = |position: &usize| self.objects[*position].is_followed();
        self.cache.of_kind("", "Pod").filter(move |pod| {
            self.cache.lineage(pod).iter().filter_map(|owner| self.positions.get(owner)).any(is_followed)
                || self.objects.iter().any(|tracked| {
                    tracked.judgement.named_pods.includes(pod)
                        && tracked.reference.namespace.as_deref() == pod.namespace()
                })
                || services.iter().any(|service| service.selects_pod(pod))
        })
    }

    /// One object's pods, the oldest first. Where its rule names a main pod, that one alone.
    pub fn pods_of<'a>(&'a self, tracked: &'a Tracked) -> Vec<&'a Object> {
        let Tracked { reference, judgement, latest, .. } = tracked;
        let pod = |name: &str| self.cache.pod(reference.namespace.as_deref(), name);
        let mut pods: Vec<&Object> = match (&judgement.named_pods, latest.as_ref()) {
            (_, Some(own)) if own.group_kind() == ("", "Pod") => vec![own],
            (named, _) if named.has_main => Vec::from_iter(named.main.as_deref().and_then(pod)),
            (_, owner) => {
                let named = judgement.members.iter().filter(|_| is_custom_group(reference.group()));
                let owned = owner.into_iter().flat_map(|owner| self.cache.descendants(owner));
                let owned = owned.filter(|member| member.group_kind() == ("", "Pod"));
                owned.chain(named.filter_map(|member| pod(&member.name))).collect()
            }
        };
        pods.sort_by_key(|pod| (pod.created(), !pod.is_terminating(), pod.name()));
        pods.dedup_by_key(|pod| pod.name());
        pods
    }

    /// The newest ready pod of a workload's current revision, or a pod itself if it is ready.
    pub fn ready_pod_of(&self, object: &ObjectRef) -> Option<&Object> {
        let tracked = self.get(object)?;
        let members =
            tracked.judgement.members.iter().filter_map(|it| self.cache.pod(it.namespace.as_deref(), &it.name));
        let pods = members.chain(tracked.live().filter(|own| own.kind() == "Pod"));
        pods.filter(|pod| pod.condition_with("Ready", "True").is_some()).max_by_key(|pod| pod.created())
    }

    /// Tells `filter` about the pods that rules name, and returns what else must be watched or relisted.
    pub fn discoveries(&self, filter: &ObjectFilter) -> Discoveries {
        let mut descendants = filter.descendants();
        for tracked in &self.objects {
            let named = &tracked.judgement.named_pods;
            let is_cached = |name: &String| self.cache.pod(tracked.reference.namespace.as_deref(), name).is_some();
            descendants.add_named_pods(named, || named.labels.is_none() && named.names.iter().all(is_cached));
        }
        descendants.take_discoveries()
    }
}
