//! `GET /v1/workloads/{id}/logs`

use std::time::Duration;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::{Caller, Listener};
use super::extract::{Id, Parameters};
use super::problem::{PROBLEM, Problem};
use crate::store::{LogCursor, with_timeout};
use crate::validation::FieldError;

/// Appending to a log sends no notification, and another replica may be doing it, so the log is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LogsQuery {
    /// Streams until the workload has ended. If the response is cut short, the connection is aborted.
    follow: Option<bool>,
    /// Returns the next part of the log, and the offset after it in the header `Landfall-Offset`. Start with 0.
    offset: Option<i64>,
}

struct Reader {
    listener: Listener,
    id: String,
    user: String,
    cursor: LogCursor,
    /// Whether to wait for more at the end of the log.
    may_grow: bool,
    is_over: bool,
}

/// Read a workload's log
#[utoipa::path(get, path = "/v1/workloads/{id}/logs", params(("id" = String, Path), LogsQuery), responses(
    (status = 200, description = "The log", body = String, content_type = "text/plain"),
    (status = "default", description = "An error; 410 if the log has expired", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn logs(
    caller: Caller,
    Id(id): Id,
    Parameters(query): Parameters<LogsQuery>,
) -> Result<Response, Problem> {
    caller.record(&id).await?;
    let store = &caller.context.store;
    if !store.keeps_log(&id).await? {
        return Err(Problem::new(StatusCode::GONE, "the log has expired and was deleted"));
    } else if let Some(position) = query.offset {
        if query.follow == Some(true) || position < 0 {
            return Err(FieldError::new("offset", "must be 0 or more, and does not go with follow").into());
        }
        let mut cursor = LogCursor { position, is_mid_line: false };
        let (text, _) = store.read_log(&id, &mut cursor).await?;
        return Ok(([("content-type", TEXT), ("landfall-offset", &cursor.position.to_string())], text).into_response());
    }
    let listener = caller.listen()?;
    // It is read again, since it may have ended before the listener began.
    let record = listener.caller.record(&id).await?;
    let may_grow = query.follow == Some(true) && !record.status.phase.is_final();
    let reader =
        Reader { listener, id, user: record.description.user, cursor: LogCursor::default(), may_grow, is_over: false };
    let text = stream::try_unfold(reader, async |mut reader| {
        Ok::<_, Problem>(reader.next().await?.map(|text| (text, reader)))
    });
    Ok(([(header::CONTENT_TYPE, TEXT)], Body::from_stream(text)).into_response())
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Problem> {
        let context = self.listener.caller.context.clone();
        while !self.is_over {
            let (text, has_more) = with_timeout(context.store.read_log(&self.id, &mut self.cursor)).await?;
            self.is_over = !has_more && !self.may_grow;
            if !text.is_empty() {
                return self.listener.check_token().await.map(|()| Some(text));
            }
            // The final phase is stored after the whole log, so one more read gets the rest.
            if self.may_grow && self.listener.wait_for_change(Some(&self.user), POLL_INTERVAL).await? {
                let record = self.listener.caller.authorize(with_timeout(context.store.record(&self.id)).await?)?;
                self.may_grow = !record.status.phase.is_final();
            }
        }
        Ok(None)
    }
}
