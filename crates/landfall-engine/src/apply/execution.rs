//! Executing a plan.

use std::collections::HashSet;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use landfall_core::helm::HookEvent;
use landfall_core::job::{has_ended, is_job};
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::plan::{Change, Stage, Step, last_changes, runs_once, unmark_patch};
use landfall_core::release::Outcome;
use landfall_core::resource::Resource;
use landfall_core::track::{Action, Importance, ObjectFilter, Report, Target, Tracker, watch_specs};
use landfall_runtime::api::Request;
use landfall_runtime::event::Verdict;
use landfall_runtime::follow::Follower;
use landfall_runtime::lock;
use landfall_runtime::session::Stop;

use super::checks::Checks;
use super::hook_plan::HookPlan;
use super::planning::Planned;
use super::prune::{self, Pruned};
use super::recording::{Draft, Recording};
use super::waves::Writer;
use super::write::Write;
use super::{Item, Pass, check_plan, restarts, stopped_jobs};
use crate::hooks::Hooks;
use crate::release::{Release, unjudged};

/// Pruning and recording follow the verdict, so they need their own timeout.
const PRUNE_TIMEOUT: Duration = Duration::from_secs(120);
/// Used after an interrupt or during an outage. The next operation finishes what is left.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// A plan whose objects are being watched.
pub(crate) struct Execution {
    planned: Planned,
    follower: Follower,
    checks: Checks,
    recording: Recording,
}

/// What a pass has done, for rolling it back.
#[derive(Default)]
pub(crate) struct Effects {
    pub(crate) can_roll_back: bool,
    /// The manifests that restore the objects that existed and were written.
    pub(crate) originals: Vec<Object>,
    /// Those of them that would run again if they were restored.
    pub(crate) run_once: Vec<ObjectRef>,
    /// The values of other managers that it overwrote.
    pub(crate) overwritten: Vec<(Object, Resource)>,
    /// The namespaces that it created.
    pub(crate) namespaces: HashSet<String>,
    /// Everything that it created; only set with `--delete-on-failure`.
    pub(crate) created: Vec<(Object, Resource)>,
    /// The Jobs that it created, and that have not ended.
    pub(crate) jobs: Vec<Object>,
}

impl Execution {
    pub(crate) async fn watch(pass: &Pass<'_>, mut planned: Planned) -> Result<Self, Stop> {
        let temporary =
            planned.checks.iter().flat_map(|it| it.trial.clone().into_iter().chain([Object::named(&it.job)]));
        let temporary: Vec<Object> = temporary.collect();
        let mut follower = Follower::new(
            pass.session,
            &pass.options.wait.follow(),
            ObjectFilter::of(planned.items.iter().map(Item::object).chain(&temporary)),
        );
        follower.tracker.await_fresh_attempt();
        let last_stage = planned.items.last().map(|item| item.stage);
        let mut served: Vec<Target> = Vec::new();
        for item in &planned.items {
            let mut target = item.target(&pass.options.wait, pass.options.skips_wait && Some(item.stage) == last_stage);
            // An earlier stage must finish, not merely run, before the next starts.
            target.until_running &= Some(item.stage) == last_stage;
            follower.tracker.expect(&target, item.live.clone());
            served.extend(item.is_served.then_some(target));
        }
        follower.watch(watch_specs(&served));
        drop(served);
        follower.sync(Importance::Required).await?;
        let checks = Checks::new(std::mem::take(&mut planned.checks));
        Ok(Self { recording: Recording::of(pass, &planned), planned, follower, checks })
    }

    /// Locks the release, if the operation records anything. Returns whether the plan is still valid.
    pub(crate) async fn lock(&mut self, pass: &mut Pass<'_>) -> Result<bool, Stop> {
        let Some(name) = pass.release_name().filter(|_| self.recording != Recording::Nothing) else { return Ok(true) };
        // The Lease needs its namespace, so that is the only object written before the revision is recorded.
        let is_release_namespace =
            |item: &&Item| item.object().group_kind() == ("", "Namespace") && item.object().name() == name.namespace;
        if let Some(item) =
            self.planned.items.iter().find(is_release_namespace).filter(|item| item.step == Some(Step::Create))
        {
            self.follower.wait_until_gone(Vec::from_iter(item.live_to_replace())).await;
            Write::new(pass, item, &self.planned.autoscalers).commit().await?;
        }
        OptionFuture::from(pass.release.as_mut().map(|release| release.history.lock())).await.unwrap_or(Ok(true))
    }

    pub(crate) async fn run(mut self, pass: &mut Pass<'_>) -> (Verdict, Effects) {
        let session = pass.session;
        // This is the last chance to see whether an unjudged latest revision is healthy.
        if let Some(Release { history, latest: Some(latest) }) = &mut pass.release
            && self.recording == Recording::NewRevision
        {
            unjudged::review(session, history, latest, &pass.options.wait).await;
        }
        if let Err(stop) = session.with_timeout(self.check_rollback_record(pass)).await {
            return (session.verdict(Err(stop), Vec::new()), Effects::default());
        }
        let mut draft = match session.with_timeout(Draft::begin(pass, &self.planned, self.recording)).await {
            Ok(draft) => draft,
            Err(stop) => return (session.verdict(Err(stop), Vec::new()), Effects::default()),
        };
        let mut pruned = Pruned { kept: self.planned.kept.clone(), ..Pruned::default() };
        let mut hooks = Hooks::new(session, &pass.options.wait);
        let result = self.write_and_judge(pass, draft.as_mut(), &mut pruned, &mut hooks).await;
        let has_finished = result.is_ok();
        let awaits_first_status =
            matches!(result, Err(Stop::TimedOut)) && awaits_only_first_status(&self.follower.tracker);
        let (mut result, mut reports) = self.follower.finish(result).await;
        // A last look after a timeout may find everything landed, but it runs no check or hook.
        let has_more_to_run = !self.checks.have_passed() || self.planned.hooks.runs || pass.options.runs_tests;
        result = result.and((has_finished || !has_more_to_run).then_some(()).ok_or(Stop::TimedOut));
        self.checks.attribute(pass, &mut reports, self.planned.items.len());
        self.checks.clean_up(pass).await;
        reports.append(&mut hooks.reports);
        draft.iter_mut().for_each(|draft| draft.record_results(&self.planned, &reports));
        stopped_jobs::mark(session, &self.follower.tracker).await;
        // An automatic rollback has pruned already, except for config that the failed revision's pods still used.
        if result.is_ok() && (!pass.strategy.is_auto_rollback || !pruned.kept.is_empty()) {
            let _ = session.clean_up(SHORT_TIMEOUT, restarts::keep_tokens_from_helm(pass, &self.planned.items)).await;
            result = self.prune(pass, draft.as_mut(), &mut pruned).await;
        } else if !pass.strategy.is_restore() {
            pruned.kept.clear();
        }

        let mut effects = self.effects(pass, &reports);
        if pass.options.deletes_on_failure {
            effects.created = self.created(&reports);
        }
        effects.can_roll_back = matches!(result, Err(Stop::Failed | Stop::TimedOut)) && !awaits_first_status;
        effects.can_roll_back &=
            pass.release.is_none() || matches!(self.recording, Recording::Resume | Recording::NewRevision);
        if awaits_first_status && !pass.options.skips_rollback {
            pass.warn("nothing is rolled back: all that is missing is a custom resource's first status".to_owned());
        }
        let has_lost_lease = matches!(result, Err(Stop::LeaseLost(_)));
        let revision = draft.as_ref().map(|draft| &draft.record).or(pass.latest()).map(|record| record.revision.number);
        let mut verdict = session.verdict(result, reports);
        (verdict.deleted, verdict.kept) = (pruned.deleted, pruned.kept);
        let chart = pass
            .strategy
            .helm
            .as_ref()
            .filter(|_| verdict.outcome == Outcome::Succeeded && !pass.strategy.is_restore());
        verdict.notes = chart.and_then(|chart| chart.notes()).map(str::to_owned);
        let is_new_revision = self.recording == Recording::NewRevision;
        (verdict.revision, verdict.restores) = (revision, pass.strategy.restores.filter(|_| is_new_revision));
        if let Some(number) = pass.strategy.restores.filter(|_| !is_new_revision && !pass.strategy.is_auto_rollback) {
            pass.warn(format!("the cluster matches revision {number} already, so no revision is made"));
        }
        if matches!(verdict.outcome, Outcome::Failed | Outcome::TimedOut) && !pass.strategy.is_restore() {
            let changes = session.clean_up(SHORT_TIMEOUT, self.last_changes(pass, &verdict)).await;
            verdict.changes = changes.unwrap_or_default();
        }
        drop(self);
        if let Some(draft) = draft.filter(|_| !has_lost_lease) {
            let must_hurry = matches!(verdict.outcome, Outcome::Interrupted | Outcome::Unknown);
            let limit = if must_hurry { SHORT_TIMEOUT } else { PRUNE_TIMEOUT };
            if let Err(stop) = session.clean_up(limit, draft.end(pass, &verdict)).await {
                effects.can_roll_back &= !matches!(stop, Stop::LeaseLost(_));
                session.events.warn(format!("the verdict is not recorded (the next apply fixes this): {stop}"));
            }
        }
        (verdict, effects)
    }

    async fn last_changes(&self, pass: &Pass<'_>, verdict: &Verdict) -> Result<Vec<Change>, Stop> {
        let (items, good) = (&self.planned.items, pass.release.as_ref().zip(pass.last_good()));
        let record = OptionFuture::from(good.map(|(release, good)| release.history.read(good))).await.transpose()?;
        let before: Vec<&Object> = match &record {
            Some(record) => record.manifests.iter().collect(),
            None => items.iter().filter(|item| item.step.is_some()).filter_map(|item| item.live.as_ref()).collect(),
        };
        pass.session.events.masker.learn(before.iter().copied());
        let failed: Vec<_> = verdict.causes.iter().map(|cause| &cause.object).collect();
        Ok(last_changes(&failed, &Vec::from_iter(items.iter().map(Item::object)), &before, record.is_none()))
    }

    /// Finds a damaged record before anything is written, rather than when a rollback needs it.
    async fn check_rollback_record(&self, pass: &Pass<'_>) -> Result<(), Stop> {
        let is_needed =
            !pass.strategy.is_restore() && !pass.options.skips_rollback && self.recording != Recording::Nothing;
        let unread = pass
            .last_good()
            .filter(|good| is_needed && pass.latest().is_some_and(|latest| latest.revision.number != *good));
        match pass.release.as_ref().zip(unread) {
            Some((release, good)) => release.history.read(good).await.map(drop),
            None => Ok(()),
        }
    }

    async fn write_and_judge(
        &mut self,
        pass: &mut Pass<'_>,
        mut draft: Option<&mut Draft>,
        pruned: &mut Pruned,
        hooks: &mut Hooks<'_>,
    ) -> Result<(), Stop> {
        let written = self.write_stages(pass, draft.as_deref_mut(), hooks).await;
        // Prune before waiting for the rollback: the failed revision may hold resources that the old pods need.
        if pass.strategy.is_auto_rollback && matches!(written, Ok(()) | Err(Stop::Failed | Stop::TimedOut)) {
            self.prune(pass, draft.as_deref_mut(), pruned).await?;
        }
        written?;
        let last_stage = self.planned.items.chunk_by(|a, b| a.stage == b.stage).next_back().unwrap_or_default();
        // Only now, since an earlier stage may refer to what a later one brings.
        if let Some(scope) = self.planned.references.take() {
            self.follower.follow_references(Some(scope));
        }
        wait_for_stage(pass, &self.planned, &mut self.follower, draft, last_stage).await?;
        if let Some(last) = last_stage.first() {
            pass.session.with_timeout(self.checks.run(pass, &mut self.follower, last.stage, true)).await?;
        }
        let HookPlan { runnable: all, occasion, runs, .. } = &self.planned.hooks;
        if *runs {
            hooks.run(all, HookEvent::Post(*occasion)).await?;
        }
        if pass.options.runs_tests && !pass.strategy.is_auto_rollback {
            hooks.test(all).await?;
        }
        Ok(())
    }

    /// Each stage but the last is waited for.
    async fn write_stages(
        &mut self,
        pass: &mut Pass<'_>,
        mut draft: Option<&mut Draft>,
        hooks: &mut Hooks<'_>,
    ) -> Result<(), Stop> {
        let (session, Planned { items, autoscalers, disowned, .. }) = (pass.session, &self.planned);
        let prepare = async {
            let leaving = items.iter().filter_map(Item::live_to_replace).filter(|live| live.is_terminating());
            self.follower.wait_until_gone(leaving.collect()).await;
            for item in disowned {
                session.client.find(Request::merge(&item.resource, item.object(), &unmark_patch())).await?;
            }
            Ok(())
        };
        session.with_timeout(prepare).await?;
        let mut stages = items.chunk_by(|a, b| a.stage == b.stage).peekable();
        let HookPlan { runnable: all, occasion, runs, .. } = &self.planned.hooks;
        let mut due = runs.then_some(HookEvent::Pre(*occasion));
        loop {
            // The hooks may need the namespaces and the CRDs.
            if let Some(event) = due.take_if(|_| stages.peek().is_none_or(|stage| stage[0].stage != Stage::First)) {
                hooks.run(all, event).await?;
            }
            let Some(stage) = stages.next() else { break };
            let (is_last, number) = (stages.peek().is_none(), stage[0].stage);
            let (first, held) = check_plan::split(stage, &self.checks.trials());
            for (part, is_first) in [(first, true), (held, false)] {
                if !is_first {
                    session.with_timeout(self.checks.run(pass, &mut self.follower, number, false)).await?;
                }
                let inventory = draft.as_mut().map(|draft| &mut draft.record.inventory);
                let mut writer = Writer::new(pass, autoscalers, &mut self.follower, inventory);
                let write = async {
                    writer.mark_restarts(if is_first { items } else { &[] }, number).await?;
                    writer.write_stage(&part, is_last && pass.options.skips_wait).await
                };
                let written = session.with_timeout(write).await;
                writer.mark_unconfirmed();
                written?;
            }
            session.with_timeout(self.checks.mark_owed(pass, number).map(Ok)).await?;
            if !is_last {
                wait_for_stage(pass, &self.planned, &mut self.follower, draft.as_deref_mut(), stage).await?;
                session.with_timeout(self.checks.run(pass, &mut self.follower, number, true)).await?;
            }
        }
        Ok(())
    }

    /// An unfinished prune does not change the verdict: the objects stay in the inventory for the next one.
    async fn prune(&self, pass: &Pass<'_>, draft: Option<&mut Draft>, pruned: &mut Pruned) -> Result<(), Stop> {
        let obsolete = self.planned.obsolete();
        let Some(draft) = draft.filter(|_| !obsolete.is_empty() || !pass.strategy.own_namespaces.is_empty()) else {
            return Ok(());
        };
        let guard = prune::guard(pass, &self.planned.items, &self.planned.untouched);
        let (session, prune) = (pass.session, prune::run(pass, guard, &obsolete, &mut draft.record.inventory, pruned));
        match session.without_timeout(session.clean_up(PRUNE_TIMEOUT.max(session.time_left()), prune)).await {
            Err(stop @ (Stop::Interrupted | Stop::LeaseLost(_))) => return Err(stop),
            Err(stop) => pass.warn(format!("the prune is not finished (the next apply fixes this): {stop}")),
            Ok(()) => {}
        }
        Ok(())
    }

    /// A recreated Job counts as created. Any other replaced object counts as changed.
    fn created(&self, reports: &[Report]) -> Vec<(Object, Resource)> {
        let created = |(item, report): (&Item, &Report)| {
            let object = match report.action? {
                Action::Replaced | Action::Rerun if !runs_once(item.object()) => return None,
                Action::Created | Action::Replaced | Action::Rerun => {
                    self.follower.tracker.find(&report.object)?.clone()
                }
                Action::Unconfirmed if item.step == Some(Step::Create) => Object::named(&report.object),
                _ => return None,
            };
            Some((object, item.resource.clone()))
        };
        self.planned.items.iter().zip(reports).filter_map(created).collect()
    }

    fn effects(&self, pass: &Pass<'_>, reports: &[Report]) -> Effects {
        let is_written = |report: &Report| report.action.is_some_and(|action| action != Action::Unchanged);
        let written = || self.planned.items.iter().zip(reports).filter(|(_, report)| is_written(report));
        let created = written().filter(|(item, report)| {
            report.action == Some(Action::Created) && item.object().group_kind() == ("", "Namespace")
        });
        let jobs = written().filter(|(item, report)| is_job(item.object()) && report.action != Some(Action::Changed));
        let jobs = jobs.filter_map(|(_, report)| self.follower.tracker.find(&report.object));
        Effects {
            jobs: jobs.filter(|job| !has_ended(job)).cloned().collect(),
            run_once: written()
                .filter(|(item, _)| item.original.as_ref().is_some_and(|it| item.runs_once(pass.rules(), it)))
                .map(|(item, _)| item.object().reference())
                .collect(),
            originals: written().filter_map(|(item, _)| item.original.clone()).collect(),
            overwritten: written()
                .filter_map(|(item, _)| Some((item.overwritten.clone()?, item.resource.clone())))
                .collect(),
            namespaces: created.map(|(item, _)| item.object().name().to_owned()).collect(),
            ..Effects::default()
        }
    }
}

/// Waits for a written stage, and records its Jobs' successes: at the end of the stage, or at once for a Job with a
/// TTL, which leaves no other trace. The last stage's are recorded with the verdict.
async fn wait_for_stage(
    pass: &mut Pass<'_>,
    planned: &Planned,
    follower: &mut Follower,
    mut draft: Option<&mut Draft>,
    stage: &[Item],
) -> Result<(), Stop> {
    let (session, is_last) =
        (pass.session, stage.last().map(|item| item.stage) == planned.items.last().map(|item| item.stage));
    loop {
        let jobs = draft.as_ref().map(|draft| draft.open_jobs(stage)).unwrap_or_default();
        let expiring: Vec<&Object> =
            jobs.iter().copied().filter(|job| job.at("spec.ttlSecondsAfterFinished").exists()).collect();
        let has_landed =
            session.with_timeout(Writer::new(pass, &planned.autoscalers, follower, None).wait(&expiring)).await?;
        if has_landed && is_last {
            return Ok(());
        }
        let record = async {
            lock::check(session).await;
            OptionFuture::from(draft.as_mut().map(|draft| draft.record_successes(pass, jobs, &follower.tracker)))
                .await
                .unwrap_or(Ok(()))
        };
        match session.with_timeout(record).await {
            Err(Stop::Refused(faults)) => session.events.note(faults.to_string()),
            other => other?,
        }
        if has_landed {
            return Ok(());
        }
    }
}

/// Whether only custom resources with no status yet have still to land.
fn awaits_only_first_status(tracker: &Tracker) -> bool {
    let has_no_status =
        |object: &Object| is_custom_group(object.group()) && object.at("status").entries().next().is_none();
    let mut awaited =
        tracker.all().iter().filter(|tracked| tracked.is_followed() && !tracked.report.state.has_landed()).peekable();
    awaited.peek().is_some() && awaited.all(|tracked| tracked.live().is_some_and(has_no_status))
}
