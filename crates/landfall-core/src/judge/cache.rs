//! The watched objects and events, indexed by owner.

use std::collections::{BTreeMap, BTreeSet};

use super::event::Event;
use crate::field::Field;
use crate::object::{Identity, Object, ObjectRef, group_of};

#[derive(Debug, Default)]
pub struct Cache {
    objects: BTreeMap<Identity, Object>,
    /// What each object owns, and the events about it.
    dependents: BTreeMap<Identity, BTreeSet<Identity>>,
    /// Whether nodes have been listed, so that one that is not cached does not exist.
    pub(crate) has_nodes: bool,
    /// Whether pods could be listed.
    pub(crate) has_pods: bool,
}

impl Cache {
    pub(crate) fn get(&self, identity: &Identity) -> Option<&Object> {
        self.objects.get(identity)
    }

    pub(crate) fn insert(&mut self, object: Object) {
        let identity = Identity::from(&object);
        self.remove(&identity);
        if let Some(parent) = parent_of(&object) {
            self.dependents.entry(parent).or_default().insert(identity.clone());
        }
        self.objects.insert(identity, object);
    }

    pub(crate) fn remove(&mut self, identity: &Identity) {
        let Some(parent) = self.objects.remove(identity).and_then(|object| parent_of(&object)) else { return };
        if let Some(siblings) = self.dependents.get_mut(&parent) {
            siblings.remove(identity);
            if siblings.is_empty() {
                self.dependents.remove(&parent);
            }
        }
    }

    /// Removes what the object owns and the events about it, at any depth.
    pub(crate) fn remove_dependents(&mut self, identity: &Identity) {
        for dependent in self.dependents.remove(identity).into_iter().flatten() {
            self.objects.remove(&dependent);
            self.remove_dependents(&dependent);
        }
    }

    pub fn of_kind<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let first = Identity { group: group.to_owned(), kind: kind.to_owned(), namespace: None, name: String::new() };
        self.objects
            .range(first.clone()..)
            .take_while(move |(identity, _)| identity.group == first.group && identity.kind == first.kind)
            .map(|(_, object)| object)
    }

    /// `object` and its chain of owners, as far as they are cached.
    pub(crate) fn lineage(&self, object: &Object) -> Vec<Identity> {
        let mut lineage = vec![Identity::from(object)];
        let mut next = parent_of(object);
        while let Some(parent) = next.filter(|parent| !lineage.contains(parent)) {
            next = self.get(&parent).and_then(parent_of);
            lineage.push(parent);
        }
        lineage
    }

    pub(crate) fn find(&self, group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Option<&Object> {
        let (group, kind, name) = (group.to_owned(), kind.to_owned(), name.to_owned());
        self.get(&Identity { group, kind, namespace: namespace.map(str::to_owned), name })
    }

    /// What `owner` controls. An earlier owner of the same name has another UID, and its objects do not count.
    pub(crate) fn owned(&self, owner: &Object, kind: &str) -> Vec<&Object> {
        self.dependents_of(owner, Some(kind)).collect()
    }

    pub fn pods_of(&self, owner: &Object) -> Vec<&Object> {
        self.owned(owner, "Pod")
    }

    /// Whether the cache has this object, with the same UID.
    pub fn contains(&self, object: &Object) -> bool {
        self.get(&Identity::from(object)).is_some_and(|seen| seen.uid() == object.uid())
    }

    pub(crate) fn pod(&self, namespace: Option<&str>, name: &str) -> Option<&Object> {
        self.find("", "Pod", namespace, name)
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Object> {
        self.find("", "Node", None, name)
    }

    pub(crate) fn is_node_ready(&self, name: &str) -> bool {
        self.node(name).is_some_and(|node| node.condition_with("Ready", "True").is_some())
    }

    /// Whether the kubelet has sent this container's `Started` event, which comes up to a second before its status.
    pub fn has_started_event(&self, pod: &Object, container: &str) -> bool {
        self.events(pod).iter().any(|event| event.reason() == "Started" && event.main_container() == Some(container))
    }

    /// All that `owner` owns, at any depth.
    pub fn descendants(&self, owner: &Object) -> Vec<&Object> {
        let is_not_owner = |child: &&Object| Identity::from(*child) != Identity::from(owner);
        let mut found: Vec<&Object> = self.dependents_of(owner, None).filter(is_not_owner).collect();
        let mut next = 0;
        // Each object has one parent here, so a cycle can only lead back to `owner`.
        while let Some(parent) = found.get(next).copied() {
            found.extend(self.dependents_of(parent, None).filter(is_not_owner));
            next += 1;
        }
        found.retain(|object| object.kind() != "Event");
        found
    }

    pub(super) fn owner_of(&self, object: &Object) -> Option<&Object> {
        self.get(&parent_of(object)?)
    }

    /// The events about `object`, oldest first.
    pub(super) fn events(&self, object: &Object) -> Vec<Event<'_>> {
        let mut events: Vec<Event<'_>> = self.dependents_of(object, Some("Event")).map(Event).collect();
        events.sort_by_cached_key(|event| (event.time(), event.0.resource_version().parse::<u64>().ok()));
        events
    }

    /// The names that start with `prefix`, of the pods that events are about. The pods may be gone.
    pub(super) fn pods_with_events(&self, namespace: Option<&str>, prefix: &str) -> impl Iterator<Item = &str> {
        let first = Identity::from(&ObjectRef::new("v1", "Pod", namespace, prefix));
        let parents = self.dependents.range(first.clone()..).map(|(parent, _)| parent);
        let pods = parents.take_while(move |pod| {
            (&pod.group, &pod.kind, &pod.namespace) == (&first.group, &first.kind, &first.namespace)
                && pod.name.starts_with(&first.name)
        });
        pods.map(|pod| pod.name.as_str())
    }

    pub(super) fn latest_event(&self, object: &Object, reasons: &[&str]) -> Option<Event<'_>> {
        self.events(object).into_iter().rfind(|event| reasons.contains(&event.reason()))
    }

    fn dependents_of<'a>(&'a self, parent: &Object, kind: Option<&str>) -> impl Iterator<Item = &'a Object> {
        let identities = self.dependents.get(&Identity::from(parent)).into_iter().flatten();
        identities.filter(move |identity| kind.is_none_or(|kind| identity.kind == kind)).filter_map(move |identity| {
            let object = self.objects.get(identity)?;
            let uid = parent_reference(object)?.key("uid").text();
            (uid == parent.uid() || uid.is_empty() || parent.uid().is_empty()).then_some(object)
        })
    }
}

/// Whether `object` is newer than `resource_version`. False if either version is not a number.
pub(crate) fn is_newer(object: &Object, resource_version: &str) -> bool {
    matches!((object.resource_version().parse::<u64>(), resource_version.parse::<u64>()), (Ok(a), Ok(b)) if a > b)
}

fn parent_reference(object: &Object) -> Option<Field<'_>> {
    if object.kind() == "Event" {
        return object.at("involvedObject").present().or(object.at("regarding").present());
    }
    object.controller().or_else(|| object.at("metadata.ownerReferences").items().next())
}

fn parent_of(object: &Object) -> Option<Identity> {
    let parent = parent_reference(object)?;
    Some(Identity {
        group: group_of(parent.key("apiVersion").text()).to_owned(),
        kind: parent.key("kind").text().to_owned(),
        namespace: object.namespace().map(str::to_owned),
        name: parent.key("name").text().to_owned(),
    })
}
