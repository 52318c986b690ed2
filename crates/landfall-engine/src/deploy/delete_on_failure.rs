//! `--delete-on-failure`: deleting what a failed operation created.

use std::collections::HashSet;
use std::time::Duration;

use landfall_core::object::Object;
use landfall_core::plan::{DeleteReason, Guard, Wave};
use landfall_core::resource::Resource;
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::event::Verdict;
use landfall_runtime::session::Stop;

use crate::DeleteOptions;
use crate::apply::Pass;
use crate::remover::Remover;

/// Enough for a pod's default grace period, and for deleting its namespace afterwards.
const DELETION_TIMEOUT: Duration = Duration::from_secs(90);
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// An object in `created` has no UID if its write got no response. Adds the deleted and kept objects to the verdict.
pub(super) async fn run(pass: &Pass<'_>, created: Vec<(Object, Resource)>, verdict: &mut Verdict) {
    let session = pass.session;
    let deletions = match session.clean_up(SHORT_TIMEOUT, check(pass, created, verdict)).await {
        Ok(deletions) => deletions,
        Err(stop) => return session.events.warn(format!("the created objects cannot be deleted: {stop}")),
    };
    let options = DeleteOptions::default();
    let mut remover = Remover::new(session, &options);
    let removed = session.clean_up_unless_forced(DELETION_TIMEOUT, remover.remove(&deletions)).await;
    if let Err(stop) = removed {
        let rest: Vec<Deletion> = deletions.into_iter().skip(remover.deleted.len()).collect();
        let results = session.clean_up(SHORT_TIMEOUT, async { Ok(delete::each(session, &rest).await) }).await;
        for (index, deletion) in rest.iter().enumerate() {
            let object = deletion.object().reference();
            match results.as_ref().map(|results| &results[index]) {
                Ok(Ok(_)) => remover.deleted.push(object),
                Ok(Err(error)) => session.events.warn(format!("{object} cannot be deleted: {error}")),
                Err(stop) => session.events.warn(format!("{object} may not have been deleted: {stop}")),
            }
        }
        session.events.warn(format!("the deleted objects may still be terminating: {stop}"));
    }
    verdict.deleted.extend(remover.deleted);
}

async fn check(
    pass: &Pass<'_>,
    created: Vec<(Object, Resource)>,
    verdict: &mut Verdict,
) -> Result<Vec<Deletion>, Stop> {
    let mut present = Vec::new();
    for (object, resource) in created {
        let live = match object.uid() {
            "" => pass.session.client.get(&resource, &object).await?,
            _ => Some(object),
        };
        present.extend(live.map(|live| (live, resource)));
    }
    let namespaces = present.iter().filter(|(object, _)| object.group_kind() == ("", "Namespace"));
    let own_namespaces: HashSet<String> = namespaces.map(|(namespace, _)| namespace.name().to_owned()).collect();
    let guard =
        Guard { deletes_data: pass.options.flags.deletes_data, own_namespaces, ..Guard::new(DeleteReason::Deletion) };
    let (mut deletions, kept) = delete::check(pass.session, guard, present).await?;
    verdict.kept.extend(kept);
    deletions.sort_by_key(|deletion| std::cmp::Reverse(Wave::of(deletion.object())));
    Ok(deletions)
}
