//! Reading the last lines of the logs that causes point to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::judge::LogSource;
use landfall_core::rules::root_exception;
use landfall_core::track::{Excerpt, Tracker};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::api::Error;
use crate::client::CONCURRENCY;
use crate::logs::{ContainerRef, tail};
use crate::session::Session;

pub(super) const FORBIDDEN: &str = "reading logs is forbidden, so Landfall goes on without them";
/// Spark logs dozens of shutdown lines after a stack trace of hundreds.
const SEARCHED_LINES: usize = 2000;

type RunKey = (String, String, String, u32, bool);

pub(super) struct CauseLogs {
    session: Arc<Session>,
    lines: usize,
    /// The container runs whose log has been requested. False if the read failed or was empty.
    requested: HashMap<RunKey, bool>,
    reads: JoinSet<(LogSource, Result<Excerpt, Error>)>,
    permits: Arc<Semaphore>,
}

impl CauseLogs {
    pub(super) fn new(session: &Arc<Session>, lines: usize) -> Self {
        let permits = Arc::new(Semaphore::new(CONCURRENCY));
        Self { session: session.clone(), lines, requested: HashMap::new(), reads: JoinSet::new(), permits }
    }

    /// Starts reading the causes' logs that may soon disappear. With `is_final`, starts all that are unread.
    pub(super) fn request(&mut self, tracker: &mut Tracker, is_final: bool) {
        for source in tracker.log_sources().filter(|_| self.lines > 0).cloned().collect::<Vec<_>>() {
            let is_due = match self.requested.get(&key(&source)) {
                None => is_final || source.ended.is_some() || source.is_about_to_be_deleted,
                Some(has_lines) => is_final && !has_lines,
            };
            if is_due {
                tracker.expect_log(&source);
                self.start(source);
            }
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.reads.is_empty()
    }

    pub(super) fn forget_all_but<'a>(&mut self, sources: impl Iterator<Item = &'a LogSource>) {
        let wanted: HashSet<RunKey> = sources.map(key).collect();
        self.requested.retain(|key, _| wanted.contains(key));
    }

    /// Never returns while no log is being read.
    pub(super) async fn next(&mut self) -> (LogSource, Excerpt) {
        let Some(Ok((source, result))) = self.reads.join_next().await else { return std::future::pending().await };
        match &result {
            Err(error) if error.refusal().is_some_and(|refusal| refusal.is_forbidden_by_rbac()) => {
                self.session.events.note(FORBIDDEN.to_owned());
                self.lines = 0;
            }
            Ok(excerpt) if !excerpt.lines.is_empty() => {}
            _ => drop(self.requested.insert(key(&source), false)),
        }
        (source, result.unwrap_or_default())
    }

    fn start(&mut self, source: LogSource) {
        self.requested.insert(key(&source), true);
        let (session, permits, lines) = (self.session.clone(), self.permits.clone(), self.lines);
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

/// If the container has restarted since its status was seen, the wanted log is the previous one.
async fn read_run(session: &Session, source: &LogSource, shown: usize) -> Result<Excerpt, Error> {
    let count = if source.is_searched { shown.max(SEARCHED_LINES) } else { shown };
    let is_from_run = |lines: &Vec<(Timestamp, String)>| {
        let not_after = source.ended.map_or(Timestamp::MAX, |ended| duration::after(ended, Duration::from_secs(1)));
        lines.first().is_some_and(|(time, _)| *time < not_after)
    };
    let LogSource { namespace, pod, container, .. } = source.clone();
    let container = ContainerRef { namespace, pod, container, node: None };
    let mut lines = tail(session, &container, source.is_previous, count).await;
    if source.ended.is_some() && !source.is_previous && !lines.as_ref().is_ok_and(is_from_run) {
        // After a second exit, the kubelet removes the first run's log. The second's is the next best.
        let previous = tail(session, &container, true, count).await;
        lines = if previous.as_ref().is_ok_and(|lines| !lines.is_empty()) { previous } else { lines.or(previous) };
    }
    let mut lines: Vec<String> = lines?.into_iter().map(|(_, text)| text).collect();
    let exception =
        source.is_searched.then(|| root_exception(lines.iter().map(String::as_str))).flatten().map(str::to_owned);
    Ok(Excerpt { lines: lines.split_off(lines.len().saturating_sub(shown)), exception })
}
