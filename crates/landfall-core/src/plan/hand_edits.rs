//! Tells hand edits of fields that the manifest set, which an apply undoes, from additions by hand, which stay.

use serde_json::Value;

use super::applied::{self, outline};
use super::fields::{FieldPath, Part, has_key, is_member, key_of};
use crate::field::Field;
use crate::object::Object;

/// The fields in `by_hand` that correspond to something that the last applied manifest set and `desired` does not.
pub(super) fn to_remove(desired: &Object, live: &Object, by_hand: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    if Field(by_hand).entries().next().is_some() {
        let applied = applied::fields(live);
        let position = Position { live: live.root(), applied: Field(&applied), desired: desired.root() };
        position.search(Field(by_hand), &FieldPath::default(), &mut found);
    }
    found
}

/// The same path in the live object, the record of the last applied manifest, and the new manifest.
#[derive(Clone, Copy)]
struct Position<'a> {
    live: Field<'a>,
    applied: Field<'a>,
    desired: Field<'a>,
}

impl<'a> Position<'a> {
    fn search(self, by_hand: Field<'_>, path: &FieldPath, found: &mut Vec<FieldPath>) {
        // For example, a probe whose handler was replaced by hand, and that the manifest no longer has.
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

    /// Finds the applied list entry that became `entry` when its key was edited. That one is missing from the live
    /// list, and either shares a value with `entry` or has only key fields.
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
