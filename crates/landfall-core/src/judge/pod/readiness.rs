//! A pod that runs, and is not ready.

use std::time::Duration;

use super::container::Container;
use super::keeps_running;
use crate::judge::case::CONTROLLER_GRACE;
use crate::judge::event::Event;
use crate::judge::{Case, Finding};
use crate::object::Object;
use crate::status::CauseCode;
use crate::wording::listed;

const PROBE_HINT: &str = "check the probe's port and path against what the program serves";

pub(super) fn examine_container(
    case: &mut Case<'_>,
    container: Container<'_>,
    events: &[Event<'_>],
) -> Option<Finding> {
    if container.is_init() && container.is_running() && keeps_running(container.pod) && case.context.is_live {
        return examine_init(case, container);
    }
    if !container.is_running() || container.is_ready() || !container.keeps_running() {
        return None;
    }
    let is_starting = container.spec.key("startupProbe").exists() && !container.status.key("started").is_true();
    let (name, prefix) = if is_starting { ("startup", "Startup probe") } else { ("readiness", "Readiness probe") };
    let probe = container.spec.key(&format!("{name}Probe"));
    let failed = events.iter().rfind(|event| {
        let is_this_run = event.time() >= container.running_since();
        event.concerns(container.name()) && event.message().starts_with(prefix) && is_this_run
    });
    if failed.is_none() {
        // RBAC may forbid reading events, and the kubelet throttles repeated ones.
        let seconds = u64::from(probe.key("initialDelaySeconds").count()) + 5;
        let seconds = seconds + 2 * u64::from(probe.key("periodSeconds").count_or(10));
        let is_overdue = case.has_elapsed(container.running_since()?, Duration::from_secs(seconds));
        if !probe.exists() || !is_overdue {
            return None;
        }
    }
    let finding = Finding::new(CauseCode::NotReady, format!("{} fails its {name} probe", container.title()))
        .detail(failed.map_or("", |event| event.message()))
        .hint(PROBE_HINT);
    Some(Finding { log: Some(container.current_log()), ..finding })
}

pub(super) fn examine_gates(pod: &Object) -> Option<Finding> {
    let gates = pod.at("spec.readinessGates").items().map(|gate| gate.key("conditionType").text());
    let closed: Vec<&str> = gates.filter(|gate| pod.condition_with(gate, "True").is_none()).collect();
    let detail = pod.condition(closed.first()?).map_or("", |condition| condition.key("message").text());
    let finding = Finding::new(CauseCode::NotReady, "a readiness gate holds its pod back").fact(listed(closed));
    Some(finding.detail(detail).hint("check the controller that should set that condition"))
}

fn examine_init(case: &mut Case<'_>, container: Container<'_>) -> Option<Finding> {
    let finding = Finding::new(CauseCode::NotReady, format!("{} has not finished", container.title()));
    let finding = Finding { log: Some(container.current_log()), ..finding };
    case.has_elapsed(container.running_since()?, CONTROLLER_GRACE).then_some(finding)
}
