//! Following objects that are already in the cluster: `wait` and `status`.

pub(crate) mod select;

use std::sync::Arc;

use landfall_core::fault::Fault;
use landfall_core::follow::{Feed, Importance, Interest, Target, feeds};

pub use self::select::Selection;
use self::select::{Found, Purpose};
use crate::apply::unjudged;
use crate::follow::Follower;
use crate::session::{Session, Stop};
use crate::{Verdict, WaitOptions};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Wait until all have landed or one has failed.
    Verdict,
    /// Say how they stand now.
    Snapshot,
    /// Say how they stand, for ever.
    Changes,
}

pub(crate) async fn run(session: Arc<Session>, selection: Selection, options: WaitOptions, goal: Goal) -> Verdict {
    session.set_timeout(options.timeout);
    session.set_start_timeout(options.start_timeout);
    let (mut follower, unjudged) = match session.bounded(start(&session, selection, &options, goal)).await {
        Ok(started) => started,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let result = session.bounded(pursue(&mut follower, goal)).await;
    let (result, reports) = follower.finish(result).await;
    for release in unjudged.iter().filter(|_| goal == Goal::Verdict && result.is_ok()) {
        unjudged::review_release(&session, release, &options).await;
    }
    session.verdict(result, reports)
}

/// Also returns the selected releases that were not waited for.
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
        let mut follower = Follower::new(session, options, Interest::universal());
        let (feeds, exists) =
            tokio::join!(namespace_feeds(session), session.check_namespace(session.api.default_namespace()));
        exists?;
        follower.watch(feeds?);
        follower.tracker.adopt_everything();
        return Ok((follower, Vec::new()));
    }
    let Found { objects, done, unjudged, .. } =
        select::find(session, selection, if goal == Goal::Verdict { Purpose::Wait } else { Purpose::Look }).await?;
    let to_target = |(object, resource)| {
        let target = Target::new(Arc::new(object), resource, &options.policy);
        let is_always_watched = goal == Goal::Changes || target.object.is_terminating();
        Target { is_waited_for: target.is_waited_for || goal != Goal::Verdict, is_always_watched, ..target }
    };
    let targets: Vec<Target> = objects.into_iter().map(to_target).collect();
    let mut follower = Follower::new(session, options, Interest::of(targets.iter().map(|target| &*target.object)));
    follower.watch(feeds(&targets));
    targets.iter().for_each(|target| follower.tracker.follow(target));
    done.iter().for_each(|job| follower.tracker.done(job, None));
    Ok((follower, unjudged))
}

async fn namespace_feeds(session: &Arc<Session>) -> Result<Vec<Feed>, Stop> {
    let namespace = Some(session.api.default_namespace());
    let kinds = select::kinds_in_use(session).await?;
    let importance = |kind: &str| if kind == "Pod" { Importance::Essential } else { Importance::Helpful };
    let own = kinds.into_iter().map(|resource| {
        let importance = importance(&resource.kind);
        Feed::of_all(resource, namespace, importance)
    });
    Ok(own.chain(Feed::evidence(namespace)).collect())
}

async fn pursue(follower: &mut Follower, goal: Goal) -> Result<(), Stop> {
    follower.is_reporting = goal != Goal::Snapshot;
    match goal {
        Goal::Verdict => {
            follower.tracker.doubt_the_past();
            follower.sync(Importance::Essential).await?;
            follower.settle().await
        }
        Goal::Snapshot => follower.sync(Importance::Helpful).await,
        Goal::Changes => {
            follower.sync(Importance::Helpful).await?;
            loop {
                follower.step().await;
            }
        }
    }
}
