//! One operation's watches, and whether they are up to date.

mod task;

use std::sync::Arc;

use jiff::Timestamp;
use landfall_core::check::Refusal;
use landfall_core::object::ObjectRef;
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Tracker, WatchEvent, WatchSpec};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::{AbortHandle, JoinSet};

use self::task::{Message, WatchTask};
use crate::session::{Session, Stop};

/// Large enough to batch a burst, and small enough to apply backpressure.
const BACKLOG: usize = 256;

pub struct Watches {
    session: Arc<Session>,
    filter: Arc<ObjectFilter>,
    watches: Vec<Watch>,
    tasks: JoinSet<()>,
    sender: Sender<(u64, Message)>,
    receiver: Receiver<(u64, Message)>,
    runs: u64,
}

struct Watch {
    spec: WatchSpec,
    /// Identifies the current task, so that queued messages from a replaced one are ignored.
    run: u64,
    task: AbortHandle,
    is_listing: bool,
    /// When the last list was requested. Every change before then has been seen.
    listed_at: Option<Timestamp>,
    failing: Option<(Timestamp, String)>,
    forbidden: Option<Refusal>,
}

impl Watches {
    pub fn new(session: &Arc<Session>, filter: ObjectFilter) -> Self {
        let (sender, receiver) = channel(BACKLOG);
        Self {
            session: session.clone(),
            filter: Arc::new(filter),
            watches: Vec::new(),
            tasks: JoinSet::new(),
            sender,
            receiver,
            runs: 0,
        }
    }

    pub fn start(&mut self, spec: WatchSpec) {
        if !self.watches.iter().any(|watch| watch.spec.includes(&spec)) {
            let (run, task) = self.spawn(&spec, false);
            let watch = Watch { spec, run, task, is_listing: true, listed_at: None, failing: None, forbidden: None };
            self.watches.push(watch);
        }
    }

    /// Lists again and restarts the watches. Only a list can tell a stalled watch from a quiet one.
    pub fn relist(&mut self, importance: Importance) {
        while self.tasks.try_join_next().is_some() {}
        for index in 0..self.watches.len() {
            let Watch { spec, forbidden, listed_at, .. } = &self.watches[index];
            let is_optional_cluster_scoped = spec.importance == Importance::Optional && !spec.resource.is_namespaced;
            if spec.importance >= importance && forbidden.is_none() && !is_optional_cluster_scoped {
                let (run, task) = self.spawn(&spec.clone(), listed_at.is_some());
                let watch = &mut self.watches[index];
                std::mem::replace(&mut watch.task, task).abort();
                (watch.run, watch.is_listing) = (run, true);
            }
        }
    }

    /// Waits for a message, and passes it and all that are queued behind it to the tracker.
    pub async fn receive(&mut self, tracker: &mut Tracker) {
        let mut messages = Vec::new();
        self.receiver.recv_many(&mut messages, BACKLOG).await;
        for (run, message) in messages {
            let Some(watch) = self.watches.iter_mut().find(|watch| watch.run == run) else { continue };
            match message {
                Message::Listed(listing, asked_at) => {
                    (watch.is_listing, watch.listed_at, watch.failing) = (false, Some(asked_at), None);
                    tracker.observe(&watch.spec, WatchEvent::Listed(listing.objects, listing.version));
                }
                Message::Changed(change) => tracker.observe(&watch.spec, change),
                Message::Resumed => watch.failing = None,
                Message::Discovered => {}
                Message::Failing(since, why) => {
                    watch.failing = Some((watch.failing.take().map_or(since, |(since, _)| since), why));
                    // Do not wait for an optional watch that keeps failing.
                    watch.is_listing &= watch.spec.importance == Importance::Required;
                }
                Message::Forbidden(refusal) => {
                    if watch.spec.importance == Importance::Optional {
                        let kinds = &watch.spec.resource.plural;
                        let note = format!("reading {kinds} is forbidden, so Landfall goes on without them");
                        self.session.events.note(note);
                    }
                    (watch.is_listing, watch.failing, watch.forbidden) = (false, None, Some(refusal));
                }
            }
        }
    }

    pub fn filter(&self) -> &ObjectFilter {
        &self.filter
    }

    /// Whether every object of this one's kind in its namespace is watched.
    pub fn has_all_of(&self, kind: &ObjectRef) -> bool {
        let resource = Resource::built_in(&kind.api_version, &kind.kind, "", true);
        let wanted = WatchSpec::of_all(resource, kind.namespace.as_deref(), Importance::Optional);
        self.watches.iter().any(|watch| watch.spec.includes(&wanted))
    }

    pub fn are_listed(&self, importance: Importance) -> bool {
        !self.watches.iter().any(|watch| watch.spec.importance >= importance && watch.is_listing)
    }

    /// The time up to which every required watch is known to be complete.
    pub fn listed_at(&self) -> Option<Timestamp> {
        self.required().map(|watch| watch.listed_at).min().unwrap_or(Some(Timestamp::MAX))
    }

    /// Since when a required watch has been failing, and why.
    pub fn outage(&self) -> Option<(Timestamp, String)> {
        self.required().filter_map(|watch| watch.failing.as_ref()).min().cloned()
    }

    pub fn check_permissions(&self) -> Result<(), Stop> {
        match self.required().find_map(|watch| watch.forbidden.as_ref()) {
            Some(refusal) => Err(Stop::Unknown(format!("a verdict needs permission to list and watch: {refusal}"))),
            None => Ok(()),
        }
    }

    fn required(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter().filter(|watch| watch.spec.importance == Importance::Required)
    }

    fn spawn(&mut self, spec: &WatchSpec, was_allowed: bool) -> (u64, AbortHandle) {
        self.runs += 1;
        let (api, filter, sender) = (self.session.api.clone(), self.filter.clone(), self.sender.clone());
        let task = WatchTask { api, spec: spec.clone(), filter, sender, run: self.runs, was_allowed };
        (self.runs, self.tasks.spawn(task.run()))
    }
}
