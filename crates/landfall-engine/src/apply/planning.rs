//! From manifests to a plan. Nothing is written here.

use std::collections::HashSet;

use landfall_core::check::{is_already_allocated, is_unknown_field};
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::job::{has_ended, is_batch};
use landfall_core::object::{Identity, Object, ObjectRef};
use landfall_core::plan::{
    Autoscalers, Change, DeleteReason, Guard, Kept, Owner, Plan, ReleaseName, Stage, Step, drop_repeated_variables,
    make_safe_to_restore, mark_created_by, restart, scales, service, set_helm_as_manager, strip_server_fields, unmark,
};
use landfall_core::references::Scope;
use landfall_core::resource::Resource;
use landfall_core::wording::shell_word;
use landfall_core::{helm, secrets};
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::discovery::Discovery;
use landfall_runtime::session::Stop;

use super::check_plan::{self, PlannedCheck};
use super::hook_plan::HookPlan;
use super::{Item, Pass, decide, prune, references, related};
use crate::lookup::{self, Resolved};
use crate::release::{self, InventoryObjects};

pub(crate) struct Planned {
    /// Sorted by stage and wave.
    pub(super) items: Vec<Item>,
    /// The revision's objects that a rollback does not touch.
    pub(super) untouched: Vec<Object>,
    /// Adopted objects that cannot be restored. They only lose the release's marks.
    pub(super) disowned: Vec<Item>,
    pub(super) autoscalers: Autoscalers,
    /// The objects that have left the release, and that the guard keeps.
    pub(super) kept: Vec<Kept>,
    /// Recorded objects that the release no longer owns.
    pub(super) lost: Vec<ObjectRef>,
    /// `None` if faults between objects are not looked for.
    pub(super) references: Option<Scope>,
    pub(super) checks: Vec<PlannedCheck>,
    pub(super) hooks: HookPlan,
    pub(crate) plan: Plan,
    /// The objects that it prunes.
    pruned: Vec<Deletion>,
}

impl Planned {
    /// The objects that it changes or deletes, as they are now.
    pub(crate) fn live_objects(&self) -> Vec<Object> {
        let changed = self.items.iter().filter(|item| item.step.is_some()).filter_map(|item| item.live.as_ref());
        changed.chain(self.pruned.iter().map(Deletion::object)).cloned().collect()
    }

    /// The objects that have left the release: those to prune, and those that the guard keeps.
    pub(super) fn obsolete(&self) -> Vec<ObjectRef> {
        let pruned = self.pruned.iter().map(|deletion| deletion.object().reference());
        pruned.chain(self.kept.iter().map(|kept| kept.object.clone())).collect()
    }

    /// Takes out the objects that have faults, so that the others can still be applied.
    pub(crate) fn leave_out(&mut self, faults: &[Fault]) {
        let faulty: HashSet<Identity> =
            faults.iter().filter_map(|fault| fault.object.as_deref()).map(Identity::from).collect();
        let left_out = self.items.extract_if(.., |item| faulty.contains(&Identity::from(item.object())));
        self.untouched.extend(left_out.filter(|item| item.is_recorded).map(|item| item.manifest.object));
    }
}

/// Helm 3 lets the API server drop the fields that it does not know, and a chart's user cannot remove them.
pub(crate) async fn plan(
    pass: &Pass<'_>,
    mut discovery: Discovery,
    mut manifests: Vec<Manifest>,
    faults: &mut Vec<Fault>,
) -> Result<Planned, Stop> {
    if pass.strategy.helm.as_ref().is_none_or(|helm| helm.is_applied_server_side()) {
        return plan_exactly(pass, discovery, manifests, faults).await;
    }
    loop {
        let (mut found, mut has_removed) = (faults.clone(), false);
        let planned = plan_exactly(pass, discovery, manifests.clone(), &mut found).await;
        for fault in found.iter().filter(|fault| is_unknown_field(fault)) {
            if manifests.iter_mut().any(|manifest| manifest.remove_unknown_field(fault)) {
                pass.warn(format!("warning: {fault}; it is left out, as by Helm"));
                has_removed = true;
            }
        }
        if !has_removed {
            *faults = found;
            return planned;
        }
        discovery = Discovery::new(pass.session);
    }
}

async fn plan_exactly(
    pass: &Pass<'_>,
    discovery: Discovery,
    manifests: Vec<Manifest>,
    faults: &mut Vec<Fault>,
) -> Result<Planned, Stop> {
    let (session, options) = (pass.session, pass.options);
    let is_input_complete = faults.is_empty();
    let (hooks, manifests) = prepared(pass, manifests);
    let mut resolved = lookup::resolve(session, discovery, manifests, faults).await?;
    let (is_input_complete, given) = (is_input_complete && faults.is_empty(), resolved.len());
    if options.flags.creates_namespace {
        let home = pass.release_name().map(|name| name.namespace.as_str());
        resolved.extend(related::missing_namespaces(session, &resolved, home).await?);
    }
    faults.extend(lookup::find_live(session, &mut resolved).await?);
    let mut items: Vec<Item> = resolved.into_iter().map(Item::new).collect();
    for item in &mut items[..given] {
        item.is_recorded = pass.release.is_some() && !pass.strategy.only_amends() && !is_from_crds(pass, item.object());
        item.stage = stage(pass, &item.manifest, faults);
    }
    items[given..].iter_mut().for_each(|namespace| namespace.stage = Stage::First);
    mark(pass, &mut items, faults);
    let unreadable = |item: &Item| pass.rules().find(item.object().group_kind(), item.resource.rule.as_ref()).err();
    faults.extend(items.iter().filter(|item| item.manifest.is_new_input()).filter_map(unreadable));

    // A manifest that could not be parsed or resolved would look as if it had left the release.
    let InventoryObjects { owned, mut lost } =
        if is_input_complete { find_obsolete(pass, &items, faults).await? } else { InventoryObjects::default() };
    let is_provided = |object: &Object| {
        pass.strategy.provided.iter().any(|it| (&*it.kind, &*it.name) == (object.kind(), object.name()))
    };
    let (provided, owned): (Vec<_>, Vec<_>) = owned.into_iter().partition(|(object, _)| is_provided(object));
    lost.extend(provided.iter().map(|(object, _)| object.reference()));
    let owned = restore_adopted(pass, owned, &mut items);
    session.events.masker.learn(items.iter().flat_map(|item| item.live.as_ref().into_iter().chain([item.object()])));
    let (untouched, mut disowned): (Vec<Item>, Vec<Item>) =
        take_unrestorable(pass, &mut items).into_iter().partition(|item| item.is_recorded);
    let untouched: Vec<Object> = untouched.into_iter().map(|item| item.manifest.object).collect();
    disowned.retain(|_| pass.release.is_some());
    lost.extend(disowned.iter().map(|item| item.object().reference()));
    items.sort_by_key(|item| (item.stage, item.wave()));

    let mut autoscalers = related::autoscalers(session, &items).await?;
    if pass.strategy.overrides_autoscalers {
        let is_ours = |autoscaler: &Object| {
            ReleaseName::of(autoscaler).as_ref() != pass.release_name()
                && items.iter().any(|item| scales(autoscaler, item.object()))
        };
        for autoscaler in std::mem::take(&mut autoscalers.objects).into_iter().filter(is_ours) {
            session.events.warn(format!("{} will override any replica count except 0", autoscaler.reference()));
        }
    }
    let is_pruned = |autoscaler: &mut Object| owned.iter().any(|(object, _)| object.uid() == autoscaler.uid());
    autoscalers.leaving = autoscalers.objects.extract_if(.., is_pruned).collect();
    let dropped = references::dropped(pass, &owned);
    let mut changes = decide::all(pass, &mut items, &autoscalers, !dropped.is_empty(), faults).await?;
    faults.extend(references::faults(pass, &items, &dropped));
    for item in items.iter_mut().filter(|item| item.is_recorded && item.gets_new_uid()) {
        mark_created_by(&mut item.manifest.object, &pass.session.id);
    }
    mark_changed_crds(&mut items);
    faults.extend(check_replacements(pass, &items).await?);

    let mut guard = prune::guard(pass, &items, &untouched);
    let rolling = items.iter().filter(|item| item.step.is_some() && !options.skips_wait);
    guard.usage.replaced = rolling.filter_map(|item| Some(item.live.as_ref()?.uid().to_owned())).collect();
    let inventory = pass.latest().map(|record| &record.inventory);
    let (deletions, kept) = prune::check(pass, guard, owned, inventory).await?;
    resolve_service_conflicts(pass, &mut items, &deletions, faults);
    faults.extend(delete::dry_run(session, &deletions).await?);
    let unchanged = items.iter().filter(|item| item.step.is_none()).count() + untouched.len();
    changes.extend(
        deletions.iter().map(Deletion::object).map(|object| Change::new(object.reference(), Step::Prune, None)),
    );
    changes.extend(kept.iter().map(Change::from));
    let mut plan = Plan::default();
    (plan.changes, plan.unchanged) = (changes, unchanged);
    let hooks = HookPlan::new(pass, hooks, &items, &mut plan, faults).await?;
    let (mut references, mut checks) = (None, Vec::new());
    if faults.is_empty() && !pass.strategy.is_restore() {
        references = references::scope(pass, &items, &deletions, &mut plan).await;
        checks = check_plan::plan(pass, &items, faults).await?;
    }
    Ok(Planned {
        items,
        untouched,
        disowned,
        autoscalers,
        kept,
        lost,
        references,
        checks,
        hooks,
        plan,
        pruned: deletions,
    })
}

/// Drops the fields that the server sets, and returns the hooks and the other manifests.
fn prepared(pass: &Pass<'_>, mut manifests: Vec<Manifest>) -> (Vec<Manifest>, Vec<Manifest>) {
    manifests.retain(|manifest| {
        let name = || manifest.object.reference();
        let unknown = helm::unknown_event(&manifest.object);
        unknown
            .inspect(|event| pass.warn(format!("{} is skipped, as by Helm, which has no hook {event:?}", name())))
            .is_none()
    });
    for manifest in manifests.iter_mut().filter(|manifest| manifest.is_new_input()) {
        strip_server_fields(&mut manifest.object);
        secrets::fold_string_data(&mut manifest.object);
        for name in drop_repeated_variables(&mut manifest.object) {
            pass.warn(format!(
                "{}: warning: the variable {name} is set twice, and the last value wins",
                manifest.object.reference()
            ));
        }
        if pass.strategy.helm.is_some() && !helm::is_hook(&manifest.object) && !is_from_crds(pass, &manifest.object) {
            set_helm_as_manager(&mut manifest.object);
        }
    }
    pass.session.events.masker.learn(manifests.iter().map(|manifest| &manifest.object));
    manifests.into_iter().partition(|manifest| helm::is_hook(&manifest.object))
}

/// The objects of `crds/` are among a chart's manifests only in a dry run.
fn is_from_crds(pass: &Pass<'_>, object: &Object) -> bool {
    pass.strategy.helm.is_some() && helm::crds::installer(object).is_some()
}

fn stage(pass: &Pass<'_>, manifest: &Manifest, faults: &mut Vec<Fault>) -> Stage {
    match Stage::of(manifest) {
        // An automatic rollback uses one stage, so that a stage that does not land cannot block the rest.
        Ok(stage) if !pass.strategy.is_auto_rollback => stage,
        other => {
            faults.extend(other.err());
            Stage::Main(0)
        }
    }
}

/// Checks each object's owner, and adds the release marks and restart token, so that an unchanged object equals the
/// live one.
fn mark(pass: &Pass<'_>, items: &mut [Item], faults: &mut Vec<Fault>) {
    for item in items.iter_mut().filter(|item| item.is_recorded || item.manifest.is_new_input()) {
        if is_from_crds(pass, item.object()) {
            continue;
        }
        let live = item.existing().cloned();
        let mut release = pass.release_name().cloned();
        let shares_helms = pass.strategy.helm.is_some() || pass.strategy.is_restore();
        let is_own =
            shares_helms && release.as_ref().zip(live.as_ref()).is_some_and(|(own, live)| own.has_marked(live));
        let owner = live.as_ref().and_then(|live| Owner::of(live, item.object()));
        if let Some(Owner::Helm(name)) = owner.as_ref().filter(|_| pass.options.flags.adopts && !is_own) {
            pass.warn(format!(
                "helm uninstall would still delete what is adopted; once all has landed, remove Helm's record with \
                 kubectl delete secret -n {} -l owner=helm,name={}",
                pass.session.api.namespace(),
                shell_word(name)
            ));
        }
        match owner.filter(|_| !pass.options.flags.adopts) {
            _ if is_own => {}
            Some(Owner::Release(owner)) if Some(&owner) == release.as_ref() => {}
            None if live.is_some() && pass.strategy.refuses_unowned && !pass.options.flags.adopts => {
                let what = if pass.strategy.helm.is_some() { "release" } else { "app" };
                let fault = item.manifest.fault("", format!("it exists already, and is not the {what}'s"));
                faults.push(
                    fault.with_hint(format!("give the {what} another name, or take the object over with --adopt")),
                );
            }
            // A diff works without `--release`, since it then prunes nothing.
            Some(owner) if pass.options.review.is_dry_run && release.is_none() => {
                pass.note(format!("objects of the input belong to {owner}, which an apply must name, or --adopt them"));
                release = live.as_ref().and_then(ReleaseName::of);
            }
            owner => faults.extend(owner.map(|owner| owner.fault(&item.manifest))),
        }
        match release {
            Some(release) => release.mark(&mut item.manifest.object, live.as_ref()),
            None => unmark(&mut item.manifest.object),
        }
        if pass.strategy.helm.is_some() {
            helm::fill_null_data(&mut item.manifest.object, live.as_ref());
        }
        let token = live.as_ref().and_then(restart::token);
        if !pass.strategy.is_restore() && item.object().is_workload() && token.is_some() {
            restart::set_token(&mut item.manifest.object, token);
        }
    }
}

async fn find_obsolete(pass: &Pass<'_>, items: &[Item], faults: &mut Vec<Fault>) -> Result<InventoryObjects, Stop> {
    let Some((name, record)) = pass.release_name().zip(pass.latest()) else { return Ok(InventoryObjects::default()) };
    let wanted: HashSet<Identity> =
        items.iter().filter(|item| item.is_recorded).map(|item| Identity::from(item.object())).collect();
    let (shared, mut dropped): (Vec<_>, Vec<_>) =
        record.inventory.entries().partition(|entry| wanted.contains(&Identity::from(&entry.object)));
    let recorded: HashSet<Identity> = record.manifests.iter().map(Identity::from).collect();
    dropped.retain(|entry| !entry.is_retired() || recorded.contains(&Identity::from(&entry.object)));
    let is_unrelated = !shared.iter().any(|entry| entry.object.kind != "Namespace")
        && dropped.iter().any(|entry| entry.uid.is_some() || entry.is_from_helm);
    if is_unrelated && !pass.strategy.is_restore() && !pass.options.flags.prunes_all {
        let fault = Fault::new(format!(
            "the input shares no object with the release {:?}, so all of that would be pruned",
            name.name
        ));
        faults.push(fault.with_hint("check the file and the release's name; if this is meant, pass --prune-all"));
        return Ok(InventoryObjects::default());
    }
    if pass.strategy.only_amends() {
        // What a failed first revision created is left for inspection.
        dropped.retain(|entry| entry.original(0).is_some());
    }
    release::find_objects(pass.session, name, dropped).await
}

/// Adds items that restore the objects adopted since the restored or last good revision. Returns the other objects.
fn restore_adopted(pass: &Pass<'_>, owned: Vec<(Object, Resource)>, items: &mut Vec<Item>) -> Vec<(Object, Resource)> {
    let since = pass.strategy.restores.or(pass.last_good()).unwrap_or(0);
    let restore = |(live, resource): (Object, _)| {
        let Some(original) = pass.latest().and_then(|record| record.inventory.get(&live)?.original(since)) else {
            return Some((live, resource));
        };
        items.push(Item::new(Resolved {
            live: Some(live),
            ..Resolved::new(Manifest::generated(original.clone()), resource)
        }));
        None
    };
    owned.into_iter().filter_map(restore).collect()
}

/// Removes and returns the items that a rollback must not touch: run-once workloads, and data.
fn take_unrestorable(pass: &Pass<'_>, items: &mut Vec<Item>) -> Vec<Item> {
    let is_unrestorable = |item: &mut Item| {
        let live = item.existing().cloned();
        let is_old = !item.manifest.is_new_input();
        if is_old && pass.strategy.is_restore() && live.as_ref().is_some_and(|live| is_batch(live) && !has_ended(live))
        {
            pass.warn(format!("{} has not ended, and is left running", item.object().reference()));
        }
        let is_once = item.runs_once(pass.rules(), item.object());
        is_old && (is_once || !make_safe_to_restore(&mut item.manifest.object, live.as_ref()))
    };
    items.extract_if(.., is_unrestorable).collect()
}

/// A Service cannot get a node port or an IP address that another holds. With `--replace`, a holder that would be
/// pruned is deleted first. Otherwise the fault is reworded to name the holder.
fn resolve_service_conflicts(pass: &Pass<'_>, items: &mut [Item], deletions: &[Deletion], faults: &mut Vec<Fault>) {
    let is_taken = |fault: &mut Fault| is_already_allocated(&fault.message);
    for mut fault in faults.extract_if(.., is_taken).collect::<Vec<_>>() {
        let Some(index) = items.iter().position(|item| fault.object.as_deref() == Some(&item.object().reference()))
        else {
            faults.push(fault);
            continue;
        };
        let desired = items[index].object().clone();
        let holds = |other: &Object| Some((other.reference(), service::held_by(&desired, other)?));
        let leaving: Vec<&Deletion> = deletions.iter().filter(|deletion| holds(deletion.object()).is_some()).collect();
        if let Some((holder, what)) = items.iter().find_map(|item| holds(item.live.as_ref()?)) {
            fault.message = format!("{holder} holds the {what}");
            fault = fault.with_hint("choose another, or take it from that Service in an apply of its own");
        } else if !leaving.is_empty() && (pass.options.flags.replaces || pass.strategy.is_auto_rollback) {
            items[index].predecessors = leaving.into_iter().cloned().collect();
            continue;
        } else if let Some((holder, what)) = leaving.iter().find_map(|deletion| holds(deletion.object())) {
            fault.message = format!("{holder} holds the {what}, and would be pruned only after this apply has landed");
            fault = fault.with_hint("pass --replace to delete it first, or choose another");
        }
        faults.push(fault);
    }
}

fn mark_changed_crds(items: &mut [Item]) {
    let changed = items.iter().filter(|item| item.step == Some(Step::Change) && item.object().is_crd());
    let changed: HashSet<String> = changed.map(|item| item.object().name().to_owned()).collect();
    for item in items {
        item.has_changed_crd = changed.contains(&item.resource.crd_name());
    }
}

/// The guard for objects that are recreated. It lets running Jobs through, since the writer waits for them.
pub(super) fn replacement_guard(pass: &Pass<'_>) -> Guard {
    Guard { deletes_data: pass.options.flags.deletes_data, kills_jobs: true, ..Guard::new(DeleteReason::Replacement) }
}

async fn check_replacements(pass: &Pass<'_>, items: &[Item]) -> Result<Vec<Fault>, Stop> {
    let replaced: Vec<&Item> = items.iter().filter(|item| item.is_recreated()).collect();
    let objects =
        replaced.iter().filter_map(|item| Some((item.live_to_replace()?.clone(), item.resource.clone()))).collect();
    let (deletions, kept) = delete::check(pass.session, replacement_guard(pass), objects).await?;
    let fault = |kept: &Kept| {
        let item = replaced.iter().find(|item| Identity::from(item.object()) == Identity::from(&kept.object))?;
        Some(item.manifest.fault("", format!("it would have to be deleted and recreated, but {}", kept.reason)))
    };
    Ok(kept.iter().filter_map(fault).chain(delete::dry_run(pass.session, &deletions).await?).collect())
}
