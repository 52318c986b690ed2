//! The Job runner, shared by `run` (one Job), runs on every node (one Job per node) and the server.
//!
//! ```text
//! create ─▶ follow ─▶ relay the output ─▶ Tracker::ending_of ─▶ clean up
//! ```

mod attachment;
mod cleanup;
mod console;
mod create;
mod heartbeat;
mod nodes;
mod output;
mod pods;
mod relay;
mod temporary;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::fault::Fault;
use landfall_core::gate::StdioMode;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::track::{Action, Check, Ending, ObjectFilter};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use self::cleanup::Cleanup;
pub use self::console::{Console, stdio_of};
pub use self::create::{CommandJobs, JobKind, hold, is_held, resume};
pub use self::heartbeat::HEARTBEAT_LAPSED;
use self::heartbeat::Heartbeat;
pub use self::nodes::NodeRunner;
pub use self::pods::NotRun;
use self::pods::Pods;
pub use self::relay::RelayResult;
pub use self::temporary::TemporaryObjects;
use crate::api::Error;
use crate::client::CONCURRENCY;
use crate::follow::{FollowOptions, Follower};
use crate::session::{Session, Stop};

pub struct Runner {
    pub follower: Follower,
    session: Arc<Session>,
    kind: JobKind,
    jobs: BTreeMap<ObjectRef, Job>,
    writes: JoinSet<Result<WriteResult, Error>>,
    permits: Arc<Semaphore>,
    relays: JoinSet<(RelayResult, Console)>,
    /// Why the first Job was rejected, as long as none has been accepted.
    rejection: Option<Vec<Fault>>,
    has_created: bool,
    /// The longest `terminationGracePeriodSeconds` among the Jobs.
    grace_period: Duration,
    /// The gap to report if a cleanup cuts the output short.
    cleanup_gap: Option<&'static str>,
    /// How long a step waits, to batch watch events.
    pause: Duration,
}

#[derive(Default)]
struct Job {
    /// Set while the create request is in flight, and cancels it.
    creating: Option<CancellationToken>,
    /// Its name and UID, once it has been created.
    stored: Option<Object>,
    is_rejected: bool,
    heartbeat: Option<Heartbeat>,
    stdio: StdioMode,
    /// `None` while a relay is using it.
    console: Option<Console>,
    pods: Pods,
    cleanup: Option<Cleanup>,
}

enum WriteResult {
    /// The Job if it was created, and any faults that keep it from running.
    Created(ObjectRef, Option<Object>, Vec<Fault>),
    /// The Job will start no more pods.
    Stopped(ObjectRef),
    Nothing,
}

impl Runner {
    /// The caller starts the follower's watches, and syncs them before the first Job.
    pub fn new(session: &Arc<Session>, options: &FollowOptions, filter: ObjectFilter) -> Self {
        let mut follower = Follower::new(session, options, filter);
        follower.is_reporting = false;
        follower.tracker.judge_independently();
        Self {
            follower,
            session: session.clone(),
            kind: JobKind::Recorded { is_strict: true },
            jobs: BTreeMap::new(),
            writes: JoinSet::new(),
            permits: Arc::new(Semaphore::new(CONCURRENCY)),
            relays: JoinSet::new(),
            rejection: None,
            has_created: false,
            grace_period: Duration::ZERO,
            cleanup_gap: None,
            pause: Duration::ZERO,
        }
    }

    pub fn set_kind(&mut self, kind: JobKind) {
        self.kind = kind;
    }

    /// Judges what has changed, and starts the relays, confirmations and deletions that are due.
    pub fn advance(&mut self) {
        self.follower.advance();
        self.supervise_pods();
        self.continue_cleanups();
        let tracker = &self.follower.tracker;
        let mut checks: Vec<Check> = tracker.all().iter().filter_map(|job| tracker.decision_of(job)?.check).collect();
        checks.dedup();
        checks.into_iter().for_each(|check| self.follower.confirm(check));
    }

    /// Waits for the next event. It is cancel-safe.
    pub async fn step(&mut self) -> Result<(), Stop> {
        let output_deadline = self.next_output_deadline();
        let watches = async {
            if self.pause >= Duration::from_millis(1) {
                tokio::time::sleep(self.pause).await;
            }
            self.follower.step().await;
        };
        let mut written = None;
        tokio::select! {
            () = watches => {}
            Some(result) = self.writes.join_next() => written = Some(result),
            Some(ended) = self.relays.join_next_with_id() => self.end_relay(ended),
            Some(()) = OptionFuture::from(output_deadline.map(sleep_until)) => {}
        }
        while let Some(result) = written {
            let result = result.map_err(|error| Stop::Unknown(error.to_string()))?;
            self.record_write(result.map_err(|error| Stop::Unknown(error.to_string()))?);
            written = self.writes.try_join_next();
        }
        Ok(())
    }

    /// How the Job has ended, once that is confirmed.
    pub fn ending(&self, job: &ObjectRef) -> Option<Ending> {
        self.follower.tracker.ending_of(job)
    }

    /// Why the API server rejects the Jobs, if it has accepted none.
    pub fn rejection(&self) -> Option<&[Fault]> {
        self.rejection.as_deref()
    }

    pub fn is_writing(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn forget(&mut self, job: &ObjectRef) {
        self.jobs.remove(job);
        self.follower.tracker.forget(job);
    }

    fn write(&mut self, write: impl Future<Output = Result<WriteResult, Error>> + Send + 'static) {
        let permits = self.permits.clone();
        self.writes.spawn(async move {
            let _permit = permits.acquire().await;
            write.await
        });
    }

    fn record_write(&mut self, written: WriteResult) {
        match written {
            WriteResult::Created(name, stored, faults) => {
                let (job, tracker) = (self.jobs.entry(name.clone()).or_default(), &mut self.follower.tracker);
                (job.creating, job.stored, job.is_rejected) =
                    (None, stored.as_ref().map(identity_of), !faults.is_empty());
                if let Some(stored) = stored {
                    tracker.written(None, stored, Action::Created, self.session.now());
                }
                if job.is_rejected {
                    tracker.rejected(&name, &faults);
                }
                self.has_created |= !job.is_rejected;
                self.rejection = self.rejection.take().or(Some(faults)).filter(|_| !self.has_created);
            }
            WriteResult::Stopped(name) => {
                let cleanup = self.jobs.get_mut(&name).and_then(|job| job.cleanup.as_mut());
                cleanup.into_iter().for_each(|cleanup| cleanup.is_stopped = true);
            }
            WriteResult::Nothing => {}
        }
    }
}

fn identity_of(stored: &Object) -> Object {
    let mut identity = Object::named(&stored.reference());
    identity.set(&["metadata", "uid"], stored.uid());
    identity
}
