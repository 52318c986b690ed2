//! One DaemonJob, for as long as it exists.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::check::Resource;
use landfall_core::fault::InvalidValue;
use landfall_core::nodes::{DaemonJob, Due, Trouble, status_with_trouble};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{Guard, Occasion};
use tokio::sync::watch;

use super::writing::Condition;
use crate::api::{Error, Request};
use crate::removal;
use crate::session::{Masker, SecretRefs, Session, Stop};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Served {
    pub(super) session: Arc<Session>,
    pub(super) resource: Resource,
    /// The specification that is being served, and the status that was last written.
    pub(super) object: Object,
    /// The nodes that have their result, with the Jobs that are still in memory.
    pub(super) ended: Vec<(String, ObjectRef)>,
    /// The Secrets that the run's pods use, and their values.
    pub(super) secrets: SecretRefs,
    pub(super) masker: Masker,
    latest: watch::Receiver<Arc<Object>>,
}

/// Why serving starts over.
pub(super) enum Setback {
    Invalid(InvalidValue),
    /// Someone else has written the object, or deleted it.
    Stale(String),
    Stalled(String),
}

impl From<InvalidValue> for Setback {
    fn from(error: InvalidValue) -> Self {
        Self::Invalid(error)
    }
}

impl From<Stop> for Setback {
    fn from(stop: Stop) -> Self {
        Self::Stalled(stop.to_string())
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Stalled(error.to_string())
    }
}

impl Served {
    pub(super) fn new(session: &Arc<Session>, resource: &Resource, latest: watch::Receiver<Arc<Object>>) -> Self {
        let object = (**latest.borrow()).clone();
        let (ended, secrets, masker) = Default::default();
        Self { session: session.clone(), resource: resource.clone(), object, ended, secrets, masker, latest }
    }

    /// It ends when the DaemonJob is found to be gone.
    pub(super) async fn serve(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let setback = match self.reconcile().await {
                Err(Setback::Invalid(error)) => self.await_correction(&error).await.err(),
                other => other.err(),
            };
            match setback {
                None | Some(Setback::Invalid(_)) => pause = FIRST_PAUSE,
                Some(Setback::Stale(_)) if pause == FIRST_PAUSE => pause *= 2,
                Some(Setback::Stale(why) | Setback::Stalled(why)) => {
                    // If even this cannot be written, the log is all that tells.
                    if self.say(Trouble::Stalled, &why).await.is_err() {
                        self.log(&format!("it cannot be served, and is tried again: {why}"));
                    }
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
            // The watch may not have brought this task's own last write yet.
            match self.session.find(Request::object(&self.resource, self.object.namespace(), self.object.name())).await
            {
                Ok(Some(object)) if object.uid() == self.object.uid() && !object.is_terminating() => {
                    self.object = object
                }
                Ok(_) => return,
                Err(error) => self.log(&format!("it cannot be read: {error}")),
            }
        }
    }

    /// The object, once it has a specification that is later than the one being served.
    pub(super) async fn next_generation(&mut self) -> Arc<Object> {
        let served = self.object.at("metadata.generation").int();
        let next = self
            .latest
            .wait_for(|latest| latest.at("metadata.generation").int() > served)
            .await
            .map(|latest| latest.clone());
        match next {
            Ok(object) => object,
            Err(_) => std::future::pending().await,
        }
    }

    async fn reconcile(&mut self) -> Result<(), Setback> {
        match DaemonJob(&self.object).due(self.session.api.clock.now())? {
            Due::Begin(run) => self.run(&run, None).await,
            Due::Resume(run, recorded) => self.run(&run, Some(recorded)).await,
            Due::Rest => self.rest().await,
        }
    }

    async fn rest(&mut self) -> Result<(), Setback> {
        self.masker = Masker::default();
        if let Some(status) = DaemonJob(&self.object).status_at_rest() {
            self.write_status(status, Condition::Unchanged).await?;
        }
        let (session, expiry) = (self.session.clone(), DaemonJob(&self.object).expiry());
        if expiry.is_some_and(|expiry| expiry <= session.api.clock.now()) {
            // The deletion ends this task, perhaps before its answer.
            self.log("its time to live has passed, so it is deleted");
            let guard = Guard { deletes_data: true, ..Guard::new(Occasion::Prune) };
            let (doomed, _) =
                removal::sift(&session, guard, vec![(self.object.clone(), self.resource.clone())]).await?;
            removal::delete_all(&session, &doomed, false).await.into_iter().collect::<Result<Vec<_>, _>>()?;
            self.next_generation().await;
        }
        tokio::select! {
            _ = self.next_generation() => Ok(()),
            () = session.api.clock.sleep_until(expiry) => Ok(()),
        }
    }

    async fn await_correction(&mut self, error: &InvalidValue) -> Result<(), Setback> {
        self.say(Trouble::Invalid, &error.to_string()).await?;
        self.next_generation().await;
        Ok(())
    }

    async fn say(&mut self, trouble: Trouble, why: &str) -> Result<(), Setback> {
        let status = status_with_trouble(DaemonJob(&self.object), trouble, why, self.session.api.clock.now());
        self.write_status(status, Condition::Unchanged).await
    }
}
