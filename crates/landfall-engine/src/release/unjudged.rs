//! Revisions that were not waited for. One becomes good when it is seen healthy.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::input::Manifest;
use landfall_core::plan::runs_once;
use landfall_core::release::Record;
use landfall_core::track::{Ending, Importance, Target};
use landfall_runtime::discovery::Discovery;
use landfall_runtime::follow::Follower;
use landfall_runtime::session::{Session, Stop};

use crate::WaitOptions;
use crate::lookup::{self, Resolved};
use crate::release::History;

const REVIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// Records the latest revision as good, if it was unjudged and is healthy. On any error it stays unjudged.
pub(crate) async fn review(session: &Arc<Session>, history: &mut History, latest: &mut Record, options: &WaitOptions) {
    let review = async {
        if latest.revision.is_unjudged && is_healthy(session, latest, options).await? {
            latest.revision.is_unjudged = false;
            history.save(latest).await?;
        }
        Ok(())
    };
    let _ = session.clean_up(REVIEW_TIMEOUT, review).await;
}

/// The same for a release that has just been waited for.
pub(crate) async fn review_release(session: &Arc<Session>, name: &str, options: &WaitOptions) {
    let review = async {
        let mut history = History::open(session, super::name(session, name)?, super::View::WithHelm).await?;
        if let Some(mut latest) = history.read_latest().await? {
            review(session, &mut history, &mut latest, options).await;
        }
        Ok(())
    };
    let _ = session.clean_up(REVIEW_TIMEOUT, review).await;
}

/// Whether the revision's objects are as it wrote them, and have all landed.
async fn is_healthy(session: &Arc<Session>, record: &Record, options: &WaitOptions) -> Result<bool, Stop> {
    let (manifests, mut faults) = (record.manifests.iter().cloned().map(Manifest::generated).collect(), Vec::new());
    let mut items = lookup::resolve(session, Discovery::new(session), manifests, &mut faults).await?;
    faults.extend(lookup::find_live(session, &mut items).await?);
    // A completed Job may have been deleted, and a rollback runs no Jobs.
    let is_done = |item: &Resolved| {
        item.live.is_none()
            && record.inventory.get(item.object()).is_some_and(|entry| entry.has_completed(item.object()))
    };
    items.retain(|item| !runs_once(item.object()) || !is_done(item) && record.revision.restores.is_none());
    let options = options.clone().logs(false).log_lines(0).until_running(false);
    let target = |item: &Resolved| {
        let live = item.existing()?;
        let mut unscaled = item.object().clone();
        unscaled.remove(&["spec", "replicas"]);
        let is_as_written =
            record.inventory.get(item.object()).is_some_and(|entry| entry.is_up_to_date(item.object(), live))
                || unscaled.root().is_part_of(live.root());
        is_as_written.then(|| Target::new(live.clone(), item.resource.clone(), &options.policy))
    };
    let Some(targets) = items.iter().map(target).collect::<Option<Vec<Target>>>().filter(|_| faults.is_empty()) else {
        return Ok(false);
    };
    let mut follower = Follower::of_existing(session, &options.follow(), &targets);
    follower.is_reporting = false;
    follower.sync(Importance::Optional).await?;
    Ok(follower.tracker.decision().is_some_and(|decision| decision.ending == Ending::Succeeded))
}
