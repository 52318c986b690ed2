//! Merges the logs of one workload's pods into one stream.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream, SelectAll};
use landfall_core::logs::{Entry, LogState};
use landfall_core::object::ObjectRef;
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, REQUEST_TIMEOUT, Request};
use landfall_runtime::logs::{ContainerRef, LogEvent, LogRange, reader};
use landfall_runtime::masking::{MAX_AGE, Masker, STREAM_MAX_AGE, SecretRefs};
use landfall_runtime::session::Session;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::workload::{LogCheckpoint, Observation, PodLog};

/// One container's log events; `None` ends them.
type ReaderEvents = BoxStream<'static, (PodLog, Option<Result<LogEvent, Error>>)>;

pub(crate) struct LogRelay {
    session: Arc<Session>,
    namespace: String,
    /// Covers all that [`Self::next`] has returned.
    pub(crate) checkpoint: LogCheckpoint,
    /// `None` if the log is not masked.
    masker: Option<Arc<Masker>>,
    secrets: SecretRefs,
    /// Held here while their Secrets are read, so that cancelling [`Self::next`] does not lose them.
    unmasked: Option<(PodLog, Vec<Entry>)>,
    /// The key of the log that was masked last, and whether its last line was complete.
    last_masked: Option<(String, bool)>,
    is_withheld: bool,
    logs: Vec<PodLog>,
    /// Keyed by [`PodLog::key`], as are the sets.
    reader_states: HashMap<String, watch::Sender<LogState>>,
    followed: HashSet<String>,
    finished: HashSet<String>,
    /// The logs that a catch-up reads to their end for now, and that may still grow.
    cut_short: HashSet<String>,
    unreadable: HashSet<String>,
    readers: JoinSet<()>,
    events: SelectAll<ReaderEvents>,
    awaited: Option<Awaited>,
    has_begun: bool,
    /// The notice about a pod that was deleted before this relay started.
    loss_notice: Option<Vec<u8>>,
}

/// What makes [`LogRelay::next`] return `None`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaited {
    End,
    Streams,
}

impl LogRelay {
    pub(super) fn new(
        session: &Arc<Session>,
        main: &ObjectRef,
        checkpoint: LogCheckpoint,
        masker: Option<Arc<Masker>>,
    ) -> Self {
        Self {
            session: session.clone(),
            namespace: main.namespace.clone().unwrap_or_default(),
            checkpoint,
            masker,
            secrets: SecretRefs::new(),
            unmasked: None,
            last_masked: None,
            is_withheld: false,
            logs: Vec::new(),
            reader_states: HashMap::new(),
            followed: HashSet::new(),
            finished: HashSet::new(),
            cut_short: HashSet::new(),
            unreadable: HashSet::new(),
            readers: JoinSet::new(),
            events: SelectAll::new(),
            awaited: None,
            has_begun: false,
            loss_notice: None,
        }
    }

    /// Sets the current logs, and the Secrets whose values they may contain.
    pub(crate) fn update(&mut self, observation: &Observation, secrets: &SecretRefs) {
        self.logs.clone_from(&observation.logs);
        self.secrets.clone_from(secrets);
        self.checkpoint.prune(&self.logs);
        if !std::mem::replace(&mut self.has_begun, true) {
            self.loss_notice = self.checkpoint.loss_notice(observation);
        }
    }

    /// Makes [`Self::next`] return `None` once it has returned everything logged so far.
    pub(crate) fn catch_up(&mut self) {
        self.awaited = Some(Awaited::End);
    }

    /// Makes [`Self::next`] return `None` once each running container's log is being followed.
    pub(crate) fn await_streams(&mut self) {
        self.awaited = Some(Awaited::Streams);
    }

    /// The next chunk of the merged log. Cancel safe.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            if let Some(text) = self.next_masked().await.or_else(|| self.loss_notice.take()) {
                return Ok(Some(text));
            }
            self.update_readers();
            let is_opening = |log: &PodLog| {
                log.state.is_running && self.reader_states.contains_key(&log.key) && !self.followed.contains(&log.key)
            };
            let is_reached = |awaited: &mut Awaited| match awaited {
                Awaited::End => self.events.is_empty(),
                Awaited::Streams => !self.logs.iter().any(is_opening),
            };
            if self.awaited.take_if(is_reached).is_some() {
                self.finished = &self.finished - &std::mem::take(&mut self.cut_short);
                return Ok(None);
            } else if self.events.is_empty() {
                return std::future::pending().await;
            }
            if let Some((log, event)) = self.events.next().await
                && let Some(text) = self.handle_event(&log, event.transpose()?)
            {
                return Ok(Some(text));
            }
        }
    }

    async fn next_masked(&mut self) -> Option<Vec<u8>> {
        let (masker, (log, _)) = self.masker.clone().zip(self.unmasked.as_ref())?;
        let last = self.last_masked.clone().filter(|(key, _)| *key == log.key);
        let max_age = if last.is_some() { STREAM_MAX_AGE } else { MAX_AGE };
        self.session.client.read_secrets(&masker, &self.secrets, max_age).await;
        let (log, mut entries) = self.unmasked.take()?;
        let mut is_whole = last.as_ref().is_none_or(|(_, is_whole)| *is_whole);
        for entry in &mut entries {
            let is_continued = !std::mem::replace(&mut is_whole, entry.bytes.ends_with(b"\n"));
            let mut text = String::from_utf8_lossy(&entry.bytes).into_owned();
            masker.mask_line(&mut text, is_continued);
            if text != String::from_utf8_lossy(&entry.bytes) {
                entry.bytes = text.into_bytes();
            }
        }
        self.last_masked = Some((log.key.clone(), is_whole));
        let text = self.checkpoint.advance(&log, entries);
        let why = masker.why_unmaskable(&self.secrets);
        let was_withheld = std::mem::replace(&mut self.is_withheld, why.is_some());
        Some(match why {
            None => text,
            Some(why) if last.is_none() || !was_withheld => self.checkpoint.notice(&why),
            Some(_) => Vec::new(),
        })
    }

    fn handle_event(&mut self, log: &PodLog, event: Option<LogEvent>) -> Option<Vec<u8>> {
        match event {
            Some(LogEvent::Following) => {
                self.followed.insert(log.key.clone());
                None
            }
            Some(LogEvent::Lines(entries)) if self.masker.is_some() => {
                self.unmasked = Some((log.clone(), entries));
                None
            }
            Some(LogEvent::Lines(entries)) => Some(self.checkpoint.advance(log, entries)),
            Some(LogEvent::Gap(why)) => Some(self.checkpoint.notice(&format!("lines may be missing: {why}"))),
            Some(LogEvent::Removed(why) | LogEvent::Lost(why) | LogEvent::Forbidden(why)) => {
                self.unreadable.insert(log.key.clone());
                Some(self.checkpoint.notice(&format!("the rest of the log of pod {} is missing: {why}", log.pod)))
            }
            None => {
                self.reader_states.remove(&log.key);
                self.followed.remove(&log.key);
                self.finished.insert(log.key.clone());
                while self.readers.try_join_next().is_some() {}
                None
            }
        }
    }

    /// The logs of finished pods are read one at a time, so that a Job's attempts appear in order.
    fn update_readers(&mut self) {
        let logs = std::mem::take(&mut self.logs);
        self.reader_states.retain(|key, _| logs.iter().any(|log| log.key == *key));
        let mut is_blocked = false;
        for log in &logs {
            let state = LogState { is_final: log.state.is_final || self.awaited == Some(Awaited::End), ..log.state };
            self.cut_short.extend((state.is_final && !log.state.is_final).then(|| log.key.clone()));
            match self.reader_states.get(&log.key) {
                Some(reader_state) => reader::update_state(reader_state, state),
                None if is_blocked || self.finished.contains(&log.key) || self.unreadable.contains(&log.key) => {
                    continue;
                }
                None => self.start(log, state),
            }
            is_blocked |= state.is_final;
        }
        self.logs = logs;
    }

    fn start(&mut self, log: &PodLog, state: LogState) {
        let source = ContainerRef {
            namespace: self.namespace.clone(),
            pod: log.pod.clone(),
            container: log.container.clone(),
            node: None,
        };
        let (reader_state, state) = watch::channel(state);
        let range = LogRange { follows: true, ..LogRange::default() };
        let (reader, mut received) = reader::resume(&self.session, source, range, state, self.checkpoint.cursor(log));
        self.readers.spawn(reader);
        self.reader_states.insert(log.key.clone(), reader_state);
        let (session, log) = (self.session.clone(), log.clone());
        let pod = Request::object(&Resource::pods(), Some(&self.namespace), &log.pod).metadata_only();
        let events = stream::poll_fn(move |context| received.poll_recv(context));
        let events = events.then(move |event| unless_unreachable(session.clone(), pod.clone(), event));
        self.events.push(events.map(Some).chain(stream::iter([None])).map(move |event| (log.clone(), event)).boxed());
    }
}

/// A log counts as lost only if the API server responds. During an outage it may still exist.
async fn unless_unreachable(session: Arc<Session>, pod: Request, event: LogEvent) -> Result<LogEvent, Error> {
    match event {
        LogEvent::Lost(_) => match session.api.call(&pod, REQUEST_TIMEOUT).await {
            Err(error) if !matches!(error.code(), Some(403 | 404)) => Err(error),
            _ => Ok(event),
        },
        event => Ok(event),
    }
}
