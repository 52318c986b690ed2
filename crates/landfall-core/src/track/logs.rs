//! Logs that have been fetched, kept because their pods may be deleted.

use std::collections::HashMap;

use crate::judge::LogSource;

/// The latest log of each container that a cause has pointed to.
#[derive(Debug, Default)]
pub(super) struct Logs {
    read: HashMap<Key, (LogSource, Excerpt)>,
    /// How many reads are under way.
    expected: HashMap<Key, u32>,
}

pub(super) type Key = (String, String, String);

#[derive(Debug, Default)]
pub struct Excerpt {
    /// The last lines of the log.
    pub lines: Vec<String>,
    /// The exception that ended the program, if the log was searched for one.
    pub exception: Option<String>,
}

impl Logs {
    pub(super) fn expect(&mut self, source: &LogSource) {
        *self.expected.entry(key(source)).or_default() += 1;
    }

    pub(super) fn is_expected(&self, source: &LogSource) -> bool {
        self.expected.contains_key(&key(source))
    }

    /// An empty log replaces nothing: the kubelet also returns one for a container that it has just removed.
    pub(super) fn record(&mut self, source: &LogSource, excerpt: Excerpt) {
        if let Some(reads @ 2..) = self.expected.remove(&key(source)) {
            self.expected.insert(key(source), reads - 1);
        }
        // A StatefulSet's new pod has its predecessor's name, and counts its runs from 0 again.
        let is_later = self
            .read
            .get(&key(source))
            .is_none_or(|(old, _)| old.run <= source.run || old.started.is_some() && old.started < source.started);
        if is_later && !excerpt.lines.is_empty() {
            self.read.insert(key(source), (source.clone(), excerpt));
        }
    }

    pub(super) fn exception(&self, source: &LogSource) -> Option<&str> {
        self.read.get(&key(source))?.1.exception.as_deref()
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.read.remove(key);
    }

    /// The run's log, or else that of the container's last run that could be read.
    pub(super) fn lines(&self, source: &LogSource) -> Vec<String> {
        self.read.get(&key(source)).map(|(_, excerpt)| excerpt.lines.clone()).unwrap_or_default()
    }
}

pub(super) fn key(source: &LogSource) -> Key {
    (source.namespace.clone(), source.pod.clone(), source.container.clone())
}
