//! Joining a workload's logs into one text, which can be taken up again by another process.

use std::collections::BTreeMap;

use landfall_core::logs::{Cursor, Entry};
use serde::{Deserialize, Serialize};

use super::{Observation, PodLog};

/// Past this many, the places in logs that are gone are forgotten.
const MOST_PLACES: usize = 100;

/// How far each of a workload's logs has been taken down. It is stored in the server's database.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    places: BTreeMap<String, Cursor>,
    /// The key of the log that the text ends with; empty, once the loss of that log has been told.
    speaker: Option<String>,
    is_mid_line: bool,
}

impl Bookmark {
    /// Where to go on with a log.
    pub(crate) fn place(&self, log: &PodLog) -> Cursor {
        self.places.get(&log.key).copied().unwrap_or_default()
    }

    /// The text that these lines add.
    pub(crate) fn take(&mut self, log: &PodLog, entries: Vec<Entry>) -> Vec<u8> {
        let mut text = match self.speaker.replace(log.key.clone()) {
            Some(before) if before != log.key => self.remark(&format!("pod {}, container {}", log.pod, log.container)),
            _ => Vec::new(),
        };
        let place = self.places.entry(log.key.clone()).or_default();
        for entry in entries {
            place.advance(entry.time);
            self.is_mid_line = !entry.bytes.ends_with(b"\n");
            text.extend(entry.bytes);
        }
        text
    }

    /// A line of Landfall's own.
    pub(crate) fn remark(&mut self, words: &str) -> Vec<u8> {
        let start = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        format!("{start}[landfall: {}]\n", words.replace('\n', " ")).into_bytes()
    }

    /// A line on a pod that went while nobody was reading, if the first sighting since then shows that one has.
    pub(crate) fn remark_on_a_loss(&mut self, first: &Observation) -> Option<Vec<u8>> {
        let is_lost = match &self.speaker {
            Some(speaker) => !speaker.is_empty() && first.logs.iter().all(|log| log.key != *speaker),
            None => first.logs.is_empty() && (first.is_gone || first.exit_code.is_some()),
        };
        is_lost.then(|| {
            self.speaker = Some(String::new());
            self.remark("lines may be missing: the pod was deleted while no server was reading its log")
        })
    }

    /// Keeps the bookmark small, where pods keep being replaced.
    pub(crate) fn tidy(&mut self, present: &[PodLog]) {
        if self.places.len() > MOST_PLACES {
            self.places.retain(|key, _| present.iter().any(|log| log.key == *key));
        }
    }
}
