//! Following objects that are already in the cluster: `wait` and `status`.

use std::sync::Arc;

use landfall_core::fault::Fault;
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Target, WatchSpec, watch_specs};
use landfall_runtime::event::Verdict;
use landfall_runtime::follow::Follower;
use landfall_runtime::session::{Session, Stop};

use crate::WaitOptions;
use crate::release::unjudged;
use crate::select::{self, Found, Purpose, Selection};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Wait until all have landed or one has failed.
    Verdict,
    /// Report the current states once.
    Snapshot,
    /// Report every change of state, until stopped.
    Changes,
}

pub(crate) async fn run(session: Arc<Session>, selection: Selection, options: WaitOptions, goal: Goal) -> Verdict {
    session.set_timeout(options.timeout);
    session.set_start_timeout(options.start_timeout);
    let (mut follower, unjudged) = match session.with_timeout(start(&session, selection, &options, goal)).await {
        Ok(started) => started,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let result = session.with_timeout(follow(&mut follower, goal)).await;
    let (result, reports) = follower.finish(result).await;
    for release in unjudged.iter().filter(|_| goal == Goal::Verdict && result.is_ok()) {
        unjudged::review_release(&session, release, &options).await;
    }
    session.verdict(result, reports)
}

/// Also returns the selected releases whose latest revision was applied without waiting.
async fn start(
    session: &Arc<Session>,
    selection: Selection,
    options: &WaitOptions,
    goal: Goal,
) -> Result<(Follower, Vec<String>), Stop> {
    if selection.is_whole_namespace() {
        if goal == Goal::Verdict {
            return Err(Fault::new("there is nothing to wait for").with_hint("name a target, or pass -f or -l").into());
        }
        let mut follower = Follower::new(session, &options.follow(), ObjectFilter::universal());
        let (watch_specs, exists) =
            tokio::join!(namespace_watch_specs(session), session.client.check_namespace(session.api.namespace()));
        exists?;
        follower.watch(watch_specs?);
        follower.tracker.track_everything();
        return Ok((follower, Vec::new()));
    }
    let Found { objects, done, unjudged, .. } =
        select::find(session, selection, if goal == Goal::Verdict { Purpose::Wait } else { Purpose::Inspect }).await?;
    let to_target = |(object, resource)| {
        let target = Target::new(object, resource, &options.policy);
        let is_always_watched = goal == Goal::Changes || target.object.is_terminating();
        Target { is_waited_for: target.is_waited_for || goal != Goal::Verdict, is_always_watched, ..target }
    };
    let targets: Vec<Target> = objects.into_iter().map(to_target).collect();
    let objects = || targets.iter().map(|target| &target.object);
    let cron_jobs = || objects().filter(|object| goal != Goal::Verdict && object.kind() == "CronJob");
    let mut follower =
        Follower::new(session, &options.follow(), ObjectFilter::of(objects()).with_indirect_pods(cron_jobs()));
    for namespace in cron_jobs().map(|cron_job| cron_job.namespace()) {
        let kinds = [Resource::jobs(), Resource::pods()];
        let runs = kinds.map(|kind| WatchSpec::of_all(kind, namespace, Importance::Optional));
        follower.watch(runs.into_iter().chain(WatchSpec::evidence(namespace)).collect());
    }
    follower.watch(watch_specs(&targets));
    targets.iter().for_each(|target| follower.tracker.follow(target));
    done.iter().for_each(|job| follower.tracker.done(job, None));
    Ok((follower, unjudged))
}

async fn namespace_watch_specs(session: &Arc<Session>) -> Result<Vec<WatchSpec>, Stop> {
    let namespace = Some(session.api.namespace());
    let kinds = select::kinds_in_use(session).await?;
    let importance = |kind: &str| if kind == "Pod" { Importance::Required } else { Importance::Optional };
    let own = kinds.into_iter().map(|resource| {
        let importance = importance(&resource.kind);
        WatchSpec::of_all(resource, namespace, importance)
    });
    Ok(own.chain(WatchSpec::evidence(namespace)).collect())
}

async fn follow(follower: &mut Follower, goal: Goal) -> Result<(), Stop> {
    follower.is_reporting = goal != Goal::Snapshot;
    if goal == Goal::Verdict {
        follower.tracker.await_fresh_attempt();
        follower.sync(Importance::Required).await?;
        follower.follow_references(None);
        return follower.wait().await;
    }
    follower.sync(Importance::Optional).await?;
    follower.follow_references(None);
    follower.examine_references().await;
    if goal == Goal::Snapshot {
        return Ok(());
    }
    loop {
        follower.step().await;
    }
}
