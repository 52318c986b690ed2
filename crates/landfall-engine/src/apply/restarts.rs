//! Restarting the workloads whose config changes.

use std::collections::{BTreeSet, HashMap, HashSet};

use landfall_core::object::{Identity, Object, ObjectRef};
use landfall_core::plan::restart::{self, Restart};
use landfall_core::plan::{Change, HELM, Stage, Step, User, manager_of};
use landfall_core::wording::listed;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::delete::activity;
use landfall_runtime::session::Stop;

use super::decide::Decision;
use super::{Item, Pass};

/// Adds the restarts that changed config requires, and those still pending from an earlier apply.
pub(super) async fn add(pass: &Pass<'_>, items: &mut [Item], decisions: &mut [Decision]) -> Result<(), Error> {
    let exempt = match pass.strategy.is_auto_rollback {
        true => keeping_old_config(pass, items, decisions).await?,
        false => HashSet::new(),
    };
    add_rolling(pass, items, decisions, &exempt);
    add_recreations(pass, items, decisions).await
}

/// Gives each restart token a second field manager. Helm 4 would otherwise remove it, and so restart the pods again.
pub(super) async fn keep_tokens_from_helm(pass: &Pass<'_>, items: &[Item]) -> Result<(), Stop> {
    let is_restarted =
        |item: &&Item| manager_of(item.object()) == HELM && restart::token(item.object()) == Some(&pass.session.id);
    let keep = |item: &Item| {
        let mut token = Object::named(&item.object().reference());
        restart::set_token(&mut token, Some(&pass.session.id));
        pass.session.client.call(Request::apply(&item.resource, &token, false).managed_by("landfall-restart"))
    };
    Ok(futures::future::try_join_all(items.iter().filter(is_restarted).map(keep).collect::<Vec<_>>())
        .await
        .map(drop)?)
}

/// The workloads that need no restart in an automatic rollback: their pod template is reverted anyway, or none of their
/// containers has started since the failed revision's config was written.
async fn keeping_old_config(
    pass: &Pass<'_>,
    items: &[Item],
    decisions: &[Decision],
) -> Result<HashSet<ObjectRef>, Error> {
    let reverted = items.iter().zip(decisions).filter(|(_, decision)| decision.changes_config);
    let written =
        |live: &Object| live.at("metadata.managedFields").items().filter_map(|entry| entry.key("time").time()).max();
    let written_at: HashMap<ObjectRef, _> =
        reverted.filter_map(|(item, _)| Some((item.object().reference(), written(item.live.as_ref()?)?))).collect();
    let users = activity::users(pass.session, &written_at.keys().cloned().collect()).await?;
    // The times are in whole seconds. A tie restarts, since the pod may have read the new config.
    let has_new_config = |pod: &&User| {
        pod.needs.iter().filter_map(|need| written_at.get(&need.object)).any(|time| pod.last_start >= Some(*time))
    };
    let owners: HashSet<&String> = users.iter().filter(has_new_config).flat_map(|pod| &pod.lineage).collect();
    let is_exempt = |(item, decision): &(&Item, &Decision)| {
        decision.changes_template || !item.live.as_ref().is_some_and(|live| owners.contains(&live.uid().to_owned()))
    };
    Ok(items.iter().zip(decisions).filter(is_exempt).map(|(item, _)| item.object().reference()).collect())
}

/// A workload that rolls out anyway gets a restart token too: if this revision fails, the token distinguishes its pods
/// from those with the old config.
fn add_rolling(pass: &Pass<'_>, items: &mut [Item], decisions: &mut [Decision], exempt: &HashSet<ObjectRef>) {
    let configs = items.iter().zip(&*decisions).filter(|(_, decision)| decision.changes_config);
    let changed: HashMap<ObjectRef, Stage> = configs.map(|(item, _)| (item.object().reference(), item.stage)).collect();
    for (item, decision) in items.iter_mut().zip(decisions).filter(|(item, _)| restart::is_restartable(item.object())) {
        let Some(owed) = item.existing().map(Restart::owed) else { continue };
        let used = restart::config_of(item.object()).into_iter();
        let reasons: BTreeSet<ObjectRef> = used.filter(|config| changed.contains_key(config)).collect();
        if reasons.is_empty() && owed.is_none() || exempt.contains(&item.object().reference()) {
            continue;
        }
        if let Some(config) = reasons.iter().find(|config| changed.get(config) > Some(&item.stage)) {
            let fault =
                item.manifest.fault("", format!("it would be restarted before {config}, which it uses, is changed"));
            decision.faults.push(
                fault.with_hint("put that in the same stage or an earlier one, or set landfall.dev/restart: \"false\""),
            );
        }
        restart::set_token(&mut item.manifest.object, Some(&pass.session.id));
        let first_stage = reasons.iter().filter_map(|config| changed.get(config)).min();
        item.restart = first_stage.filter(|_| owed.is_none()).map(|stage| (Restart::Rolling, *stage));
        let why = match reasons.is_empty() {
            true => "an earlier apply changed its config, and ended before restarting it".to_owned(),
            false => format!("it uses {}", listed(reasons)),
        };
        if owed == Some(Restart::Recreate) {
            recreate(item, decision, why);
            continue;
        }
        let change = decision.change.get_or_insert_with(|| Change::new(item.object().reference(), Step::Restart, None));
        if !decision.changes_template {
            let what = if change.step == Step::Restart { "" } else { "it is restarted too, since " };
            change.reason = Some(format!("{what}{why}"));
        }
    }
}

fn recreate(item: &Item, decision: &mut Decision, why: String) {
    let change = decision.change.get_or_insert_with(|| Change::new(item.object().reference(), Step::Replace, None));
    change.step = Step::Replace;
    change.reason = Some(format!("all its pods must stop before a new one starts, since {why}"));
}

/// An immutable ConfigMap or Secret that gets other data under the same name.
struct RecreatedConfig {
    index: usize,
    /// If false, the object is missing, and only a pod that started with it shows that it existed.
    is_certain: bool,
}

/// See [`Restart::Recreate`]. A pod that holds the old data and cannot be stopped is a fault.
async fn add_recreations(pass: &Pass<'_>, items: &mut [Item], decisions: &mut [Decision]) -> Result<(), Error> {
    let recreated: Vec<RecreatedConfig> = (0..items.len())
        .filter(|index| decisions[*index].changes_config)
        .filter_map(|index| Some(RecreatedConfig { index, is_certain: was_immutable(pass, &items[index])? }))
        .collect();
    let names: HashSet<ObjectRef> = recreated.iter().map(|config| items[config.index].object().reference()).collect();
    let users = activity::users(pass.session, &names).await?;
    for RecreatedConfig { index, is_certain } in recreated {
        let (config, stage) = (items[index].object().reference(), items[index].stage);
        let holds_it = |user: &&User| {
            let mut needs = user.needs.iter().filter(|need| need.object == config);
            user.is_scheduled
                && needs.any(|need| is_certain || user.has_started && !user.is_leaving && !need.is_optional)
        };
        let is_written = |other: &usize| decisions[*other].change.is_some();
        let uses_it = |other: &usize| restart::config_of(items[*other].object()).contains(&config);
        let readers: Vec<usize> = (0..items.len()).filter(is_written).filter(uses_it).collect();
        let stoppable = |pod: &User| {
            (0..items.len()).find(|other| {
                let is_recreated = decisions[*other].change.as_ref().is_some_and(|change| change.step.recreates());
                let is_its_owner = |live: &Object| pod.lineage.iter().any(|uid| uid == live.uid());
                items[*other].live.as_ref().is_some_and(is_its_owner)
                    && (is_recreated || restart::is_restartable(items[*other].object()))
            })
        };
        let holders = users.iter().filter(holds_it).filter(|_| !readers.is_empty());
        let owners: Result<BTreeSet<usize>, &User> = holders.map(|pod| stoppable(pod).ok_or(pod)).collect();
        let stages: BTreeSet<Stage> =
            owners.iter().flatten().chain(&readers).map(|other| items[*other].stage).collect();
        let (obstacle, remedy) = match owners {
            Ok(owners) if owners.is_empty() => continue,
            Err(pod) => (format!("this apply does not restart {}", pod.object), "stop that pod first"),
            Ok(_) if stages.len() > 1 => ("its users are in several stages".to_owned(), "put them in one stage"),
            Ok(_) if !pass.options.flags.replaces => {
                ("its users would have to be stopped".to_owned(), "pass --replace to stop them all and recreate them")
            }
            Ok(owners) => {
                for owner in owners
                    .into_iter()
                    .filter(|owner| restart::is_restartable(items[*owner].object()))
                    .collect::<Vec<_>>()
                {
                    let first_stage = items[owner].restart.map_or(stage, |(_, other)| other.min(stage));
                    items[owner].restart = Some((Restart::Recreate, first_stage));
                    recreate(&items[owner], &mut decisions[owner], format!("nodes cache the immutable {config}"));
                }
                continue;
            }
        };
        let message =
            format!("a node keeps the old data of an immutable object while any pod there uses it, and {obstacle}");
        let hint = format!("give the new data a new name, which needs no downtime; or {remedy}");
        decisions[index].faults.push(items[index].manifest.fault("", message).with_hint(hint));
    }
    Ok(())
}

/// `Some(true)` if the config was immutable and had other data, `Some(false)` if it may have been, else `None`.
fn was_immutable(pass: &Pass<'_>, config: &Item) -> Option<bool> {
    let is_immutable = |object: &Object| object.at("immutable").is_true();
    let identity = Identity::from(config.object());
    let recorded = || pass.latest()?.manifests.iter().find(|object| Identity::from(*object) == identity);
    match config.live.as_ref().or_else(recorded) {
        Some(old) => (is_immutable(old) && restart::changes_config(Some(old), config.object())).then_some(true),
        None => is_immutable(config.object()).then_some(false),
    }
}
