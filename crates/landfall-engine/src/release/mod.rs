//! The records of releases in the cluster.

mod history;
mod listing;
mod objects;
pub(crate) mod unjudged;

use std::sync::Arc;

use futures::future::OptionFuture;
use landfall_core::fault::Fault;
use landfall_core::name::dns_label;
use landfall_core::plan::ReleaseName;
use landfall_core::release::Record;
use landfall_runtime::lock::Lock;
use landfall_runtime::session::{Session, Stop};

pub(crate) use self::history::History;
pub(crate) use self::listing::{Listing, list};
pub(crate) use self::objects::{InventoryObjects, find_objects};

/// The same limit as Helm's, which leaves room in derived names.
const MAX_NAME_LENGTH: usize = 53;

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
    /// With `waits`, first waits for any operation that holds the release's Lease.
    pub(crate) async fn open(session: &Arc<Session>, name: ReleaseName, waits: bool) -> Result<Self, Stop> {
        let lock = lock_of(&name);
        let wait = OptionFuture::from(waits.then(|| lock.wait_until_free(session)));
        let (has_waited, mut history) = futures::join!(wait, History::open(session, name.clone()));
        if has_waited.transpose()? == Some(true) {
            history = History::open(session, name).await;
        }
        let history = history?;
        Ok(Self { latest: history.read_latest().await?, history })
    }
}

pub(crate) fn lock_of(release: &ReleaseName) -> Lock {
    Lock::new(&release.namespace, &release.name, format!("the release {:?}", release.name))
}
