//! Services. Only a load balancer is waited for: the pods behind a Service are judged with their workload.

use crate::judge::assessment::Assessment;
use crate::judge::case::SKIP_THE_WAIT;
use crate::judge::{Case, Finding, answer, load_balancer};
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let service = case.object;
    if service.at("spec.type").text() != "LoadBalancer" {
        return State::Ready.with("");
    }
    let on_warning = Finding::new(CauseCode::ResourceDegraded, "its load balancer cannot be set up")
        .hint("check the Service's annotations, and the provider's quotas");
    if let Some(address) = load_balancer::address(service) {
        return load_balancer::with_address(case, address, on_warning);
    }
    if let Some(address) = service.at("spec.externalIPs").items().find_map(|address| address.nonempty()) {
        return State::Ready.with(address);
    }
    if let Some(warning) = answer::open_warning(case) {
        load_balancer::report(case, warning, on_warning);
    } else if case.context.is_live && case.controller_is_overdue() {
        let finding = Finding::new(CauseCode::NotReady, "no load balancer has given it an address");
        case.report(finding.hint(format!("if the cluster has no load balancers, {SKIP_THE_WAIT}")));
    }
    State::Progressing.with("waiting for an address")
}
