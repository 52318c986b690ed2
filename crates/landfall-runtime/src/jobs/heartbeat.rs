//! Renewing a short `activeDeadlineSeconds`, so that a Job is not left behind if Landfall is killed.
//!
//! That is needed until the command starts, or until it ends if it has a terminal.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::run::heartbeat::{Deadline, TIMEOUT};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::api::{Error, Request, Stopwatch};
use crate::retry::Backoff;
use crate::session::Session;

pub const HEARTBEAT_LAPSED: &str =
    "Landfall could not renew its Job's deadline in time, and the cluster has ended the Job";
const INTERVAL: Duration = Duration::from_secs(10);

/// The renewals end when the last clone is dropped.
#[derive(Clone)]
pub struct Heartbeat {
    /// The Job's age, or a little more.
    age: Stopwatch,
    state: watch::Receiver<State>,
    release: CancellationToken,
    _task: Arc<JoinSet<()>>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// The Job's age when the last timely renewal was sent.
    renewed: Duration,
    is_released: bool,
}

/// Whether the user may patch Jobs. The Job need not exist, because authorization comes before the lookup.
pub(super) async fn is_allowed(session: &Session, job: &Object) -> Result<bool, Error> {
    match session.client.find(Request::patch(&Resource::jobs(), job, &json!([])).dry_run()).await {
        Err(Error::Refused(..)) => Ok(false),
        result => result.map(|_| true),
    }
}

impl Heartbeat {
    /// Sets a deadline on `job` before it is created, and starts renewing it. `None` if its own is short enough.
    pub(super) fn start(session: &Arc<Session>, job: &mut Object) -> Option<Self> {
        let deadline = Deadline::arm(job)?;
        let (age, release) = (Stopwatch::start(), CancellationToken::new());
        let (sender, state) = watch::channel(State::default());
        let (session, job, released) = (session.clone(), Object::named(&job.reference()), release.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let renew = async {
                loop {
                    tokio::time::sleep(INTERVAL).await;
                    let sent = age.elapsed();
                    // The timeout keeps retries from sending a stale deadline.
                    if let Ok(true) =
                        tokio::time::timeout(INTERVAL, patch(&session, &job, deadline.renewal(sent))).await
                        && age.elapsed() < sender.borrow().renewed + TIMEOUT
                    {
                        sender.send_modify(|state| state.renewed = sent);
                    }
                }
            };
            released.run_until_cancelled(renew).await;
            let mut backoff = Backoff::for_requests();
            while !patch(&session, &job, deadline.release()).await {
                tokio::time::sleep(backoff.next_delay()).await;
            }
            sender.send_modify(|state| state.is_released = true);
        });
        Some(Self { age, state, release, _task: task.into() })
    }

    /// Stops the renewals, and waits until the Job has only the user's deadline, if any.
    pub async fn release(&self) {
        self.release.cancel();
        let _ = self.state.clone().wait_for(|state| state.is_released).await;
    }

    /// Whether the deadline may have passed, because of an outage or because this process was suspended.
    pub fn has_lapsed(&self) -> bool {
        let state = *self.state.borrow();
        !state.is_released && self.age.elapsed() + Duration::from_secs(1) >= state.renewed + TIMEOUT
    }
}

/// Returns whether the patch was applied or is no longer needed.
async fn patch(session: &Session, job: &Object, patch: Value) -> bool {
    match session.client.find(Request::patch(&Resource::jobs(), job, &patch)).await {
        Ok(_) => true,
        // The annotation is gone: an earlier attempt succeeded, or the Job has been stopped.
        Err(Error::Refused(refusal, _)) if refusal.code == 422 && refusal.is_invalid_object() => true,
        Err(error) => {
            let job = job.reference();
            session.events.note(format!("the deadline of {job} cannot be renewed, so the cluster may end it: {error}"));
            false
        }
    }
}
