//! `GET /v1/events`

use std::convert::Infallible;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::caller::{Caller, Listener};
use super::extract::Parameters;
use super::problem::{PROBLEM, Problem};
use crate::store::{WorkloadEvent, with_timeout};
use crate::validation::FieldError;

const LAST_EVENT_ID: &str = "Last-Event-ID";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct EventsQuery {
    /// The same as the `Last-Event-ID` header, which takes precedence.
    after: Option<i64>,
    /// For administrators: follow every user's workloads.
    all: Option<bool>,
}

struct Reader {
    listener: Listener,
    user: Option<String>,
    last: i64,
}

/// Follow the changes to your workloads
///
/// A `workload` event has the record after the change. A `deleted` event has the `id` of a deleted record.
#[utoipa::path(get, path = "/v1/events",
    params(EventsQuery, ("Last-Event-ID" = Option<i64>, Header,
        description = "Start after this event instead of now; 0 replays all stored events")),
    responses(
        (status = 200, description = "Server-sent events", body = String, content_type = "text/event-stream"),
        (status = "default", description = "An error", body = Problem, content_type = PROBLEM),
    ))]
pub(super) async fn events(
    caller: Caller,
    headers: HeaderMap,
    Parameters(query): Parameters<EventsQuery>,
) -> Result<Response, Problem> {
    let refusal = || FieldError::new(LAST_EVENT_ID, "must be the id of an event");
    let asked = headers
        .get(LAST_EVENT_ID)
        .map(|id| id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(refusal))
        .transpose()?;
    let (user, listener) = (caller.scope(None, query.all == Some(true))?, caller.listen()?);
    // An id above the newest one comes from another database.
    let newest = listener.caller.context.store.counters().await?.changes;
    let reader = Reader { listener, user, last: asked.or(query.after).unwrap_or(newest).min(newest) };
    // An error just ends the stream: the client gets it when it reconnects.
    let changes = stream::unfold(reader, async |mut reader| Some((stream::iter(reader.next().await.ok()?), reader)));
    let events = stream::iter([Event::default().comment("open")]).chain(changes.flatten().map(event));
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

impl Reader {
    async fn next(&mut self) -> Result<Vec<WorkloadEvent>, Problem> {
        loop {
            let mut changes =
                with_timeout(self.listener.caller.context.store.events_after(self.last, self.user.as_deref())).await?;
            for record in changes.iter_mut().flat_map(|change| &mut change.record) {
                self.listener.caller.add_url(record);
            }
            if let Some(last) = changes.last() {
                self.last = last.number;
                return self.listener.check_token().await.map(|()| changes);
            }
            self.listener.wait_for_change(self.user.as_deref(), Duration::from_secs(3600)).await?;
        }
    }
}

fn event(WorkloadEvent { number, workload, record }: WorkloadEvent) -> Event {
    let (name, data) =
        record.map_or_else(|| ("deleted", json!({"id": workload})), |record| ("workload", json!(record)));
    Event::default().id(number.to_string()).event(name).data(data.to_string())
}
