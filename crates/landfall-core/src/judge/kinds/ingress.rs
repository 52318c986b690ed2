//! Ingresses.
//!
//! Many controllers serve an Ingress and never publish an address, so its absence is no failure. Those that build a
//! load balancer for each Ingress put a finalizer on it, and are waited for.

use super::service::address;
use crate::judge::case::SKIP_THE_WAIT;
use crate::judge::state::Standing;
use crate::judge::{Case, CauseCode, Finding, State};

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let ingress = case.object;
    if let Some(address) = address(ingress) {
        return State::Ready.with(address);
    }
    if let Some(event) = case.scene.events(ingress).last().filter(|event| event.is_warning()) {
        let finding = Finding::new(CauseCode::ResourceDegraded, "its controller reports trouble")
            .words(event.message())
            .hint("check ingressClassName, the annotations, and the Services and Secrets that it names");
        case.report(Finding { last_attempt: event.time(), ..finding });
    } else if case.circumstances.is_live && case.controller_is_overdue() {
        if ingress.at("metadata.finalizers").items().next().is_none() {
            case.note("no controller has published an address for it, so Landfall cannot tell whether it is served");
            return State::Ready.with("");
        }
        let finding = Finding::new(CauseCode::NotReady, "its controller has not given it an address");
        case.report(finding.hint(SKIP_THE_WAIT));
    }
    State::Progressing.with("waiting for an address")
}
