//! Following the logs of a set of pods that changes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::logs::{Entry, Standing};
use landfall_core::object::Object;
use tokio::sync::mpsc::Receiver;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::LogOptions;
use super::container::{self, Find};
use super::request::{Extent, Origin};
use crate::session::{FRESH, FRESH_FOR_A_STREAM, SecretRefs, Session, Stop, secrets_of};
use crate::{Event, LogLine};

pub(crate) struct Streams {
    session: Arc<Session>,
    options: LogOptions,
    /// Where the logs of the pods that were there first start.
    since: Option<Timestamp>,
    /// Whether the logs stand beside a deploy, and so start with it and have Secrets' values masked.
    is_aside: bool,
    /// By pod UID and container.
    leads: HashMap<(String, String), watch::Sender<Standing>>,
    readers: JoinSet<Result<(), Stop>>,
    has_company: Arc<AtomicBool>,
}

impl Streams {
    pub(super) fn new(session: &Arc<Session>, options: LogOptions) -> Self {
        Self {
            session: session.clone(),
            since: options.start(session.api.clock.now()),
            options,
            is_aside: false,
            leads: HashMap::new(),
            readers: JoinSet::new(),
            has_company: Arc::default(),
        }
    }

    /// The logs from now on, for an operation that waits.
    pub(crate) fn aside(session: &Arc<Session>) -> Self {
        let (since, has_company) = (Some(session.api.clock.now()), Arc::new(true.into()));
        Self { since, has_company, is_aside: true, ..Self::new(session, LogOptions::default()) }
    }

    /// Takes in the pods as they are now.
    pub(crate) fn update<'a>(&mut self, pods: impl Iterator<Item = &'a Object>) {
        let mut present = HashSet::new();
        for pod in pods {
            present.insert(pod.uid());
            let chosen: Vec<_> = Standing::all_in(pod).filter(|(name, _)| self.options.includes(name)).collect();
            for (name, now) in &chosen {
                match self.leads.get(&(pod.uid().to_owned(), (*name).to_owned())) {
                    Some(lead) => container::inform(lead, *now),
                    None => self.start(pod, name, *now, chosen.len() > 1),
                }
            }
        }
        self.has_company.fetch_or(self.leads.len() > 1, Ordering::Relaxed);
        self.leads.retain(|(pod, _), _| present.contains(pod.as_str()));
        self.options.tail = None;
    }

    /// Returns if a log may not be read.
    pub(crate) async fn refusal(&mut self) -> Stop {
        match self.join().await {
            Ok(()) => std::future::pending().await,
            Err(stop) => stop,
        }
    }

    /// Shows what has been written until now, and stops.
    pub(crate) async fn drain(&mut self) -> Result<(), Stop> {
        self.leads.values().for_each(|lead| lead.send_modify(|standing| standing.is_final = true));
        self.join().await
    }

    async fn join(&mut self) -> Result<(), Stop> {
        while let Some(ended) = self.readers.join_next().await {
            ended.unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    fn start(&mut self, pod: &Object, name: &str, standing: Standing, has_siblings: bool) {
        // A node's clock may be behind, and a new pod's first lines must not be lost to that.
        let is_new = self.is_aside && pod.created() >= self.since.map(duration::whole_second);
        let (since, tail) = (self.since.filter(|_| !is_new), self.options.tail.filter(|_| standing.run.is_some()));
        let (origin, extent) = (Origin::new(pod, name), Extent { is_previous: false, follows: true, since, tail });
        let (lead, standing) = watch::channel(standing);
        let (reader, found) = container::open(&self.session, origin.clone(), extent, standing);
        let mut teller = Teller::new(&self.session, origin, has_siblings, self.has_company.clone());
        teller.secrets = self.is_aside.then(|| secrets_of([pod]));
        self.readers.spawn(async move { tokio::join!(reader, teller.all(found)).1 });
        self.leads.insert((pod.uid().to_owned(), name.to_owned()), lead);
    }
}

/// Turns what is found in one log into events.
pub(super) struct Teller {
    session: Arc<Session>,
    origin: Origin,
    has_siblings: bool,
    has_company: Arc<AtomicBool>,
    /// The Secrets that the pod uses, if values are to be masked.
    secrets: Option<SecretRefs>,
    is_mid_line: bool,
}

impl Teller {
    pub(super) fn new(
        session: &Arc<Session>,
        origin: Origin,
        has_siblings: bool,
        has_company: Arc<AtomicBool>,
    ) -> Self {
        Self { session: session.clone(), origin, has_siblings, has_company, secrets: None, is_mid_line: false }
    }

    pub(super) async fn line(&mut self, entry: &Entry) {
        let is_continued = std::mem::replace(&mut self.is_mid_line, !entry.bytes.ends_with(b"\n"));
        let Some(text) = entry.text() else { return };
        let Origin { namespace, pod, container, node } = self.origin.clone();
        let name = node.as_ref().unwrap_or(&pod);
        let label = match (self.has_company.load(Ordering::Relaxed), self.has_siblings) {
            (false, _) if node.is_none() => None,
            (_, false) => Some(name.clone()),
            (_, true) => Some(format!("{name}/{container}")),
        };
        let mut line = LogLine { namespace, pod, container, node, time: entry.time.into(), text, label };
        if self.secrets.is_some() {
            self.session.masker.with_redactor(|redactor| redactor.redact_piece(&mut line.text, is_continued));
        }
        self.session.emit_paced(Event::Log(line), entry.bytes.len()).await;
    }

    pub(super) fn gap(&self, message: String) {
        self.session.emit(self.origin.gap(message));
    }

    async fn all(mut self, mut found: Receiver<Find>) -> Result<(), Stop> {
        let mut max_age = FRESH;
        while let Some(find) = found.recv().await {
            match find {
                Find::Lines(lines) => {
                    if let Some(secrets) = self.secrets.as_ref().filter(|_| !lines.is_empty()) {
                        self.session.read_secrets(secrets, std::mem::replace(&mut max_age, FRESH_FOR_A_STREAM)).await;
                    }
                    for line in &lines {
                        self.line(line).await;
                    }
                }
                Find::Gap(why) | Find::Removed(why) | Find::Lost(why) => self.gap(why),
                Find::Forbidden(why) => return Err(forbidden(&why)),
            }
        }
        Ok(())
    }
}

pub(super) fn forbidden(why: &str) -> Stop {
    Stop::Unknown(format!("reading logs is forbidden: {why}"))
}
