//! Telling an edit by hand of what the file set, which the file undoes, from an addition by hand, which stays.

use serde_json::Value;

use super::applied::{self, outline};
use super::fields::{FieldPath, Part, has_key, is_member, key_of};
use crate::field::Field;
use crate::object::Object;

/// The fields in the set `by_hand` that stand for something that the last applied manifest set, and `desired` does not.
pub(super) fn leaving(desired: &Object, live: &Object, by_hand: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    if Field(by_hand).entries().next().is_some() {
        let applied = applied::fields(live);
        let place = Place { live: Field(&live.0), applied: Field(&applied), desired: Field(&desired.0) };
        place.search(Field(by_hand), &FieldPath::default(), &mut found);
    }
    found
}

/// One place in the stored object, in the record of the last applied manifest, and in the new manifest.
#[derive(Clone, Copy)]
struct Place<'a> {
    live: Field<'a>,
    applied: Field<'a>,
    desired: Field<'a>,
}

impl<'a> Place<'a> {
    fn search(self, by_hand: Field<'_>, path: &FieldPath, found: &mut Vec<FieldPath>) {
        // Such as a probe whose handler was swapped for another, and that now leaves the file.
        let is_swapped = !self.desired.exists() && self.applied.entries().any(|(key, _)| !self.live.key(key).exists());
        let mut renamed = Vec::new();
        for (step, inner) in by_hand.entries() {
            let Some(part) = Part::parse(step) else { continue };
            let [live, mut applied, desired] = [self.live, self.applied, self.desired].map(|parent| part.of(parent));
            let is_whole = match &part {
                Part::Key(_) => inner.entries().next().is_none(),
                Part::Entry(key) => {
                    if !applied.exists() && is_member(inner) {
                        applied = self.before_renaming(live, key, &renamed).unwrap_or(Field::ABSENT);
                        renamed.push(applied);
                    }
                    true
                }
            };
            if !desired.exists() && if applied.exists() { is_whole } else { is_swapped } {
                found.push(path.step(step));
            } else if applied.exists() {
                Self { live, applied, desired }.search(inner, &path.step(step), found);
            }
        }
    }

    /// The applied entry that `entry` was made from by an edit of its key: one that is gone from the list, and that has
    /// something in common with it, or nothing but a key.
    fn before_renaming(self, entry: Field<'_>, key: &Value, taken: &[Field<'a>]) -> Option<Field<'a>> {
        let entry = outline(entry, true);
        let is_gone = |old: &Field<'_>| !self.live.items().any(|item| has_key(*old, &key_of(item, key)));
        let is_alike = |old: &Field<'_>| {
            let mut rest = old.entries().filter(|(name, _)| key.get(name).is_none()).peekable();
            rest.peek().is_none()
                || rest.any(|(name, value)| entry.get(name).is_some_and(|own| value.is_part_of(Field(own))))
        };
        self.applied.items().filter(|old| !taken.contains(old)).filter(is_gone).find(is_alike)
    }
}
