//! `list`, `history` and `diff --revisions`.

use std::collections::BTreeMap;
use std::iter::repeat;
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::fault::Faults;
use landfall_core::object::Object;
use landfall_core::plan::ReleaseName;
use landfall_core::release::{Record, StoredRevision, content_of, difference, release_of};
use landfall_runtime::client::CONCURRENCY;
use landfall_runtime::event::Event;
use landfall_runtime::session::{Session, Stop};

use super::View;
use super::history::{History, find_secrets};

pub(crate) enum Listing {
    /// Every revision of one release.
    History(String),
    /// The latest revision of each release.
    Namespace,
    Cluster,
}

pub(crate) async fn show_revision(
    session: Arc<Session>,
    name: String,
    number: u32,
    shows_secrets: bool,
) -> Result<(), Stop> {
    let record = read(&open(&session, &name).await?, number).await?;
    session.events.emit(Event::Content(content_of(record, shows_secrets)));
    Ok(())
}

pub(crate) async fn compare_revisions(session: Arc<Session>, name: String, [from, to]: [u32; 2]) -> Result<(), Stop> {
    let history = open(&session, &name).await?;
    let (from, to) = futures::try_join!(read(&history, from), read(&history, to))?;
    let [from, to] = [from, to].map(|record| [record.manifests, record.hooks].concat());
    session.events.emit(Event::Plan(difference(&from, &to)));
    Ok(())
}

async fn open(session: &Arc<Session>, name: &str) -> Result<History, Stop> {
    let history = History::open(session, super::name(session, name)?, View::WithHelm).await?;
    history.current().ok_or_else(|| history.not_found())?;
    Ok(history)
}

async fn read(history: &History, number: u32) -> Result<Record, Stop> {
    let record = history.read_to_restore(number).await?;
    history.session.events.masker.learn(record.manifests.iter().chain(&record.hooks));
    Ok(record)
}

/// A record that cannot be read is a fault, and does not hide the others.
pub(crate) async fn list(session: Arc<Session>, listing: Listing) -> Result<(), Stop> {
    let mut faults = Vec::new();
    let mut wanted: Vec<(Arc<History>, u32)> = Vec::new();
    if let Listing::History(name) = &listing {
        let history = settled(History::open(&session, super::name(&session, name)?, View::WithHelm).await?).await;
        wanted.extend(history.heads().map(|head| (history.clone(), head.number)));
        faults.extend(wanted.is_empty().then(|| history.not_found()));
    } else {
        let namespace = matches!(listing, Listing::Namespace).then(|| session.api.namespace());
        let mut releases: BTreeMap<(String, String), [Vec<Object>; 2]> = BTreeMap::new();
        let (own, helms) = find_secrets(&session, namespace, None, View::WithHelm).await?;
        for (secret, is_helms) in own.into_iter().zip(repeat(false)).chain(helms.into_iter().zip(repeat(true))) {
            let name = if is_helms { secret.label("name").unwrap_or_default() } else { release_of(&secret) };
            let key = (secret.namespace().unwrap_or_default().to_owned(), name.to_owned());
            releases.entry(key).or_default()[usize::from(is_helms)].push(secret);
        }
        if let Some(namespace) = namespace.filter(|_| releases.is_empty()) {
            session.client.check_namespace(namespace).await?;
        }
        for ((namespace, name), [own, helms]) in releases {
            match History::of(&session, ReleaseName { name, namespace }, &own, &helms) {
                Ok(history) => {
                    let history = settled(history).await;
                    let is_installed =
                        |head: &StoredRevision| head.helm.as_ref().is_none_or(|helm| helm.status != "uninstalled");
                    wanted.extend(history.current().filter(is_installed).map(|head| (history, head.number)));
                }
                Err(fault) => faults.push(fault),
            }
        }
    }
    let read = |index: usize| {
        let (history, number) = wanted[index].clone();
        async move { history.read_revision(number).await }
    };
    let mut revisions = futures::stream::iter(0..wanted.len()).map(read).buffered(CONCURRENCY);
    let mut earlier: Vec<String> = Vec::new();
    while let Some(revision) = revisions.next().await {
        match revision {
            Ok(mut revision) => {
                let images = std::mem::take(&mut revision.images);
                if matches!(listing, Listing::History(_)) {
                    // Pinning an image to its digest does not change it.
                    let is_old =
                        |image: &str| earlier.iter().any(|old| old == image || image.split('@').next() == Some(old));
                    revision.images = images.iter().filter(|image| !is_old(image)).cloned().collect();
                }
                if revision.rolled_back_to.is_none() {
                    earlier = images;
                }
                session.events.emit(Event::Revision(revision));
            }
            Err(Stop::Refused(more)) => faults.extend(more.into_vec()),
            Err(stop) => return Err(stop),
        }
    }
    Ok(Faults::check(faults)?)
}

/// A user who may only read still gets the listing.
async fn settled(mut history: History) -> Arc<History> {
    let _ = history.settle_if_abandoned().await;
    Arc::new(history)
}
