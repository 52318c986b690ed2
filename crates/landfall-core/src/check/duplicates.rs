//! Objects that appear in the input more than once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::Identity;

/// Keeps the first copy of each object. A later copy is a fault unless it is identical.
pub fn drop_duplicates<T>(items: Vec<T>, manifest_of: impl Fn(&T) -> &Manifest, faults: &mut Vec<Fault>) -> Vec<T> {
    let mut kept: Vec<T> = Vec::with_capacity(items.len());
    let mut positions = HashMap::new();
    for item in items {
        let manifest = manifest_of(&item);
        match positions.entry(Identity::from(&manifest.object)) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(item);
            }
            Entry::Occupied(entry) => {
                let first = manifest_of(&kept[*entry.get()]);
                if first.object != manifest.object {
                    let message = format!(
                        "a duplicate: a different object at {} has the same kind, namespace and name",
                        first.place()
                    );
                    faults.push(manifest.fault("metadata.name", message).with_hint("remove or rename one of the two"));
                }
            }
        }
    }
    kept
}
