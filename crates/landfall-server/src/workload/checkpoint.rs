//! The read position in a workload's merged log, from which another replica can resume.

use std::collections::BTreeMap;

use landfall_core::logs::{Cursor, Entry};
use serde::{Deserialize, Serialize};

use super::{Observation, PodLog};

/// Above this many cursors, those of deleted pods are dropped.
const MAX_CURSORS: usize = 100;

/// Stored in the database as JSON, so the serialized names must not change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LogCheckpoint {
    #[serde(rename = "places")]
    cursors: BTreeMap<String, Cursor>,
    /// The key of the log that wrote last; empty once the loss of that log has been reported.
    #[serde(rename = "speaker")]
    last_log: Option<String>,
    is_mid_line: bool,
}

impl LogCheckpoint {
    pub(crate) fn cursor(&self, log: &PodLog) -> Cursor {
        self.cursors.get(&log.key).copied().unwrap_or_default()
    }

    /// Advances past these entries, and returns the bytes to append to the merged log.
    pub(crate) fn advance(&mut self, log: &PodLog, entries: Vec<Entry>) -> Vec<u8> {
        let mut text = match self.last_log.replace(log.key.clone()) {
            Some(before) if before != log.key => self.notice(&format!("pod {}, container {}", log.pod, log.container)),
            _ => Vec::new(),
        };
        let cursor = self.cursors.entry(log.key.clone()).or_default();
        for entry in entries {
            cursor.advance(entry.time);
            self.is_mid_line = !entry.bytes.ends_with(b"\n");
            text.extend(entry.bytes);
        }
        text
    }

    /// A line from Landfall itself, to append to the merged log.
    pub(crate) fn notice(&mut self, message: &str) -> Vec<u8> {
        let start = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        format!("{start}[landfall: {}]\n", message.replace('\n', " ")).into_bytes()
    }

    /// A notice if `first`, the first observation after a restart, shows that a pod was deleted with its log unread.
    pub(crate) fn loss_notice(&mut self, first: &Observation) -> Option<Vec<u8>> {
        let is_lost = match &self.last_log {
            Some(last_log) => !last_log.is_empty() && first.logs.iter().all(|log| log.key != *last_log),
            None => first.logs.is_empty() && (first.is_gone || first.exit_code.is_some()),
        };
        is_lost.then(|| {
            self.last_log = Some(String::new());
            self.notice("lines may be missing: the pod was deleted while no server was reading its log")
        })
    }

    /// Keeps the checkpoint small for a workload whose pods keep being replaced.
    pub(crate) fn prune(&mut self, present: &[PodLog]) {
        if self.cursors.len() > MAX_CURSORS {
            self.cursors.retain(|key, _| present.iter().any(|log| log.key == *key));
        }
    }
}
