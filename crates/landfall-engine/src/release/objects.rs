//! Finding the objects that a release has recorded.

use std::sync::Arc;

use landfall_core::fault::Faults;
use landfall_core::input::Manifest;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::ReleaseName;
use landfall_core::release::Entry;
use landfall_core::resource::Resource;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::session::{Session, Stop};

use crate::lookup::{self, Resolved};

#[derive(Default)]
pub(crate) struct InventoryObjects {
    /// The objects that exist, and that the release still owns.
    pub(crate) owned: Vec<(Object, Resource)>,
    /// Those that are gone, or whose name belongs to another object.
    pub(crate) lost: Vec<ObjectRef>,
}

pub(crate) async fn find_objects(
    session: &Arc<Session>,
    release: &ReleaseName,
    entries: Vec<&Entry>,
) -> Result<InventoryObjects, Stop> {
    let mut discovery = Discovery::new(session);
    discovery.learn(entries.iter().map(|entry| entry.object.api_version.clone()).collect()).await?;
    let (mut found, mut items, mut served) = (InventoryObjects::default(), Vec::new(), Vec::new());
    for entry in entries {
        match discovery.kind_in_any_version(&entry.object).await? {
            Some(resource) => {
                let resource = discovery.with_crd(resource).await?;
                items.push(Resolved::new(Manifest::generated(Object::named(&entry.object)), resource));
                served.push(entry);
            }
            None => found.lost.push(entry.object.clone()),
        }
    }
    Faults::check(lookup::find_live(session, &mut items).await?)?;
    for (entry, Resolved { live, resource, .. }) in served.into_iter().zip(items) {
        match live {
            Some(live) if entry.owns(&live, release) => found.owned.push((live, resource)),
            other => {
                if other.is_some() && entry.uid.is_some() {
                    session.events.warn(format!(
                        "{} is not deleted: it is no longer the object that the release created",
                        entry.object
                    ));
                }
                found.lost.push(entry.object.clone());
            }
        }
    }
    Ok(found)
}
