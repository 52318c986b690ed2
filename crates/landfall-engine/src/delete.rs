//! Deleting objects and releases.

use std::sync::Arc;

use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::{HookEvent, Occasion};
use landfall_core::input::Manifest;
use landfall_core::object::{Identity, Object, ObjectRef, is_custom_group};
use landfall_core::plan::{Change, DeleteReason, Guard, Kept, Plan, Step, Wave};
use landfall_core::resource::Resource;
use landfall_core::status::State;
use landfall_core::track::Report;
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::event::Verdict;
use landfall_runtime::lock;
use landfall_runtime::session::{Session, Stop};

use crate::hooks::{self, Hooks};
use crate::release::{self, History, View};
use crate::remover::Remover;
use crate::select::{self, Found, Purpose};
use crate::{DeleteOptions, Selection};

struct Delete<'a> {
    session: &'a Arc<Session>,
    options: &'a DeleteOptions,
    remover: Remover<'a>,
    kept: Vec<Kept>,
    /// The hooks that have not succeeded.
    failed_hooks: Vec<Report>,
}

/// The deletions for one release, or for the objects that were selected directly.
struct Batch {
    history: Option<History>,
    hooks: Vec<Manifest>,
    /// In reverse wave order, so that operators can finalize their resources, and pods stop before their config goes.
    deletions: Vec<Deletion>,
    kept: Vec<Kept>,
}

pub(crate) async fn run(session: Arc<Session>, selection: Selection, options: DeleteOptions) -> Verdict {
    session.set_timeout(options.wait.timeout);
    let mut deletion = Delete {
        session: &session,
        options: &options,
        remover: Remover::new(&session, &options),
        kept: Vec::new(),
        failed_hooks: Vec::new(),
    };
    let mut result = deletion.all(selection).await;
    let (mut remaining, mut message) = (Vec::new(), None);
    // `Refused` means that nothing was changed, so it becomes a failure after the first deletion.
    if let Err(Stop::Refused(faults)) = &result
        && !deletion.remover.deleted.is_empty()
    {
        (message, result) = (Some(format!("the rest is not deleted: {faults}")), Err(Stop::Failed));
    }
    if let Some(follower) =
        deletion.remover.follower.as_mut().filter(|_| result.is_err() && deletion.failed_hooks.is_empty())
    {
        (result, remaining) = follower.finish(result).await;
        remaining.retain(|report| report.state != State::Missing);
    }
    remaining.append(&mut deletion.failed_hooks);
    let mut verdict = session.verdict(result, remaining);
    (verdict.deleted, verdict.kept, verdict.message) =
        (deletion.remover.deleted, deletion.kept, message.or(verdict.message));
    verdict
}

impl Delete<'_> {
    async fn all(&mut self, selection: Selection) -> Result<(), Stop> {
        let session = self.session;
        if selection.is_whole_namespace() {
            return Err(Fault::new("there is nothing to delete").with_hint("name a target, or pass -f").into());
        }
        let found = session.with_timeout(select::find(session, selection, Purpose::Delete)).await?;
        let batches = session.with_timeout(self.plan(found)).await?;
        if !self.options.review.confirm(session, &plan_of(&batches)).await? {
            return Ok(());
        }
        for mut batch in batches {
            while let Some(history) = &mut batch.history
                && !session.with_timeout(history.lock()).await?
            {
                let name = history.release.name.clone();
                batch = session.with_timeout(self.plan_release(&name)).await?;
                if batch.history.is_none() {
                    lock::release(session).await;
                }
                self.options.review.confirm(session, &plan_of(std::slice::from_ref(&batch))).await?;
            }
            self.execute(batch).await?;
        }
        Ok(())
    }

    async fn plan(&self, Found { objects, named, releases, .. }: Found) -> Result<Vec<Batch>, Stop> {
        let (present, gone): (Vec<_>, Vec<_>) = objects.into_iter().partition(|(object, _)| !object.uid().is_empty());
        for (object, _) in &gone {
            let group = if is_custom_group(object.group()) {
                format!(" (in the group {})", object.group())
            } else {
                String::new()
            };
            self.session.events.note(format!("{} is already gone{group}", object.reference()));
        }
        let (by_name, others) = present.into_iter().partition(|(object, _)| named.contains(&Identity::from(object)));
        let by_name = self.batch(None, DeleteReason::DeletionByName, by_name).await?;
        let to_fault = |kept: &Kept| Fault::new(format!("{} is not deleted: {}", kept.object, kept.reason));
        Faults::check(by_name.kept.iter().map(to_fault).collect())?;
        let mut batches = vec![by_name, self.batch(None, DeleteReason::Deletion, others).await?];
        for name in &releases {
            batches.push(self.plan_release(name).await?);
        }
        Ok(batches)
    }

    async fn plan_release(&self, name: &str) -> Result<Batch, Stop> {
        let release = release::name(self.session, name)?;
        if !self.options.review.is_dry_run {
            release::lock_of(&release).wait_until_free(self.session).await?;
        }
        let history = History::open(self.session, release, View::WithHelm).await?;
        let Some(record) = history.read_latest().await? else {
            self.session.events.note(format!("{}, so it counts as deleted", history.not_found()));
            return self.batch(None, DeleteReason::Deletion, Vec::new()).await;
        };
        self.session.events.masker.learn(record.manifests.iter().chain(&record.hooks));
        let owned =
            release::find_objects(self.session, &history.release, record.inventory.entries().collect()).await?.owned;
        let hooks = record.hooks.into_iter().filter(|_| !self.options.skips_hooks).map(Manifest::generated).collect();
        Ok(Batch { hooks, ..self.batch(Some(history), DeleteReason::Deletion, owned).await? })
    }

    async fn batch(
        &self,
        history: Option<History>,
        reason: DeleteReason,
        objects: Vec<(Object, Resource)>,
    ) -> Result<Batch, Stop> {
        let guard = Guard { deletes_data: self.options.deletes_data, ..Guard::new(reason) };
        let (mut deletions, kept) = delete::check(self.session, guard, objects).await?;
        Faults::check(delete::dry_run(self.session, &deletions).await?)?;
        deletions.sort_by_key(|deletion| std::cmp::Reverse(Wave::of(deletion.object())));
        Ok(Batch { history, hooks: Vec::new(), deletions, kept })
    }

    async fn run_hooks(&mut self, hooks: &[Manifest], event: HookEvent) -> Result<(), Stop> {
        let mut runner = Hooks::new(self.session, &self.options.wait);
        let result = runner.run(hooks, event).await;
        if result.is_err() {
            self.session.events.note("--no-hooks deletes the release without its hooks".to_owned());
            self.failed_hooks.extend(runner.reports.pop());
        }
        result
    }

    async fn execute(&mut self, Batch { history, hooks, deletions, kept }: Batch) -> Result<(), Stop> {
        let session = self.session;
        self.kept.extend(kept);
        // The namespace that holds the record and the Lease must be deleted after them.
        let is_release_namespace = |deletion: &Deletion| {
            let object = deletion.object();
            object.kind() == "Namespace"
                && history.as_ref().is_some_and(|history| history.release.namespace == object.name())
        };
        let (namespace, content): (Vec<Deletion>, Vec<Deletion>) =
            deletions.into_iter().partition(is_release_namespace);
        self.run_hooks(&hooks, HookEvent::Pre(Occasion::Delete)).await?;
        session.with_timeout(self.remover.remove(&content)).await?;
        self.run_hooks(&hooks, HookEvent::Post(Occasion::Delete)).await?;
        if let Some(mut history) = history {
            session.with_timeout(async { Ok(history.forget(|_| true).await?) }).await?;
            lock::release(session).await;
            session.events.note(format!("the release {:?} and its history are deleted", history.release.name));
        }
        session.with_timeout(self.remover.remove(&namespace)).await
    }
}

fn plan_of(batches: &[Batch]) -> Plan {
    let mut plan = Plan::default();
    for Batch { history, hooks, deletions, kept } in batches {
        plan.changes.extend(hooks::planned(hooks, HookEvent::Pre(Occasion::Delete)));
        plan.changes
            .extend(deletions.iter().map(|deletion| Change::new(deletion.object().reference(), Step::Delete, None)));
        plan.changes.extend(kept.iter().map(Change::from));
        plan.changes.extend(hooks::planned(hooks, HookEvent::Post(Occasion::Delete)));
        if let Some((history, head)) =
            history.as_ref().and_then(|history| Some((history, history.heads().next_back()?)))
        {
            let secret = head.helm.map(|it| it.secret).or(head.own.map(|it| it.secret)).unwrap_or_default();
            let record = ObjectRef::new("v1", "Secret", Some(&history.release.namespace), &secret);
            let reason = format!("with all the history of the release {:?}", history.release.name);
            plan.changes.push(Change::new(record, Step::Delete, Some(reason)));
        }
    }
    plan
}
