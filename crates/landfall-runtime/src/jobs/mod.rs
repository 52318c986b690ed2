//! The one Job runner. `run` gives it one Job, a run on every node many, and the server workloads that come and go.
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
use self::heartbeat::Heartbeat;
pub use self::heartbeat::LAPSED;
pub use self::nodes::NodeRunner;
pub use self::pods::NotRun;
use self::pods::Pods;
pub use self::relay::RelayResult;
use crate::api::Error;
use crate::client::CONCURRENCY;
use crate::follow::{FollowOptions, Follower};
use crate::session::{Session, Stop};

pub struct Runner {
    pub follower: Follower,
    session: Arc<Session>,
    kind: JobKind,
    jobs: BTreeMap<ObjectRef, Job>,
    writes: JoinSet<Result<Written, Error>>,
    permits: Arc<Semaphore>,
    relays: JoinSet<(RelayResult, Console)>,
    /// What the API said against the first Job, for as long as it has accepted none.
    rejection: Option<Vec<Fault>>,
    has_created: bool,
    /// The longest `terminationGracePeriodSeconds` among the Jobs.
    grace_period: Duration,
    /// The gap to report where a cleanup cuts the output short.
    cut_output: Option<&'static str>,
    /// How long a step gathers watch events before it takes them in.
    pause: Duration,
}

#[derive(Default)]
struct Job {
    /// While the create is under way, what cuts it short.
    creating: Option<CancellationToken>,
    /// Its name and UID, once it is stored.
    stored: Option<Object>,
    is_rejected: bool,
    heartbeat: Option<Heartbeat>,
    stdio: StdioMode,
    /// The relay has it while that runs.
    console: Option<Console>,
    pods: Pods,
    cleanup: Option<Cleanup>,
}

/// The result of a write.
enum Written {
    /// The Job if it is stored, and why it cannot run if it cannot.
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
            cut_output: None,
            pause: Duration::ZERO,
        }
    }

    pub fn set_kind(&mut self, kind: JobKind) {
        self.kind = kind;
    }

    /// Judges what has changed, and starts what follows from it: relays, the checks of endings, and deletions.
    pub fn advance(&mut self) {
        self.follower.advance();
        self.supervise_pods();
        self.continue_cleanups();
        let tracker = &self.follower.tracker;
        let mut checks: Vec<Check> = tracker.all().iter().filter_map(|job| tracker.decision_of(job)?.check).collect();
        checks.dedup();
        checks.into_iter().for_each(|check| self.follower.confirm(check));
    }

    /// Waits for something to happen. It can be cancelled at any point.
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
            self.take(result.map_err(|error| Stop::Unknown(error.to_string()))?);
            written = self.writes.try_join_next();
        }
        Ok(())
    }

    /// How the Job has ended, once that is certain.
    pub fn ending(&self, job: &ObjectRef) -> Option<Ending> {
        self.follower.tracker.ending_of(job)
    }

    /// Why the API refuses the Jobs, if it has accepted none.
    pub fn rejection(&self) -> Option<&[Fault]> {
        self.rejection.as_deref()
    }

    pub fn is_writing(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Stops following a Job, and frees what is known of it.
    pub fn forget(&mut self, job: &ObjectRef) {
        self.jobs.remove(job);
        self.follower.tracker.forget(job);
    }

    fn write(&mut self, write: impl Future<Output = Result<Written, Error>> + Send + 'static) {
        let permits = self.permits.clone();
        self.writes.spawn(async move {
            let _permit = permits.acquire().await;
            write.await
        });
    }

    fn take(&mut self, written: Written) {
        match written {
            Written::Created(name, stored, faults) => {
                let (job, tracker) = (self.jobs.entry(name.clone()).or_default(), &mut self.follower.tracker);
                (job.creating, job.stored, job.is_rejected) =
                    (None, stored.as_ref().map(identity_of), !faults.is_empty());
                stored
                    .into_iter()
                    .for_each(|stored| tracker.written(None, stored, Action::Created, self.session.now()));
                if job.is_rejected {
                    tracker.rejected(&name, &faults);
                }
                self.has_created |= !job.is_rejected;
                self.rejection = self.rejection.take().or(Some(faults)).filter(|_| !self.has_created);
            }
            Written::Stopped(name) => {
                let cleanup = self.jobs.get_mut(&name).and_then(|job| job.cleanup.as_mut());
                cleanup.into_iter().for_each(|cleanup| cleanup.is_stopped = true);
            }
            Written::Nothing => {}
        }
    }
}

fn identity_of(stored: &Object) -> Object {
    let mut identity = Object::named(&stored.reference());
    identity.set(&["metadata", "uid"], stored.uid());
    identity
}
