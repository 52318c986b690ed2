//! Keeping one feed going: list, watch, and whatever it takes to resume.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::check::Refusal;
use landfall_core::object::Object;
use landfall_core::track::{ObjectFilter, WatchEvent, WatchSpec};
use serde::Deserialize;
use tokio::sync::mpsc::Sender;
use tokio::time::Instant;

use crate::api::{self, Api, Error, Listing, REQUEST_TIMEOUT, Request};
use crate::retry::Backoff;

/// The server ends each watch after this time. One that it does not end has gone silent.
const WATCH_TIMEOUT: Duration = Duration::from_secs(10);
const WATCH_SLACK: Duration = Duration::from_secs(3);
/// After this many watches in a row have brought nothing, a list is tried instead.
const FAILURES_BEFORE_A_LIST: u32 = 3;

pub(super) enum Message {
    /// A whole list, and when it was asked for.
    Listed(Listing, Timestamp),
    Changed(WatchEvent),
    /// The feed is failing, and was last known to work at this time.
    Lost(Timestamp, String),
    Resumed,
    /// An object was passed over that points to something else to look at.
    Discovered,
    Forbidden(Refusal),
}

pub(super) struct WatchTask {
    pub(super) api: Arc<Api>,
    pub(super) spec: WatchSpec,
    pub(super) filter: Arc<ObjectFilter>,
    pub(super) sender: Sender<(u64, Message)>,
    pub(super) run: u64,
    /// Once a watch has been allowed, a 403 is more likely an API server that is starting than a right that was taken.
    pub(super) was_allowed: bool,
}

struct Position {
    /// Where to watch from; without it, a list comes first.
    version: Option<String>,
    last_contact: Timestamp,
    backoff: Backoff,
    is_lost: bool,
}

#[derive(Deserialize)]
struct RawEvent {
    r#type: String,
    object: Object,
}

impl WatchTask {
    pub(super) async fn run(mut self) {
        let mut position = Position {
            version: None,
            last_contact: self.api.clock.now(),
            backoff: Backoff::for_requests(),
            is_lost: false,
        };
        loop {
            let outcome = match position.version.clone() {
                None => self.list(&mut position).await,
                Some(version) => self.watch(&version, &mut position).await,
            };
            let Err(error) = outcome else { continue };
            if let Some(refusal) = error.refusal().filter(|refusal| refusal.code == 403 && !self.was_allowed) {
                return self.send(Message::Forbidden(refusal.clone())).await;
            }
            let delay = position.backoff.delay_after(&error);
            let is_expired = error.code() == Some(410) || error.to_string().contains("Too large resource version");
            if is_expired || position.backoff.failures().is_multiple_of(FAILURES_BEFORE_A_LIST) {
                position.version = None;
            }
            // Connections are closed now and then, and one that is opened again at once has lost nothing.
            let has_been_long =
                self.api.clock.now().duration_since(position.last_contact).unsigned_abs() > WATCH_TIMEOUT;
            if !is_expired && (position.backoff.failures() > 1 || has_been_long) {
                position.is_lost = true;
                self.send(Message::Lost(position.last_contact, error.to_string())).await;
            }
            tokio::time::sleep(delay).await;
        }
    }

    async fn list(&self, position: &mut Position) -> Result<(), Error> {
        let asked_at = self.api.clock.now();
        let call = |page: Request| async move { self.api.call(&page, REQUEST_TIMEOUT).await };
        let listing = api::list(&self.spec.resource, self.request(), call, |object| self.filter.keep(object)).await?;
        (position.version, position.last_contact) = (Some(listing.version.clone()), self.api.clock.now());
        position.is_lost = false;
        self.send(Message::Listed(listing, asked_at)).await;
        Ok(())
    }

    async fn watch(&mut self, version: &str, position: &mut Position) -> Result<(), Error> {
        let request =
            self.request().with("watch", true).with("allowWatchBookmarks", true).with("resourceVersion", version);
        let mut answer =
            self.api.open(&request.with("timeoutSeconds", WATCH_TIMEOUT.as_secs()), REQUEST_TIMEOUT).await?;
        let opened = Instant::now();
        self.was_allowed = true;
        if std::mem::take(&mut position.is_lost) {
            self.send(Message::Resumed).await;
        }
        let mut pending = Vec::new();
        loop {
            position.last_contact = self.api.clock.now();
            let timeout = WATCH_TIMEOUT.saturating_sub(opened.elapsed()) + WATCH_SLACK;
            let piece = self.api.read(&mut answer, timeout).await;
            if opened.elapsed() >= Duration::from_secs(1) {
                position.backoff.reset();
            }
            let Some(piece) = piece? else { break };
            let searched = pending.len();
            pending.extend_from_slice(&piece);
            let complete =
                pending[searched..].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| searched + end + 1);
            for line in pending[..complete].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
                self.take(api::parse(line)?, position).await?;
            }
            pending.drain(..complete);
        }
        position.last_contact = self.api.clock.now();
        if opened.elapsed() < Duration::from_secs(1) {
            return Err(Error::Unreachable("the watch was closed at once".to_owned()));
        }
        Ok(())
    }

    async fn take(&self, RawEvent { r#type, object }: RawEvent, position: &mut Position) -> Result<(), Error> {
        if r#type == "ERROR" {
            let code = object.at("code").int().and_then(|code| u16::try_from(code).ok()).unwrap_or(500);
            return Err(Error::Refused(Refusal::new(code, object.0.to_string().as_bytes()), None));
        }
        position.version = Some(object.resource_version().to_owned());
        position.backoff.reset();
        if let Some(object) = self.filter.keep(object).filter(|_| r#type != "BOOKMARK") {
            self.send(Message::Changed(if r#type == "DELETED" {
                WatchEvent::Deleted(object)
            } else {
                WatchEvent::Stored(object)
            }))
            .await;
        } else if self.filter.has_discoveries() {
            self.send(Message::Discovered).await;
        }
        Ok(())
    }

    fn request(&self) -> Request {
        let WatchSpec { resource, namespace, name, labels, .. } = &self.spec;
        let request = Request::collection(resource, namespace.as_deref()).named(name.as_deref());
        if labels.is_empty() { request } else { request.with("labelSelector", labels) }
    }

    async fn send(&self, message: Message) {
        // The receiver goes only together with this task.
        let _ = self.sender.send((self.run, message)).await;
    }
}
