//! The load balancer of a Service or an Ingress. Its address stays when a change fails, so the address proves nothing
//! about a change.

use std::time::Duration;

use super::assessment::Assessment;
use super::case::CONTROLLER_GRACE;
use super::event::Event;
use super::{Case, Finding, answer};
use crate::duration;
use crate::object::Object;
use crate::status::{CauseCode, State};

/// How long a proxy in the cluster has to object to a change. One that calls a cloud's API puts a finalizer on the
/// object, and has longer.
const PROXY_GRACE: Duration = Duration::from_secs(5);
/// How long a controller that has said that it is at work has to say how that went.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(120);

/// The reasons by which controllers report that a change is served.
const SUCCESSES: [&str; 3] = ["EnsuredLoadBalancer", "SuccessfullyReconciled", "AddedOrUpdated"];

/// Kubernetes reports a provider's "try again later" as a failure too, so only the provider's words tell them apart.
const AT_WORK: [&str; 12] = [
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
const NOT_AT_WORK: [&str; 5] = ["errored", "status: error", "error state", "timed out", "timeout"];

/// The first address.
pub(super) fn address(object: &Object) -> Option<&str> {
    let first = object.at("status.loadBalancer.ingress").items().next()?;
    Some(first.key("hostname").nonempty().unwrap_or(first.key("ip").text()))
}

/// Judges an object that has an address. `trouble` is what a warning from its controller means.
pub(super) fn with_address(case: &mut Case<'_>, address: &str, trouble: Finding) -> Assessment {
    case.judgement.rests_on_pods = true;
    if let Some(warning) = answer::warning(case) {
        report(case, warning, trouble);
        return State::Progressing.with(format!("{address}, as it was before"));
    }
    let Some(changed) = answer::unanswered_since(case) else { return State::Ready.with(address) };
    let mut events = case.cache.events(case.object);
    events.retain(|event| answer::is_after_the_change(case, *event));
    let grace = match events.iter().rfind(|event| event.is_an_attempt() || SUCCESSES.contains(&event.reason())) {
        Some(event) if event.is_an_attempt() => LONGEST_ATTEMPT,
        Some(_) => return State::Ready.with(address),
        None if case.object.at("metadata.finalizers").items().next().is_some() => CONTROLLER_GRACE,
        None => PROXY_GRACE,
    };
    match case.has_passed(duration::after(changed, grace)) {
        true => State::Ready.with(address),
        false => State::Progressing.with("waiting for its controller"),
    }
}

/// Reports a warning as `trouble`, unless it only says that the load balancer needs more time.
pub(super) fn report(case: &mut Case<'_>, warning: Event<'_>, trouble: Finding) {
    let words = warning.message().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let finding = if warning.reason() == "SyncLoadBalancerFailed" && says(&AT_WORK) && !says(&NOT_AT_WORK) {
        Finding::new(CauseCode::NotReady, "its load balancer is still being set up")
            .cli_hint("if the provider needs longer, raise --timeout")
    } else {
        trouble
    };
    case.report(Finding { last_attempt: warning.time(), ..finding.words(warning.message()) });
}
