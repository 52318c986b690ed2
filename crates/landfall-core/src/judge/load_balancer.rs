//! The load balancer of a Service or an Ingress. Its address stays when a change fails, so the address proves nothing
//! about a change.

use std::time::Duration;

use super::assessment::Assessment;
use super::case::CONTROLLER_GRACE;
use super::event::Event;
use super::{Case, Finding, answer};
use crate::object::Object;
use crate::status::{CauseCode, State};

/// How long an in-cluster proxy has to reject a change. A controller that calls a cloud API sets a finalizer, and gets
/// longer.
const PROXY_GRACE: Duration = Duration::from_secs(5);
/// How long a controller has to report the result of an attempt that it has announced.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(120);

/// Event reasons with which controllers report that a change is live.
const SUCCESSES: [&str; 3] = ["EnsuredLoadBalancer", "SuccessfullyReconciled", "AddedOrUpdated"];

/// Kubernetes reports a provider's "try again later" as a failure too, so only the message tells them apart.
const IN_PROGRESS: [&str; 12] = [
    "being created",
    "being provisioned",
    "not yet active",
    "not ready",
    "not yet ready",
    "waiting for",
    "is provisioning",
    "still provisioning",
    "pending_create",
    "pending_update",
    "_pending",
    "in progress",
];
const NOT_IN_PROGRESS: [&str; 5] = ["errored", "status: error", "error state", "timed out", "timeout"];

pub(super) fn address(object: &Object) -> Option<&str> {
    let first = object.at("status.loadBalancer.ingress").items().next()?;
    Some(first.key("hostname").nonempty().unwrap_or(first.key("ip").text()))
}

/// Judges an object that has an address. `on_warning` is reported if its controller sends a warning.
pub(super) fn with_address(case: &mut Case<'_>, address: &str, on_warning: Finding) -> Assessment {
    case.judgement.depends_on_pods = true;
    if let Some(warning) = answer::warning(case) {
        report(case, warning, on_warning);
        return State::Progressing.with(format!("{address}, as it was before"));
    }
    let Some(changed) = answer::unanswered_since(case) else { return State::Ready.with(address) };
    let mut events = case.cache.events(case.object);
    events.retain(|event| answer::is_after_the_change(case, *event));
    let grace =
        match events.iter().rfind(|event| event.is_ensuring_load_balancer() || SUCCESSES.contains(&event.reason())) {
            Some(event) if event.is_ensuring_load_balancer() => LONGEST_ATTEMPT,
            Some(_) => return State::Ready.with(address),
            None if case.object.at("metadata.finalizers").items().next().is_some() => CONTROLLER_GRACE,
            None => PROXY_GRACE,
        };
    match case.has_elapsed(changed, grace) {
        true => State::Ready.with(address),
        false => State::Progressing.with("waiting for its controller"),
    }
}

/// Reports `on_warning`, unless the warning only says that the load balancer needs more time.
pub(super) fn report(case: &mut Case<'_>, warning: Event<'_>, on_warning: Finding) {
    let detail = warning.message().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
    let finding = if warning.reason() == "SyncLoadBalancerFailed" && says(&IN_PROGRESS) && !says(&NOT_IN_PROGRESS) {
        Finding::new(CauseCode::NotReady, "its load balancer is still being set up")
            .cli_hint("if the provider needs longer, raise --timeout")
    } else {
        on_warning
    };
    case.report(Finding { last_attempt: warning.time(), ..finding.detail(warning.message()) });
}
