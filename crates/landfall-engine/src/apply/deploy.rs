//! Carrying a plan out.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::OptionFuture;
use landfall_core::check::Resource;
use landfall_core::follow::{Action, Importance, Interest, Report, Target, feeds};
use landfall_core::object::Object;
use landfall_core::plan::{Step, has_ended, is_job, runs_once, unmarking};

use super::obsolete::{self, Pruned};
use super::planning::Planned;
use super::recording::{Draft, Recording};
use super::waves::Writer;
use super::write::Write;
use super::{Item, Mode, Pass, Release, jobs, unjudged};
use crate::api::Request;
use crate::follow::Follower;
use crate::session::Stop;
use crate::{Outcome, Verdict};

/// The prune and the record come after the verdict, and so after a timeout too.
const TIDYING_TIME: Duration = Duration::from_secs(120);
/// Where the user is waiting for the end, or the cluster is away. The next operation makes good what is left.
const PARTING_TIME: Duration = Duration::from_secs(2);

/// A plan whose objects are being watched.
pub(super) struct Deploy {
    planned: Planned,
    follower: Follower,
    recording: Recording,
}

/// What a rollback needs to know of the deploy before it.
#[derive(Default)]
pub(super) struct Aftermath {
    /// Whether there may be something to go back on.
    pub(super) is_undoable: bool,
    /// What puts back the objects that existed, and were written.
    pub(super) originals: Vec<Object>,
    /// The values of other managers that it overwrote.
    pub(super) displaced: Vec<(Object, Resource)>,
    /// The namespaces that it made.
    pub(super) namespaces: HashSet<String>,
    /// All that it made, where that is to be deleted after a failure.
    pub(super) made: Vec<(Object, Resource)>,
    /// The Jobs that it made, and that have not ended.
    pub(super) jobs: Vec<Object>,
}

impl Deploy {
    pub(super) async fn watch(pass: &Pass<'_>, planned: Planned) -> Result<Self, Stop> {
        let mut follower =
            Follower::new(pass.session, &pass.options.wait, Interest::of(planned.items.iter().map(Item::object)));
        follower.tracker.doubt_the_past();
        let last_stage = planned.items.last().map(|item| item.stage);
        let mut served: Vec<Target> = Vec::new();
        for item in &planned.items {
            let mut target = item.target(&pass.options.wait, pass.options.skips_wait && Some(item.stage) == last_stage);
            // A later stage needs an earlier one's work done.
            target.until_running &= Some(item.stage) == last_stage;
            follower.tracker.expect(&target, item.live.clone());
            served.extend(item.is_served.then_some(target));
        }
        follower.watch(feeds(&served));
        drop(served);
        follower.sync(Importance::Essential).await?;
        Ok(Self { recording: Recording::of(pass, &planned), planned, follower })
    }

    /// Locks the release, if the operation records anything. Answers whether the plan still holds.
    pub(super) async fn lock(&mut self, pass: &mut Pass<'_>) -> Result<bool, Stop> {
        let Some(release) = pass.release.as_mut().filter(|_| self.recording != Recording::Nothing) else {
            return Ok(true);
        };
        // The lease needs its namespace, so that alone is written before the intent.
        let is_home = |item: &&Item| {
            item.object().group_kind() == ("", "Namespace") && item.object().name() == release.history.release.namespace
        };
        if let Some(item) = self.planned.items.iter().find(is_home).filter(|item| item.step == Some(Step::Create)) {
            self.follower.await_gone(Vec::from_iter(item.in_the_way())).await;
            Write { session: pass.session, item, autoscalers: &self.planned.autoscalers, is_forced: false }
                .commit(&pass.options.wait.policy.rules)
                .await?;
        }
        release.history.lock(pass.operation).await
    }

    pub(super) async fn carry_out(mut self, pass: &mut Pass<'_>) -> (Verdict, Aftermath) {
        let session = pass.session;
        // This is the last chance to see the latest revision at work.
        if let Some(Release { history, latest: Some(latest) }) = &mut pass.release
            && self.recording == Recording::NewRevision
        {
            unjudged::review(session, history, latest, &pass.options.wait).await;
        }
        if let Err(stop) = session.bounded(self.check_the_way_back(pass)).await {
            return (session.verdict(Err(stop), Vec::new()), Aftermath::default());
        }
        let mut draft = match session.bounded(Draft::begin(pass, &self.planned, self.recording)).await {
            Ok(draft) => draft,
            Err(stop) => return (session.verdict(Err(stop), Vec::new()), Aftermath::default()),
        };
        let mut pruned = Pruned { kept: self.planned.kept.clone(), ..Pruned::default() };
        let result = self.write_and_judge(pass, draft.as_mut(), &mut pruned).await;
        let is_only_silent = matches!(result, Err(Stop::TimedOut)) && self.follower.tracker.awaits_only_silence();
        let (mut result, reports) = self.follower.finish(result).await;
        draft.iter_mut().for_each(|draft| draft.settle(&self.planned, &reports));
        jobs::mark_stopped(session, &self.follower.tracker).await;
        // A rollback has pruned already, but for the config that the failed revision's pods were still using.
        if result.is_ok() && (!matches!(pass.mode, Mode::Undo(_)) || !pruned.kept.is_empty()) {
            result = self.prune(pass, draft.as_mut(), &mut pruned).await;
        } else if pass.mode == Mode::Apply {
            pruned.kept.clear();
        }

        let mut aftermath = self.aftermath(&reports);
        if pass.options.deletes_on_failure {
            aftermath.made = self.made(&reports);
        }
        aftermath.is_undoable = matches!(result, Err(Stop::Failed | Stop::TimedOut)) && !is_only_silent;
        aftermath.is_undoable &=
            pass.release.is_none() || matches!(self.recording, Recording::Resume | Recording::NewRevision);
        if is_only_silent && !pass.options.skips_rollback {
            session.note("nothing is rolled back: all that is missing is a custom resource's first status".to_owned());
        }
        let is_displaced = matches!(result, Err(Stop::Displaced(_)));
        let revision = draft.as_ref().map(|draft| &draft.record).or(pass.latest()).map(|record| record.revision.number);
        let (deleted, kept, restores) = (pruned.deleted, pruned.kept, pass.mode.restores());
        let verdict = Verdict { deleted, kept, revision, restores, ..session.verdict(result, reports) };
        drop(self);
        if let Some(draft) = draft.filter(|_| !is_displaced) {
            let limit = if matches!(verdict.outcome, Outcome::Interrupted | Outcome::Unknown) {
                PARTING_TIME
            } else {
                TIDYING_TIME
            };
            if let Err(stop) = session.briefly(limit, draft.end(pass, &verdict)).await {
                aftermath.is_undoable &= !matches!(stop, Stop::Displaced(_));
                session.note(format!("the verdict is not recorded, which the next apply makes good: {stop}"));
            }
        }
        (verdict, aftermath)
    }

    /// A damaged record is better found now than by the rollback that needs it.
    async fn check_the_way_back(&self, pass: &Pass<'_>) -> Result<(), Stop> {
        let is_needed =
            pass.mode == Mode::Apply && !pass.options.skips_rollback && self.recording != Recording::Nothing;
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
    ) -> Result<(), Stop> {
        let written = self.write_stages(pass, draft.as_deref_mut()).await;
        // What a failed revision made goes before the rollback is judged: it may hold the room that the old pods need.
        if matches!(pass.mode, Mode::Undo(_)) && matches!(written, Ok(()) | Err(Stop::Failed | Stop::TimedOut)) {
            self.prune(pass, draft.as_deref_mut(), pruned).await?;
        }
        written?;
        let last_stage = self.planned.items.chunk_by(|a, b| a.stage == b.stage).next_back().unwrap_or_default();
        settle(pass, &self.planned, &mut self.follower, draft, last_stage).await
    }

    /// Each stage but the last is waited for.
    async fn write_stages(&mut self, pass: &mut Pass<'_>, mut draft: Option<&mut Draft>) -> Result<(), Stop> {
        let (session, Planned { items, autoscalers, given_back, .. }) = (pass.session, &self.planned);
        let make_way = async {
            let leaving = items.iter().filter_map(Item::in_the_way).filter(|live| live.is_terminating());
            self.follower.await_gone(leaving.collect()).await;
            for item in given_back {
                session.find(Request::merge(&item.resource, item.object(), &unmarking())).await?;
            }
            Ok(())
        };
        session.bounded(make_way).await?;
        let mut stages = items.chunk_by(|a, b| a.stage == b.stage).peekable();
        while let Some(stage) = stages.next() {
            let is_last = stages.peek().is_none();
            let inventory = draft.as_mut().map(|draft| &mut draft.record.inventory);
            let mut writer = Writer::new(pass, autoscalers, &mut self.follower, inventory);
            let write = async {
                writer.mark_restarts(items, stage[0].stage).await?;
                writer.write_stage(stage, is_last && pass.options.skips_wait).await
            };
            let written = session.bounded(write).await;
            writer.mark_unanswered();
            written?;
            if !is_last {
                settle(pass, &self.planned, &mut self.follower, draft.as_deref_mut(), stage).await?;
            }
        }
        Ok(())
    }

    /// What keeps a prune from finishing does not change the verdict: the objects stay in the inventory for the next.
    async fn prune(&self, pass: &Pass<'_>, draft: Option<&mut Draft>, pruned: &mut Pruned) -> Result<(), Stop> {
        let Planned { items, left_alone, obsolete, .. } = &self.planned;
        let Some(draft) = draft.filter(|_| !obsolete.is_empty() || !pass.own_namespaces.is_empty()) else {
            return Ok(());
        };
        let guard = obsolete::guard(pass, items, left_alone);
        match pass
            .session
            .allowing(TIDYING_TIME, obsolete::prune(pass, guard, obsolete, &mut draft.record.inventory, pruned))
            .await
        {
            Err(stop @ (Stop::Interrupted | Stop::Displaced(_))) => return Err(stop),
            Err(stop) => {
                pass.session.note(format!("the prune is not finished, which the next apply makes good: {stop}"))
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// A Job that is made anew is this operation's too. Any other object that is replaced has only changed.
    fn made(&self, reports: &[Report]) -> Vec<(Object, Resource)> {
        let made = |(item, report): (&Item, &Report)| {
            let object = match report.action? {
                Action::Created => (**self.follower.tracker.find(&report.object)?).clone(),
                Action::Replaced | Action::Rerun if runs_once(item.object()) => {
                    (**self.follower.tracker.find(&report.object)?).clone()
                }
                Action::Unconfirmed if item.step == Some(Step::Create) => Object::named(&report.object),
                _ => return None,
            };
            Some((object, item.resource.clone()))
        };
        self.planned.items.iter().zip(reports).filter_map(made).collect()
    }

    fn aftermath(&self, reports: &[Report]) -> Aftermath {
        let written = || {
            self.planned
                .items
                .iter()
                .zip(reports)
                .filter(|(_, report)| report.action.is_some_and(|action| action != Action::Unchanged))
        };
        let made = written().filter(|(item, report)| {
            report.action == Some(Action::Created) && item.object().group_kind() == ("", "Namespace")
        });
        let jobs = written().filter(|(item, report)| is_job(item.object()) && report.action != Some(Action::Changed));
        let jobs = jobs.filter_map(|(_, report)| self.follower.tracker.find(&report.object));
        Aftermath {
            jobs: jobs.filter(|job| !has_ended(job)).map(|job| (**job).clone()).collect(),
            made: Vec::new(),
            is_undoable: false,
            originals: written().filter_map(|(item, _)| item.original.clone()).collect(),
            displaced: written()
                .filter_map(|(item, _)| Some((item.displaced.clone()?, item.resource.clone())))
                .collect(),
            namespaces: made.map(|(item, _)| item.object().name().to_owned()).collect(),
        }
    }
}

/// Waits for a stage that has been written, and records its Jobs' successes: at the stage's end, and at once for a Job
/// with a time to live, which leaves no other trace. The last stage's are recorded with the verdict.
async fn settle(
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
            session.bounded(Writer::new(pass, &planned.autoscalers, follower, None).settle(&expiring)).await?;
        if has_landed && is_last {
            return Ok(());
        }
        let record = async {
            session.check_lease().await;
            OptionFuture::from(draft.as_mut().map(|draft| draft.record_successes(pass, jobs, &follower.tracker)))
                .await
                .unwrap_or(Ok(()))
        };
        match session.bounded(record).await {
            Err(Stop::Refused(faults)) => session.note(faults.to_string()),
            other => other?,
        }
        if has_landed {
            return Ok(());
        }
    }
}
