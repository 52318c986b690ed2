//! The list-and-watch loop for one resource.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::check::Refusal;
use landfall_core::object::Object;
use landfall_core::track::{ObjectFilter, WATCH_TIMEOUT, WatchEvent, WatchSpec};
use serde::Deserialize;
use tokio::sync::mpsc::Sender;
use tokio::time::Instant;

use crate::api::{self, Api, Error, Listing, REQUEST_TIMEOUT, Request};
use crate::retry::Backoff;

const WATCH_SLACK: Duration = Duration::from_secs(3);
/// After this many failed watches in a row, list again.
const FAILURES_BEFORE_RELIST: u32 = 3;

pub(super) enum Message {
    /// A complete list, and when it was requested.
    Listed(Listing, Timestamp),
    Changed(WatchEvent),
    /// When the watch last worked, and its error.
    Failing(Timestamp, String),
    Resumed,
    /// An object that was filtered out has revealed something else to watch.
    Discovered,
    Forbidden(Refusal),
}

pub(super) struct WatchTask {
    pub(super) api: Arc<Api>,
    pub(super) spec: WatchSpec,
    pub(super) filter: Arc<ObjectFilter>,
    pub(super) sender: Sender<(u64, Message)>,
    pub(super) run: u64,
    /// Once a watch has worked, a 403 more likely means a restarting API server than a revoked permission.
    pub(super) was_allowed: bool,
}

struct Position {
    /// The `resourceVersion` to watch from. Without one, list first.
    version: Option<String>,
    last_contact: Timestamp,
    backoff: Backoff,
    is_failing: bool,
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
            is_failing: false,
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
            if is_expired || position.backoff.failures().is_multiple_of(FAILURES_BEFORE_RELIST) {
                position.version = None;
            }
            // Connections drop routinely, so it is no outage if the first retry works.
            let is_contact_overdue =
                self.api.clock.now().duration_since(position.last_contact).unsigned_abs() > WATCH_TIMEOUT;
            if error.code() == Some(404) && self.list_nothing_if_crd_is_gone().await {
                (position.version, position.last_contact) = (None, self.api.clock.now());
            } else if !is_expired && (position.backoff.failures() > 1 || is_contact_overdue) {
                position.is_failing = true;
                self.send(Message::Failing(position.last_contact, error.to_string())).await;
            }
            tokio::time::sleep(delay).await;
        }
    }

    async fn list(&self, position: &mut Position) -> Result<(), Error> {
        let asked_at = self.api.clock.now();
        let call = |page: Request| async move { self.api.call(&page, REQUEST_TIMEOUT).await };
        let listing = api::list(&self.spec.resource, self.request(), call, |object| self.filter.keep(object)).await?;
        (position.version, position.last_contact) = (Some(listing.version.clone()), self.api.clock.now());
        position.is_failing = false;
        self.send(Message::Listed(listing, asked_at)).await;
        Ok(())
    }

    /// The objects went with their CRD. Any other 404 may be an API server that does not serve the kind yet.
    async fn list_nothing_if_crd_is_gone(&self) -> bool {
        let (resource, asked_at) = (&self.spec.resource, self.api.clock.now());
        let is_not_found = |error: Error| error.refusal().is_some_and(|it| it.is_not_found(&resource.crd_name()));
        let is_gone = resource.has_crd
            && self.api.call(&Request::crd_of(resource), REQUEST_TIMEOUT).await.is_err_and(is_not_found);
        if is_gone {
            self.send(Message::Listed(Listing { objects: Vec::new(), version: String::new() }, asked_at)).await;
        }
        is_gone
    }

    async fn watch(&mut self, version: &str, position: &mut Position) -> Result<(), Error> {
        let request =
            self.request().with("watch", true).with("allowWatchBookmarks", true).with("resourceVersion", version);
        let mut response =
            self.api.open(&request.with("timeoutSeconds", WATCH_TIMEOUT.as_secs()), REQUEST_TIMEOUT).await?;
        let opened = Instant::now();
        self.was_allowed = true;
        if std::mem::take(&mut position.is_failing) {
            self.send(Message::Resumed).await;
        }
        let mut pending = Vec::new();
        loop {
            position.last_contact = self.api.clock.now();
            let timeout = WATCH_TIMEOUT.saturating_sub(opened.elapsed()) + WATCH_SLACK;
            let chunk = self.api.read(&mut response, timeout).await;
            if opened.elapsed() >= Duration::from_secs(1) {
                position.backoff.reset();
            }
            let Some(chunk) = chunk? else { break };
            let searched = pending.len();
            pending.extend_from_slice(&chunk);
            let complete =
                pending[searched..].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| searched + end + 1);
            for line in pending[..complete].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
                self.handle(api::parse(line)?, position).await?;
            }
            pending.drain(..complete);
        }
        position.last_contact = self.api.clock.now();
        if opened.elapsed() < Duration::from_secs(1) {
            return Err(Error::Unreachable("the watch was closed at once".to_owned()));
        }
        Ok(())
    }

    async fn handle(&self, RawEvent { r#type, object }: RawEvent, position: &mut Position) -> Result<(), Error> {
        if r#type == "ERROR" {
            let code = object.at("code").int().and_then(|code| u16::try_from(code).ok()).unwrap_or(500);
            return Err(Error::Refused(Refusal::new(code, object.json().to_string().as_bytes()), None));
        }
        position.version = Some(object.resource_version().to_owned());
        position.backoff.reset();
        if let Some(object) = self.filter.keep(object).filter(|_| r#type != "BOOKMARK") {
            let event = if r#type == "DELETED" { WatchEvent::Deleted(object) } else { WatchEvent::Stored(object) };
            self.send(Message::Changed(event)).await;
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
        // The receiver is only dropped together with this task.
        let _ = self.sender.send((self.run, message)).await;
    }
}
