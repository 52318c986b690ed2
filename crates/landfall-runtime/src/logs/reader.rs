//! Reading one container's log, each line once, through restarts, rotations and lost connections.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::logs::{Cursor, Decoder, Entry, LogState, Novelty, Rereading};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::request::{ContainerRef, LogRange};
use crate::api::{Answer, Error, REQUEST_TIMEOUT};
use crate::retry::Backoff;
use crate::session::Session;

/// A stream that has gone silent looks like a quiet program, so after this long the log's last line is asked for.
const FIRST_PROBE: Duration = Duration::from_secs(10);
const LONGEST_PROBE: Duration = Duration::from_secs(60);
/// How long a stream is still listened to once it is known to be over, or behind.
const LAST_WORDS: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_secs(1);
/// How long a log that will get no longer is tried for.
const LAST_TRIES: Duration = Duration::from_secs(20);
const ROTATED: &str = "the log was rotated or replaced before all of it had been read";

/// What a reader finds.
pub enum LogEvent {
    Lines(Vec<Entry>),
    /// Lines may be missing here, for this reason.
    Gap(String),
    /// The node no longer has the log, as these words say.
    Removed(String),
    /// The reader has given up, for this reason.
    Lost(String),
    /// The reader has stopped for lack of a right.
    Forbidden(String),
}

/// The work of reading a log, and what it finds. The end of `state` says that the pod is gone.
pub fn open(
    session: &Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
) -> (impl Future<Output = ()> + use<>, mpsc::Receiver<LogEvent>) {
    resume(session, source, range, state, Cursor::default())
}

/// As [`open`], for a log that has been read as far as `cursor`.
pub fn resume(
    session: &Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
    cursor: Cursor,
) -> (impl Future<Output = ()> + use<>, mpsc::Receiver<LogEvent>) {
    let (finds, found) = mpsc::channel(1);
    let reader = Reader { session: session.clone(), source, range, state, finds, cursor, spare: None };
    (reader.run(), found)
}

/// Tells a reader how its container stands now.
pub fn inform(reader: &watch::Sender<LogState>, now: LogState) {
    reader.send_if_modified(|known| std::mem::replace(known, now) != now);
}

struct Reader {
    session: Arc<Session>,
    source: ContainerRef,
    range: LogRange,
    state: watch::Receiver<LogState>,
    finds: mpsc::Sender<LogEvent>,
    cursor: Cursor,
    /// The stream that was followed last. The node holds the file open for it, so it outlasts the log's removal.
    spare: Option<Stream>,
}

struct Stream {
    answer: Answer,
    is_open: bool,
    decoder: Decoder,
    reading: Rereading,
}

/// How one request ended.
#[derive(PartialEq, Eq)]
enum End {
    /// The node ended it.
    Whole,
    /// It was given up, and there may be more.
    Left,
    /// It stopped before the first new line, since the line that was read last is not in this log.
    Elsewhere,
}

impl Reader {
    async fn run(mut self) {
        let (mut run, mut finished) = (self.state.borrow().run, None);
        let (mut failing_since, mut backoff, mut was_whole) = (None, Backoff::for_requests(), false);
        loop {
            let is_gone = self.state.has_changed().is_err() && self.range.follows;
            let now = *self.state.borrow_and_update();
            let is_last = now.is_final || is_gone || !self.range.follows;
            let result = match now.run {
                Some(_) if finished != now.run => self.catch_up(&mut run, finished, now, is_last).await,
                _ => Ok(End::Whole),
            };
            let mut pause = now.is_running.then_some(PAUSE);
            match result {
                Ok(end) => {
                    (failing_since, was_whole) = (None, end == End::Whole);
                    backoff.reset();
                    if !now.is_running {
                        finished = now.run;
                        self.cursor.end_run();
                    }
                    if is_last {
                        return;
                    }
                    pause = pause.filter(|_| was_whole).or((!was_whole).then_some(Duration::ZERO));
                }
                Err(error) if error.code() == Some(403) && !self.session.client.retry.is_warming_up() => {
                    return self.tell(LogEvent::Forbidden(error.to_string())).await;
                }
                // A stream that the node ended had all that a container wrote before it was removed.
                Err(error) if was_whole && (is_last || error.code() == Some(404)) && is_removed(&error) => return,
                Err(error) => {
                    self.session.client.retry.observe(&error);
                    let (delay, failures) = (backoff.delay_after(&error), backoff.failures());
                    let has_tried = failing_since.get_or_insert_with(Instant::now).elapsed() > LAST_TRIES;
                    let is_hopeless = has_tried || is_removed(&error) || !self.range.follows && failures == 3;
                    if is_last && is_hopeless || error.code() == Some(404) {
                        let find = if is_removed(&error) { LogEvent::Removed } else { LogEvent::Lost };
                        return self.tell(find(format!("the log cannot be read: {error}"))).await;
                    }
                    if failures == 5 {
                        let pod = &self.source.pod;
                        self.session
                            .events
                            .note(format!("the log of pod/{pod} cannot be read, so Landfall keeps trying: {error}"));
                    }
                    was_whole &= is_removed(&error);
                    sleep(delay).await;
                    continue;
                }
            }
            let _ = tokio::time::timeout(pause.unwrap_or(Duration::MAX), self.state.changed()).await;
        }
    }

    /// Reads what is left of the run before, if there has been a restart, and then the present run.
    async fn catch_up(
        &mut self,
        run: &mut Option<u32>,
        finished: Option<u32>,
        now: LogState,
        is_last: bool,
    ) -> Result<End, Error> {
        let base = LogRange { follows: false, tail: None, ..self.range };
        if let Some(lines) = self.range.tail {
            // A stream that is lost before its first line would leave no place to go on from.
            self.read(LogRange { tail: Some(lines.max(1)), ..base }, true).await?;
            self.range.tail = None;
            if is_last {
                return Ok(End::Whole);
            }
        }
        let previous = now.run.and_then(|run| run.checked_sub(1));
        if *run != now.run && previous > finished {
            if previous > Some(run.map_or(0, |run| run + 1)) {
                self.tell(LogEvent::Gap("the container restarted too often for each run to be read".to_owned())).await;
            }
            self.finish_previous_run().await?;
        }
        let range = LogRange { follows: now.is_running && !is_last, ..base };
        let spare = self.spare.take().filter(|_| *run == now.run && !range.follows);
        *run = now.run;
        match (self.read(range, false).await, spare) {
            // The node can know of a restart before the API does.
            (Ok(End::Elsewhere), _) => {
                self.finish_previous_run().await?;
                self.read(range, true).await
            }
            (Err(error), Some(mut spare)) if is_removed(&error) => {
                self.take_in(&mut spare, Some(REQUEST_TIMEOUT), true).await.or(Err(error))
            }
            (end, _) => end,
        }
    }

    async fn finish_previous_run(&mut self) -> Result<(), Error> {
        let range = LogRange { is_previous: true, since: self.range.since, ..LogRange::default() };
        let anchor = self.cursor.since();
        let is_theirs = match self.last_line(range).await {
            Err(error) if !is_removed(&error) => return Err(error),
            last => last.is_ok_and(|last| last.is_some_and(|last| Some(last.time) >= anchor)),
        };
        if is_theirs {
            self.read(range, true).await?;
            self.cursor.end_run();
        }
        Ok(())
    }

    async fn read(&mut self, range: LogRange, crosses_gaps: bool) -> Result<End, Error> {
        let request = self.source.log(LogRange { since: self.cursor.since().or(range.since), ..range });
        let answer = self.session.api.open(&request, REQUEST_TIMEOUT).await?;
        let mut stream = Stream { answer, is_open: true, decoder: Decoder::default(), reading: self.cursor.reread() };
        let end = self.take_in(&mut stream, (!range.follows).then_some(REQUEST_TIMEOUT * 4), crosses_gaps).await?;
        self.spare = (range.follows && end != End::Elsewhere).then_some(stream);
        Ok(end)
    }

    /// Reads a stream to its end with this much patience for silence, or else follows it.
    async fn take_in(
        &mut self,
        stream: &mut Stream,
        timeout: Option<Duration>,
        crosses_gaps: bool,
    ) -> Result<End, Error> {
        loop {
            let piece = match timeout {
                _ if !stream.is_open => None,
                Some(timeout) => self.session.api.read(&mut stream.answer, timeout).await?,
                None => match self.listen(&mut stream.answer).await? {
                    Some(piece) => piece,
                    None => return Ok(End::Left),
                },
            };
            stream.is_open = piece.is_some();
            let entries = match piece {
                Some(piece) => stream.decoder.push(&piece),
                // A line without its end may yet get one, until the run is known to be over.
                None => {
                    Vec::from_iter(stream.decoder.rest().map_err(Error::Unreachable)?.filter(|_| timeout.is_some()))
                }
            };
            let mut news = Vec::new();
            for entry in entries {
                match stream.reading.next(entry.time) {
                    Novelty::Known => continue,
                    Novelty::AfterGap if !crosses_gaps => return Ok(End::Elsewhere),
                    Novelty::AfterGap => self.tell(LogEvent::Gap(ROTATED.to_owned())).await,
                    Novelty::Next => {}
                }
                self.cursor.advance(entry.time);
                if self.range.tail != Some(0) && Some(entry.time) >= self.range.since {
                    news.push(entry);
                }
            }
            if !news.is_empty() {
                self.tell(LogEvent::Lines(news)).await;
            }
            if !stream.is_open {
                return Ok(End::Whole);
            }
        }
    }

    /// The next piece of a stream that is followed; nothing, if the stream is no longer worth listening to.
    async fn listen(&mut self, answer: &mut Answer) -> Result<Option<Option<bytes::Bytes>>, Error> {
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
            sleep(LAST_WORDS).await;
        };
        tokio::select! {
            biased;
            piece = session.api.read(answer, Duration::MAX) => piece.map(Some),
            () = is_stale => Ok(None),
        }
    }

    /// Returns when the log has a line that has not been read.
    async fn falls_behind(&mut self) {
        let mut pause = FIRST_PROBE;
        loop {
            sleep(pause).await;
            match self.last_line(LogRange { since: self.range.since, ..LogRange::default() }).await {
                Ok(Some(last)) if self.cursor.is_behind(last.time) => return,
                Ok(_) => pause = LONGEST_PROBE.min(pause * 2),
                Err(_) => pause = FIRST_PROBE,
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

    async fn tell(&mut self, find: LogEvent) {
        // The receiver goes only together with this work.
        let _ = self.finds.send(find).await;
    }
}

/// Whether the pod, or the container's log, is no longer there.
fn is_removed(error: &Error) -> bool {
    matches!(error.code(), Some(400 | 404)) || error.to_string().starts_with("unable to retrieve container logs")
}
