//! A revision's record: the intent before the first write, and the verdict after the last.

use std::collections::HashSet;

use landfall_core::follow::{Report, Tracker};
use landfall_core::judge::State;
use landfall_core::object::Identity;
use landfall_core::plan::{Step, is_batch};
use landfall_core::release::{Inventory, Outcome, Record, Revision};

use super::planning::Planned;
use super::{Item, Mode, Pass};
use crate::Verdict;
use crate::session::Stop;

/// What an operation does to its release's history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recording {
    Nothing,
    /// It adds what it learns to the latest revision's inventory, and leaves its verdict.
    Amend,
    /// It changes nothing, and gives the latest revision, which had not succeeded, its verdict anew.
    Resume,
    NewRevision,
}

impl Recording {
    pub(super) fn of(pass: &Pass<'_>, planned: &Planned) -> Self {
        let Some(latest) = pass.latest() else {
            return if pass.release.is_some() { Self::NewRevision } else { Self::Nothing };
        };
        let recorded = planned.items.iter().filter(|item| item.is_recorded);
        let wanted: HashSet<Identity> =
            recorded.clone().map(Item::object).chain(&planned.left_alone).map(Identity::from).collect();
        let has_same_objects = wanted.len() == latest.manifests.len()
            && latest.manifests.iter().all(|object| wanted.contains(&Identity::from(object)));
        let only_prunes = planned.plan.changes.iter().all(|change| matches!(change.step, Step::Prune | Step::Keep));
        let has_news = |item: &Item| {
            let entry = latest.inventory.get(item.object());
            item.is_claimed
                || item.original.is_some()
                || is_batch(item.object()) && !entry.is_some_and(|entry| entry.has_completed(item.object()))
        };
        let has_failed = matches!(latest.revision.outcome, Some(Outcome::Failed | Outcome::TimedOut));
        match pass.mode {
            Mode::Undo(None) => Self::Amend,
            // Not waiting is no evidence against a failure that has been seen.
            Mode::Apply if has_same_objects && only_prunes && has_failed && pass.options.skips_wait => Self::Nothing,
            Mode::Apply if has_same_objects && only_prunes && !latest.revision.is_good() => Self::Resume,
            Mode::Apply if has_same_objects && planned.plan.is_empty() => {
                if recorded.into_iter().any(has_news) || !planned.lost.is_empty() { Self::Amend } else { Self::Nothing }
            }
            _ => Self::NewRevision,
        }
    }
}

/// The record of an operation that is under way.
pub(super) struct Draft {
    pub(super) record: Record,
    recording: Recording,
    /// The inventory before the intent.
    before: Inventory,
}

impl Draft {
    /// Records what the operation is about to do.
    pub(super) async fn begin(
        pass: &mut Pass<'_>,
        planned: &Planned,
        recording: Recording,
    ) -> Result<Option<Self>, Stop> {
        let Some(release) = pass.release.as_mut().filter(|_| recording != Recording::Nothing) else { return Ok(None) };
        let mut latest = release.latest.take();
        if recording == Recording::NewRevision
            && let Some(abandoned) = latest.as_mut().filter(|latest| latest.revision.outcome.is_none())
        {
            abandoned.revision.end(Outcome::Interrupted, &[]);
            release.history.save(abandoned).await?;
        }
        let before = latest.as_ref().map(|latest| latest.inventory.clone()).unwrap_or_default();
        let mut record = match latest {
            Some(latest) if recording != Recording::NewRevision => latest,
            latest => {
                let number = latest.map_or(1, |latest| latest.revision.number.saturating_add(1));
                let summary = match pass.mode.restores() {
                    Some(revision) => format!("roll back to {revision}: {}", planned.plan.summary()),
                    None => pass.app.as_ref().map_or_else(|| planned.plan.summary(), |app| app.summary.clone()),
                };
                let mut revision = Revision::begin(
                    &release.history.release,
                    number,
                    release.history.user.clone(),
                    pass.session.api.clock.now(),
                    summary,
                );
                revision.restores = pass.mode.restores();
                Record { revision, manifests: Vec::new(), inventory: before.clone() }
            }
        };
        let recorded = planned.items.iter().filter(|item| item.is_recorded);
        if recording != Recording::Amend {
            record.manifests =
                recorded.clone().map(|item| item.object().clone()).chain(planned.left_alone.iter().cloned()).collect();
        }
        planned.lost.iter().for_each(|object| record.inventory.forget(object));
        for item in recorded {
            if let Some(live) = item.surviving() {
                record.inventory.claim(live, item.original.clone().map(|original| (record.revision.number, original)));
            }
            if item.step.is_some_and(|step| step == Step::Create || step.recreates()) {
                record.inventory.intend(item.object(), pass.operation);
            }
        }
        if recording == Recording::NewRevision {
            release.history.save(&record).await?;
        }
        Ok(Some(Self { record, recording, before }))
    }

    /// Records the Jobs of a stage that has landed, which must not run again even if this process is killed.
    pub(super) async fn pass_stage(
        &mut self,
        pass: &mut Pass<'_>,
        stage: &[Item],
        tracker: &Tracker,
    ) -> Result<(), Stop> {
        let has_run = |item: &&Item| {
            is_batch(item.object()) && item.step.is_some() && tracker.state(item.object()) == Some(State::Succeeded)
        };
        let jobs: Vec<&Item> = stage.iter().filter(has_run).collect();
        jobs.iter().for_each(|job| self.record.inventory.complete(job.object()));
        match &mut pass.release {
            Some(release) if !jobs.is_empty() => release.history.save(&self.record).await,
            _ => Ok(()),
        }
    }

    /// Takes in what has become of each item.
    pub(super) fn settle(&mut self, planned: &Planned, reports: &[Report]) {
        for (item, report) in planned.items.iter().zip(reports).filter(|(item, _)| item.is_recorded) {
            if report.action.is_none() {
                self.record.inventory.withdraw(item.object(), &self.before);
            } else if is_batch(item.object()) && report.state == State::Succeeded {
                self.record.inventory.complete(item.object());
            }
        }
    }

    /// Records the verdict. The record is the release's latest from here on, even if it could not be stored.
    pub(super) async fn end(mut self, pass: &mut Pass<'_>, verdict: &Verdict) -> Result<(), Stop> {
        let Some(release) = &mut pass.release else { return Ok(()) };
        if self.recording != Recording::Amend {
            self.record.revision.end(verdict.outcome, &pass.session.for_storing(&verdict.causes));
        }
        let has_news = self.recording != Recording::Amend || self.record.inventory != self.before;
        let record = release.latest.insert(self.record);
        if has_news {
            release.history.save(record).await?;
            release.history.trim().await?;
        }
        Ok(())
    }
}
