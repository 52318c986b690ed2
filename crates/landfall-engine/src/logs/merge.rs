//! Showing existing logs, merged by timestamp.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use landfall_core::logs::{Entry, LogState};
use landfall_core::object::Object;
use landfall_core::wording::counted;
use landfall_runtime::logs::{ContainerRef, LineEmitter, LogEvent, LogRange, forbidden, reader};
use landfall_runtime::session::{Session, Stop};
use tokio::sync::mpsc::Receiver;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::LogOptions;

/// Each log holds a connection while it is merged, so more than this many are shown in batches.
const MAX_OPEN_LOGS: usize = 100;

struct Log {
    emitter: LineEmitter,
    found: Receiver<LogEvent>,
    lines: VecDeque<Entry>,
    is_terminating: bool,
    has_gap: bool,
}

pub(super) async fn show(session: &Arc<Session>, pods: &[Object], options: &LogOptions) -> Result<(), Stop> {
    let (is_previous, since) = (options.is_previous, options.start(session.now()));
    let range = LogRange { is_previous, follows: false, since, tail: options.tail };
    let mut logs = Vec::new();
    for pod in pods {
        let chosen: Vec<_> = LogState::all_in(pod).filter(|(name, _)| options.includes(name)).collect();
        let with_log = chosen.iter().filter(|(_, now)| now.run.is_some() && (now.has_previous || !is_previous));
        logs.extend(with_log.map(|(name, now)| (pod, *name, *now, chosen.len() > 1)));
    }
    let mut gaps = 0;
    for batch in logs.chunks(MAX_OPEN_LOGS) {
        let mut readers = JoinSet::new();
        let open = |(pod, name, state, has_siblings): &(&Object, &str, LogState, bool)| {
            let log = ContainerRef::new(pod, name);
            let (reader, found) = reader::open(session, log.clone(), range, watch::channel(*state).1);
            readers.spawn(reader);
            let emitter = LineEmitter::new(session, log, *has_siblings, Arc::new((logs.len() > 1).into()));
            Log { emitter, found, lines: VecDeque::new(), is_terminating: pod.is_terminating(), has_gap: false }
        };
        let mut merged: Vec<Log> = batch.iter().map(open).collect();
        merge(&mut merged).await?;
        gaps += merged.iter().filter(|log| log.has_gap).count();
    }
    if gaps == 0 {
        Ok(())
    } else {
        Err(Stop::Unknown(format!("{} could not be read completely", counted(gaps, "log"))))
    }
}

async fn merge(merged: &mut [Log]) -> Result<(), Stop> {
    let mut heads = BinaryHeap::new();
    for (index, log) in merged.iter_mut().enumerate() {
        heads.extend(log.peek().await?.map(|line| Reverse((line.time, index))));
    }
    while let Some(Reverse((_, index))) = heads.pop() {
        let log = &mut merged[index];
        if let Some(line) = log.lines.pop_front() {
            log.emitter.line(&line).await;
        }
        heads.extend(log.peek().await?.map(|line| Reverse((line.time, index))));
    }
    Ok(())
}

impl Log {
    async fn peek(&mut self) -> Result<Option<&Entry>, Stop> {
        while self.lines.is_empty() {
            match self.found.recv().await {
                Some(LogEvent::Following) => {}
                Some(LogEvent::Lines(lines)) => self.lines = lines.into(),
                // The log of a terminating pod may vanish at any moment, which is no error.
                Some(LogEvent::Removed(why)) if self.is_terminating => self.emitter.gap(why),
                Some(LogEvent::Gap(why) | LogEvent::Removed(why) | LogEvent::Lost(why)) => {
                    self.emitter.gap(why);
                    self.has_gap = true;
                }
                Some(LogEvent::Forbidden(why)) => return Err(forbidden(&why)),
                None => break,
            }
        }
        Ok(self.lines.front())
    }
}
