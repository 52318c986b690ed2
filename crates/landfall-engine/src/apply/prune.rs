//! Pruning the objects that have left a release.

use std::collections::HashSet;

use landfall_core::job::{is_batch, is_complete};
use landfall_core::judge::STOPPED;
use landfall_core::object::{Identity, Object, ObjectRef};
use landfall_core::plan::{DeleteReason, Guard, Kept, Usage, User, Wave, runs_once};
use landfall_core::release::{Entry, Inventory};
use landfall_core::resource::Resource;
use landfall_core::wording::listed;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::lock;
use landfall_runtime::session::Stop;

use super::{Item, Pass};
use crate::release::{self, InventoryObjects};

/// The guard for a prune that leaves `items` and `others` in the release.
pub(super) fn guard(pass: &Pass<'_>, items: &[Item], others: &[Object]) -> Guard {
    let namespaces = items.iter().map(Item::object).chain(others).filter_map(Object::namespace);
    let namespaces = namespaces.chain(pass.release_name().map(|name| name.namespace.as_str())).map(str::to_owned);
    let crds = items.iter().map(|item| item.resource.crd_name());
    let long_running = items.iter().map(Item::object).filter(|object| !runs_once(object));
    Guard {
        usage: Usage {
            declared: long_running.filter_map(User::of).filter(|user| !user.needs.is_empty()).collect(),
            ..Usage::default()
        },
        deletes_data: pass.options.flags.deletes_data,
        kills_jobs: pass.options.flags.replaces_running,
        own_namespaces: pass.strategy.own_namespaces.clone(),
        rules: pass.options.wait.policy.rules.clone(),
        still_needed: namespaces.chain(crds).collect(),
        ..Guard::new(DeleteReason::Prune)
    }
}

/// Checks `owned` with the guard. A rollback also keeps a succeeded Job or Pod whose result the release has not
/// recorded, since the next apply would run it again.
pub(super) async fn check(
    pass: &Pass<'_>,
    guard: Guard,
    owned: Vec<(Object, Resource)>,
    inventory: Option<&Inventory>,
) -> Result<(Vec<Deletion>, Vec<Kept>), Error> {
    let is_unrecorded_success = |(object, _): &(Object, Resource)| {
        let has_succeeded = is_batch(object) && is_complete(object) && object.annotation(STOPPED).is_none()
            || object.kind() == "Pod" && object.at("status.phase").text() == "Succeeded";
        let is_remembered =
            inventory.and_then(|inventory| inventory.get(object)).is_some_and(Entry::has_succeeded_once);
        has_succeeded && !is_remembered && keeps_results(pass, &object.reference())
    };
    let (succeeded, owned): (Vec<_>, Vec<_>) = owned.into_iter().partition(is_unrecorded_success);
    let (deletions, mut kept) = delete::check(pass.session, guard, owned).await?;
    let reason = "it has succeeded, and would run again if it were deleted";
    kept.extend(succeeded.iter().map(|(object, _)| Kept::new(object.reference(), reason)));
    Ok((deletions, kept))
}

/// A rollback does not undo what a Job has done, unless it deletes the Job's whole namespace.
fn keeps_results(pass: &Pass<'_>, object: &ObjectRef) -> bool {
    pass.strategy.is_restore()
        && !object.namespace.as_ref().is_some_and(|name| pass.strategy.own_namespaces.contains(name))
}

pub(super) fn forget(pass: &Pass<'_>, inventory: &mut Inventory, object: &ObjectRef) {
    if keeps_results(pass, object) { inventory.retire(object) } else { inventory.forget(object) }
}

#[derive(Default)]
pub(super) struct Pruned {
    pub(super) deleted: Vec<ObjectRef>,
    pub(super) kept: Vec<Kept>,
}

/// Reads `objects` again before pruning them, since the plan may be minutes old.
pub(super) async fn run(
    pass: &Pass<'_>,
    guard: Guard,
    objects: &[ObjectRef],
    inventory: &mut Inventory,
    pruned: &mut Pruned,
) -> Result<(), Stop> {
    let (session, Some(release)) = (pass.session, pass.release_name()) else { return Ok(()) };
    let identities: HashSet<Identity> = objects.iter().map(Identity::from).collect();
    let entries = inventory.entries().filter(|entry| identities.contains(&Identity::from(&entry.object))).collect();
    let InventoryObjects { mut owned, lost } = release::find_objects(session, release, entries).await?;
    lost.iter().for_each(|object| forget(pass, inventory, object));
    owned.extend(unrecorded_namespaces(pass, &owned).await?);
    owned.retain(|(object, _)| !pruned.deleted.contains(&object.reference()));
    let (mut deletions, kept) = check(pass, guard, owned, Some(inventory)).await?;
    pruned.kept = kept;
    deletions.sort_by_key(|deletion| std::cmp::Reverse(Wave::of(deletion.object())));
    if !deletions.is_empty() {
        lock::check(session).await;
    }
    for wave in deletions.chunk_by(|a, b| Wave::of(a.object()) == Wave::of(b.object())) {
        for (deletion, result) in wave.iter().zip(delete::each(session, wave).await) {
            let object = deletion.object().reference();
            match result {
                Ok(remains) => {
                    let finalizers = remains.iter().flat_map(|remains| remains.at("metadata.finalizers").items());
                    let finalizers = listed(finalizers.map(|name| name.text()));
                    if !finalizers.is_empty() {
                        pass.warn(format!("{object} is pruned, and is waiting for its finalizer {finalizers}"));
                    }
                    forget(pass, inventory, &object);
                    pruned.deleted.push(object);
                }
                Err(Error::Refused(refusal, _)) => {
                    pruned.kept.push(Kept::new(object, format!("the API refuses to delete it: {refusal}")))
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}

/// The namespaces that `--create-namespace` created for a failed operation. They are not in the inventory.
async fn unrecorded_namespaces(
    pass: &Pass<'_>,
    owned: &[(Object, Resource)],
) -> Result<Vec<(Object, Resource)>, Error> {
    let (resource, mut found) = (Resource::namespaces(), Vec::new());
    for name in &pass.strategy.own_namespaces {
        if !owned.iter().any(|(object, _)| object.kind() == "Namespace" && object.name() == name.as_str()) {
            let live = pass.session.client.find(Request::object(&resource, None, name)).await?;
            found.extend(live.map(|live| (live, resource.clone())));
        }
    }
    Ok(found)
}
