//! Reading one container's log without duplicates, across restarts, rotations and lost connections.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::logs::{Cursor, Decoder, Entry, LineStatus, LogState, ResumedRead};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::request::{ContainerRef, LogRange};
use crate::api::{Error, REQUEST_TIMEOUT, Response};
use crate::retry::Backoff;
use crate::session::Session;

/// A stalled stream looks like a quiet program, so after this long the log's last line is fetched to compare.
const MIN_PROBE_INTERVAL: Duration = Duration::from_secs(10);
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(60);
/// How long a stream is still read after it is known to have ended or stalled.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);
/// How long a finished container's log is retried.
const FINISHED_LOG_TIMEOUT: Duration = Duration::from_secs(20);
const ROTATED: &str = "the log was rotated or replaced before all of it had been read";

pub enum LogEvent {
    /// A followed stream is open.
    Following,
    Lines(Vec<Entry>),
    /// Lines may be missing here.
    Gap(String),
    /// The node no longer has the log.
    Removed(String),
    /// The reader has given up after errors.
    Lost(String),
    Forbidden(String),
}

/// Returns the reader, which the caller must poll, and its events. Closing `state` signals that the pod is gone.
pub fn open(
    session: &Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
) -> (impl Future<Output = ()> + use<>, mpsc::Receiver<LogEvent>) {
    resume(session, source, range, state, Cursor::default())
}

/// Like [`open`], but continues from `cursor`.
pub fn resume(
    session: &Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
    cursor: Cursor,
) -> (impl Future<Output = ()> + use<>, mpsc::Receiver<LogEvent>) {
    let (sender, receiver) = mpsc::channel(1);
    let reader = Reader { session: session.clone(), source, range, state, sender, cursor, last_stream: None };
    (reader.run(), receiver)
}

/// Updates a reader's container state, and wakes it only on a change.
pub fn update_state(reader: &watch::Sender<LogState>, now: LogState) {
    reader.send_if_modified(|known| std::mem::replace(known, now) != now);
}

struct Reader {
    session: Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
    sender: mpsc::Sender<LogEvent>,
    cursor: Cursor,
    /// The last followed stream. The node keeps the file open for it, so it can be read after the log is removed.
    last_stream: Option<Stream>,
}

struct Stream {
    response: Response,
    is_open: bool,
    decoder: Decoder,
    reading: ResumedRead,
}

/// How one request ended.
#[derive(PartialEq, Eq)]
enum End {
    /// The node closed the stream.
    Complete,
    /// The reader stopped, and there may be more.
    Abandoned,
    /// Nothing was emitted, because this log does not contain the last line read.
    OtherLog,
}

impl Reader {
    async fn run(mut self) {
        let (mut run, mut finished) = (self.state.borrow().run, None);
        let (mut failing_since, mut backoff, mut was_complete) = (None, Backoff::for_requests(), false);
        loop {
            let is_gone = self.state.has_changed().is_err() && self.range.follows;
            let now = *self.state.borrow_and_update();
            let is_last = now.is_final || is_gone || !self.range.follows;
            let result = match now.run {
                Some(_) if finished != now.run => self.catch_up(&mut run, finished, now, is_last).await,
                _ => Ok(End::Complete),
            };
            let mut pause = now.is_running.then_some(RECONNECT_DELAY);
            match result {
                Ok(end) => {
                    (failing_since, was_complete) = (None, end == End::Complete);
                    backoff.reset();
                    if !now.is_running {
                        finished = now.run;
                        self.cursor.end_run();
                    }
                    if is_last {
                        return;
                    }
                    pause = pause.filter(|_| was_complete).or((!was_complete).then_some(Duration::ZERO));
                }
                Err(error) if error.code() == Some(403) && !self.session.client.retry.is_warming_up() => {
                    return self.send(LogEvent::Forbidden(error.to_string())).await;
                }
                // A stream that the node closed had everything that the container wrote before it was removed.
                Err(error) if was_complete && (is_last || error.code() == Some(404)) && is_removed(&error) => return,
                Err(error) => {
                    self.session.client.retry.observe(&error);
                    let (delay, failures) = (backoff.delay_after(&error), backoff.failures());
                    let has_timed_out = failing_since.get_or_insert_with(Instant::now).elapsed() > FINISHED_LOG_TIMEOUT;
                    let gives_up = has_timed_out || is_removed(&error) || !self.range.follows && failures == 3;
                    if is_last && gives_up || error.code() == Some(404) {
                        return self.send(last_event(&error)).await;
                    }
                    if failures == 5 {
                        let pod = &self.source.pod;
                        let note = format!("the log of pod/{pod} cannot be read, so Landfall retries: {error}");
                        self.session.events.note(note);
                    }
                    was_complete &= is_removed(&error);
                    sleep(delay).await;
                    continue;
                }
            }
            let _ = tokio::time::timeout(pause.unwrap_or(Duration::MAX), self.state.changed()).await;
        }
    }

    /// Reads the rest of the previous run if the container has restarted, and then the current run.
    async fn catch_up(
        &mut self,
        run: &mut Option<u32>,
        finished: Option<u32>,
        now: LogState,
        is_last: bool,
    ) -> Result<End, Error> {
        let base = LogRange { follows: false, tail: None, ..self.range };
        if let Some(lines) = self.range.tail {
            // Read the tail first: a followed stream that breaks before its first line leaves no position to resume
            // from.
            self.read(LogRange { tail: Some(lines.max(1)), ..base }, true).await?;
            self.range.tail = None;
            if is_last {
                return Ok(End::Complete);
            }
        }
        let previous = now.run.and_then(|run| run.checked_sub(1));
        if *run != now.run && previous > finished {
            if previous > Some(run.map_or(0, |run| run + 1)) {
                self.send(LogEvent::Gap("the container restarted too often for each run to be read".to_owned())).await;
            }
            self.finish_previous_run().await?;
        }
        let range = LogRange { follows: now.is_running && !is_last, ..base };
        let (last_stream, position) = (self.last_stream.take().filter(|_| *run == now.run), self.cursor.since());
        *run = now.run;
        match (self.read(range, false).await, last_stream) {
            // The node can know of a restart before the API does.
            (Ok(End::OtherLog), _) => {
                self.finish_previous_run().await?;
                self.read(range, true).await
            }
            (Err(error), Some(mut last_stream))
                if is_removed(&error) && (!range.follows || error.code() == Some(404)) =>
            {
                self.consume(&mut last_stream, Some(REQUEST_TIMEOUT), true).await.or(Err(error))
            }
            (Err(error), last_stream) => {
                self.last_stream = last_stream.filter(|_| self.cursor.since() == position);
                Err(error)
            }
            (end, _) => end,
        }
    }

    async fn finish_previous_run(&mut self) -> Result<(), Error> {
        let range = LogRange { is_previous: true, since: self.range.since, ..LogRange::default() };
        let anchor = self.cursor.since();
        let may_have_unread_lines = match self.last_line(range).await {
            Err(error) if !is_removed(&error) => return Err(error),
            last => last.is_ok_and(|last| last.is_some_and(|last| Some(last.time) >= anchor)),
        };
        if may_have_unread_lines {
            self.read(range, true).await?;
            self.cursor.end_run();
        }
        Ok(())
    }

    async fn read(&mut self, range: LogRange, crosses_gaps: bool) -> Result<End, Error> {
        let request = self.source.log(LogRange { since: self.cursor.since().or(range.since), ..range });
        let response = self.session.api.open(&request, REQUEST_TIMEOUT).await?;
        if range.follows {
            self.send(LogEvent::Following).await;
        }
        let mut stream = Stream { response, is_open: true, decoder: Decoder::default(), reading: self.cursor.reread() };
        let end = self.consume(&mut stream, (!range.follows).then_some(REQUEST_TIMEOUT * 4), crosses_gaps).await?;
        self.last_stream = (range.follows && end != End::OtherLog).then_some(stream);
        Ok(end)
    }

    /// Reads a stream to its end with this idle timeout, or follows it if there is none.
    async fn consume(
        &mut self,
        stream: &mut Stream,
        timeout: Option<Duration>,
        crosses_gaps: bool,
    ) -> Result<End, Error> {
        loop {
            let chunk = match timeout {
                _ if !stream.is_open => None,
                Some(timeout) => self.session.api.read(&mut stream.response, timeout).await?,
                None => match self.read_followed(&mut stream.response).await? {
                    Some(chunk) => chunk,
                    None => return Ok(End::Abandoned),
                },
            };
            stream.is_open = chunk.is_some();
            let entries = match chunk {
                Some(chunk) => stream.decoder.push(&chunk),
                // An unterminated line may still be completed, until the run is known to be over.
                None => {
                    Vec::from_iter(stream.decoder.rest().map_err(Error::Unreachable)?.filter(|_| timeout.is_some()))
                }
            };
            let mut new_entries = Vec::new();
            for entry in entries {
                match stream.reading.next(entry.time) {
                    LineStatus::Known => continue,
                    LineStatus::AfterGap if !crosses_gaps => return Ok(End::OtherLog),
                    LineStatus::AfterGap => self.send(LogEvent::Gap(ROTATED.to_owned())).await,
                    LineStatus::Next => {}
                }
                self.cursor.advance(entry.time);
                if self.range.tail != Some(0) && Some(entry.time) >= self.range.since {
                    new_entries.push(entry);
                }
            }
            if !new_entries.is_empty() {
                self.send(LogEvent::Lines(new_entries)).await;
            }
            if !stream.is_open {
                return Ok(End::Complete);
            }
        }
    }

    /// The next read from a followed stream, or `None` if the stream has stalled or its run is over.
    async fn read_followed(&mut self, response: &mut Response) -> Result<Option<Option<bytes::Bytes>>, Error> {
        let (session, mut state) = (self.session.clone(), self.state.clone());
        let run = state.borrow().run;
        if matches!(*state.borrow(), LogState { is_running: true, is_final: true, .. }) {
            return Ok(None);
        }
        let is_stale = async {
            tokio::select! {
                _ = state.wait_for(|now| !now.is_running || now.is_final || now.run != run) => {}
                () = self.falls_behind() => {}
            }
            sleep(DRAIN_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            chunk = session.api.read(response, Duration::MAX) => chunk.map(Some),
            () = is_stale => Ok(None),
        }
    }

    /// Returns when the log has a line that has not been read.
    async fn falls_behind(&mut self) {
        let mut pause = MIN_PROBE_INTERVAL;
        loop {
            sleep(pause).await;
            match self.last_line(LogRange { since: self.range.since, ..LogRange::default() }).await {
                Ok(Some(last)) if self.cursor.is_behind(last.time) => return,
                Ok(_) => pause = MAX_PROBE_INTERVAL.min(pause * 2),
                Err(_) => pause = MIN_PROBE_INTERVAL,
            }
        }
    }

    async fn last_line(&mut self, range: LogRange) -> Result<Option<Entry>, Error> {
        let reply =
            self.session.api.call(&self.source.log(LogRange { tail: Some(1), ..range }), REQUEST_TIMEOUT).await?;
        let mut decoder = Decoder::default();
        let last = decoder.push(&reply.body).pop();
        Ok(decoder.rest().ok().flatten().or(last))
    }

    async fn send(&mut self, event: LogEvent) {
        // The receiver is only dropped together with the reader.
        let _ = self.sender.send(event).await;
    }
}

/// Whether the pod, or the container's log, is no longer there.
fn is_removed(error: &Error) -> bool {
    matches!(error.code(), Some(400 | 404)) || error.to_string().starts_with("unable to retrieve container logs")
}

/// What to report when the reader gives up.
fn last_event(error: &Error) -> LogEvent {
    let why = format!("the log cannot be read: {error}");
    // A file that is being rotated is missing too, but not through all the retries.
    let is_missing = error.to_string().contains("no such file or directory");
    if is_removed(error) || is_missing { LogEvent::Removed(why) } else { LogEvent::Lost(why) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_file_that_stays_missing_is_retried_and_then_counts_as_removed() {
        for (text, is_final, is_gone) in [
            ("unable to retrieve container logs for containerd://1", true, true),
            ("failed to try resolving symlinks in path \"/var/log/pods/a\": no such file or directory", false, true),
            ("connection reset", false, false),
        ] {
            let error = Error::Unreachable(text.to_owned());
            assert_eq!((is_removed(&error), matches!(last_event(&error), LogEvent::Removed(_))), (is_final, is_gone));
        }
    }
}
