//! Jobs that are `Complete` although one of their pods was stopped from outside. They must run again.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::TryFutureExt;
use landfall_core::job::{is_complete, is_job};
use landfall_core::judge::{STOPPED, why_stopped};
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::track::Tracker;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::session::Session;
use serde_json::json;

use super::{Item, Pass};

const ANNOTATE_TIMEOUT: Duration = Duration::from_secs(10);

/// The UIDs of such Jobs among the items. Jobs whose result the release has recorded are skipped.
pub(super) async fn find(pass: &Pass<'_>, items: &[Item]) -> Result<HashSet<String>, Error> {
    let is_remembered = |item: &Item| {
        pass.latest()
            .and_then(|record| record.inventory.get(item.object()))
            .is_some_and(|entry| entry.has_succeeded_once())
    };
    let jobs = items.iter().filter(|item| is_job(item.object()) && !is_remembered(item));
    let jobs: Vec<&Object> = jobs.filter_map(|item| item.existing()).filter(|job| is_complete(job)).collect();
    let (client, mut stopped) = (&pass.session.client, HashSet::new());
    for namespace in jobs.iter().map(|job| job.namespace()).collect::<BTreeSet<_>>() {
        let is_theirs = |pod: Object| {
            let owner = pod.controller().map(|owner| owner.key("uid").text());
            jobs.iter().any(|job| owner == Some(job.uid())).then_some(pod)
        };
        let may_be_theirs = |event: Object| {
            let (kind, name) = (event.at("involvedObject.kind").text(), event.at("involvedObject.name").text());
            // A pod's name starts with its Job's, possibly truncated.
            let is_named_after = |job: &&Object| name.bytes().zip(job.name().bytes()).take(48).all(|(a, b)| a == b);
            (matches!(kind, "Job" | "Pod") && jobs.iter().any(is_named_after)).then_some(event)
        };
        let (pods, events) = (Resource::pods(), Resource::events());
        let (pods, events) = futures::try_join!(
            client.list_if_allowed(&pods, Request::collection(&pods, namespace), is_theirs),
            client.list_if_allowed(&events, Request::collection(&events, namespace), may_be_theirs),
        )?;
        let evidence: Vec<Object> = pods.into_iter().chain(events).flatten().collect();
        let here = jobs.iter().filter(|job| job.namespace() == namespace);
        stopped.extend(here.filter(|job| why_stopped(job, evidence.clone()).is_some()).map(|job| job.uid().to_owned()));
    }
    Ok(stopped)
}

/// Annotates each such Job as stopped, since the pod is gone and its events expire.
pub(super) async fn mark(session: &Session, tracker: &Tracker) {
    let unmarked: Vec<_> = tracker.all().iter().filter_map(|job| job.live().zip(job.unannotated_stop())).collect();
    for (job, why) in unmarked {
        let patch = json!({"metadata": {"uid": job.uid(), "annotations": {STOPPED: why}}});
        let request = Request::merge(&Resource::jobs(), job, &patch).managed_by("judge.landfall.dev");
        if let Err(stop) = session.clean_up(ANNOTATE_TIMEOUT, session.client.find(request).err_into()).await {
            return session
                .events
                .warn(format!("{} is not marked as stopped; --rerun runs it again: {stop}", job.reference()));
        }
    }
}
