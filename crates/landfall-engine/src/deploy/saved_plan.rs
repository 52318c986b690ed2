//! Saving a dry run's plan, and checking that the cluster has not changed before it is applied.

use landfall_core::fault::{Fault, Faults};
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::release::{Basis, PlanContent, SavedPlan, content_of_plan, save_plan};

use crate::ApplyOptions;
use crate::apply::{Pass, Planned, Strategy};
use crate::message::Message;

pub(super) async fn save(pass: &Pass<'_>, manifests: Vec<Object>, planned: &Planned) -> Result<SavedPlan, Fault> {
    let (options, helm) = (pass.options, pass.strategy.helm.clone());
    if helm.as_ref().is_some_and(|helm| !helm.has_chart()) {
        let fault = Fault::new("no exact plan can be saved before the chart's CRDs are installed");
        return Err(fault.with_hint("apply its crds/ first, or review this apply with --confirm"));
    }
    let flags = options.flags.clone();
    let (message, provided) = (options.message.resolve().await, pass.strategy.provided.clone());
    Ok(save_plan(PlanContent { flags, message, manifests, helm, provided, basis: basis(pass, planned) }))
}

/// The plan's own options replace those that affect a plan.
pub(crate) fn options_for(plan: &SavedPlan, options: ApplyOptions) -> ApplyOptions {
    let PlanContent { flags, message, .. } = content_of_plan(plan);
    ApplyOptions {
        flags: flags.clone(),
        message: match options.message {
            own @ Message::Text(_) => own,
            _ => message.clone().map_or(Message::None, Message::Text),
        },
        review: crate::plan_review::PlanReview { compares: true, ..options.review },
        ..options
    }
}

pub(super) fn input(pass: &Pass<'_>, plan: &SavedPlan) -> Result<(Vec<Manifest>, Strategy), Fault> {
    let PlanContent { manifests, helm, provided, basis, .. } = content_of_plan(plan);
    basis.check_place(pass.session.api.server(), pass.session.api.namespace())?;
    let strategy = Strategy {
        helm: helm.clone(),
        provided: provided.clone(),
        refuses_unowned: helm.is_some(),
        ..Strategy::default()
    };
    Ok((manifests.iter().cloned().map(Manifest::composed).collect(), strategy))
}

pub(super) fn check(pass: &Pass<'_>, plan: &SavedPlan, planned: &Planned) -> Result<(), Faults> {
    Faults::check(content_of_plan(plan).basis.drift(&basis(pass, planned)))
}

fn basis(pass: &Pass<'_>, planned: &Planned) -> Basis {
    let (api, revision) = (&pass.session.api, pass.release.as_ref().map(|release| release.history.next_number()));
    Basis::new(api.server(), api.namespace(), revision, &planned.plan, planned.live_objects())
}
