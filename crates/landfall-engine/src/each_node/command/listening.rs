//! A relay for each pod, as a run on one node has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use landfall_core::follow::Tracker;
use landfall_core::logs::Standing;
use landfall_core::object::Object;
use landfall_core::run::{Exit, Fate, Wiring};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::Console;
use crate::logs::container::inform;
use crate::logs::request::Origin;
use crate::run::heartbeat::Heartbeat;
use crate::run::relay::{Relay, Relayed};
use crate::session::Session;

pub(super) struct Listeners {
    session: Arc<Session>,
    container: String,
    wiring: Wiring,
    keeps_characters_whole: bool,
    /// By node. A retry's pod waits for the output of the one before to end.
    listening: HashMap<String, Listener>,
    /// The UIDs of the pods that have, or have had, a relay.
    attended: HashSet<String>,
    relays: JoinSet<(String, Relayed)>,
}

struct Listener {
    pod: String,
    origin: Origin,
    is_gated: bool,
    lead: Option<watch::Sender<Standing>>,
    relay: AbortHandle,
}

/// How a relay ended.
pub(super) enum Heard {
    /// The gate has said that the command exited with 0.
    Success,
    /// The gate was not opened, for this reason.
    Refusal(String),
    Other,
}

impl Listeners {
    pub(super) fn new(session: &Arc<Session>, container: &str, wiring: Wiring, keeps_characters_whole: bool) -> Self {
        Self {
            session: session.clone(),
            container: container.to_owned(),
            wiring,
            keeps_characters_whole,
            listening: HashMap::new(),
            attended: HashSet::new(),
            relays: JoinSet::new(),
        }
    }

    pub(super) fn container(&self) -> &str {
        &self.container
    }

    pub(super) fn is_idle(&self) -> bool {
        self.listening.is_empty()
    }

    pub(super) fn is_listening_to(&self, node: &str) -> bool {
        self.listening.contains_key(node)
    }

    /// Takes in how a node's pods stand. Answers why its gate is of no use, if that is so.
    pub(super) fn attend(
        &mut self,
        node: &str,
        pods: &[&Object],
        tracker: &Tracker,
        heartbeat: Option<&Heartbeat>,
    ) -> Option<&'static str> {
        if let Some(listener) = self.listening.get_mut(node) {
            match pods.iter().find(|pod| pod.uid() == listener.pod) {
                Some(pod) => {
                    listener.lead.iter().for_each(|lead| inform(lead, Standing::of_one_run(pod, &self.container)))
                }
                None => listener.lead = None,
            }
        }
        let mut pods = pods.to_vec();
        pods.sort_by_key(|pod| pod.created());
        let is_first = pods.len() == 1;
        for pod in pods {
            let is_gated = pod.at("spec.containers").find("name", &self.container)?.key("stdin").is_true();
            let has_started = match Fate::of(pod, &self.container) {
                Fate::NoShell if is_gated && is_first => return Some("the image has no /bin/sh"),
                Fate::Locked if is_gated && is_first => return Some("an attachment was lost before the command began"),
                Fate::Pending => is_gated && tracker.has_announced_start(pod, &self.container),
                fate => matches!(fate, Fate::Running | Fate::Ended(_)),
            };
            if has_started && !self.is_listening_to(node) && self.attended.insert(pod.uid().to_owned()) {
                self.start(node, pod, is_gated, heartbeat.cloned());
            }
        }
        None
    }

    /// Stops listening to a node.
    pub(super) fn leave(&mut self, node: &str) -> Option<Origin> {
        let listener = self.listening.remove(node)?;
        listener.relay.abort();
        Some(listener.origin)
    }

    /// The next node whose relay ends. It never returns while there is none.
    pub(super) async fn next(&mut self) -> (String, Heard) {
        loop {
            let Some(ended) = self.relays.join_next_with_id().await else { return std::future::pending().await };
            let id = ended.as_ref().map_or_else(|error| error.id(), |(id, _)| *id);
            let listener = self.listening.extract_if(|_, listener| listener.relay.id() == id).next();
            let (Some((_, listener)), Ok((_, (node, relayed)))) = (listener, ended) else { continue };
            let heard = match relayed {
                Relayed { exit: Some(Exit { code: 0, was_stopped: false }), .. } => Heard::Success,
                Relayed { refusal: Some(why), .. } => Heard::Refusal(why),
                Relayed { exit: None, .. } if listener.is_gated && listener.has_seen_a_run() => {
                    self.session
                        .emit(listener.origin.gap("the container ended before the last of it was seen".to_owned()));
                    Heard::Other
                }
                _ => Heard::Other,
            };
            return (node, heard);
        }
    }

    fn start(&mut self, node: &str, pod: &Object, is_gated: bool, heartbeat: Option<Heartbeat>) {
        let (lead, standing) = watch::channel(Standing::of_one_run(pod, &self.container));
        let (origin, wiring) =
            (Origin::new(pod, &self.container), if is_gated { self.wiring } else { Wiring::default() });
        let console = Console::default().whole_characters(self.keeps_characters_whole);
        let (relay, name) = (Relay::new(&self.session, origin.clone(), wiring, console, standing), node.to_owned());
        let relay = self.relays.spawn(async move { (name, relay.run(heartbeat).await.0) });
        let listener = Listener { pod: pod.uid().to_owned(), origin, is_gated, lead: Some(lead), relay };
        self.listening.insert(node.to_owned(), listener);
    }
}

impl Listener {
    /// A gate whose program is not there has nothing to seal.
    fn has_seen_a_run(&self) -> bool {
        self.lead.as_ref().is_none_or(|lead| lead.borrow().was_killed)
    }
}
