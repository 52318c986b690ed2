//! The caller's handle on a running operation.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::{Stream, StreamExt};
use landfall_core::release::Outcome;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::api::Api;
use crate::event::{Event, Verdict};
use crate::events::{Events, Queued};
use crate::lock;
use crate::session::{Interrupter, Session};

/// A running operation: a stream of events that always ends with [`Event::Verdict`].
///
/// Dropping it stops the operation at once, without a verdict. [`Self::interrupter`] stops it with one.
#[derive(Debug)]
#[must_use = "dropping an operation stops it"]
pub struct Operation {
    events: UnboundedReceiver<Queued>,
    answers: UnboundedSender<bool>,
    interrupter: Interrupter,
    started: Instant,
    has_ended: bool,
    task: JoinSet<()>,
}

/// Starts `work` on the current Tokio runtime.
pub fn start<Work>(api: &Arc<Api>, work: impl FnOnce(Arc<Session>) -> Work) -> Operation
where
    Work: Future<Output = Verdict> + Send + 'static,
{
    let (session, mut operation) = open(api);
    let work = Box::pin(work(session.clone()));
    operation.task.spawn(async move {
        let verdict = work.await;
        lock::release(&session).await;
        session.events.emit(Event::Verdict(verdict));
    });
    operation
}

/// Like [`start`], for a caller that drives the session itself.
pub fn open(api: &Arc<Api>) -> (Arc<Session>, Operation) {
    let ((sender, events), (answers, answered)) = (unbounded_channel(), unbounded_channel());
    let session = Arc::new(Session::new(api.clone(), Events::new(api.clone(), sender, answered)));
    let (interrupter, started) = (session.interrupter.clone(), Instant::now());
    (session, Operation { events, answers, interrupter, started, has_ended: false, task: JoinSet::new() })
}

impl Operation {
    /// A handle that interrupts this operation.
    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// Answers an [`Event::Question`]. If a plan is declined, the operation is refused and changes nothing.
    pub fn answer(&self, consents: bool) {
        // An operation that has ended needs no answer.
        let _ = self.answers.send(consents);
    }

    /// The next event, or `None` after the verdict. It is cancel-safe.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.next().await
    }

    /// Waits for the verdict. It skips all other events, such as a plan or a history, and answers no to any question.
    pub async fn verdict(mut self) -> Verdict {
        while let Some(event) = self.next().await {
            match event {
                Event::Verdict(verdict) => return verdict,
                Event::Question {} => self.answer(false),
                _ => {}
            }
        }
        self.missing_verdict()
    }

    fn missing_verdict(&self) -> Verdict {
        let message = Some("the operation stopped without a verdict".to_owned());
        Verdict { message, ..Verdict::new(Outcome::Unknown, self.started.elapsed()) }
    }
}

impl Stream for Operation {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let event = ready!(self.events.poll_recv(context));
        let event = event.map_or_else(|| Event::Verdict(self.missing_verdict()), |(event, _)| event);
        self.has_ended = matches!(event, Event::Verdict(_));
        Poll::Ready(Some(event))
    }
}
