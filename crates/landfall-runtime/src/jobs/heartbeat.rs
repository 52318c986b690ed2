//! Renewing a Job's deadline for as long as the Job would not end by itself if Landfall were killed.
//!
//! That is until its command starts, and for a command on a terminal until its end.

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

pub const LAPSED: &str = "Landfall was out of touch for so long that the cluster has ended its Job";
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
    /// The Job's age when the last renewal was sent that came in time.
    renewed: Duration,
    is_released: bool,
}

/// Whether the user may patch Jobs. Rights are checked before the Job is looked for.
pub(super) async fn is_allowed(session: &Session, job: &Object) -> Result<bool, Error> {
    match session.client.find(Request::patch(&Resource::jobs(), job, &json!([])).dry_run()).await {
        Err(Error::Refused(..)) => Ok(false),
        answer => answer.map(|_| true),
    }
}

impl Heartbeat {
    /// Gives `job`, which is about to be made, a deadline, and starts to renew that; unless its own is short enough.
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
                    // A retry would send a deadline that has gone stale.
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

    /// Returns once the Job has no deadline but the user's.
    pub async fn release(&self) {
        self.release.cancel();
        let _ = self.state.clone().wait_for(|state| state.is_released).await;
    }

    /// Whether the deadline may have passed, since the cluster was out of reach or this process was suspended.
    pub fn has_lapsed(&self) -> bool {
        let state = *self.state.borrow();
        !state.is_released && self.age.elapsed() + Duration::from_secs(1) >= state.renewed + TIMEOUT
    }
}

/// Answers whether the patch is applied, or is no longer needed.
async fn patch(session: &Session, job: &Object, patch: Value) -> bool {
    match session.client.find(Request::patch(&Resource::jobs(), job, &patch)).await {
        Ok(_) => true,
        // The annotation is gone: an earlier attempt has gone through, or the Job has been halted.
        Err(Error::Refused(refusal, _)) if refusal.code == 422 && refusal.is_about_content() => true,
        Err(error) => {
            session.events.note(format!(
                "the deadline of {} cannot be moved, so the cluster may end it: {error}",
                job.reference()
            ));
            false
        }
    }
}
