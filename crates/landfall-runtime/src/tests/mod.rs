//! Retries, leases, watches and the Job runner on Tokio's paused clock, where minutes pass at once.

mod fake_api;
mod jobs;
mod leases;
mod retries;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use self::fake_api::{FakeApi, Fault};
use crate::event::Event;
use crate::operation::Operation;
use crate::session::{Session, Stop};

const WEBHOOK_DOWN: Fault = Fault::Status(500, "Internal error occurred: failed calling webhook \"a.example\"");

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn object(resource: &Resource, name: &str, mut rest: Value) -> Object {
    (rest["apiVersion"], rest["kind"]) = (json!(resource.api_version), json!(resource.kind));
    (rest["metadata"]["name"], rest["metadata"]["namespace"]) = (json!(name), json!("shop"));
    Object::new(rest)
}

fn secret(name: &str) -> Object {
    object(&Resource::secrets(), name, json!({}))
}

/// The events that have been emitted so far.
fn events(operation: &mut Operation) -> Vec<Event> {
    std::iter::from_fn(|| tokio::task::unconstrained(operation.next_event()).now_or_never().flatten()).collect()
}

fn notes(operation: &mut Operation) -> Vec<String> {
    let message = |event| if let Event::Note { message } = event { Some(message) } else { None };
    events(operation).into_iter().filter_map(message).collect()
}
