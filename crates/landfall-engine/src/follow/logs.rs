//! Reading the last lines of the logs that causes point to.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::check::Refusal;
use landfall_core::duration;
use landfall_core::follow::Excerpt;
use landfall_core::judge::LogSource;
use landfall_core::logs::{Decoder, Entry};
use landfall_core::rules::root_exception;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::api::{Error, Request};
use crate::logs::request::{Extent, Origin};
use crate::session::{CONCURRENCY, SILENCE, Session};

pub(super) const FORBIDDEN: &str = "reading logs is forbidden, so Landfall goes on without them";
/// Spark writes some dozens of lines while it shuts down, after a trace of some hundreds.
const SEARCHED_LINES: usize = 2000;
const LONGEST_LINE: usize = 4096;
const FIRST_SILENCE: Duration = Duration::from_secs(3);
const RETRIES: u32 = 4;

type Lines = VecDeque<(Timestamp, String)>;
type RunKey = (String, String, String, u32, bool);

pub(super) struct LogReader {
    session: Arc<Session>,
    lines: usize,
    /// For each run that has been asked for, whether that is still worth anything.
    requested: HashMap<RunKey, bool>,
    under_way: HashSet<RunKey>,
    reads: JoinSet<(LogSource, Result<Excerpt, Error>)>,
    permits: Arc<Semaphore>,
}

impl LogReader {
    pub(super) fn new(session: &Arc<Session>, lines: usize) -> Self {
        let permits = Arc::new(Semaphore::new(CONCURRENCY));
        Self {
            session: session.clone(),
            lines,
            requested: HashMap::new(),
            under_way: HashSet::new(),
            reads: JoinSet::new(),
            permits,
        }
    }

    /// Reads a log now if it may not be there later. A running container's can wait for the verdict.
    pub(super) fn request_if_perishable(&mut self, source: &LogSource) {
        if (source.ended.is_some() || source.is_vanishing) && !self.requested.contains_key(&key(source)) {
            self.request(source);
        }
    }

    pub(super) fn request_unless_read(&mut self, source: &LogSource) {
        if self.requested.get(&key(source)) != Some(&true) {
            self.request(source);
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.reads.is_empty()
    }

    pub(super) fn is_reading(&self, source: &LogSource) -> bool {
        self.under_way.contains(&key(source))
    }

    pub(super) fn forget_all_but<'a>(&mut self, sources: impl Iterator<Item = &'a LogSource>) {
        let wanted: HashSet<RunKey> = sources.map(key).collect();
        self.requested.retain(|key, _| wanted.contains(key));
    }

    /// The next log that has been read. It never returns while none is being read.
    pub(super) async fn next(&mut self) -> (LogSource, Excerpt) {
        let Some(Ok((source, result))) = self.reads.join_next().await else { return std::future::pending().await };
        self.under_way.remove(&key(&source));
        match &result {
            Err(error) if error.refusal().is_some_and(|refusal| refusal.is_missing_right()) => {
                self.session.note(FORBIDDEN.to_owned());
                self.lines = 0;
            }
            Ok(excerpt) if !excerpt.lines.is_empty() => {}
            _ => drop(self.requested.insert(key(&source), false)),
        }
        (source, result.unwrap_or_default())
    }

    fn request(&mut self, source: &LogSource) {
        if self.lines == 0 {
            return;
        }
        self.requested.insert(key(source), true);
        self.under_way.insert(key(source));
        let (session, permits, source, lines) =
            (self.session.clone(), self.permits.clone(), source.clone(), self.lines);
        self.reads.spawn(async move {
            let _permit = permits.acquire().await;
            let result = read_run(&session, &source, lines).await;
            (source, result)
        });
    }
}

fn key(source: &LogSource) -> RunKey {
    (source.namespace.clone(), source.pod.clone(), source.container.clone(), source.run, source.ended.is_some())
}

/// A container can restart between the status and the request, and its log is then the previous one.
async fn read_run(session: &Session, source: &LogSource, shown: usize) -> Result<Excerpt, Error> {
    let count = if source.is_searched { shown.max(SEARCHED_LINES) } else { shown };
    let is_of_the_run = |lines: &Lines| {
        let not_after = source.ended.map_or(Timestamp::MAX, |ended| duration::after(ended, Duration::from_secs(1)));
        lines.front().is_some_and(|(time, _)| *time < not_after)
    };
    let LogSource { namespace, pod, container, .. } = source.clone();
    let origin = Origin { namespace, pod, container, node: None };
    let mut lines = read(session, &origin, source.is_previous, count).await;
    if source.ended.is_some() && !source.is_previous && !lines.as_ref().is_ok_and(is_of_the_run) {
        lines = read(session, &origin, true, count).await.or(lines);
    }
    let mut lines: Vec<String> = lines?.into_iter().map(|(_, text)| text).collect();
    let exception =
        source.is_searched.then(|| root_exception(lines.iter().map(String::as_str))).flatten().map(str::to_owned);
    Ok(Excerpt { lines: lines.split_off(lines.len().saturating_sub(shown)), exception })
}

/// The end of a container's latest log; nothing, if that cannot be read.
pub(crate) async fn last_lines(session: &Session, origin: &Origin, count: usize) -> Vec<String> {
    read(session, origin, false, count).await.unwrap_or_default().into_iter().map(|(_, text)| text).collect()
}

/// It gives up after some attempts, since a verdict must not wait long for a node that is away.
async fn read(session: &Session, origin: &Origin, is_previous: bool, count: usize) -> Result<Lines, Error> {
    let extent = Extent { is_previous, tail: Some(u32::try_from(count).unwrap_or(u32::MAX)), ..Extent::default() };
    let (started, mut failures) = (Instant::now(), 0);
    loop {
        let patience = if started.elapsed() < FIRST_SILENCE { FIRST_SILENCE } else { SILENCE };
        match read_once(session, &origin.log(extent), count, patience).await {
            Err(error)
                if error.refusal().is_none_or(Refusal::is_transient)
                    && failures < RETRIES
                    && started.elapsed() < SILENCE =>
            {
                failures += 1;
                tokio::time::sleep(error.back_off(failures)).await;
            }
            read => return read,
        }
    }
}

async fn read_once(session: &Session, request: &Request, count: usize, patience: Duration) -> Result<Lines, Error> {
    let mut answer = session.api.open(request, patience).await?;
    let (mut decoder, mut lines, mut is_line_start) = (Decoder::default(), VecDeque::new(), true);
    let mut take = |entry: Entry| {
        if std::mem::replace(&mut is_line_start, entry.bytes.ends_with(b"\n"))
            && let Some(mut text) = entry.text()
        {
            if text.len() > LONGEST_LINE {
                text.replace_range(text.floor_char_boundary(LONGEST_LINE).., "…");
            }
            lines.push_back((entry.time, text));
            lines.drain(..lines.len().saturating_sub(count));
        }
    };
    while let Some(piece) = session.api.read(&mut answer, patience).await? {
        decoder.push(&piece).into_iter().for_each(&mut take);
    }
    decoder.rest().into_iter().flatten().for_each(take);
    Ok(lines)
}
