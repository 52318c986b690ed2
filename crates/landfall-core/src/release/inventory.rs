//! Which objects a release owns. Only these are ever pruned.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::storage::digest;
use crate::field::Field;
use crate::object::{Identity, Object, ObjectRef};
use crate::plan::{ReleaseName, made_by, project};

/// One object that the release owns, or that an operation which did not finish may have made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its name.
    pub object: ObjectRef,
    /// Its UID, once a write has been answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The operations that were about to make it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    intents: Vec<String>,
    /// A digest of the manifest, and of what was stored in the fields that it sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
    /// For a Job, a digest of the specification that has run to success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    completed: Option<String>,
    /// The same for the Job that this one has replaced, until a revision succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaced: Option<String>,
    /// For an object that was there before the release, what it was then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adoption: Option<Adoption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Adoption {
    revision: u32,
    original: Object,
}

impl Entry {
    /// Whether `live` is the recorded object, and still this release's. A copy has the marks, and not the UID.
    pub fn owns(&self, live: &Object, release: &ReleaseName) -> bool {
        let is_intended = made_by(live).is_some_and(|operation| self.intents.iter().any(|intent| intent == operation));
        (self.uid.as_deref() == Some(live.uid()) || is_intended) && ReleaseName::of(live).as_ref() == Some(release)
    }

    /// Whether applying `desired` would change nothing: it is what was last applied, and nobody has touched its fields.
    pub fn is_settled(&self, desired: &Object, live: &Object) -> bool {
        self.uid.as_deref() == Some(live.uid()) && self.fingerprint.as_deref() == Some(&fingerprint(desired, live))
    }

    /// Whether this very Job has run to success.
    pub fn has_completed(&self, job: &Object) -> bool {
        [&self.completed, &self.replaced].contains(&&Some(run_digest(job)))
    }

    /// Whether some run of the Job is known to have succeeded.
    pub fn has_a_result(&self) -> bool {
        self.completed.is_some()
    }

    /// Whether it only remembers the success of a Job that a rollback has removed.
    pub fn is_retired(&self) -> bool {
        self.has_a_result() && self.uid.is_none() && self.intents.is_empty()
    }

    /// What the object was before the release adopted it, if that was after the revision `since`.
    pub fn original(&self, since: u32) -> Option<&Object> {
        self.adoption.as_ref().filter(|adoption| adoption.revision > since).map(|adoption| &adoption.original)
    }
}

/// The objects that a release owns.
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
    /// The entry of an object.
    pub fn get(&self, object: &Object) -> Option<&Entry> {
        self.0.get(&Identity::from(object))
    }

    /// Every entry.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    /// Records that `operation` is about to make the object.
    pub fn intend(&mut self, desired: &Object, operation: &str) {
        let entry = self.entry(desired);
        let earlier_run = entry.completed.take_if(|run| *run != run_digest(desired));
        entry.replaced = entry.replaced.take().or(earlier_run);
        let entry = self.entry(desired);
        entry.intents.push(operation.to_owned());
        entry.completed = None;
    }

    /// Records that `live` is about to be written. If it is not the release's yet, it is adopted, and was `original`.
    pub fn claim(&mut self, live: &Object, adoption: Option<(u32, Object)>) {
        let entry = self.entry(live);
        entry.uid = Some(live.uid().to_owned());
        if let Some((revision, original)) = adoption {
            entry.adoption = Some(Adoption { revision, original });
        }
    }

    /// Records the answer to a write of `desired`.
    pub fn confirm(&mut self, desired: &Object, stored: &Object) {
        let entry = self.entry(desired);
        entry.object = desired.reference();
        entry.uid = Some(stored.uid().to_owned());
        entry.fingerprint = Some(fingerprint(desired, stored));
        entry.intents.clear();
    }

    /// Records how the Job has ended.
    pub fn end(&mut self, job: &Object, has_succeeded: bool) {
        let (entry, run) = (self.entry(job), run_digest(job));
        entry.replaced.take_if(|replaced| *replaced == run);
        entry.completed = has_succeeded.then_some(run);
    }

    /// Forgets the Jobs that were replaced, since no rollback will bring their revision back.
    pub fn forget_replaced_jobs(&mut self) {
        self.0.values_mut().for_each(|entry| entry.replaced = None);
    }

    /// Records that `operation` never got to write the object, which is then as it was in `before`.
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

    /// As [`Self::forget`], but a Job's success is remembered, so that it does not run again when its revision is retried.
    pub fn retire(&mut self, object: &ObjectRef) {
        match self.0.get_mut(&Identity::from(object)).filter(|entry| entry.has_a_result()) {
            Some(entry) => (entry.uid, entry.intents, entry.fingerprint, entry.adoption) = Default::default(),
            None => self.forget(object),
        }
    }

    fn entry(&mut self, object: &Object) -> &mut Entry {
        self.0.entry(Identity::from(object)).or_insert_with(|| Entry {
            object: object.reference(),
            uid: None,
            intents: Vec::new(),
            fingerprint: None,
            completed: None,
            replaced: None,
            adoption: None,
        })
    }
}

fn fingerprint(desired: &Object, stored: &Object) -> String {
    let mut pair = json!([desired, project(Field(&stored.0), Field(&desired.0))]);
    pair.sort_all_objects();
    digest(pair.to_string().as_bytes())
}

fn run_digest(job: &Object) -> String {
    let mut spec = job.at("spec").0.clone();
    spec.sort_all_objects();
    digest(spec.to_string().as_bytes())
}
