//! Ingresses.
//!
//! Many controllers serve an Ingress and never publish an address, so its absence is no failure. Those that build a
//! load balancer for each Ingress put a finalizer on it, and are waited for.

use crate::judge::assessment::Assessment;
use crate::judge::case::{CONTROLLER_GRACE, SKIP_THE_WAIT};
use crate::judge::{Case, Finding, answer, load_balancer};
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let ingress = case.object;
    let on_warning = Finding::new(CauseCode::ResourceDegraded, "its controller reports trouble")
        .hint("check ingressClassName, the annotations, and the Services and Secrets that it names");
    if let Some(address) = load_balancer::address(ingress) {
        return load_balancer::with_address(case, address, on_warning);
    }
    case.judgement.depends_on_pods = true;
    let is_claimed = ingress.at("metadata.finalizers").items().next().is_some();
    // A controller that publishes no address may never take an old warning back either.
    if let Some(warning) = answer::open_warning(case).filter(|it| is_claimed || answer::is_after_the_change(case, *it))
    {
        load_balancer::report(case, warning, on_warning);
    } else if case.context.is_live && case.controller_is_overdue() && !is_just_changed(case) {
        if !is_claimed {
            case.note("no controller has published an address for it, so Landfall cannot tell whether it is served");
            return State::Ready.with("");
        }
        let finding = Finding::new(CauseCode::NotReady, "its controller has not given it an address");
        case.report(finding.hint(SKIP_THE_WAIT));
    }
    State::Progressing.with("waiting for an address")
}

fn is_just_changed(case: &mut Case<'_>) -> bool {
    answer::unanswered_since(case).is_some_and(|time| !case.has_elapsed(time, CONTROLLER_GRACE))
}
