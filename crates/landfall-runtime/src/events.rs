//! Sending an operation's events to its caller, with Secret values masked.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use landfall_core::serialized::timestamp;
use landfall_core::status::{Cause, Outlook};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::api::Api;
use crate::event::Event;
use crate::masking::Masker;

/// How many bytes of logs and output may be queued for the caller.
const BACKLOG: u32 = 1 << 20;
/// The approximate size of an event without its text.
const OVERHEAD: u32 = 1 << 10;
const MAX_WARNINGS: usize = 100;

/// The permit is the event's share of the backlog.
pub(crate) type Queued = (Event, Option<OwnedSemaphorePermit>);

pub struct Events {
    pub masker: Masker,
    api: Arc<Api>,
    sender: UnboundedSender<Queued>,
    answers: tokio::sync::Mutex<UnboundedReceiver<bool>>,
    backlog: Arc<Semaphore>,
    noted: Mutex<HashSet<String>>,
    warnings: Mutex<Vec<String>>,
}

impl Events {
    pub(crate) fn new(api: Arc<Api>, sender: UnboundedSender<Queued>, answers: UnboundedReceiver<bool>) -> Self {
        let backlog = Arc::new(Semaphore::new(BACKLOG as usize));
        Self {
            masker: Masker::default(),
            api,
            sender,
            answers: answers.into(),
            backlog,
            noted: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    pub fn emit(&self, event: Event) {
        self.send(event, None);
    }

    /// Emits logs or output with backpressure.
    pub async fn emit_paced(&self, event: Event, bytes: usize) {
        let share = u32::try_from(bytes).unwrap_or(BACKLOG).saturating_add(OVERHEAD).min(BACKLOG);
        self.send(event, self.backlog.clone().acquire_many_owned(share).await.ok());
    }

    /// Emits a note, unless the same one has been emitted before.
    pub fn note(&self, message: String) {
        if self.noted.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone()) {
            self.announce(message);
        }
    }

    /// Emits a note that the verdict repeats.
    pub fn warn(&self, message: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&message) {
            warnings.push(message.clone());
        }
        drop(warnings);
        self.note(message);
    }

    /// Emits a note, even if it is a repeat.
    pub fn announce(&self, message: String) {
        self.emit(Event::Note { message });
    }

    pub fn announce_rollback(&self, revision: Option<u32>, causes: Vec<Cause>) {
        self.emit(Event::Rollback { revision, causes });
    }

    /// Waits for the caller's yes or no.
    pub async fn ask(&self) -> bool {
        self.emit(Event::Question {});
        self.answers.lock().await.recv().await == Some(true)
    }

    fn send(&self, mut event: Event, share: Option<OwnedSemaphorePermit>) {
        if let Event::Verdict(verdict) = &mut event {
            verdict.warnings = std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        }
        self.masker.mask_event(&mut event);
        // The caller counts down by its own clock.
        for cause in event.causes_mut() {
            if let Outlook::Timed { until, .. } = &mut cause.patience {
                *until = self.api.clock.to_local(timestamp(*until)).into();
            }
        }
        // Dropping the receiver also stops the operation.
        let _ = self.sender.send((event, share));
    }
}
