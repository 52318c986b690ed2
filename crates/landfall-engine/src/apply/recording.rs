//! A revision's record: the intent before the first write, and the verdict after the last.

use std::collections::HashSet;

use landfall_core::job::is_batch;
use landfall_core::judge::has_rule;
use landfall_core::object::{Identity, Object, is_custom_group};
use landfall_core::plan::Step;
use landfall_core::release::{Inventory, Outcome, Record, difference, end_revision, new_revision};
use landfall_core::status::State;
use landfall_core::track::{Report, Tracker};
use landfall_runtime::event::Verdict;
use landfall_runtime::masking::SecretRefs;
use landfall_runtime::session::Stop;

use super::planning::Planned;
use super::{Item, Pass, prune};
use crate::release::History;

/// What an operation does to its release's history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recording {
    Nothing,
    /// Updates the latest revision's manifests and inventory, and keeps its verdict.
    Amend,
    /// The input equals a latest revision that was not seen to land, which gets a new verdict.
    Resume,
    /// A rollback that changes nothing, from a revision that did not land. This earlier one is current again.
    Reinstate(u32),
    NewRevision,
}

impl Recording {
    pub(super) fn of(pass: &Pass<'_>, planned: &Planned) -> Self {
        let Some(latest) = pass.latest() else {
            return if pass.release.is_some() { Self::NewRevision } else { Self::Nothing };
        };
        let recorded = planned.items.iter().filter(|item| item.is_recorded);
        let wanted: HashSet<Identity> =
            recorded.clone().map(Item::object).chain(&planned.untouched).map(Identity::from).collect();
        let has_same_objects = wanted.len() == latest.manifests.len()
            && latest.manifests.iter().all(|object| wanted.contains(&Identity::from(object)));
        let only_prunes = planned.plan.changes.iter().all(|change| matches!(change.step, Step::Prune | Step::Keep));
        let needs_saving = |item: &Item| {
            let entry = latest.inventory.get(item.object());
            item.takes_ownership
                || item.original.is_some()
                || is_batch(item.object()) && !entry.is_some_and(|entry| entry.has_completed(item.object()))
        };
        let has_failed = matches!(latest.revision.outcome, Some(Outcome::Failed | Outcome::TimedOut));
        let lacks_a_verdict =
            if latest.revision.is_unjudged { judges(pass, planned) } else { !latest.revision.is_good() };
        let has_other_hooks =
            latest.helm.is_none() && !planned.hooks.hooks.iter().map(|it| &it.object).eq(&latest.hooks);
        let has_same_input = has_same_objects && !pass.strategy.is_restore();
        let unchanged = pass.strategy.restores.filter(|_| planned.plan.is_empty());
        // Helm knows no current revision but the newest.
        let can_reinstate = |number: &u32| {
            let mut heads = pass.release.iter().flat_map(|release| release.history.heads());
            latest.helm.is_none()
                && pass.last_good() == Some(*number)
                && heads.any(|it| it.number == *number && it.helm.is_none())
        };
        // If a manual edit has made the cluster match, the rollback must still replace what the release records.
        let is_recorded_already = || {
            difference(&latest.manifests, recorded.clone().map(Item::object).chain(&planned.untouched))
                .changes
                .is_empty()
        };
        match has_same_input {
            _ if pass.strategy.only_amends() => Self::Amend,
            _ if planned.hooks.needs_revision => Self::NewRevision,
            _ if unchanged.is_some() && latest.revision.is_good() && is_recorded_already() => Self::Nothing,
            _ if let Some(number) = unchanged.filter(can_reinstate).filter(|_| !latest.revision.is_good()) => {
                Self::Reinstate(number)
            }
            // `--no-wait` must not overwrite a recorded failure.
            true if only_prunes && has_failed && pass.options.skips_wait => Self::Nothing,
            true if only_prunes && lacks_a_verdict => Self::Resume,
            true if planned.plan.is_empty() => {
                if recorded.clone().any(needs_saving) || !planned.lost.is_empty() || has_other_hooks {
                    Self::Amend
                } else {
                    Self::Nothing
                }
            }
            _ => Self::NewRevision,
        }
    }
}

/// Whether success will prove that everything has landed: the operation waits, or there is nothing to wait for.
fn judges(pass: &Pass<'_>, planned: &Planned) -> bool {
    let last_stage = planned.items.last().map(|item| item.stage);
    let takes_time = |item: &Item| {
        let (group, kind) = item.object().group_kind();
        Some(item.stage) == last_stage
            && (has_rule(group, kind) || is_custom_group(group) && item.resource.declares_status)
    };
    !pass.options.skips_wait && !pass.options.wait.policy.until_running || !planned.items.iter().any(takes_time)
}

/// The record of an operation that is under way.
pub(super) struct Draft {
    pub(super) record: Record,
    recording: Recording,
    judges: bool,
    /// The inventory before this operation.
    before: Inventory,
    /// The revision that a reinstated one replaces.
    undone: Option<Record>,
}

impl Draft {
    /// Records what the operation is about to do.
    pub(super) async fn begin(
        pass: &mut Pass<'_>,
        planned: &Planned,
        recording: Recording,
    ) -> Result<Option<Self>, Stop> {
        let Some(release) = pass.release.as_mut().filter(|_| recording != Recording::Nothing) else { return Ok(None) };
        let (mut latest, mut undone) = (release.latest.take(), None);
        if matches!(recording, Recording::NewRevision | Recording::Reinstate(_))
            && let Some(abandoned) = latest.as_mut().filter(|latest| latest.revision.outcome.is_none())
        {
            end_revision(&mut abandoned.revision, Outcome::Interrupted, &[]);
            release.history.save(abandoned).await?;
        }
        let before = latest.as_ref().map(|latest| latest.inventory.clone()).unwrap_or_default();
        let mut record = match latest {
            Some(latest) if let Recording::Reinstate(number) = recording => {
                undone = Some(latest);
                Record { inventory: before.clone(), ..release.history.read(number).await? }
            }
            Some(latest) if recording != Recording::NewRevision => latest,
            _ => {
                let (number, mut helm) = (release.history.next_number(), pass.strategy.helm.clone());
                helm.iter_mut().for_each(|it| {
                    it.begin(number, planned.hooks.occasion, pass.strategy.restores, pass.session.now())
                });
                let changes = match &helm {
                    Some(helm) => format!("{}: {}", helm.chart(), planned.plan.summary()),
                    None => planned.plan.summary(),
                };
                let (summary, message) = match pass.strategy.restores {
                    Some(restored) => {
                        let (target, message) = describe_restored(&release.history, restored).await;
                        (format!("roll back to {target}: {changes}"), message)
                    }
                    None => (pass.strategy.summary.clone().unwrap_or(changes), None),
                };
                let mut revision = new_revision(
                    &release.history.release,
                    number,
                    release.history.user.clone(),
                    pass.session.now(),
                    summary,
                );
                revision.restores = pass.strategy.restores;
                revision.message = pass.options.message.resolve().await.or(message);
                Record { revision, manifests: Vec::new(), hooks: Vec::new(), helm, inventory: before.clone() }
            }
        };
        let recorded = planned.items.iter().filter(|item| item.is_recorded);
        // A file that was updated to match a manual edit changes nothing, but is what a rollback must restore.
        if recording == Recording::NewRevision || !pass.strategy.is_restore() {
            record.manifests =
                recorded.clone().map(|item| item.object().clone()).chain(planned.untouched.iter().cloned()).collect();
            record.hooks = planned.hooks.hooks.iter().map(|hook| hook.object.clone()).collect();
        }
        planned.lost.iter().for_each(|object| prune::forget(pass, &mut record.inventory, object));
        for item in recorded {
            if let Some(live) = item.existing() {
                record.inventory.claim(live, item.original.clone().map(|original| (record.revision.number, original)));
            }
            if item.gets_new_uid() {
                record.inventory.intend(item.object(), &pass.session.id);
            }
        }
        if let Some(release) = pass.release.as_mut().filter(|_| recording == Recording::NewRevision) {
            release.history.save(&record).await?;
        }
        Ok(Some(Self { record, recording, judges: judges(pass, planned), before, undone }))
    }

    /// The Jobs among `items` that this operation runs, and whose success is not recorded yet.
    pub(super) fn open_jobs<'a>(&self, items: &'a [Item]) -> Vec<&'a Object> {
        let jobs = items.iter().filter(|item| is_batch(item.object()) && item.step.is_some()).map(Item::object);
        jobs.filter(|job| !self.record.inventory.get(job).is_some_and(|entry| entry.has_completed(job))).collect()
    }

    /// Records those of `jobs` that have succeeded, which must not run again even if this process is killed.
    pub(super) async fn record_successes(
        &mut self,
        pass: &mut Pass<'_>,
        mut jobs: Vec<&Object>,
        tracker: &Tracker,
    ) -> Result<(), Stop> {
        jobs.retain(|job| has_succeeded(tracker, job));
        jobs.iter().for_each(|job| self.record.inventory.end(job, true));
        match &mut pass.release {
            Some(release) if !jobs.is_empty() => release.history.save(&self.record).await,
            _ => Ok(()),
        }
    }

    pub(super) fn record_results(&mut self, planned: &Planned, reports: &[Report]) {
        for (item, report) in planned.items.iter().zip(reports).filter(|(item, _)| item.is_recorded) {
            if report.action.is_none() {
                self.record.inventory.withdraw(item.object(), &self.before);
            } else if is_batch(item.object()) && matches!(report.state, State::Succeeded | State::Failed) {
                self.record.inventory.end(item.object(), report.state == State::Succeeded);
            }
        }
    }

    /// Records the verdict. The record becomes the release's latest in memory, even if it cannot be stored.
    pub(super) async fn end(mut self, pass: &mut Pass<'_>, verdict: &Verdict) -> Result<(), Stop> {
        let Some(release) = &mut pass.release else { return Ok(()) };
        if matches!(self.recording, Recording::Resume | Recording::NewRevision) {
            let mut causes = verdict.causes.clone();
            pass.session.events.masker.mask_for_storing(&mut causes, &SecretRefs::new());
            end_revision(&mut self.record.revision, verdict.outcome, &causes);
            self.record.revision.is_unjudged = verdict.outcome == Outcome::Succeeded && !self.judges;
        }
        if !pass.strategy.is_restore() && verdict.outcome == Outcome::Succeeded {
            self.record.inventory.forget_replaced_jobs();
        }
        let needs_saving =
            self.recording != Recording::Amend || self.record.inventory != self.before || !self.record.hooks.is_empty();
        let record = release.latest.insert(self.record);
        if needs_saving {
            release.history.save(record).await?;
            if let Some(mut undone) = self.undone {
                undone.revision.rolled_back_to = Some(record.revision.number);
                release.history.save(&undone).await?;
            }
            release.history.trim().await?;
        }
        Ok(())
    }
}

/// `4`, or `4, the same as 2` if that was a rollback itself; and its message.
async fn describe_restored(history: &History, number: u32) -> (String, Option<String>) {
    let Ok(restored) = history.read_revision(number).await else { return (number.to_string(), None) };
    let (mut origin, mut next) = (number, restored.restores);
    while let Some(earlier) = next.filter(|earlier| *earlier < origin) {
        (origin, next) = (earlier, history.read_revision(earlier).await.ok().and_then(|it| it.restores));
    }
    (if origin == number { number.to_string() } else { format!("{number}, the same as {origin}") }, restored.message)
}

pub(super) fn has_succeeded(tracker: &Tracker, job: &Object) -> bool {
    tracker.get(&job.reference()).is_some_and(|job| job.report.state == State::Succeeded)
}
