//! Deleting objects. Every deletion must pass the guard, whose facts are read from the cluster here.

pub mod activity;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::plan::{Approved, DeleteReason, Guard, Kept, is_needed_by_pods};
use landfall_core::resource::Resource;
use serde_json::json;

use crate::api::{Error, Request};
use crate::client::CONCURRENCY;
use crate::discovery::Discovery;
use crate::session::Session;

/// A deletion that the guard has approved.
#[derive(Clone)]
pub struct Deletion {
    pub resource: Resource,
    approved: Approved,
    reason: DeleteReason,
    /// Overrides a pod's grace period, in seconds.
    grace: Option<u32>,
}

/// Asks the guard which of `objects` may be deleted, and which stay.
pub async fn check(
    session: &Arc<Session>,
    mut guard: Guard,
    objects: Vec<(Object, Resource)>,
) -> Result<(Vec<Deletion>, Vec<Kept>), Error> {
    if !guard.deletes_data {
        (guard.pvc_owners, guard.has_seen_all_pvcs) = pvc_owners(session, &objects).await?;
        for namespace in guard.own_namespaces.clone() {
            if let Some(why) = why_namespace_stays(session, &namespace, &objects).await? {
                session.events.note(format!("the namespace {namespace} stays, since {why}"));
                guard.own_namespaces.remove(&namespace);
            }
        }
    }
    if !guard.kills_jobs {
        guard.running_jobs = activity::running(session, &objects).await?;
    }
    if guard.reason == DeleteReason::Prune {
        let needed = objects.iter().map(|(object, _)| object).filter(|object| is_needed_by_pods(object));
        guard.usage.live = activity::users(session, &needed.map(Object::reference).collect()).await?;
    }
    objects.iter().for_each(|(object, resource)| guard.apply_rule(object, resource));
    let key = |object: &Object| (object.api_version().to_owned(), object.kind().to_owned());
    let kinds: HashMap<_, Resource> =
        objects.iter().map(|(object, resource)| (key(object), resource.clone())).collect();
    let (approved, kept) = guard.check(objects.into_iter().map(|(object, _)| object).collect());
    let to_deletion = |approved: Approved| {
        let resource = kinds.get(&key(approved.object()))?.clone();
        Some(Deletion { resource, approved, reason: guard.reason, grace: None })
    };
    Ok((approved.into_iter().filter_map(to_deletion).collect(), kept))
}

impl Deletion {
    pub fn object(&self) -> &Object {
        self.approved.object()
    }

    pub fn with_grace_period(self, seconds: u32) -> Self {
        Self { grace: Some(seconds), ..self }
    }

    /// Deletes the object, and returns it if it is still there. One that is already gone counts as deleted.
    async fn delete(&self, session: &Session, is_dry_run: bool) -> Result<Option<Object>, Error> {
        let object = self.object();
        // Foreground deletion keeps an owner until its pods are gone. A prune is not waited for.
        let has_pods = object.is_workload() && object.kind() != "Pod"
            || object.kind() == "CronJob"
            || is_custom_group(object.group());
        let policy = if has_pods && self.reason != DeleteReason::Prune { "Foreground" } else { "Background" };
        // When a DELETE has a body, the server ignores the options in the query.
        let dry_run = Vec::from_iter(is_dry_run.then_some("All"));
        let options = json!({"propagationPolicy": policy, "gracePeriodSeconds": self.grace, "dryRun": dry_run});
        let request = Request::delete(&self.resource, object, options);
        match session.client.call(if is_dry_run { request.dry_run() } else { request }).await {
            Err(error)
                if error.code() == Some(404) || error.code() == Some(409) && error.to_string().contains("UID") =>
            {
                Ok(None)
            }
            reply => {
                Ok(Some(reply?.object()?).filter(|stored| stored.uid() == object.uid() && stored.is_terminating()))
            }
        }
    }
}

/// Deletes concurrently. Each result, in the order given, has the object if it is still terminating.
pub async fn each(session: &Session, deletions: &[Deletion]) -> Vec<Result<Option<Object>, Error>> {
    send(session, deletions, false).await
}

/// Like [`each`], but fails if any deletion fails.
pub async fn all(session: &Session, deletions: &[Deletion]) -> Result<(), Error> {
    each(session, deletions).await.into_iter().try_for_each(|result| result.map(drop))
}

async fn send(session: &Session, deletions: &[Deletion], is_dry_run: bool) -> Vec<Result<Option<Object>, Error>> {
    futures::stream::iter(0..deletions.len())
        .map(|index| deletions[index].delete(session, is_dry_run))
        .buffered(CONCURRENCY)
        .collect()
        .await
}

/// Deletes concurrently. Returns the objects whose deletion the API server has accepted, and its objections.
pub async fn unless_refused(session: &Session, deletions: &[Deletion]) -> Result<(Vec<ObjectRef>, Vec<Fault>), Error> {
    sort_out(deletions, each(session, deletions).await)
}

/// The API server's objections to these deletions.
pub async fn dry_run(session: &Session, deletions: &[Deletion]) -> Result<Vec<Fault>, Error> {
    Ok(sort_out(deletions, send(session, deletions, true).await)?.1)
}

fn sort_out(
    deletions: &[Deletion],
    results: Vec<Result<Option<Object>, Error>>,
) -> Result<(Vec<ObjectRef>, Vec<Fault>), Error> {
    let (mut accepted, mut faults) = (Vec::new(), Vec::new());
    for (object, result) in deletions.iter().map(Deletion::object).zip(results) {
        match result {
            Ok(_) => accepted.push(object.reference()),
            Err(Error::Refused(refusal, _)) => faults.extend(refusal.faults(&Manifest::generated(object.clone()))),
            Err(error) => return Err(error),
        }
    }
    Ok((accepted, faults))
}

/// The UIDs of all direct and indirect owners of PVCs in the namespaces of `objects`, and whether all were readable.
async fn pvc_owners(session: &Arc<Session>, objects: &[(Object, Resource)]) -> Result<(HashSet<String>, bool), Error> {
    let pvcs = Resource::pvcs();
    // A cluster-scoped object can own a PVC in any namespace.
    let scopes: BTreeSet<Option<&str>> = objects.iter().map(|(object, _)| object.namespace()).collect();
    let mut dependents = Vec::new();
    let mut is_complete = true;
    for namespace in scopes {
        let has_owner = |pvc: Object| pvc.at("metadata.ownerReferences").exists().then_some(pvc);
        let request = Request::collection(&pvcs, namespace).metadata_list();
        let listed = session.client.list_if_allowed(&pvcs, request, has_owner).await?;
        is_complete &= listed.is_some();
        dependents.extend(listed.into_iter().flatten());
    }
    let (mut owners, mut discovery) = (HashSet::new(), Discovery::new(session));
    while let Some(dependent) = dependents.pop() {
        for owner in dependent.at("metadata.ownerReferences").items() {
            let text = |key| owner.key(key).text();
            let reference = ObjectRef::new(text("apiVersion"), text("kind"), dependent.namespace(), text("name"));
            if owners.insert(text("uid").to_owned())
                && let Some(resource) = discovery.kind_in_any_version(&reference).await?
            {
                let request = Request::object(&resource, dependent.namespace(), &reference.name).metadata_only();
                match session.client.find(request).await {
                    Err(error) if error.code() == Some(403) => is_complete = false,
                    found => dependents.extend(found?),
                }
            }
        }
    }
    Ok((owners, is_complete))
}

/// It stays if it may have a workload or a PVC that is neither in `own` nor created for one of those.
async fn why_namespace_stays(
    session: &Session,
    namespace: &str,
    own: &[(Object, Resource)],
) -> Result<Option<String>, Error> {
    let is_own = |object: &Object| {
        // A StatefulSet's PVCs have no owner reference, but their names contain its name.
        let is_its_pvc =
            |set: &Object| set.kind() == "StatefulSet" && object.name().contains(&format!("-{}-", set.name()));
        object.at("metadata.ownerReferences").exists()
            || object.is_terminating()
            || own.iter().any(|(known, _)| known.uid() == object.uid() || is_its_pvc(known))
    };
    let controllers =
        [Resource::deployments(), Resource::stateful_sets(), Resource::daemon_sets(), Resource::cron_jobs()];
    for kind in [Resource::pods(), Resource::jobs(), Resource::pvcs()].into_iter().chain(controllers) {
        let is_foreign = |object| (!is_own(&object)).then_some(object);
        let request = Request::collection(&kind, Some(namespace)).metadata_list();
        match session.client.list_if_allowed(&kind, request, is_foreign).await?.as_deref() {
            None => return Ok(Some(format!("listing its {} is forbidden", kind.plural))),
            Some([foreign, ..]) => return Ok(Some(format!("someone else has put {} in it", foreign.reference()))),
            Some([]) => {}
        }
    }
    Ok(None)
}
