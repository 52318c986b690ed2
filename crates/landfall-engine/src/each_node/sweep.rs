//! Driving one node plan with watches and writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use landfall_core::check::{Refusal, Resource};
use landfall_core::fault::Fault;
use landfall_core::follow::{Importance, Interest, node_feeds};
use landfall_core::hosting::{HELD, hold};
use landfall_core::input::Manifest;
use landfall_core::nodes::{Blueprint, NodePlan, NodeResult, Recorded, Rules, Sight};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::run::heartbeat;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::WaitOptions;
use crate::api::{Error, Request};
use crate::follow::Follower;
use crate::run::heartbeat::Heartbeat;
use crate::run::jobs;
use crate::run::maker::JobMaker;
use crate::session::{CONCURRENCY, SecretRefs, Session, Stop};

/// A step looks at every node, so the more nodes there are, the more news each step gathers.
const PAUSE_FOR_A_NODE: Duration = Duration::from_micros(30);
/// For how long a Job is offered again to a cluster whose webhook is down.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Sweep {
    pub(super) plan: NodePlan,
    pub(super) follower: Follower,
    /// What the API said against the first Job, for as long as it has taken none.
    pub(super) refusal: Option<Vec<Fault>>,
    /// What gives a command's Jobs their Secret and their heartbeat. A DaemonJob's have neither.
    pub(super) maker: Option<JobMaker>,
    pub(super) heartbeats: HashMap<ObjectRef, Heartbeat>,
    session: Arc<Session>,
    is_strict: bool,
    /// Whether a refusal that is not about the Job holds the run up, and fails no node.
    is_patient: bool,
    wake: Option<Timestamp>,
    has_created: bool,
    chores: JoinSet<Result<Done, Error>>,
    permits: Arc<Semaphore>,
    /// The Jobs that are being stopped or deleted.
    stopping: HashSet<ObjectRef>,
    /// The Jobs that were made suspended, and have been told to start.
    resumed: HashSet<String>,
}

/// What a chore has come to.
pub(super) enum Done {
    Created(Object),
    Refused(Object, Vec<Fault>),
    /// This node's Job will start nothing more.
    Stopped(String),
    /// This node's last lines.
    Read(String, Vec<String>),
    Nothing,
}

impl Sweep {
    pub(super) async fn open(
        session: &Arc<Session>,
        options: &WaitOptions,
        blueprint: Blueprint,
        rules: Rules,
        recorded: Option<Recorded>,
    ) -> Result<Self, Stop> {
        let mut follower = Follower::new(session, options, Interest::of_nodes(&blueprint));
        follower.is_reporting = false;
        follower.tracker.judge_apart();
        follower.watch(node_feeds(blueprint.subject().namespace.as_deref()));
        follower.sync(Importance::Essential).await?;
        Ok(Self {
            is_strict: blueprint.is_strict,
            is_patient: blueprint.owner.is_some(),
            wake: None,
            plan: NodePlan::new(blueprint, rules, &mut follower.tracker, recorded),
            follower,
            refusal: None,
            maker: None,
            heartbeats: HashMap::new(),
            session: session.clone(),
            has_created: false,
            chores: JoinSet::new(),
            permits: Arc::new(Semaphore::new(CONCURRENCY)),
            stopping: HashSet::new(),
            resumed: HashSet::new(),
        })
    }

    /// Brings the plan up to date, and starts what it orders.
    pub(super) fn advance(&mut self) {
        // Twice, since the plan tells the tracker which nodes it waits for, and goes by what that makes of it.
        for _ in 0..2 {
            self.follower.advance();
            let (confirmed_until, has_logs) = (self.follower.confirmed_until(), !self.follower.is_reading_logs());
            let sight = Sight { now: self.session.api.clock.now(), confirmed_until, has_logs };
            let orders = self.plan.advance(&mut self.follower.tracker, sight);
            self.wake = orders.wake;
            if orders.needs_confirmation {
                self.follower.confirm();
            }
            for mut job in orders.jobs {
                let heartbeat = self.maker.as_ref().and_then(|maker| maker.start_heartbeat(&mut job));
                self.heartbeats.extend(heartbeat.map(|heartbeat| (job.reference(), heartbeat)));
                if self.is_patient {
                    hold(&mut job);
                }
                let created = create(self.session.clone(), job, self.is_strict, self.is_patient);
                self.start(add_secret(self.session.clone(), self.maker.clone(), created));
            }
            for job in orders.strays {
                let session = self.session.clone();
                if self.stopping.insert(job.reference()) {
                    self.start(
                        async move { jobs::delete(&session, vec![job], Vec::new()).await.map(|()| Done::Nothing) },
                    );
                }
            }
        }
    }

    /// Waits for something to happen. It can be cancelled at any point.
    pub(super) async fn step(&mut self) -> Result<(), Stop> {
        let pause = PAUSE_FOR_A_NODE * u32::try_from(self.plan.results().count()).unwrap_or(u32::MAX);
        let news = async {
            if pause >= Duration::from_millis(1) {
                tokio::time::sleep(pause).await;
            }
            self.follower.step().await;
        };
        let mut done = tokio::select! {
            () = news => None,
            () = self.session.api.clock.sleep_until(self.wake) => None,
            Some(done) = self.chores.join_next() => Some(done),
        };
        while let Some(result) = done {
            let result = result.map_err(|error| Stop::Unknown(error.to_string()))?;
            self.take(result.map_err(|error| Stop::Unknown(error.to_string()))?);
            done = self.chores.try_join_next();
        }
        Ok(())
    }

    /// Does a chore beside the following.
    pub(super) fn start(&mut self, chore: impl Future<Output = Result<Done, Error>> + Send + 'static) {
        let permits = self.permits.clone();
        self.chores.spawn(async move {
            let _permit = permits.acquire().await;
            chore.await
        });
    }

    /// The Secrets whose values may be in a node's result.
    pub(super) fn secrets_behind(&self, result: &NodeResult) -> SecretRefs {
        let (job, pods) = (self.plan.job_of(&result.node), result.causes.iter().flat_map(|cause| &cause.pod));
        job.map(|job| self.follower.secrets_behind(job, pods)).unwrap_or_default()
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.chores.is_empty()
    }

    /// A DaemonJob's Jobs are made suspended, so that none can run and be deleted before its status knows of it.
    pub(super) fn held_jobs(&self) -> impl Iterator<Item = &Arc<Object>> {
        let jobs = self.plan.at_work().filter_map(|(_, job)| self.follower.tracker.find(job));
        jobs.filter(|job| job.annotation(HELD).is_some() && !self.resumed.contains(job.uid()))
    }

    /// Starts the Jobs that are held. Their nodes must have been recorded as running.
    pub(super) fn resume_held_jobs(&mut self) {
        for job in self.held_jobs().cloned().collect::<Vec<_>>() {
            self.resumed.insert(job.uid().to_owned());
            let session = self.session.clone();
            self.start(async move { jobs::resume(&session, &job).await.map(|_| Done::Nothing) });
        }
    }

    /// Ends the Jobs of the nodes that have been given up. They stay, and keep their names from being used again.
    ///
    /// A Job that is ended deletes its pod. With `keeps_pods`, one that runs is stopped instead, and keeps its log.
    pub(super) fn halt_unstopped(&mut self, keeps_pods: bool) {
        let unstopped: Vec<_> =
            self.plan.unstopped().map(|(node, job)| (node.to_owned(), Object::named(job))).collect();
        for (node, job) in unstopped {
            if !self.stopping.insert(job.reference()) {
                continue;
            }
            let is_kept = |pod: &&Object| keeps_pods && pod.at("status.phase").text() == "Running";
            let (session, pod) =
                (self.session.clone(), self.follower.tracker.pods_of(&job).into_iter().find(is_kept).cloned());
            let end = if pod.is_some() { json!({"backoffLimit": 0}) } else { json!({"activeDeadlineSeconds": 1}) };
            // Without its annotation, no heartbeat that is still on its way can move the deadline again.
            let end = json!({"metadata": {"annotations": {heartbeat::ANNOTATION: null}}, "spec": end});
            self.start(async move {
                session.find(Request::merge(&Resource::jobs(), &job, &end)).await?;
                OptionFuture::from(pod.as_ref().map(|pod| jobs::halt(&session, pod))).await.transpose()?;
                Ok(Done::Stopped(node))
            });
        }
    }

    fn take(&mut self, done: Done) {
        match done {
            Done::Created(job) => {
                (self.has_created, self.refusal) = (true, None);
                self.plan.created(&mut self.follower.tracker, job, self.session.api.clock.now());
            }
            Done::Refused(job, faults) => {
                self.plan.refused(&mut self.follower.tracker, &job, &faults);
                self.refusal = self.refusal.take().or((!self.has_created).then_some(faults));
            }
            Done::Stopped(node) => self.plan.stopped(&node),
            Done::Read(node, lines) => self.plan.keep_log(&node, lines),
            Done::Nothing => {}
        }
    }
}

async fn create(session: Arc<Session>, job: Object, is_strict: bool, is_patient: bool) -> Result<Done, Error> {
    let (started, kind) = (Instant::now(), Resource::jobs());
    let request = Request::create(&kind, &job).with("fieldValidation", if is_strict { "Strict" } else { "Ignore" });
    loop {
        match session.create_by(request.clone(), &kind, &job).await {
            Err(Error::Refused(refusal, _)) if refusal.is_webhook_down() && started.elapsed() < WEBHOOK_PATIENCE => {
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            Err(Error::Refused(refusal, _)) if !is_patient || !is_passing(&refusal) => {
                let faults = refusal.faults(&Manifest::generated(job.clone()));
                return Ok(Done::Refused(job, faults));
            }
            stored => return stored.map(Done::Created),
        }
    }
}

/// A Job whose Secret is refused could never start, so it goes again.
async fn add_secret(
    session: Arc<Session>,
    maker: Option<JobMaker>,
    created: impl Future<Output = Result<Done, Error>>,
) -> Result<Done, Error> {
    let done = created.await?;
    let (Done::Created(job), Some(maker)) = (&done, maker) else { return Ok(done) };
    match maker.add_secret(job).await {
        Ok(()) => Ok(done),
        Err(Stop::Refused(faults)) => {
            jobs::delete(&session, vec![job.clone()], Vec::new()).await?;
            let of_the_job = |mut fault: Fault| {
                fault.object = Some(job.reference().into());
                fault
            };
            Ok(Done::Refused(job.clone(), faults.into_vec().into_iter().map(of_the_job).collect()))
        }
        Err(stop) => Err(Error::Unreachable(stop.to_string())),
    }
}

fn is_passing(refusal: &Refusal) -> bool {
    refusal.is_missing_right() || refusal.is_webhook_down() || refusal.is_over_quota()
}
