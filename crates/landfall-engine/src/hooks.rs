//! Running a chart's hooks as Helm does: one at a time, with their delete policies. Each is judged.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::check::Refusal;
use landfall_core::fault::Fault;
use landfall_core::helm::{DeletePolicy, HookEvent, hooks_for};
use landfall_core::input::Manifest;
use landfall_core::job::is_job;
use landfall_core::object::Object;
use landfall_core::plan::{Change, DeleteReason, Guard, HELM, Step, Wave, runs_once};
use landfall_core::resource::Resource;
use landfall_core::track::{Action, Importance, ObjectFilter, Report, Target, must_wait_for_job, watch_specs};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::discovery::Discovery;
use landfall_runtime::event::Verdict;
use landfall_runtime::follow::{FollowOptions, Follower};
use landfall_runtime::retry::Backoff;
use landfall_runtime::session::{Session, Stop};

use crate::release::{self, History, View};
use crate::remover::Remover;
use crate::{DeleteOptions, WaitOptions, lookup};

/// The delete policies apply after a timeout too, so they have their own.
const DELETION_TIMEOUT: Duration = Duration::from_secs(90);

pub(crate) struct Hooks<'a> {
    session: &'a Arc<Session>,
    options: &'a WaitOptions,
    discovery: Discovery,
    /// One for each hook that was started.
    pub(crate) reports: Vec<Report>,
}

/// The hooks of this event, as lines of a plan.
pub(crate) fn planned(hooks: &[Manifest], event: HookEvent) -> impl Iterator<Item = Change> {
    let change = move |hook: &Manifest| Change::new(hook.object.reference(), Step::Run, Some(format!("{event} hook")));
    hooks_for(hooks, event).into_iter().map(change)
}

/// `landfall test`
pub(crate) async fn test(session: Arc<Session>, name: String, options: WaitOptions) -> Verdict {
    session.set_timeout(options.timeout);
    let read = async {
        let history = History::open(&session, release::name(&session, &name)?, View::WithHelm).await?;
        let record = history.read_latest().await?.ok_or_else(|| history.not_found())?;
        session.events.masker.learn(record.manifests.iter().chain(&record.hooks));
        Ok(Vec::from_iter(record.hooks.into_iter().map(Manifest::generated)))
    };
    let mut runner = Hooks::new(&session, &options);
    let result = match session.with_timeout(read).await {
        Ok(hooks) => runner.test(&hooks).await,
        Err(stop) => Err(stop),
    };
    session.verdict(result, runner.reports)
}

/// Gives the hook its namespace. `None` if the cluster does not serve its kind.
pub(crate) async fn resolve(
    session: &Session,
    discovery: &mut Discovery,
    hook: &mut Object,
) -> Result<Option<Resource>, Error> {
    let resource = discovery.kind_of(&hook.reference()).await?;
    lookup::set_namespace(hook, resource.as_ref(), session.api.namespace());
    Ok(resource)
}

impl<'a> Hooks<'a> {
    pub(crate) fn new(session: &'a Arc<Session>, options: &'a WaitOptions) -> Self {
        Self { session, options, discovery: Discovery::new(session), reports: Vec::new() }
    }

    pub(crate) async fn test(&mut self, hooks: &[Manifest]) -> Result<(), Stop> {
        if hooks_for(hooks, HookEvent::Test).is_empty() {
            self.session.events.warn("the release has no test hooks, so nothing is tested".to_owned());
        }
        self.run(hooks, HookEvent::Test).await
    }

    /// `hook-succeeded` deletes only after the last hook, since a later one may need an earlier one's ServiceAccount.
    pub(crate) async fn run(&mut self, hooks: &[Manifest], event: HookEvent) -> Result<(), Stop> {
        let (mut result, mut done) = (Ok(()), Vec::new());
        for hook in hooks_for(hooks, event) {
            let mut stored = None;
            result = self.run_one(hook.clone(), event, &mut stored).await;
            let policy = if result.is_ok() { DeletePolicy::Succeeded } else { DeletePolicy::Failed };
            done.extend(stored.filter(|_| policy.applies_to(&hook.object)));
            if result.is_err() {
                break;
            }
        }
        if !done.is_empty() && matches!(result, Ok(()) | Err(Stop::Failed | Stop::TimedOut)) {
            let delete = async {
                let mut deletions = self.deletions(done).await?;
                deletions.sort_by_key(|deletion| std::cmp::Reverse(Wave::of(deletion.object())));
                Remover::new(self.session, &DeleteOptions::default()).remove(&deletions).await
            };
            match self.session.without_timeout(self.session.clean_up(DELETION_TIMEOUT, delete)).await {
                Err(stop @ (Stop::Interrupted | Stop::LeaseLost(_))) => return Err(stop),
                Err(stop) => self.session.events.warn(format!("not every {event} hook could be deleted: {stop}")),
                Ok(()) => {}
            }
        }
        result
    }

    /// Sets `stored` once the hook exists. Its log is read before this returns.
    async fn run_one(
        &mut self,
        mut hook: Manifest,
        event: HookEvent,
        stored: &mut Option<(Object, Resource)>,
    ) -> Result<(), Stop> {
        let (session, options) = (self.session, self.options.clone().until_running(false));
        let resolved = async { Ok(resolve(session, &mut self.discovery, &mut hook.object).await?) };
        let resource = session.with_timeout(resolved).await?;
        let (object, streams_logs) = (&hook.object, options.streams_logs || event == HookEvent::Test);
        let follow = FollowOptions { streams_logs, ..options.follow() };
        let mut follower = Follower::new(session, &follow, ObjectFilter::of([object]));
        let assumed = || Resource::built_in(object.api_version(), object.kind(), "", true);
        let mut target = Target::new(object.clone(), resource.clone().unwrap_or_else(assumed), &options.policy);
        target.is_waited_for &= is_job(object) || object.group_kind() == ("", "Pod") || object.is_crd();
        let run = async {
            let Some(resource) = resource else {
                follower.tracker.expect(&target, None);
                follower.tracker.rejected(&object.reference(), &[Fault::new("the cluster does not serve its kind")]);
                return Err(Stop::Failed);
            };
            let written = self.write(&hook, target, &mut follower).await?;
            *stored = Some((written, resource));
            follower.wait().await
        };
        let result = session.with_timeout(run).await;
        follower.advance_soon();
        let (result, mut reports) = follower.finish(result).await;
        for report in &mut reports {
            report.summary = format!("{event} hook");
            report.state =
                if result.is_ok() && !report.state.has_landed() { crate::State::Ready } else { report.state };
        }
        self.reports.append(&mut reports);
        result.and(stored.as_ref().map(drop).ok_or(Stop::TimedOut))
    }

    /// What has run before is replaced whatever its policy, since its old result must not count for this run.
    async fn write(&self, hook: &Manifest, mut target: Target, follower: &mut Follower) -> Result<Object, Stop> {
        let (session, object, name) = (self.session, &hook.object, hook.object.reference());
        let live = session.client.get(&target.resource, object).await;
        let is_replaced =
            |live: &Object| live.is_terminating() || runs_once(live) || DeletePolicy::BeforeCreation.applies_to(object);
        let old = live.as_ref().ok().cloned().flatten().filter(is_replaced);
        target.is_always_watched = old.is_some();
        follower.tracker.expect(&target, old.clone());
        follower.watch(watch_specs([&target]));
        follower.sync(Importance::Required).await?;
        let written = async {
            let mut action = if live?.is_some() { Action::Changed } else { Action::Created };
            if let Some(old) = old {
                while is_job(&old) && must_wait_for_job(&mut follower.tracker, &name) {
                    follower.advance();
                    follower.step().await;
                }
                let deletions = self.deletions(vec![(old, target.resource.clone())]).await?;
                if deletions.is_empty() && runs_once(object) {
                    return Err(Error::Refused(
                        Refusal::new(409, b"its earlier run cannot be deleted, so it cannot run again"),
                        None,
                    ));
                }
                delete::all(session, &deletions).await?;
                follower.wait_until_gone(deletions.iter().map(Deletion::object).collect()).await;
                action = if deletions.is_empty() { action } else { Action::Replaced };
            }
            follower.tracker.unconfirmed(&name);
            let mut backoff = Backoff::for_requests();
            loop {
                match session.client.call(Request::apply(&target.resource, object, true).managed_by(HELM)).await {
                    Err(Error::Refused(refusal, _)) if refusal.lacks_default_service_account() => {}
                    reply => return Ok((reply?.object()?, action)),
                }
                tokio::time::sleep(backoff.next_delay()).await;
            }
        };
        match written.await {
            Ok((stored, action)) => {
                follower.tracker.written(None, stored.clone(), action, session.now());
                Ok(stored)
            }
            Err(Error::Refused(refusal, _)) => {
                follower.tracker.rejected(&name, &refusal.faults(hook));
                Err(Stop::Failed)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn deletions(&self, mut hooks: Vec<(Object, Resource)>) -> Result<Vec<Deletion>, Error> {
        // To Helm, this means nothing on a hook.
        hooks
            .iter_mut()
            .for_each(|(hook, _)| drop(hook.remove(&["metadata", "annotations", "helm.sh/resource-policy"])));
        let guard = Guard { has_cli: false, ..Guard::new(DeleteReason::Deletion) };
        let (deletions, kept) = delete::check(self.session, guard, hooks).await?;
        for kept in kept {
            self.session.events.warn(format!("the hook {} is not deleted, since {}", kept.object, kept.reason));
        }
        Ok(deletions)
    }
}
