//! Services. Only a load balancer has anything to wait for: the pods behind a Service are their workload's matter.

use crate::judge::case::SKIP_THE_WAIT;
use crate::judge::state::Standing;
use crate::judge::{Case, CauseCode, Finding, State};
use crate::object::Object;

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let service = case.object;
    if service.at("spec.type").text() != "LoadBalancer" {
        return State::Ready.with("");
    }
    if let Some(address) = address(service).or_else(|| service.at("spec.externalIPs").items().next()?.nonempty()) {
        return State::Ready.with(address);
    }
    if let Some(event) = case.scene.events(service).into_iter().rfind(|event| event.is_warning()) {
        let finding = Finding::new(CauseCode::ResourceDegraded, "its load balancer cannot be set up")
            .words(event.message())
            .hint("check the Service's annotations, and the provider's quotas");
        case.report(Finding { last_attempt: event.time(), ..finding });
    } else if case.circumstances.is_live && case.controller_is_overdue() {
        let finding = Finding::new(CauseCode::NotReady, "no load balancer has given it an address");
        case.report(finding.hint(format!("if the cluster has no load balancers, {SKIP_THE_WAIT}")));
    }
    State::Progressing.with("waiting for an address")
}

/// The first address of a Service's or an Ingress's load balancer.
pub(super) fn address(object: &Object) -> Option<&str> {
    let first = object.at("status.loadBalancer.ingress").items().next()?;
    Some(first.key("hostname").nonempty().unwrap_or(first.key("ip").text()))
}
