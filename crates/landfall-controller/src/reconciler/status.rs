//! Reporting on a DaemonJob: in its status, as Kubernetes events, and in the controller's log.

use std::time::Duration;

use landfall_core::field::Field;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::track::{Policy, judge_saved};
use landfall_runtime::api::Request;
use landfall_runtime::event::Event;
use landfall_runtime::session::random_id;
use serde_json::{Value, json};

use super::{ReconcileError, Reconciler};

/// Short, because posting an event must not delay a run.
const EVENT_TIMEOUT: Duration = Duration::from_secs(2);

/// What must still hold for a status to be written.
#[derive(Clone, Copy)]
pub(super) enum Precondition {
    /// Nobody has written the object since it was read.
    Unchanged,
    /// The status still belongs to the same run, even if the spec has changed.
    SameRun,
}

impl Reconciler {
    pub(super) async fn write_status(&mut self, status: Value, condition: Precondition) -> Result<(), ReconcileError> {
        if self.object.at("status").0 == &status {
            return Ok(());
        }
        let guard = match condition {
            Precondition::Unchanged => landfall_core::plan::version_precondition(self.object.resource_version()),
            Precondition::SameRun => json!({"op": "test", "path": "/status/run", "value": status["run"]}),
        };
        let patch = json!([guard, {"op": "add", "path": "/status", "value": status}]);
        let request = Request::patch(&self.resource, &self.object, &patch).below("status");
        let stored = match self.session.client.call(request).await {
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => {
                return Err(ReconcileError::Stale(error.to_string()));
            }
            reply => reply?.object()?,
        };
        let before = transition_key(&self.object);
        if stored.at("metadata.generation") == self.object.at("metadata.generation") {
            self.object.set(&["metadata", "resourceVersion"], stored.resource_version());
        }
        self.object.set(&["status"], status);
        if transition_key(&self.object) != before {
            self.report_transition().await;
        }
        Ok(())
    }

    async fn report_transition(&self) {
        let condition = self.object.condition("Complete").unwrap_or(Field::ABSENT);
        let (reason, message) = (condition.key("reason").text(), condition.key("message").text());
        let is_normal = matches!(reason, "Running" | "Succeeded" | "Suspended");
        self.post_event(if is_normal { "Normal" } else { "Warning" }, reason, message).await;
        let reports = judge_saved(vec![self.object.clone()], &Policy::default(), self.session.now());
        reports.into_iter().for_each(|report| self.session.events.emit(Event::State(report)));
    }

    pub(super) async fn post_event(&self, kind: &str, reason: &str, message: &str) {
        let (object, now) = (&self.object, landfall_core::duration::whole_second(self.session.now()));
        let name = format!("daemonjob.{}", random_id());
        let event = Object::new(json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"name": name, "namespace": object.namespace()},
            "involvedObject": {
                "apiVersion": object.api_version(), "kind": object.kind(),
                "namespace": object.namespace(), "name": object.name(), "uid": object.uid(),
            },
            "type": kind, "reason": reason, "message": &message[..message.floor_char_boundary(1000)],
            "source": {"component": "landfall-controller"},
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        }));
        let request = Request::create(&Resource::events(), &event);
        if self.session.api.call(&request, EVENT_TIMEOUT).await.is_err_and(|error| error.code() == Some(403)) {
            let namespace = object.namespace().unwrap_or_default();
            self.session.events.note(format!("events cannot be posted in the namespace {namespace}"));
        }
    }

    pub(super) fn log(&self, message: &str) {
        let namespace = self.object.namespace().unwrap_or_default();
        self.session.events.announce(format!("{} in {namespace}: {message}", self.object.reference()));
    }
}

/// The run and the `Complete` condition's reason. A change in either is reported.
fn transition_key(object: &Object) -> [String; 2] {
    let reason = object.condition("Complete").unwrap_or(Field::ABSENT).key("reason");
    [object.at("status.run"), reason].map(|field| field.text().to_owned())
}
