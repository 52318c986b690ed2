//! The records of releases in the cluster.

mod helm_records;
mod history;
mod listing;
mod objects;
pub(crate) mod unjudged;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::duration;
use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::HelmHead;
use landfall_core::name::dns_label;
use landfall_core::plan::ReleaseName;
use landfall_core::release::Record;
use landfall_runtime::lock::Lock;
use landfall_runtime::session::{Session, Stop};

pub(crate) use self::history::{History, View};
pub(crate) use self::listing::{Listing, compare_revisions, list, show_revision};
pub(crate) use self::objects::{InventoryObjects, find_objects};
use crate::options::ApplyOptions;

/// The same limit as Helm's, which leaves room in derived names.
const MAX_NAME_LENGTH: usize = 53;

const PENDING_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const PENDING_INTERVAL: Duration = Duration::from_secs(1);

/// The release of this name in the session's namespace.
pub(crate) fn name(session: &Session, name: &str) -> Result<ReleaseName, Fault> {
    if name.contains('/') {
        let fault = Fault::new(format!("{name:?} is an object, and only a release has revisions"));
        return Err(fault.with_hint("landfall list shows the releases; apply --release NAME makes one"));
    }
    dns_label("release", name, MAX_NAME_LENGTH).map_err(|error| Fault::new(error.to_string()))?;
    Ok(ReleaseName { name: name.to_owned(), namespace: session.api.namespace().to_owned() })
}

pub(crate) struct Release {
    pub(crate) history: History,
    pub(crate) latest: Option<Record>,
}

impl Release {
    /// With `waits`, first waits for any other operation on the release. One of Helm's has no heartbeat, so it counts as
    /// dead at the age that those options give.
    pub(crate) async fn open(
        session: &Arc<Session>,
        name: ReleaseName,
        view: View,
        waits: Option<&ApplyOptions>,
    ) -> Result<Self, Stop> {
        let (lock, mut has_noted) = (lock_of(&name), false);
        loop {
            let wait = OptionFuture::from(waits.map(|_| lock.wait_until_free(session)));
            let (has_waited, history) = futures::join!(wait, History::open(session, name.clone(), view));
            if has_waited.transpose()? == Some(true) {
                continue;
            }
            let mut history = history?;
            match (history.settle_if_abandoned().await, history.pending()) {
                (Err(Stop::Refused(why)), Some(pending)) => return Err(cannot_close(&name, &pending, &why).into()),
                (settled, _) => settled?,
            };
            let Some((pending, options)) = history.pending().zip(waits) else {
                return Ok(Self { latest: history.read_latest().await?, history });
            };
            let age = duration::between(pending.modified.unwrap_or_default(), session.now());
            let limit = options.helm_pending_timeout.unwrap_or(PENDING_TIMEOUT);
            if !pending.is_from_landfall && age >= limit {
                if options.review.is_dry_run {
                    let fault = Fault::new(format!("Helm has left revision {} {}", pending.number, pending.status));
                    return Err(fault
                        .with_hint("wait for Helm, or close the revision with an apply or a rollback")
                        .into());
                }
                history.settle(&pending).await?;
                continue;
            } else if !pending.is_from_landfall && !std::mem::replace(&mut has_noted, true) {
                let [age, limit] = [age, limit].map(duration::display);
                session.events.note(format!(
                    "waiting for Helm, whose revision {} has been {} for {age}; it counts as dead after {limit}, or \
                     after --helm-pending-timeout",
                    pending.number, pending.status
                ));
            }
            tokio::time::sleep(PENDING_INTERVAL).await;
        }
    }
}

/// Helm renders nothing until the revision is closed, and a user who only diffs may not write the records.
fn cannot_close(release: &ReleaseName, pending: &HelmHead, why: &Faults) -> Fault {
    let (ReleaseName { name, namespace }, HelmHead { number, status, .. }) = (release, pending);
    Fault::new(format!("a Landfall that was killed has left revision {number} {status}, and {why}"))
        .with_hint(format!("landfall history {name} -n {namespace} closes it, for a user who may write Secrets"))
}

pub(crate) fn lock_of(release: &ReleaseName) -> Lock {
    Lock::new(&release.namespace, &release.name, format!("the release {:?}", release.name))
}
