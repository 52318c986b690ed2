//! Making, stopping and removing the Jobs of a run.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::check::Resource;
use landfall_core::field::Field;
use landfall_core::follow::{Action, Interest, PatienceRule, Target, feeds};
use landfall_core::hosting::HELD;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{Guard, Occasion};
use serde_json::json;

use super::Run;
use crate::WaitOptions;
use crate::api::{Error, Request};
use crate::follow::Follower;
use crate::removal;
use crate::session::{Session, Stop};

/// How long the cluster may take to remove a pod, beyond that pod's own time to stop.
const REMOVAL_TIME: Duration = Duration::from_secs(30);
/// The time for tidying up where the cluster or the node is away, or the user has asked twice.
pub(crate) const PARTING_TIME: Duration = Duration::from_secs(3);

pub(crate) fn patient_with_nodes() -> WaitOptions {
    WaitOptions::default().patience(PatienceRule::for_nodes_without_a_timeout())
}

pub(crate) fn wait_options(run: &Run) -> WaitOptions {
    run.patience.iter().copied().fold(patient_with_nodes(), WaitOptions::patience)
}

/// How long a pod of this specification may take to go.
pub(crate) fn removal_time(spec: Field<'_>) -> Duration {
    Duration::from_secs(spec.key("terminationGracePeriodSeconds").count_or(30).into()) + REMOVAL_TIME
}

/// A follower that expects these Jobs. It has not listed anything yet.
pub(crate) fn follower(session: &Arc<Session>, options: &WaitOptions, jobs: &[Object]) -> Follower {
    let mut follower = Follower::new(session, options, Interest::of(jobs));
    let target = |job: &Object| Target::new(Arc::new(job.clone()), Resource::jobs(), &options.policy);
    let targets: Vec<Target> = jobs.iter().map(target).collect();
    targets.iter().for_each(|target| follower.tracker.expect(target, None));
    follower.watch(feeds(&targets));
    follower
}

/// Makes the Job, and follows it. The follower must have listed its feeds.
pub(super) async fn start(session: &Session, follower: &mut Follower, job: &Object) -> Result<Object, Stop> {
    follower.tracker.unconfirmed(&job.reference());
    let stored = match session.create(&Resource::jobs(), job).await {
        Err(Error::Refused(refusal, _)) => {
            landfall_core::fault::Faults::check(refusal.faults(&Manifest::generated(job.clone())))?;
            return Err(Stop::Unknown(refusal.to_string()));
        }
        stored => stored?,
    };
    follower.tracker.written(None, stored.clone(), Action::Created, session.api.clock.now());
    Ok(stored)
}

/// Deletes Jobs. Their pods get their time to stop, unless they are among `done_for`.
pub(crate) async fn delete(session: &Arc<Session>, jobs: Vec<Object>, done_for: Vec<Object>) -> Result<(), Error> {
    // A Job that stays until its pods have gone also stays for one that is being made at this moment.
    let occasion = if done_for.len() < jobs.len() { Occasion::Deletion } else { Occasion::Prune };
    let guard = Guard { deletes_data: true, kills_jobs: true, ..Guard::new(occasion) };
    let doom = |objects: Vec<Object>, resource: Resource| {
        removal::sift(session, guard.clone(), objects.into_iter().map(|object| (object, resource.clone())).collect())
    };
    let jobs = doom(jobs, Resource::jobs()).await?.0;
    removal::delete_all(session, &jobs, false).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let pods: Vec<_> = doom(done_for, Resource::pods()).await?.0.into_iter().map(|pod| pod.within(0)).collect();
    // Without the right to delete pods, they still go with their Jobs.
    removal::delete_all(session, &pods, false).await;
    Ok(())
}

/// Starts a Job that was made suspended until it was on record. Answers with the Job, unless it is gone.
pub(crate) async fn resume(session: &Session, job: &Object) -> Result<Option<Object>, Error> {
    let patch = json!({"metadata": {"uid": job.uid(), "annotations": {HELD: null}}, "spec": {"suspend": false}});
    session.find(Request::merge(&Resource::jobs(), job, &patch)).await
}

/// Stops a pod, and leaves it and its log in the cluster.
pub(crate) async fn halt(session: &Session, pod: &Object) -> Result<(), Error> {
    let deadline = json!({"spec": {"activeDeadlineSeconds": 1}});
    session.find(Request::merge(&Resource::pods(), pod, &deadline)).await.map(drop)
}
