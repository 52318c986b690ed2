//! The feeds of one operation, and whether they can be believed.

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

/// Enough to take in a burst at once, and little enough to hold a flood back.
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
    /// Tells this run's messages from those that an earlier one left in the channel.
    run: u64,
    task: AbortHandle,
    is_listing: bool,
    /// When the last list was asked for: all that had happened by then has been seen.
    listed_at: Option<Timestamp>,
    lost: Option<(Timestamp, String)>,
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
            self.watches.push(Watch {
                spec,
                run,
                task,
                is_listing: true,
                listed_at: None,
                lost: None,
                forbidden: None,
            });
        }
    }

    /// Lists the feeds anew. A watch that has gone silent looks just like one with nothing to tell, and a list does
    /// not.
    pub fn relist(&mut self, importance: Importance) {
        while self.tasks.try_join_next().is_some() {}
        for index in 0..self.watches.len() {
            let Watch { spec, forbidden, listed_at, .. } = &self.watches[index];
            let is_of_the_whole_cluster = spec.importance == Importance::Optional && !spec.resource.is_namespaced;
            if spec.importance >= importance && forbidden.is_none() && !is_of_the_whole_cluster {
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
                    (watch.is_listing, watch.listed_at, watch.lost) = (false, Some(asked_at), None);
                    tracker.observe(&watch.spec, WatchEvent::Listed(listing.objects, listing.version));
                }
                Message::Changed(change) => tracker.observe(&watch.spec, change),
                Message::Resumed => watch.lost = None,
                Message::Discovered => {}
                Message::Lost(since, why) => {
                    watch.lost = Some((watch.lost.take().map_or(since, |(since, _)| since), why));
                    // Nothing waits for a feed that only helps and keeps failing.
                    watch.is_listing &= watch.spec.importance == Importance::Required;
                }
                Message::Forbidden(refusal) => {
                    if watch.spec.importance == Importance::Optional {
                        let kinds = &watch.spec.resource.plural;
                        self.session
                            .events
                            .note(format!("reading {kinds} is forbidden, so Landfall goes on without them"));
                    }
                    (watch.is_listing, watch.lost, watch.forbidden) = (false, None, Some(refusal));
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

    /// The time up to which every essential feed is known to be complete.
    pub fn listed_at(&self) -> Option<Timestamp> {
        self.essential().map(|watch| watch.listed_at).min().unwrap_or(Some(Timestamp::MAX))
    }

    /// Since when an essential feed has been failing, and why.
    pub fn outage(&self) -> Option<(Timestamp, String)> {
        self.essential().filter_map(|watch| watch.lost.as_ref()).min().cloned()
    }

    pub fn check_permissions(&self) -> Result<(), Stop> {
        match self.essential().find_map(|watch| watch.forbidden.as_ref()) {
            Some(refusal) => Err(Stop::Unknown(format!("a verdict needs the right to list and watch: {refusal}"))),
            None => Ok(()),
        }
    }

    fn essential(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter().filter(|watch| watch.spec.importance == Importance::Required)
    }

    fn spawn(&mut self, spec: &WatchSpec, was_allowed: bool) -> (u64, AbortHandle) {
        self.runs += 1;
        let (api, filter, sender) = (self.session.api.clone(), self.filter.clone(), self.sender.clone());
        let task = WatchTask { api, spec: spec.clone(), filter, sender, run: self.runs, was_allowed };
        (self.runs, self.tasks.spawn(task.run()))
    }
}
