//! Deciding each object's step.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use landfall_core::fault::Fault;
use landfall_core::job::{is_batch, is_complete, is_job};
use landfall_core::object::{Identity, Object, is_custom_group};
use landfall_core::plan::{
    Autoscalers, Change, ForeignField, Step, Takeover, applied, displaced, has_same_owned_fields, is_same_content,
    job_step, original, predict, reruns_on_change, restart, with_difference, would_change, would_change_replicas,
};
use landfall_core::release::Entry;
use landfall_core::wording::listed;
use landfall_runtime::api::Error;
use landfall_runtime::client::CONCURRENCY;

use super::dry_run::{DryRun, DryRunResult};
use super::{Item, Pass, restarts, stopped_jobs};

#[derive(Default)]
pub(super) struct Decision {
    pub(super) change: Option<Change>,
    takes_ownership: bool,
    takeover: Option<Vec<ForeignField>>,
    pub(super) changes_config: bool,
    /// Whether its pods are replaced anyway.
    pub(super) changes_template: bool,
    pub(super) faults: Vec<Fault>,
    live: Option<Object>,
}

/// Sets each item's step, and returns the changes in the items' order.
pub(super) async fn all(
    pass: &Pass<'_>,
    items: &mut [Item],
    autoscalers: &Autoscalers,
    drops_objects: bool,
    faults: &mut Vec<Fault>,
) -> Result<Vec<Change>, Error> {
    let dry_run = DryRun::new(pass, items, autoscalers);
    let stopped = stopped_jobs::find(pass, items).await?;
    let decide = |index: usize| one(pass, &dry_run, &items[index], &stopped);
    let decisions = futures::stream::iter(0..items.len()).map(decide).buffered(CONCURRENCY);
    let mut decisions: Vec<Decision> = decisions.collect::<Vec<_>>().await.into_iter().collect::<Result<_, _>>()?;
    restarts::add(pass, items, &mut decisions).await?;
    let changes_anything = drops_objects || pass.follows_a_failure() || decisions.iter().any(|it| it.change.is_some());
    for (item, decision) in items.iter().zip(&mut decisions).filter(|(item, _)| reruns_on_change(item.object())) {
        if changes_anything && !pass.strategy.is_restore() {
            let step = if item.existing().is_some() { Step::Rerun } else { Step::Create };
            let reason = "it runs with each change".to_owned();
            decision.change.get_or_insert_with(|| Change::new(item.object().reference(), step, Some(reason)));
        }
    }

    let recorded = pass.latest().into_iter().flat_map(|record| &record.manifests);
    let previous: HashMap<Identity, &Object> = recorded.map(|object| (Identity::from(object), object)).collect();
    let (mut changes, mut missing_namespaces) = (Vec::new(), HashSet::new());
    for (item, decision) in items.iter_mut().zip(decisions) {
        // A missing namespace is one fault, however many objects are in it.
        let is_first_report = |fault: &Fault| {
            fault.field.as_deref() != Some("metadata.namespace") || missing_namespaces.insert(fault.message.clone())
        };
        faults.extend(decision.faults.into_iter().filter(is_first_report));
        item.live = decision.live.or(item.live.take());
        (item.step, item.takes_ownership) =
            (decision.change.as_ref().map(|change| change.step), decision.takes_ownership);
        item.takeover = decision.takeover;
        let is_restarted = item.live.as_ref().is_some_and(|live| restart::token(live) != restart::token(item.object()));
        item.changes_template = item.step.is_some() && (decision.changes_template || is_restarted);
        let previous = previous.get(&Identity::from(item.object())).copied();
        // One copy of an unchanged manifest is enough.
        if let Some(same) = previous.filter(|previous| *previous == item.object()) {
            item.manifest.object = same.clone();
        }
        if let Some(live) = item.existing().cloned() {
            let is_known =
                entry(pass, item).zip(pass.release_name()).is_some_and(|(entry, name)| entry.owns(&live, name));
            if !is_known && (item.is_recorded || item.is_written() && item.manifest.is_new_input()) {
                // A rollback must also restore what the takeover removes.
                let taken = item.takeover.as_ref().map(|also| Takeover::after(item.object(), &live, also));
                item.original = Some(original(taken.as_ref().unwrap_or(&live), item.object()));
            } else if is_known && item.step == Some(Step::Change) {
                item.overwritten = previous.and_then(|previous| displaced(&live, item.object(), previous));
            }
        }
        item.trim_managed_fields();
        changes.extend(decision.change);
    }
    Ok(changes)
}

fn entry<'a>(pass: &'a Pass<'_>, item: &Item) -> Option<&'a Entry> {
    pass.latest().filter(|_| item.is_recorded)?.inventory.get(item.object())
}

async fn one(pass: &Pass<'_>, dry_run: &DryRun<'_>, item: &Item, stopped: &HashSet<String>) -> Result<Decision, Error> {
    let (desired, entry) = (item.object(), entry(pass, item));
    let Some(live) = item.existing() else {
        if !pass.options.flags.reruns && entry.is_some_and(|entry| entry.has_completed(desired)) {
            return Ok(Decision::default());
        }
        let DryRunResult { faults, .. } = dry_run.one(item).await?;
        let change = Some(change(pass, Step::Create, None, None, desired));
        return Ok(Decision {
            change,
            faults,
            changes_config: restart::changes_config(None, desired),
            ..Decision::default()
        });
    };
    let needs_takeover = Takeover::of(desired, live, &[]).is_some();
    // A replica count that was left to an HPA must be checked again, since the HPA may be gone.
    let is_up_to_date = !needs_takeover
        && !would_change_replicas(desired, live)
        && entry.is_some_and(|entry| entry.is_up_to_date(desired, live));
    let checked = if is_up_to_date {
        DryRunResult { result: Some(live.clone()), ..DryRunResult::default() }
    } else {
        dry_run.one(item).await?
    };
    let DryRunResult { mut faults, immutable, result, live: fresh, removed } = checked;
    let live = fresh.as_ref().unwrap_or(live);
    let is_guessed = result.is_none();
    let result = result.unwrap_or_else(|| guess(live, desired));
    for ForeignField { manager, path, .. } in removed.iter().filter(|_| faults.is_empty()) {
        pass.warn(format!(
            "{}: {path}, which {manager} has set, is removed: the API refuses it beside the file's fields",
            desired.reference()
        ));
    }
    let takeover = (needs_takeover || !removed.is_empty()).then_some(removed);

    let (step, reason) = if !immutable.is_empty() {
        let is_replaceable = is_job(desired);
        let fields = listed(immutable.iter().filter_map(|fault| fault.field.as_deref()));
        if !is_replaceable && !pass.options.flags.replaces {
            faults.extend(immutable);
        }
        (Some(Step::Replace), (!is_replaceable).then(|| format!("{fields} cannot be changed in place")))
    } else if let Some((step, reason)) = is_batch(desired)
        .then(|| job_step(live, &result, stopped.contains(live.uid()), pass.options.flags.reruns))
        .flatten()
    {
        (Some(step), reason.map(str::to_owned))
    } else if !would_change(live, &result, desired) {
        (None, None)
    } else if differs_only_by_restart(live, &result) {
        (Some(Step::Restart), Some("its config has changed".to_owned()))
    } else {
        (Some(Step::Change), None)
    };
    // The manifest is again that of a Job that has already run; a rollback left the failed revision's Job in place.
    let has_run = entry.is_some_and(|entry| entry.uid.as_deref() == Some(live.uid()) && entry.has_completed(desired));
    if step == Some(Step::Replace)
        && has_run
        && is_complete(live)
        && !stopped.contains(live.uid())
        && !pass.options.flags.reruns
    {
        return Ok(Decision::default());
    }
    Ok(Decision {
        change: step.map(|step| change(pass, step, reason, Some(live), &result)),
        takes_ownership: takeover.is_some()
            || is_guessed
            || !has_same_owned_fields(live, &result)
            || !is_up_to_date && applied::is_outdated(desired, live),
        takeover,
        changes_config: restart::changes_config(Some(live), &result),
        changes_template: live.at("spec.template") != result.at("spec.template"),
        faults,
        live: fresh,
    })
}

/// Predicts the result when no dry run is possible. For a built-in kind the takeover is skipped: the previous manager
/// also owns the defaults, which would appear to be removed.
fn guess(live: &Object, desired: &Object) -> Object {
    match is_custom_group(desired.group()) {
        true => predict(&Takeover::after(desired, live, &[]), desired, None),
        false => predict(live, desired, None),
    }
}

fn change(pass: &Pass<'_>, step: Step, reason: Option<String>, before: Option<&Object>, after: &Object) -> Change {
    let change = Change::new(after.reference(), step, reason);
    if pass.options.review.needs_diffs() { with_difference(change, before, after) } else { change }
}

fn differs_only_by_restart(live: &Object, result: &Object) -> bool {
    restart::token(live) != restart::token(result) && {
        let mut unrestarted = result.clone();
        restart::set_token(&mut unrestarted, restart::token(live));
        is_same_content(live, &unrestarted)
    }
}
