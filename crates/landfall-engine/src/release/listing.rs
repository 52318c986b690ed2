//! `list` and `history`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use landfall_core::fault::Faults;
use landfall_core::object::Object;
use landfall_core::plan::ReleaseName;
use landfall_core::release::release_of;
use landfall_runtime::client::CONCURRENCY;
use landfall_runtime::event::{Event, Verdict};
use landfall_runtime::session::{Session, Stop};

use super::history::{History, find_secrets};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) enum Listing {
    /// Every revision of one release.
    History(String),
    /// The latest revision of each release.
    Namespace,
    Cluster,
}

pub(crate) async fn list(session: Arc<Session>, listing: Listing) -> Verdict {
    session.set_timeout(Some(TIMEOUT));
    let result = session.with_timeout(emit_revisions(&session, listing)).await;
    session.verdict(result, Vec::new())
}

/// A record that cannot be read is a fault, and does not hide the others.
async fn emit_revisions(session: &Arc<Session>, listing: Listing) -> Result<(), Stop> {
    let mut faults = Vec::new();
    let mut wanted: Vec<(Arc<History>, u32)> = Vec::new();
    if let Listing::History(name) = &listing {
        let history = Arc::new(History::open(session, super::name(session, name)?).await?);
        wanted.extend(history.heads().map(|head| (history.clone(), head.number)));
        faults.extend(wanted.is_empty().then(|| history.not_found()));
    } else {
        let namespace = matches!(listing, Listing::Namespace).then(|| session.api.namespace());
        let mut releases: BTreeMap<(String, String), Vec<Object>> = BTreeMap::new();
        for secret in find_secrets(session, namespace, None).await? {
            releases
                .entry((secret.namespace().unwrap_or_default().to_owned(), release_of(&secret).to_owned()))
                .or_default()
                .push(secret);
        }
        if let Some(namespace) = namespace.filter(|_| releases.is_empty()) {
            session.client.check_namespace(namespace).await?;
        }
        for ((namespace, name), secrets) in releases {
            match History::of(session, ReleaseName { name, namespace }, &secrets).map(Arc::new) {
                Ok(history) => wanted.extend(history.heads().next_back().map(|head| (history.clone(), head.number))),
                Err(fault) => faults.push(fault),
            }
        }
    }
    let read = |index: usize| {
        let (history, number) = wanted[index].clone();
        async move { history.read(number).await.map(|record| record.revision) }
    };
    let mut revisions = futures::stream::iter(0..wanted.len()).map(read).buffered(CONCURRENCY);
    while let Some(revision) = revisions.next().await {
        match revision {
            Ok(revision) => session.events.emit(Event::Revision(revision)),
            Err(Stop::Refused(more)) => faults.extend(more.into_vec()),
            Err(stop) => return Err(stop),
        }
    }
    Ok(Faults::check(faults)?)
}
