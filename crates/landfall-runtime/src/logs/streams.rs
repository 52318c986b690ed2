//! Following the logs of a changing set of pods.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::logs::{Entry, LogState};
use landfall_core::object::Object;
use tokio::sync::mpsc::Receiver;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::request::{ContainerRef, LogRange};
use super::{LogEvent, reader};
use crate::event::{Event, LogLine};
use crate::masking::{MAX_AGE, STREAM_MAX_AGE, SecretRefs, secrets_of};
use crate::session::{Session, Stop};

pub struct Streams {
    session: Arc<Session>,
    /// The only container to show, if one is named.
    container: Option<String>,
    tail: Option<u32>,
    /// Where the logs of pods that already existed start.
    since: Option<Timestamp>,
    /// Whether the logs accompany a deploy. They then start with it, and Secret values are masked.
    is_during_a_wait: bool,
    /// By pod UID and container.
    readers: HashMap<(String, String), watch::Sender<LogState>>,
    tasks: JoinSet<Result<(), Stop>>,
    has_several_logs: Arc<AtomicBool>,
}

impl Streams {
    pub fn new(session: &Arc<Session>, container: Option<String>, since: Option<Timestamp>, tail: Option<u32>) -> Self {
        Self {
            session: session.clone(),
            container,
            tail,
            since,
            is_during_a_wait: false,
            readers: HashMap::new(),
            tasks: JoinSet::new(),
            has_several_logs: Arc::default(),
        }
    }

    /// The logs from now on, for an operation that waits.
    pub fn during_a_wait(session: &Arc<Session>) -> Self {
        let (since, has_several_logs) = (Some(session.now()), Arc::new(true.into()));
        Self { since, has_several_logs, is_during_a_wait: true, ..Self::new(session, None, None, None) }
    }

    /// Starts, updates and ends readers to match `pods`.
    pub fn update<'a>(&mut self, pods: impl Iterator<Item = &'a Object>) {
        let mut present = HashSet::new();
        for pod in pods {
            present.insert(pod.uid());
            let chosen: Vec<_> = LogState::all_in(pod)
                .filter(|(name, _)| self.container.as_deref().is_none_or(|only| only == *name))
                .collect();
            for (name, now) in &chosen {
                match self.readers.get(&(pod.uid().to_owned(), (*name).to_owned())) {
                    Some(reader_state) => reader::update_state(reader_state, *now),
                    None => self.start(pod, name, *now, chosen.len() > 1),
                }
            }
        }
        self.has_several_logs.fetch_or(self.readers.len() > 1, Ordering::Relaxed);
        self.readers.retain(|(pod, _), _| present.contains(pod.as_str()));
        self.tail = None;
    }

    /// Returns only if reading a log is forbidden.
    pub async fn refusal(&mut self) -> Stop {
        match self.join().await {
            Ok(()) => std::future::pending().await,
            Err(stop) => stop,
        }
    }

    /// Emits what has been logged so far, and stops.
    pub async fn drain(&mut self) -> Result<(), Stop> {
        self.readers.values().for_each(|reader_state| reader_state.send_modify(|state| state.is_final = true));
        self.join().await
    }

    async fn join(&mut self) -> Result<(), Stop> {
        while let Some(ended) = self.tasks.join_next().await {
            ended.unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    fn start(&mut self, pod: &Object, name: &str, state: LogState, has_siblings: bool) {
        // Read a new pod's whole log, because `since` would skip its first lines if the node's clock is behind.
        let is_new = self.is_during_a_wait && pod.created() >= self.since.map(duration::whole_second);
        let (since, tail) = (self.since.filter(|_| !is_new), self.tail.filter(|_| state.run.is_some()));
        let (source, range) =
            (ContainerRef::new(pod, name), LogRange { is_previous: false, follows: true, since, tail });
        let (reader_state, state) = watch::channel(state);
        let (reader, events) = reader::open(&self.session, source.clone(), range, state);
        let mut emitter = LineEmitter::new(&self.session, source, has_siblings, self.has_several_logs.clone());
        emitter.secrets = self.is_during_a_wait.then(|| secrets_of([pod]));
        self.tasks.spawn(async move { tokio::join!(reader, emitter.emit_all(events)).1 });
        self.readers.insert((pod.uid().to_owned(), name.to_owned()), reader_state);
    }
}

/// Turns one log's entries into events.
pub struct LineEmitter {
    session: Arc<Session>,
    source: ContainerRef,
    has_siblings: bool,
    has_several_logs: Arc<AtomicBool>,
    /// The Secrets that the pod uses, if values are to be masked.
    secrets: Option<SecretRefs>,
    is_mid_line: bool,
}

impl LineEmitter {
    pub fn new(
        session: &Arc<Session>,
        source: ContainerRef,
        has_siblings: bool,
        has_several_logs: Arc<AtomicBool>,
    ) -> Self {
        Self { session: session.clone(), source, has_siblings, has_several_logs, secrets: None, is_mid_line: false }
    }

    pub async fn line(&mut self, entry: &Entry) {
        let is_continued = std::mem::replace(&mut self.is_mid_line, !entry.bytes.ends_with(b"\n"));
        let Some(text) = entry.text() else { return };
        let ContainerRef { namespace, pod, container, node } = self.source.clone();
        let name = node.as_ref().unwrap_or(&pod);
        let label = match (self.has_several_logs.load(Ordering::Relaxed), self.has_siblings) {
            (false, _) if node.is_none() => None,
            (_, false) => Some(name.clone()),
            (_, true) => Some(format!("{name}/{container}")),
        };
        let mut line = LogLine { namespace, pod, container, node, time: entry.time.into(), text, label };
        if self.secrets.is_some() {
            self.session.events.masker.mask_line(&mut line.text, is_continued);
        }
        self.session.events.emit_paced(Event::Log(line), entry.bytes.len()).await;
    }

    pub fn gap(&self, message: String) {
        self.session.events.emit(self.source.gap(message));
    }

    async fn emit_all(mut self, mut events: Receiver<LogEvent>) -> Result<(), Stop> {
        let mut max_age = MAX_AGE;
        while let Some(event) = events.recv().await {
            match event {
                LogEvent::Following => {}
                LogEvent::Lines(lines) => {
                    if let Some(secrets) = self.secrets.as_ref().filter(|_| !lines.is_empty()) {
                        self.session.read_secrets(secrets, std::mem::replace(&mut max_age, STREAM_MAX_AGE)).await;
                    }
                    for line in &lines {
                        self.line(line).await;
                    }
                }
                LogEvent::Gap(why) | LogEvent::Removed(why) | LogEvent::Lost(why) => self.gap(why),
                LogEvent::Forbidden(why) => return Err(forbidden(&why)),
            }
        }
        Ok(())
    }
}

pub fn forbidden(why: &str) -> Stop {
    Stop::Unknown(format!("reading logs is forbidden: {why}"))
}
