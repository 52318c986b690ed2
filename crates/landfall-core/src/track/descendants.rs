//! Discovers what a custom resource owns from owner references, since an operator may name its objects anything.
//!
//! An object can be seen before its owner. Then only the owner's UID is kept, and if that owner turns out to be a
//! descendant, the watches are relisted.

use std::collections::{BTreeSet, HashSet};

use crate::object::{Object, ObjectRef};
use crate::rules::NamedPods;

#[derive(Debug, Default)]
pub(super) struct Descendants {
    /// The kinds and names of the custom resources.
    roots: HashSet<(String, String)>,
    uids: HashSet<String>,
    names: HashSet<String>,
    named_pods: Vec<NamedPods>,
    /// The owner UIDs of the objects that were dropped.
    unknown_owners: HashSet<String>,
    owner_kinds: BTreeSet<ObjectRef>,
    discoveries: Discoveries,
}

/// What else must be watched or relisted to find all of a custom resource's objects.
#[derive(Debug, Default)]
pub struct Discoveries {
    /// Kinds that own something in a namespace, each as a reference without a name.
    pub kinds: Vec<ObjectRef>,
    /// Whether wanted objects have been dropped, so that a relist is needed.
    pub needs_relist: bool,
}

impl Descendants {
    pub(super) fn add_root(&mut self, object: &Object) {
        self.roots.insert((object.kind().to_owned(), object.name().to_owned()));
    }

    /// Whether the object belongs to a custom resource. `is_wanted` means that it is kept anyway.
    pub(super) fn admits(&mut self, object: &Object, is_wanted: bool) -> bool {
        if self.roots.is_empty() {
            return false;
        }
        if object.kind() == "Event" {
            return self.names.contains(object.at("involvedObject.name").text());
        }
        let mut owners = object.at("metadata.ownerReferences").items();
        let is_descendant = owners.clone().any(|owner| {
            self.uids.contains(owner.key("uid").text())
                || self.roots.contains(&(owner.key("kind").text().to_owned(), owner.key("name").text().to_owned()))
        });
        if is_descendant || object.kind() == "Pod" && self.named_pods.iter().any(|named| named.includes(object)) {
            self.discoveries.needs_relist |= self.unknown_owners.remove(object.uid());
            self.uids.insert(object.uid().to_owned());
            self.names.insert(object.name().to_owned());
            return true;
        }
        // An object that is kept anyway may be a descendant too, through an owner whose kind is not watched.
        if let Some(owner) = object.controller().or_else(|| owners.next()).filter(|_| object.namespace().is_some()) {
            self.unknown_owners
                .extend((!is_wanted || object.kind() != "Pod").then(|| owner.key("uid").text().to_owned()));
            let kind = ObjectRef::new(owner.key("apiVersion").text(), owner.key("kind").text(), object.namespace(), "");
            if self.owner_kinds.insert(kind.clone()) {
                self.discoveries.kinds.push(kind);
            }
        }
        false
    }

    /// Adds the pods that a rule names. `are_cached` tells that none of them can have been dropped.
    pub(super) fn add_named_pods(&mut self, pods: &NamedPods, are_cached: impl FnOnce() -> bool) {
        if !pods.is_empty() && !self.named_pods.contains(pods) {
            self.named_pods.push(pods.clone());
            self.discoveries.needs_relist |= !are_cached();
        }
    }

    pub(super) fn has_discoveries(&self) -> bool {
        self.discoveries.needs_relist || !self.discoveries.kinds.is_empty()
    }

    pub(super) fn take_discoveries(&mut self) -> Discoveries {
        std::mem::take(&mut self.discoveries)
    }
}
