//! Running checks. Their trial pods and Jobs are judged beside the operation's own objects.

use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::judge::CommandState;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::Stage;
use landfall_core::resource::Resource;
use landfall_core::status::{Cause, CauseCode, Outlook, State};
use landfall_core::track::{Action, Ending, Importance, Report, Target, watch_specs};
use landfall_core::{duration, smoke_test};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::follow::Follower;
use landfall_runtime::jobs::TemporaryObjects;
use landfall_runtime::logs::{ContainerRef, tail};
use landfall_runtime::masking::{MAX_AGE, secrets_of};
use landfall_runtime::session::Stop;
use tokio::time::{Instant, sleep_until};

use super::Pass;
use super::check_plan::PlannedCheck;

/// How long a check waits for the other workloads, which may themselves be waiting for the rollout.
const PEER_TIMEOUT: Duration = Duration::from_secs(60);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
/// A separate field manager keeps the label out of the next apply's diff.
const MANAGER: &str = "landfall-check";

pub(super) struct Checks(Vec<Check>);

struct Check {
    plan: PlannedCheck,
    objects: Option<TemporaryObjects>,
    /// The trial pod and the Job's pod, as last seen.
    pods: Vec<Object>,
    progress: Progress,
    /// When to stop waiting for the other workloads, and later for the command.
    deadline: Option<Instant>,
    failure: Option<Cause>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Planned,
    AwaitingPod,
    Running,
    Passed,
}

impl Checks {
    pub(super) fn new(planned: Vec<PlannedCheck>) -> Self {
        let check = |plan| Check {
            plan,
            objects: None,
            pods: Vec::new(),
            progress: Progress::Planned,
            deadline: None,
            failure: None,
        };
        Self(planned.into_iter().map(check).collect())
    }

    /// The workloads that get a trial pod.
    pub(super) fn trials(&self) -> Vec<ObjectRef> {
        self.0.iter().filter(|check| check.plan.trial.is_some()).map(|check| check.plan.workload.reference()).collect()
    }

    pub(super) fn have_passed(&self) -> bool {
        self.0.iter().all(|check| check.progress == Progress::Passed)
    }

    /// Runs the stage's checks that have a trial pod or, `after_rollout`, all that are left.
    pub(super) async fn run(
        &mut self,
        pass: &Pass<'_>,
        follower: &mut Follower,
        stage: Stage,
        after_rollout: bool,
    ) -> Result<(), Stop> {
        let own_objects = follower.tracker.all().len();
        loop {
            let is_open = |check: &Check| {
                check.plan.stage == stage
                    && check.progress != Progress::Passed
                    && (after_rollout || check.plan.trial.is_some())
            };
            if self.0.iter().any(is_open) {
                follower.has_landed()?;
            }
            for check in self.0.iter_mut().filter(|check| is_open(check)) {
                check.advance(pass, follower, own_objects).await?;
            }
            if !self.0.iter().any(is_open) {
                return Ok(());
            }
            let deadline = self.0.iter().filter(|check| is_open(check)).filter_map(|check| check.deadline).min();
            tokio::select! {
                () = follower.step() => {}
                Some(()) = OptionFuture::from(deadline.filter(|time| *time > Instant::now()).map(sleep_until)) => {}
            }
        }
    }

    /// Without a release, only this label keeps the next apply from taking an unchecked rollout for a good one.
    pub(super) async fn mark_owed(&self, pass: &Pass<'_>, stage: Stage) {
        for check in self.0.iter().filter(|check| check.plan.stage == stage && check.progress != Progress::Passed) {
            check.set_owed(pass, true).await;
        }
    }

    /// Moves the causes of the trial pods and the Jobs, whose reports follow the first `count`, to their workloads.
    pub(super) fn attribute(&mut self, pass: &Pass<'_>, reports: &mut Vec<Report>, count: usize) {
        let temporary = reports.split_off(count.min(reports.len()));
        for Check { plan, failure, .. } in &mut self.0 {
            let workload = plan.workload.reference();
            let of =
                |object: ObjectRef| temporary.iter().filter(move |it| it.object == object).flat_map(|it| &it.causes);
            let of_trial = plan.trial.iter().flat_map(|pod| of(pod.reference())).map(|cause| {
                let mut cause = cause.clone();
                cause.message = format!("its trial pod: {}", cause.message);
                cause
            });
            let of_job = of(plan.job.clone()).map(|cause| as_check_failure(plan, cause.clone()));
            let mut causes: Vec<Cause> = failure.take().into_iter().chain(of_job).chain(of_trial).collect();
            let Some(report) = reports.iter_mut().find(|report| report.object == workload) else { continue };
            causes.iter_mut().for_each(|cause| cause.object = workload.clone());
            if causes.iter().any(|cause| cause.patience == Outlook::Spent) {
                report.state = State::Failed;
            }
            if !causes.is_empty() {
                pass.session.events.masker.learn_use(&workload, &secrets_of([&plan.workload]));
                report.causes.splice(..0, causes);
            }
        }
    }

    pub(super) async fn clean_up(&mut self, pass: &Pass<'_>) {
        for check in &mut self.0 {
            let Some(objects) = check.objects.take() else { continue };
            let delete = async { Ok(objects.delete(std::mem::take(&mut check.pods)).await?) };
            if pass.session.clean_up(CLEANUP_TIMEOUT, delete).await.is_err() {
                let workload = check.plan.workload.reference();
                pass.warn(format!("the check of {workload} could not be removed; the cluster does that in 90 s"));
            }
        }
    }
}

impl Check {
    async fn advance(&mut self, pass: &Pass<'_>, follower: &mut Follower, own_objects: usize) -> Result<(), Stop> {
        if self.progress == Progress::Planned {
            self.start_trial(pass, follower).await?;
        }
        if self.progress == Progress::AwaitingPod {
            self.start_job(pass, follower, own_objects).await?;
        }
        if self.progress == Progress::Running {
            self.follow_job(pass, follower).await?;
        }
        Ok(())
    }

    async fn start_trial(&mut self, pass: &Pass<'_>, follower: &mut Follower) -> Result<(), Stop> {
        let (session, PlannedCheck { test, workload, around, .. }) = (pass.session, &self.plan);
        if self.objects.is_none() {
            let owner = test.job(workload, &smoke_test::name(workload.name(), "owner", &session.id), "", around)?;
            let created = TemporaryObjects::new(session, owner).await;
            self.objects = Some(self.unless_refused(created)?);
        }
        if let Some(pod) = self.plan.trial.clone() {
            let name = pod.reference();
            match self.create(pass, follower, Resource::pods(), pod).await? {
                Ok(pod) => self.pods.push(pod),
                // A quota may have no room for it. If the template is at fault, the rollout will show that.
                Err(Error::Refused(refusal, _)) => {
                    let workload = self.plan.workload.reference();
                    pass.note(format!(
                        "{workload} is checked after its rollout, since its trial pod is refused: {refusal}"
                    ));
                    follower.untrack(&name);
                    self.plan.trial = None;
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.progress = Progress::AwaitingPod;
        Ok(())
    }

    async fn start_job(&mut self, pass: &Pass<'_>, follower: &mut Follower, own_objects: usize) -> Result<(), Stop> {
        let (tracker, workload) = (&follower.tracker, &self.plan.workload);
        let tested = self.plan.trial.as_ref().unwrap_or(workload).reference();
        let Some(report) = tracker.get(&tested).map(|it| &it.report).filter(|it| it.state.has_landed()) else {
            return Ok(());
        };
        if report.replicas.is_some_and(|replicas| replicas.wanted == 0) {
            pass.warn(format!("{tested} is not checked, since it has no pod"));
            self.progress = Progress::Passed;
            return Ok(());
        }
        let Some(host) = tracker.ready_pod_of(&tested).and_then(|pod| pod.at("status.podIP").nonempty()) else {
            return Ok(());
        };
        let has_starting_peer = tracker.all()[..own_objects].iter().any(|it| it.is_coming_up(tracker.now()));
        if has_starting_peer && Instant::now() < *self.deadline.get_or_insert(Instant::now() + PEER_TIMEOUT) {
            return Ok(());
        }
        let job = self.plan.test.job(workload, &self.plan.job.name, host, &self.plan.around)?;
        let created = self.create(pass, follower, Resource::jobs(), job).await?;
        self.unless_refused(created)?;
        (self.progress, self.deadline) = (Progress::Running, None);
        Ok(())
    }

    async fn follow_job(&mut self, pass: &Pass<'_>, follower: &mut Follower) -> Result<(), Stop> {
        let Some(job) = follower.tracker.get(&self.plan.job) else { return Ok(()) };
        let decision = follower.tracker.decision_of(job);
        if let Some(pod) = follower.tracker.pods_of(job).pop() {
            if self.deadline.is_none() && CommandState::of(pod, main_container(pod)) == CommandState::Running {
                self.deadline = Instant::now().checked_add(self.plan.test.timeout);
            }
            self.pods.retain(|other| other.name() != pod.name());
            self.pods.push(pod.clone());
        }
        match decision {
            Some(decision) if decision.confirmed() == Some(Ending::Succeeded) => self.pass(pass, follower).await,
            Some(decision) => decision.check.into_iter().for_each(|check| follower.confirm(check)),
            None if self.deadline.is_some_and(|time| time <= Instant::now()) => self.time_out(pass).await?,
            None => {}
        }
        Ok(())
    }

    async fn pass(&mut self, pass: &Pass<'_>, follower: &mut Follower) {
        self.progress = Progress::Passed;
        pass.note(format!("{} has passed its check", self.plan.workload.reference()));
        follower.untrack(&self.plan.job);
        self.plan.trial.iter().for_each(|pod| follower.untrack(&pod.reference()));
        // The cleanup at the end tries again, and ends the trial pod's grace period.
        let _ = OptionFuture::from(self.objects.as_ref().map(|objects| objects.delete(Vec::new()))).await;
        self.set_owed(pass, false).await;
    }

    /// The watches may be behind, so the pod is read before the check is failed.
    async fn time_out(&mut self, pass: &Pass<'_>) -> Result<(), Stop> {
        let (session, Some(seen)) = (pass.session, self.pods.last()) else { return Ok(()) };
        let pod = session.client.get(&Resource::pods(), seen).await?;
        let Some(pod) = pod.filter(|pod| CommandState::of(pod, main_container(pod)) == CommandState::Running) else {
            return Ok(());
        };
        let message = format!("its check has not ended within {}", duration::display(self.plan.test.timeout));
        let hint =
            "landfall.dev/check-timeout gives it longer; a NetworkPolicy must admit pods with landfall.dev/checks=true";
        let mut cause = Cause::new(CauseCode::CheckFailed, self.plan.job.clone(), message, Some(hint));
        let (source, count) = (ContainerRef::new(&pod, main_container(&pod)), pass.options.wait.follow().log_lines);
        if count > 0 {
            session.read_secrets(&secrets_of([&pod]), MAX_AGE).await;
            cause.log.extend(tail(session, &source, false, count).await.into_iter().flatten().map(|(_, line)| line));
        }
        (cause.pod, cause.container) = (Some(source.pod), Some(source.container));
        self.failure = Some(cause);
        Err(Stop::Failed)
    }

    /// The inner error is the API server's answer to the create.
    async fn create(
        &self,
        pass: &Pass<'_>,
        follower: &mut Follower,
        resource: Resource,
        mut object: Object,
    ) -> Result<Result<Object, Error>, Stop> {
        let Some(objects) = &self.objects else { return Err(Stop::Failed) };
        // The workload's own patience and soak apply.
        let mut judged = object.clone();
        judged.set(&["metadata", "annotations"], self.plan.workload.at("metadata.annotations").0.clone());
        let mut target = Target::new(judged, resource.clone(), &pass.options.wait.policy);
        target.command = (resource.kind == "Job").then(|| main_container(&object).to_owned());
        target.until_running = false;
        follower.watch(watch_specs([&target]));
        follower.sync(Importance::Required).await?;
        follower.tracker.expect(&target, None);
        object = match objects.create(&resource, object).await {
            Ok(stored) => stored,
            refused => return Ok(refused),
        };
        follower.tracker.written(None, object.clone(), Action::Created, pass.session.now());
        follower.advance();
        Ok(Ok(object))
    }

    fn unless_refused<T>(&mut self, result: Result<T, Error>) -> Result<T, Stop> {
        let Err(Error::Refused(refusal, _)) = &result else { return Ok(result?) };
        let (message, hint) = (format!("its check cannot be started\n{refusal}"), "--no-checks deploys without it");
        self.failure = Some(Cause::new(CauseCode::CheckFailed, self.plan.job.clone(), message, Some(hint)));
        Err(Stop::Failed)
    }

    async fn set_owed(&self, pass: &Pass<'_>, is_owed: bool) {
        let workload = &self.plan.workload;
        if let Some(resource) = Resource::known(&workload.reference()).filter(|_| pass.release.is_none() || !is_owed) {
            let request = Request::merge(&resource, workload, &smoke_test::owed_patch(is_owed));
            // The apply has just shown that the workload may be patched.
            let _ = pass.session.client.find(request.managed_by(MANAGER)).await;
        }
    }
}

fn main_container(object: &Object) -> &str {
    object.pod_spec().key("containers").items().next().map_or("", |container| container.key("name").text())
}

fn as_check_failure(plan: &PlannedCheck, mut cause: Cause) -> Cause {
    let place = if plan.trial.is_some() { " on a trial pod" } else { "" };
    match (cause.code, cause.exit_code) {
        (CauseCode::JobFailed, Some(code)) => {
            cause.message = format!("its check failed{place} (exit code {code})");
            cause.hint = Some("fix the new version or the check; --no-checks deploys without it".to_owned());
        }
        (CauseCode::CannotStart, _) => {
            cause.message = format!("its check cannot run: {}", cause.message);
            cause.hint = Some("landfall.dev/check-image names an image that has /bin/sh".to_owned());
        }
        _ => cause.message = format!("its check: {}", cause.message),
    }
    if cause.patience == Outlook::Spent {
        cause.code = CauseCode::CheckFailed;
    }
    cause
}
