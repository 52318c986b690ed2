//! Which objects a release owns. Only these are ever pruned.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::storage::digest;
use crate::object::{Identity, Object, ObjectRef};
use crate::plan::{ReleaseName, created_by, project};

/// An object that the release owns, or that an unfinished operation may have created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub object: ObjectRef,
    /// Set once the API server has confirmed a write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Helm has written it, and records no UIDs: its marks are enough.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_helm: bool,
    /// The operations that were about to create it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    intents: Vec<String>,
    /// A digest of the manifest, and of the stored values of the fields that it sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
    /// For a Job, a digest of the spec that succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    completed: Option<String>,
    /// The same digest for the Job that this one replaced. Kept until a revision succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaced: Option<String>,
    /// For an adopted object, its state before the adoption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adoption: Option<Adoption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Adoption {
    revision: u32,
    original: Object,
}

impl Entry {
    /// Whether `live` is the recorded object and still belongs to this release. A copy has the labels, but not the UID.
    pub fn owns(&self, live: &Object, release: &ReleaseName) -> bool {
        let is_intended =
            created_by(live).is_some_and(|operation| self.intents.iter().any(|intent| intent == operation));
        (self.uid.as_deref() == Some(live.uid()) || is_intended || self.is_from_helm) && release.has_marked(live)
    }

    /// Whether applying `desired` would change nothing: it was the last manifest applied, and its fields have not
    /// drifted.
    pub fn is_up_to_date(&self, desired: &Object, live: &Object) -> bool {
        self.uid.as_deref() == Some(live.uid()) && self.fingerprint.as_deref() == Some(&fingerprint(desired, live))
    }

    /// Whether a Job with this exact spec has succeeded.
    pub fn has_completed(&self, job: &Object) -> bool {
        [&self.completed, &self.replaced].contains(&&Some(run_digest(job)))
    }

    /// Whether some run of the Job is known to have succeeded.
    pub fn has_succeeded_once(&self) -> bool {
        self.completed.is_some()
    }

    /// Whether the entry only records the success of a Job that a rollback has deleted.
    pub fn is_retired(&self) -> bool {
        self.has_succeeded_once() && self.uid.is_none() && self.intents.is_empty() && !self.is_from_helm
    }

    /// The object before its adoption, if that happened after the revision `since`.
    pub fn original(&self, since: u32) -> Option<&Object> {
        self.adoption.as_ref().filter(|adoption| adoption.revision > since).map(|adoption| &adoption.original)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Entry>", into = "Vec<Entry>")]
pub struct Inventory(BTreeMap<Identity, Entry>);

impl From<Vec<Entry>> for Inventory {
    fn from(entries: Vec<Entry>) -> Self {
        Self(entries.into_iter().map(|entry| (Identity::from(&entry.object), entry)).collect())
    }
}

impl From<Inventory> for Vec<Entry> {
    fn from(inventory: Inventory) -> Self {
        inventory.0.into_values().collect()
    }
}

impl Inventory {
    pub fn get(&self, object: &Object) -> Option<&Entry> {
        self.0.get(&Identity::from(object))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    /// Records that `operation` is about to create the object.
    pub fn intend(&mut self, desired: &Object, operation: &str) {
        let entry = self.entry(desired);
        let earlier_run = entry.completed.take_if(|run| *run != run_digest(desired));
        entry.replaced = entry.replaced.take().or(earlier_run);
        entry.intents.push(operation.to_owned());
        entry.completed = None;
    }

    /// Records that `live` is about to be written. If that adopts it, `adoption` has the revision and the original
    /// object.
    pub fn claim(&mut self, live: &Object, adoption: Option<(u32, Object)>) {
        let entry = self.entry(live);
        entry.uid = Some(live.uid().to_owned());
        if let Some((revision, original)) = adoption {
            entry.adoption = Some(Adoption { revision, original });
        }
    }

    /// Records that Helm may have written the object since, so that only its name and its Job's runs are known.
    pub fn add_from_helm(&mut self, object: &ObjectRef) {
        let entry = self.entry(&Object::named(object));
        (entry.is_from_helm, entry.uid, entry.fingerprint, entry.adoption) = (true, None, None, None);
    }

    /// Records the API server's response to a write of `desired`.
    pub fn confirm(&mut self, desired: &Object, stored: &Object) {
        let entry = self.entry(desired);
        entry.object = desired.reference();
        entry.uid = Some(stored.uid().to_owned());
        entry.fingerprint = Some(fingerprint(desired, stored));
        entry.intents.clear();
        entry.is_from_helm = false;
    }

    /// Records how the Job has ended.
    pub fn end(&mut self, job: &Object, has_succeeded: bool) {
        let (entry, run) = (self.entry(job), run_digest(job));
        entry.replaced.take_if(|replaced| *replaced == run);
        entry.completed = has_succeeded.then_some(run);
    }

    /// For when no rollback can restore the revision of the replaced Jobs.
    pub fn forget_replaced_jobs(&mut self) {
        self.0.values_mut().for_each(|entry| entry.replaced = None);
    }

    /// Restores the entry from `before`, for an object that the operation never wrote.
    pub fn withdraw(&mut self, desired: &Object, before: &Self) {
        match before.get(desired) {
            Some(entry) => *self.entry(desired) = entry.clone(),
            None => self.forget(&desired.reference()),
        }
    }

    /// Records that the object is gone, or is no longer the release's.
    pub fn forget(&mut self, object: &ObjectRef) {
        self.0.remove(&Identity::from(object));
    }

    /// Like [`Self::forget`], but remembers a Job's success, so that retrying its revision does not run it again.
    pub fn retire(&mut self, object: &ObjectRef) {
        match self.0.get_mut(&Identity::from(object)).filter(|entry| entry.has_succeeded_once()) {
            Some(entry) => (entry.uid, entry.intents, entry.fingerprint, entry.adoption) = Default::default(),
            None => self.forget(object),
        }
    }

    fn entry(&mut self, object: &Object) -> &mut Entry {
        self.0.entry(Identity::from(object)).or_insert_with(|| Entry {
            object: object.reference(),
            uid: None,
            is_from_helm: false,
            intents: Vec::new(),
            fingerprint: None,
            completed: None,
            replaced: None,
            adoption: None,
        })
    }
}

fn fingerprint(desired: &Object, stored: &Object) -> String {
    let mut pair = json!([desired, project(stored.root(), desired.root())]);
    pair.sort_all_objects();
    digest(pair.to_string().as_bytes())
}

fn run_digest(job: &Object) -> String {
    let mut spec = job.at("spec").0.clone();
    spec.sort_all_objects();
    digest(spec.to_string().as_bytes())
}
