//! One workload that is being followed: how it stands, and its log.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream, SelectAll};
use landfall_core::check::Resource;
use landfall_core::hosting::{Bookmark, LogStanding, Sighting};
use landfall_core::logs::{Entry, Standing};
use landfall_core::object::ObjectRef;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Hindrance;
use super::lookout::Sighted;
use crate::api::Request;
use crate::logs::container::{self, Find};
use crate::logs::request::{Extent, Origin};
use crate::session::{FRESH, FRESH_FOR_A_STREAM, Masker, SILENCE, SecretRefs, Session};

/// What one reader finds. Its last item is nothing.
type Finds = BoxStream<'static, (LogStanding, Option<Result<Find, Hindrance>>)>;

/// What there is to know of a workload.
#[derive(Debug)]
pub enum News {
    /// It stands differently.
    Sighted(Box<Sighting>),
    /// Its log has grown by this text, as far as [`Followed::bookmark`].
    Wrote(Vec<u8>),
    /// All that it had written by [`Followed::catch_up`] has been told.
    CaughtUp,
}

/// What waits until the Secrets whose values it may hold have been read.
enum Unmasked {
    Sighting(Box<Sighting>),
    Lines(LogStanding, Vec<Entry>),
}

/// A workload that is being followed, until this is dropped.
pub struct Followed {
    session: Arc<Session>,
    namespace: String,
    sighted: watch::Receiver<Sighted>,
    bookmark: Bookmark,
    pub(super) masker: Masker,
    /// Its own Secrets, and those that its pods have used.
    pub(super) secrets: SecretRefs,
    masks_log: bool,
    unmasked: Option<Unmasked>,
    /// The key of the log that was masked last, and whether its last line was whole.
    last_masked: Option<(String, bool)>,
    logs: Vec<LogStanding>,
    /// By the logs' keys, as are the two sets.
    leads: HashMap<String, watch::Sender<Standing>>,
    /// The logs that have been read since they were told to be over.
    read: HashSet<String>,
    /// The logs that cannot be read for now.
    given_up: HashSet<String>,
    readers: JoinSet<()>,
    finds: SelectAll<Finds>,
    is_catching_up: bool,
    has_begun: bool,
    /// What is to be said of a log that went before this began.
    preface: Option<Vec<u8>>,
}

impl Followed {
    pub(super) fn new(
        session: &Arc<Session>,
        main: &ObjectRef,
        sighted: watch::Receiver<Sighted>,
        bookmark: Bookmark,
        masks_log: bool,
    ) -> Self {
        Self {
            session: session.clone(),
            namespace: main.namespace.clone().unwrap_or_default(),
            sighted,
            bookmark,
            masker: Masker::default(),
            secrets: SecretRefs::new(),
            masks_log,
            unmasked: None,
            last_masked: None,
            logs: Vec::new(),
            leads: HashMap::new(),
            read: HashSet::new(),
            given_up: HashSet::new(),
            readers: JoinSet::new(),
            finds: SelectAll::new(),
            is_catching_up: false,
            has_begun: false,
            preface: None,
        }
    }

    /// How far the log has been told.
    pub fn bookmark(&self) -> &Bookmark {
        &self.bookmark
    }

    /// Asks for [`News::CaughtUp`].
    pub fn catch_up(&mut self) {
        self.is_catching_up = true;
    }

    /// The next news. It can be cancelled at any point.
    pub async fn next(&mut self) -> Result<News, Hindrance> {
        loop {
            if let Some(news) = self.next_masked().await {
                return Ok(news);
            }
            if let Some(text) = self.preface.take() {
                return Ok(News::Wrote(text));
            }
            self.direct_the_readers();
            if self.is_catching_up && self.finds.is_empty() {
                self.is_catching_up = false;
                self.read.retain(|key| self.logs.iter().any(|log| log.key == *key && log.standing.is_final));
                return Ok(News::CaughtUp);
            }
            tokio::select! {
                changed = self.sighted.changed() => {
                    changed.map_err(|_| Hindrance("the watches have ended".to_owned()))?;
                    let Some((sighting, secrets)) = self.sighted.borrow_and_update().clone() else { continue };
                    self.secrets.extend(secrets);
                    self.logs.clone_from(&sighting.logs);
                    self.bookmark.tidy(&self.logs);
                    if !std::mem::replace(&mut self.has_begun, true) {
                        self.preface = self.bookmark.remark_on_a_loss(&sighting);
                    }
                    self.unmasked = Some(Unmasked::Sighting(sighting.into()));
                }
                found = self.finds.next(), if !self.finds.is_empty() => {
                    if let Some((log, find)) = found && let Some(text) = self.take(&log, find.transpose()?) {
                        return Ok(News::Wrote(text));
                    }
                }
            }
        }
    }

    async fn next_masked(&mut self) -> Option<News> {
        let max_age = match self.unmasked.as_ref()? {
            Unmasked::Sighting(sighting) => (!sighting.causes.is_empty()).then_some(FRESH),
            Unmasked::Lines(log, _) if self.last_masked.as_ref().is_some_and(|(key, _)| *key == log.key) => {
                Some(FRESH_FOR_A_STREAM)
            }
            Unmasked::Lines(..) => Some(FRESH),
        };
        if let Some(max_age) = max_age {
            self.masker.read(&self.session, &self.secrets, max_age).await;
        }
        Some(match self.unmasked.take()? {
            Unmasked::Sighting(mut sighting) => {
                self.masker.mask_for_storing(&mut sighting.causes, &self.secrets);
                News::Sighted(sighting)
            }
            Unmasked::Lines(log, entries) => News::Wrote(self.mask_lines(&log, entries)),
        })
    }

    fn mask_lines(&mut self, log: &LogStanding, mut entries: Vec<Entry>) -> Vec<u8> {
        let last = self.last_masked.take().filter(|(key, _)| *key == log.key);
        let mut is_whole = last.as_ref().is_none_or(|(_, is_whole)| *is_whole);
        for entry in &mut entries {
            let is_continued = !std::mem::replace(&mut is_whole, entry.bytes.ends_with(b"\n"));
            let mut text = String::from_utf8_lossy(&entry.bytes).into_owned();
            self.masker.with_redactor(|redactor| redactor.redact_piece(&mut text, is_continued));
            if text != String::from_utf8_lossy(&entry.bytes) {
                entry.bytes = text.into_bytes();
            }
        }
        self.last_masked = Some((log.key.clone(), is_whole));
        let text = self.bookmark.take(log, entries);
        match self.masker.obstacle(&self.secrets) {
            None => text,
            Some(why) if last.is_none() => self.bookmark.remark(&why),
            Some(_) => Vec::new(),
        }
    }

    fn take(&mut self, log: &LogStanding, find: Option<Find>) -> Option<Vec<u8>> {
        match find {
            Some(Find::Lines(entries)) if self.masks_log => {
                self.unmasked = Some(Unmasked::Lines(log.clone(), entries));
                None
            }
            Some(Find::Lines(entries)) => Some(self.bookmark.take(log, entries)),
            Some(Find::Gap(why)) => Some(self.bookmark.remark(&format!("lines may be missing: {why}"))),
            Some(Find::Removed(why) | Find::Lost(why) | Find::Forbidden(why)) => {
                self.given_up.insert(log.key.clone());
                Some(self.bookmark.remark(&format!("the rest of the log of pod {} is missing: {why}", log.pod)))
            }
            None => {
                self.leads.remove(&log.key);
                self.read.insert(log.key.clone());
                while self.readers.try_join_next().is_some() {}
                None
            }
        }
    }

    /// The logs of pods that have ended are read one after the other, so that attempts stand in their order.
    fn direct_the_readers(&mut self) {
        let logs = std::mem::take(&mut self.logs);
        self.leads.retain(|key, _| logs.iter().any(|log| log.key == *key));
        let mut is_held_up = false;
        for log in &logs {
            let standing = Standing { is_final: log.standing.is_final || self.is_catching_up, ..log.standing };
            match self.leads.get(&log.key) {
                Some(lead) => container::inform(lead, standing),
                None if is_held_up || self.read.contains(&log.key) || self.given_up.contains(&log.key) => continue,
                None => self.start(log, standing),
            }
            is_held_up |= standing.is_final;
        }
        self.logs = logs;
    }

    fn start(&mut self, log: &LogStanding, standing: Standing) {
        let origin = Origin {
            namespace: self.namespace.clone(),
            pod: log.pod.clone(),
            container: log.container.clone(),
            node: None,
        };
        let (lead, standing) = watch::channel(standing);
        let extent = Extent { follows: true, ..Extent::default() };
        let (reader, mut found) = container::resume(&self.session, origin, extent, standing, self.bookmark.place(log));
        self.readers.spawn(reader);
        self.leads.insert(log.key.clone(), lead);
        let (session, log) = (self.session.clone(), log.clone());
        let pod = Request::object(&Resource::pods(), Some(&self.namespace), &log.pod).metadata_only();
        let finds = stream::poll_fn(move |context| found.poll_recv(context));
        let finds = finds.then(move |find| unless_out_of_sight(session.clone(), pod.clone(), find));
        self.finds.push(finds.map(Some).chain(stream::iter([None])).map(move |find| (log.clone(), find)).boxed());
    }
}

/// A log is only lost if the cluster says so. One that is out of sight may still have it.
async fn unless_out_of_sight(session: Arc<Session>, pod: Request, find: Find) -> Result<Find, Hindrance> {
    match find {
        Find::Lost(_) => match session.api.call(&pod, SILENCE).await {
            Err(error) if !matches!(error.code(), Some(403 | 404)) => Err(error.into()),
            _ => Ok(find),
        },
        find => Ok(find),
    }
}
