//! Leader election. The leader runs one task per DaemonJob, so that none can block another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use landfall_core::fault::Fault;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Policy, WatchSpec};
use landfall_runtime::api::Request;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::event::Verdict;
use landfall_runtime::follow::Follower;
use landfall_runtime::lock::{self, Lock};
use landfall_runtime::session::{Session, Stop};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::probes::Probes;
use crate::reconciler::Reconciler;

pub(crate) async fn run(session: Arc<Session>, group: String, probes: Probes) -> Verdict {
    let result = session.without_timeout(elect_and_lead(&session, &group, &probes)).await;
    session.verdict(result, Vec::new())
}

async fn elect_and_lead(session: &Arc<Session>, group: &str, probes: &Probes) -> Result<(), Stop> {
    let kinds = Discovery::new(session).group(group).await?;
    let resource = kinds.into_iter().find(|resource| resource.kind == "DaemonJob").ok_or_else(|| {
        Fault::new(format!("the cluster does not serve DaemonJob in the group {group}"))
            .with_hint("landfall controller manifests prints its CRD")
    })?;
    // Fail early without permission to list, so that a replica that could never lead does not report ready.
    let list = Request::collection(&resource, session.api.explicit_namespace());
    session.client.call(list.with("limit", 1).metadata_list()).await?;
    // Release names have no dots, so this cannot collide with a release's Lease.
    let lock = Lock::new(session.api.namespace(), &format!("controller.{group}"), "the lead".to_owned());
    // In a pod this is the pod's name.
    let name = std::env::var("HOSTNAME").unwrap_or_else(|_| format!("process {}", std::process::id()));
    let holder = format!("{name} ({})", session.id);
    loop {
        set_leader(session, probes, false);
        while !lock.acquire(session, &holder).await? {
            lock.wait_until_free(session).await?;
        }
        match session.with_timeout(lead(session, &resource, probes)).await {
            Err(Stop::LeaseLost(successor)) => session.events.announce(format!("{successor} has taken the lead")),
            stopped => return stopped,
        }
        lock::release(session).await;
    }
}

fn set_leader(session: &Session, probes: &Probes, is_leader: bool) {
    probes.set_leader(is_leader);
    session.events.announce(if is_leader { "leading" } else { "standing by" }.to_owned());
}

async fn lead(session: &Arc<Session>, resource: &Resource, probes: &Probes) -> Result<(), Stop> {
    let mut follower = Follower::new(session, &Policy::default().into(), ObjectFilter::universal());
    follower.watch(vec![WatchSpec::of_all(resource.clone(), session.api.explicit_namespace(), Importance::Required)]);
    follower.sync(Importance::Required).await?;
    set_leader(session, probes, true);

    let mut tasks = JoinSet::new();
    let mut reconcilers: HashMap<String, (watch::Sender<Object>, AbortHandle)> = HashMap::new();
    loop {
        let mut present = HashSet::new();
        for object in
            follower.tracker.cache().of_kind(resource.group(), &resource.kind).filter(|object| !object.is_terminating())
        {
            present.insert(object.uid());
            match reconcilers.get(object.uid()) {
                Some((latest, _)) => {
                    latest.send_if_modified(|known| std::mem::replace(known, object.clone()) != *object);
                }
                None => {
                    let (latest, receiver) = watch::channel(object.clone());
                    let task = tasks.spawn(Reconciler::new(session, resource, receiver).reconcile_until_gone());
                    reconcilers.insert(object.uid().to_owned(), (latest, task));
                }
            }
        }
        // The garbage collector deletes their Jobs.
        reconcilers.extract_if(|uid, _| !present.contains(uid.as_str())).for_each(|(_, (_, task))| task.abort());
        while tasks.try_join_next().is_some() {}
        follower.step().await;
    }
}
