//! Deleting objects. All that is deleted here has been past the guard, with the facts that it needs from the cluster.

pub(crate) mod activity;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::check::Resource;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::judge::is_custom_group;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{Cleared, Guard, Kept, Occasion, is_needed_by_pods};
use serde_json::json;

use crate::api::{Discovery, Error, Request};
use crate::session::{CONCURRENCY, Session};

/// An object that may be deleted.
#[derive(Clone)]
pub(crate) struct Doomed {
    pub(crate) resource: Resource,
    cleared: Cleared,
    occasion: Occasion,
    /// The seconds that a pod has to stop, where they are not its own.
    grace: Option<u32>,
}

/// Puts `objects` before the guard.
pub(crate) async fn sift(
    session: &Arc<Session>,
    mut guard: Guard,
    objects: Vec<(Object, Resource)>,
) -> Result<(Vec<Doomed>, Vec<Kept>), Error> {
    if !guard.deletes_data {
        (guard.claim_owners, guard.has_seen_all_claims) = claim_owners(session, &objects).await?;
        for namespace in guard.own_namespaces.clone() {
            if let Some(stranger) = stranger_in(session, &namespace, &objects).await? {
                session.note(format!("the namespace {namespace} stays, since someone else has put {stranger} in it"));
                guard.own_namespaces.remove(&namespace);
            }
        }
    }
    if !guard.kills_jobs {
        guard.running_jobs = activity::running(session, &objects).await?;
    }
    if guard.occasion == Occasion::Prune {
        let needed = objects.iter().map(|(object, _)| object).filter(|object| is_needed_by_pods(object));
        guard.usage.live = activity::users(session, &needed.map(Object::reference).collect()).await?;
    }
    objects.iter().for_each(|(object, resource)| guard.consult_the_rule(object, resource));
    let key = |object: &Object| (object.api_version().to_owned(), object.kind().to_owned());
    let kinds: HashMap<_, Resource> =
        objects.iter().map(|(object, resource)| (key(object), resource.clone())).collect();
    let (cleared, kept) = guard.sift(objects.into_iter().map(|(object, _)| object).collect());
    let doom = |cleared: Cleared| {
        Some(Doomed {
            resource: kinds.get(&key(cleared.object()))?.clone(),
            cleared,
            occasion: guard.occasion,
            grace: None,
        })
    };
    Ok((cleared.into_iter().filter_map(doom).collect(), kept))
}

impl Doomed {
    pub(crate) fn object(&self) -> &Object {
        self.cleared.object()
    }

    pub(crate) fn within(self, seconds: u32) -> Self {
        Self { grace: Some(seconds), ..self }
    }

    /// Deletes the object, and returns it if it is still there. One that is already gone counts as deleted.
    async fn delete(&self, session: &Session, is_dry: bool) -> Result<Option<Object>, Error> {
        let object = self.object();
        // In the foreground, an owner stays until its pods have gone. Nothing waits for a prune.
        let has_pods = object.is_workload() && object.kind() != "Pod"
            || object.kind() == "CronJob"
            || is_custom_group(object.group());
        let policy = if has_pods && self.occasion != Occasion::Prune { "Foreground" } else { "Background" };
        // The server reads a deletion's options from its body alone.
        let dry_run = Vec::from_iter(is_dry.then_some("All"));
        let options = json!({"propagationPolicy": policy, "gracePeriodSeconds": self.grace, "dryRun": dry_run});
        let request = Request::delete(&self.resource, object, options);
        match session.call(if is_dry { request.dry_run() } else { request }).await {
            Err(error)
                if error.code() == Some(404) || error.code() == Some(409) && error.to_string().contains("UID") =>
            {
                Ok(None)
            }
            reply => {
                Ok(Some(reply?.object()?).filter(|answer| answer.uid() == object.uid() && answer.is_terminating()))
            }
        }
    }
}

/// Deletes side by side, or only tries to. The results are in the order of `doomed`.
pub(crate) async fn delete_all(
    session: &Session,
    doomed: &[Doomed],
    is_dry: bool,
) -> Vec<Result<Option<Object>, Error>> {
    futures::stream::iter(0..doomed.len())
        .map(|index| doomed[index].delete(session, is_dry))
        .buffered(CONCURRENCY)
        .collect()
        .await
}

/// What the API would say against deleting these.
pub(crate) async fn rehearse(session: &Session, doomed: &[Doomed]) -> Result<Vec<Fault>, Error> {
    let mut faults = Vec::new();
    for (doomed, result) in doomed.iter().zip(delete_all(session, doomed, true).await) {
        match result {
            Err(Error::Refused(refusal, _)) => {
                faults.extend(refusal.faults(&Manifest::generated(doomed.object().clone())));
            }
            other => drop(other?),
        }
    }
    Ok(faults)
}

/// The UIDs of all that owns a claim, at any depth, where any of `objects` could; and whether all of that could be
/// read.
async fn claim_owners(
    session: &Arc<Session>,
    objects: &[(Object, Resource)],
) -> Result<(HashSet<String>, bool), Error> {
    let claims = Resource::built_in("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
    // An object of the whole cluster can own a claim in any namespace.
    let scopes: BTreeSet<Option<&str>> = objects.iter().map(|(object, _)| object.namespace()).collect();
    let mut dependents = Vec::new();
    let mut is_complete = true;
    for namespace in scopes {
        let has_owner = |claim: Object| claim.at("metadata.ownerReferences").exists().then_some(claim);
        match session.list(&claims, Request::collection(&claims, namespace).metadata_list(), has_owner).await {
            Err(error) if error.code() == Some(403) => is_complete = false,
            listed => dependents.extend(listed?),
        }
    }
    let (mut owners, mut discovery) = (HashSet::new(), Discovery::new(session));
    while let Some(dependent) = dependents.pop() {
        let text = |owner: &serde_json::Value, key: &str| owner[key].as_str().unwrap_or_default().to_owned();
        let references: Vec<serde_json::Value> =
            dependent.at("metadata.ownerReferences").items().map(|owner| owner.0.clone()).collect();
        for owner in references {
            let reference = ObjectRef::new(
                &text(&owner, "apiVersion"),
                &text(&owner, "kind"),
                dependent.namespace(),
                &text(&owner, "name"),
            );
            if owners.insert(text(&owner, "uid"))
                && let Some(resource) = discovery.kind_in_any_version(&reference).await?
            {
                match session
                    .find(Request::object(&resource, dependent.namespace(), &reference.name).metadata_only())
                    .await
                {
                    Err(error) if error.code() == Some(403) => is_complete = false,
                    found => dependents.extend(found?),
                }
            }
        }
    }
    Ok((owners, is_complete))
}

/// A workload or a claim in a new namespace that is not among `own`, nor made for one of them.
async fn stranger_in(
    session: &Session,
    namespace: &str,
    own: &[(Object, Resource)],
) -> Result<Option<ObjectRef>, Error> {
    let is_own = |object: &Object| {
        // A StatefulSet's claims have no owner, and have its name in theirs.
        let is_its_claim =
            |set: &Object| set.kind() == "StatefulSet" && object.name().contains(&format!("-{}-", set.name()));
        object.at("metadata.ownerReferences").exists()
            || object.is_terminating()
            || own.iter().any(|(known, _)| known.uid() == object.uid() || is_its_claim(known))
    };
    let others = [("v1", "PersistentVolumeClaim"), ("apps/v1", "Deployment"), ("apps/v1", "StatefulSet")];
    let others =
        others.map(|(version, kind)| Resource::built_in(version, kind, &format!("{}s", kind.to_lowercase()), true));
    for kind in [Resource::pods(), Resource::jobs()].into_iter().chain(others) {
        let request = Request::collection(&kind, Some(namespace)).metadata_list();
        match session.list(&kind, request, |object| (!is_own(&object)).then_some(object)).await {
            Err(error) if error.code() == Some(403) => {}
            listed => {
                if let Some(stranger) = listed?.first() {
                    return Ok(Some(ObjectRef::new(&kind.api_version, &kind.kind, Some(namespace), stranger.name())));
                }
            }
        }
    }
    Ok(None)
}
