//! A plan's changes, and their diffs.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use similar::TextDiff;

use super::exported::content;
use super::{Kept, marks, restart};
use crate::field::Field;
use crate::input::to_yaml;
use crate::object::{Object, ObjectRef};
use crate::secrets::{self, MASK};
use crate::status::{Cause, CauseCode};

/// What an operation would do to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Step {
    /// Create it.
    Create,
    /// Change it in place.
    Change,
    /// Delete and recreate it, because it cannot be changed in place.
    Replace,
    /// Run an unchanged Job again.
    Rerun,
    /// Restart a workload's pods, because their config changes.
    Restart,
    /// Delete it, because it is no longer in the release.
    Prune,
    /// Delete it, as requested.
    Delete,
    /// Keep it, although it was due for deletion.
    Keep,
    /// Run it as one of a chart's hooks.
    Run,
}

impl Step {
    /// Whether the live object is deleted before the new one is written.
    pub fn recreates(self) -> bool {
        matches!(self, Self::Replace | Self::Rerun)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The planned change to one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The object.
    pub object: ObjectRef,
    /// What would be done to it.
    #[serde(rename = "action")]
    pub step: Step,
    /// The reason, if the diff does not show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The fields that would differ, such as `spec.template.spec.containers[0].image`.
    pub paths: Vec<String>,
    /// The hunks of a unified diff of the object's YAML. A Secret's values are masked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
}

impl Change {
    /// A change without a diff.
    pub fn new(object: ObjectRef, step: Step, reason: Option<String>) -> Self {
        Self { object, step, reason, paths: Vec::new(), diff: String::new() }
    }
}

impl From<&Kept> for Change {
    fn from(kept: &Kept) -> Self {
        Self::new(kept.object.clone(), Step::Keep, Some(kept.reason.clone()))
    }
}

/// Everything that an operation would do. Unchanged objects are only counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The changes, in the order in which they would be made.
    pub changes: Vec<Change>,
    /// How many objects would stay as they are.
    pub unchanged: usize,
    /// The faults between objects that the apply would fail with, unless the cluster changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// A fault that shows before anything is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// The code that its cause would have.
    pub code: CauseCode,
    /// The object that would fail.
    pub object: ObjectRef,
    /// What is wrong.
    pub message: String,
}

impl From<Cause> for Warning {
    fn from(Cause { code, object, message, .. }: Cause) -> Self {
        Self { code, object, message }
    }
}

impl Plan {
    /// Whether nothing would change.
    pub fn is_empty(&self) -> bool {
        self.changes.iter().all(|change| change.step == Step::Keep)
    }

    /// A short description, such as `change deployment/web; create 12 objects`.
    pub fn summary(&self) -> String {
        let steps: BTreeSet<Step> = self.changes.iter().map(|change| change.step).collect();
        let describe = |step: Step| {
            let changes = self.changes.iter().filter(|change| change.step == step);
            let objects: Vec<String> = changes.map(|change| change.object.to_string()).collect();
            match objects.len() {
                count @ 4.. => format!("{step} {count} objects"),
                _ => format!("{step} {}", objects.join(", ")),
            }
        };
        if steps.is_empty() {
            "no change".to_owned()
        } else {
            steps.into_iter().map(describe).collect::<Vec<_>>().join("; ")
        }
    }
}

fn for_diff(object: &Object) -> Object {
    let mut object = content(object);
    let release = marks::ReleaseName::of(&object);
    marks::unmark(&mut object);
    if let Some(release) = release {
        object.set(&["metadata", "labels", "landfall.dev/release"], release.name);
    }
    restart::set_token(&mut object, None);
    super::exported::drop_empty_metadata(&mut object);
    object
}

fn differing_paths(old: Field<'_>, new: Field<'_>, path: &str, paths: &mut Vec<String>) {
    let is_map = |field: Field<'_>| field.0.is_object() || !field.exists();
    if old == new {
    } else if is_map(old) && is_map(new) && old.entries().chain(new.entries()).next().is_some() {
        for key in old.entries().chain(new.entries()).map(|(key, _)| key).collect::<BTreeSet<_>>() {
            let is_plain = key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
            let path = if is_plain { format!("{path}.{key}") } else { format!("{path}[{key}]") };
            differing_paths(old.key(key), new.key(key), path.trim_start_matches('.'), paths);
        }
    } else if old.0.is_array() && new.0.is_array() && old.items().count() == new.items().count() {
        for (index, (old, new)) in old.items().zip(new.items()).enumerate() {
            differing_paths(old, new, &format!("{path}[{index}]"), paths);
        }
    } else {
        paths.push(path.to_owned());
    }
}

/// Tools keep copies of a Secret in its annotations, so those are masked too.
fn mask_secret(mut old: Option<&mut Object>, new: &mut Object) {
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        let before = old.as_mut().and_then(|old| old.map_mut(pointer));
        for (key, value) in new.map_mut(pointer).into_iter().flatten() {
            let is_changed = before.as_ref().and_then(|before| before.get(key)).is_some_and(|before| before != value);
            *value = if is_changed { format!("{MASK} (changed)") } else { MASK.to_owned() }.into();
        }
        before.into_iter().flatten().for_each(|(_, value)| *value = MASK.into());
    }
}

/// Adds the diff from `before` to `after`, ignoring the fields that the API server and Landfall itself write.
#[must_use]
pub fn with_difference(change: Change, before: Option<&Object>, after: &Object) -> Change {
    with_context(change, before, after, 3)
}

pub(super) fn with_context(mut change: Change, before: Option<&Object>, after: &Object, lines: usize) -> Change {
    let (mut old, mut new) = (before.map(for_diff), for_diff(after));
    if let Some(old) = &old {
        differing_paths(old.root(), new.root(), "", &mut change.paths);
    }
    if secrets::is_secret(after) {
        mask_secret(old.as_mut(), &mut new);
    }
    let (old, new) = (old.map(|old| to_yaml(old.json())).unwrap_or_default(), to_yaml(new.json()));
    change.diff = TextDiff::from_lines(&old, &new).unified_diff().context_radius(lines).to_string();
    change
}
