//! Learning what a custom resource owns, as the objects go by. An operator names them as it likes.
//!
//! An object can be seen before its owner is. Then only the owner's UID is kept, and if that turns out to be kin, the
//! feeds are listed again.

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
    /// The owners of the objects that were passed over.
    strangers: HashSet<String>,
    owner_kinds: BTreeSet<ObjectRef>,
    news: Discoveries,
}

/// What must be looked at to find all of a custom resource's objects.
#[derive(Debug, Default)]
pub struct Discoveries {
    /// Kinds that own something in a namespace, each as a reference without a name.
    pub kinds: Vec<ObjectRef>,
    /// Whether objects that are wanted have been passed over.
    pub has_missed: bool,
}

impl Descendants {
    pub(super) fn add_root(&mut self, object: &Object) {
        self.roots.insert((object.kind().to_owned(), object.name().to_owned()));
    }

    /// Whether the object belongs to a custom resource. `is_wanted` says that it is kept anyway.
    pub(super) fn admits(&mut self, object: &Object, is_wanted: bool) -> bool {
        if self.roots.is_empty() {
            return false;
        }
        if object.kind() == "Event" {
            return self.names.contains(object.at("involvedObject.name").text());
        }
        let mut owners = object.at("metadata.ownerReferences").items();
        let is_kin = owners.clone().any(|owner| {
            self.uids.contains(owner.key("uid").text())
                || self.roots.contains(&(owner.key("kind").text().to_owned(), owner.key("name").text().to_owned()))
        });
        if is_kin || object.kind() == "Pod" && self.named_pods.iter().any(|named| named.includes(object)) {
            self.news.has_missed |= self.strangers.remove(object.uid());
            self.uids.insert(object.uid().to_owned());
            self.names.insert(object.name().to_owned());
            return true;
        }
        // What is kept may be kin all the same, through an owner that is not in view.
        if let Some(owner) = object.controller().or_else(|| owners.next()).filter(|_| object.namespace().is_some()) {
            self.strangers.extend((!is_wanted || object.kind() != "Pod").then(|| owner.key("uid").text().to_owned()));
            let kind = ObjectRef::new(owner.key("apiVersion").text(), owner.key("kind").text(), object.namespace(), "");
            if self.owner_kinds.insert(kind.clone()) {
                self.news.kinds.push(kind);
            }
        }
        false
    }

    /// Adds the pods that a rule names. `are_in_view` says that none of them can have been passed over.
    pub(super) fn name(&mut self, pods: &NamedPods, are_in_view: impl FnOnce() -> bool) {
        if !pods.is_empty() && !self.named_pods.contains(pods) {
            self.named_pods.push(pods.clone());
            self.news.has_missed |= !are_in_view();
        }
    }

    pub(super) fn has_discoveries(&self) -> bool {
        self.news.has_missed || !self.news.kinds.is_empty()
    }

    pub(super) fn take_discoveries(&mut self) -> Discoveries {
        std::mem::take(&mut self.news)
    }
}
