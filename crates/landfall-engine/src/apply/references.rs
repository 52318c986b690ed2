//! Faults between objects, as far as the plan shows them. The follower looks for the rest.

use std::collections::HashSet;

use landfall_core::fault::Fault;
use landfall_core::object::{Identity, Object};
use landfall_core::plan::{Plan, has_keep_mark, runs_once};
use landfall_core::references::{Member, Origin, Phase, Scope, dropped_references};
use landfall_core::resource::Resource;
use landfall_core::track::predicted_causes;
use landfall_runtime::delete::Deletion;
use landfall_runtime::references::examine;

use super::{Item, Pass};

/// Those of the `obsolete` objects that the latest revision still had. The others were kept by an earlier prune.
pub(super) fn dropped<'a>(pass: &Pass<'_>, obsolete: &'a [(Object, Resource)]) -> Vec<&'a Object> {
    let recorded = pass.latest().filter(|_| !obsolete.is_empty()).into_iter().flat_map(|record| &record.manifests);
    let recorded: HashSet<Identity> = recorded.map(Identity::from).collect();
    obsolete.iter().map(|(object, _)| object).filter(|object| recorded.contains(&Identity::from(*object))).collect()
}

/// Refuses an input that drops what it still names. A PVC or a ServiceAccount is kept instead.
pub(super) fn faults(pass: &Pass<'_>, items: &[Item], dropped: &[&Object]) -> Vec<Fault> {
    let is_lost = |object: &&&Object| {
        !has_keep_mark(object) && !matches!(object.kind(), "PersistentVolumeClaim" | "ServiceAccount")
    };
    let lost: HashSet<Identity> = dropped.iter().filter(is_lost).map(|object| Identity::from(*object)).collect();
    if lost.is_empty() || pass.strategy.is_restore() {
        return Vec::new();
    }
    let users = items.iter().filter(|item| item.step.is_some() || !runs_once(item.object()));
    users.flat_map(|item| dropped_references(&item.manifest, &lost)).collect()
}

/// What the follower is to examine. If the plan is shown, or nothing is waited for, that is first done here.
pub(super) async fn scope(pass: &Pass<'_>, items: &[Item], pruned: &[Deletion], plan: &mut Plan) -> Option<Scope> {
    let member = |item| Member { object: Item::object(item), before: item.existing(), is_changed: item.step.is_some() };
    let has_landed = pass.latest().is_some() && !pass.follows_a_failure();
    let origin = if has_landed { Origin::InputAfterSuccess } else { Origin::Input };
    let pruned: Vec<&Object> = pruned.iter().map(Deletion::object).collect();
    let scope = Scope::new(origin, &items.iter().map(member).collect::<Vec<_>>(), &pruned);
    if pass.options.review.shows_plan() || pass.options.skips_wait {
        let examination = examine(pass.session, &scope, Phase::Planned).await;
        plan.warnings = predicted_causes(&examination).into_iter().map(Into::into).collect();
        if pass.options.review.shows_plan() {
            examination.notes.iter().for_each(|(object, note)| pass.note(format!("{object}: {note}")));
        } else {
            plan.warnings.iter().for_each(|it| pass.note(format!("{}: warning: {}", it.object, it.message)));
        }
    }
    (!pass.options.skips_wait).then_some(scope)
}
