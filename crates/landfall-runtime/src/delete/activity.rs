//! What is running in the cluster, and what it uses.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use landfall_core::job::{has_ended, is_job};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{User, is_running};
use landfall_core::resource::Resource;

use crate::api::{Error, Request};
use crate::session::Session;

/// The pods that reference any of `objects`, and all workloads in their namespaces.
pub async fn users(session: &Session, objects: &HashSet<ObjectRef>) -> Result<Vec<User>, Error> {
    let workloads = [
        Resource::deployments(),
        Resource::stateful_sets(),
        Resource::daemon_sets(),
        Resource::replica_sets(),
        Resource::cron_jobs(),
        Resource::jobs(),
        Resource::replication_controllers(),
        Resource::service_accounts(),
    ];
    let mut all = Vec::new();
    for namespace in objects.iter().filter_map(|object| object.namespace.as_deref()).collect::<BTreeSet<_>>() {
        // List pods first, so that an owner that is missing from a later list is really gone.
        let pods = list_users(session, &Resource::pods(), namespace, objects).await?;
        if pods.is_none() {
            let note = "listing pods is forbidden, so Landfall cannot tell which config they still use";
            session.events.note(note.to_owned());
        }
        let lists = workloads.iter().map(|kind| list_users(session, kind, namespace, objects));
        let (mut found, mut listed) = (Vec::new(), Vec::new());
        for (kind, users) in workloads.iter().zip(futures::future::try_join_all(lists).await?) {
            listed.extend(users.is_some().then(|| kind.clone()));
            found.extend(users.into_iter().flatten());
        }
        found.extend(pods.into_iter().flatten());
        User::link(&mut found, &listed);
        all.extend(found);
    }
    Ok(all)
}

/// None if the list is forbidden.
async fn list_users(
    session: &Session,
    kind: &Resource,
    namespace: &str,
    objects: &HashSet<ObjectRef>,
) -> Result<Option<Vec<User>>, Error> {
    let users = Mutex::new(Vec::new());
    let matters = |user: &User| kind.kind != "Pod" || user.needs.iter().any(|need| objects.contains(&need.object));
    let reduce = |object: Object| {
        users.lock().unwrap_or_else(PoisonError::into_inner).extend(User::of(&object).filter(matters));
        None
    };
    let listed = session.client.list_if_allowed(kind, Request::collection(kind, Some(namespace)), reduce).await?;
    Ok(listed.map(|_| users.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

/// The UIDs of the `objects` that are, or own, running Jobs. Whatever cannot be read counts as running.
pub(super) async fn running(session: &Session, objects: &[(Object, Resource)]) -> Result<HashSet<String>, Error> {
    let has_active_jobs = |object: &Object| match object.group_kind() {
        ("batch", "CronJob") => object.at("status.active").items().next().is_some(),
        _ => landfall_core::job::is_daemon_job(object) && object.at("status.running").count() > 0,
    };
    let active = objects.iter().map(|(object, _)| object);
    let active: Vec<&Object> =
        active.filter(|object| has_active_jobs(object) || is_job(object) && !has_ended(object)).collect();
    let mut running = HashSet::new();
    for namespace in active.iter().map(|object| object.namespace()).collect::<BTreeSet<_>>() {
        let (mut jobs, parents): (Vec<&Object>, Vec<&Object>) =
            active.iter().filter(|object| object.namespace() == namespace).partition(|object| is_job(object));
        let children = owned_by(session, &Resource::jobs(), namespace, &parents).await?;
        running.extend(parents.iter().filter(|_| children.is_none()).map(|parent| parent.uid().to_owned()));
        jobs.extend(children.iter().flatten().filter(|job| !has_ended(job)));
        let pods = owned_by(session, &Resource::pods(), namespace, &jobs).await?;
        for job in jobs {
            let own = pods.as_ref().map(|pods| pods.iter().filter(|pod| owner(pod) == job.uid()).collect::<Vec<_>>());
            if own.is_none_or(|pods| is_running(job, &pods)) {
                running.extend([job.uid(), owner(job)].into_iter().filter(|uid| !uid.is_empty()).map(str::to_owned));
            }
        }
    }
    Ok(running)
}

fn owner(object: &Object) -> &str {
    object.controller().map_or("", |owner| owner.key("uid").text())
}

async fn owned_by(
    session: &Session,
    kind: &Resource,
    namespace: Option<&str>,
    owners: &[&Object],
) -> Result<Option<Vec<Object>>, Error> {
    if owners.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let is_theirs = |object: Object| owners.iter().any(|parent| parent.uid() == owner(&object)).then_some(object);
    session.client.list_if_allowed(kind, Request::collection(kind, namespace), is_theirs).await
}
