//! HorizontalPodAutoscalers. Metrics take minutes to appear for new pods, so their lack does not hold up a deploy.

use std::time::Duration;

use crate::judge::assessment::Assessment;
use crate::judge::{Case, Finding};
use crate::object::group_of;
use crate::status::{CauseCode, State};

/// The HPA controller syncs every 15 s, and no sooner after a change.
const SYNC_PERIOD: Duration = Duration::from_secs(20);

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let hpa = case.object;
    // Its status has no `observedGeneration`, and does not change if the new target works too.
    let has_old_status = case.has_changed("spec.scaleTargetRef")
        && case.write.is_some_and(|write| write.after.condition("AbleToScale") == hpa.condition("AbleToScale"));
    if has_old_status && is_target_cached(case) {
        return State::Ready.with("");
    }
    if has_old_status && !case.has_elapsed(case.since, SYNC_PERIOD) {
        return State::Progressing.with("waiting for its controller");
    }
    if let Some(condition) = hpa.condition_with("AbleToScale", "False") {
        let finding = Finding::new(CauseCode::ResourceDegraded, "it cannot scale its target").quoting(condition);
        case.report(finding.hint("check scaleTargetRef"));
        return State::Progressing.with("");
    }
    if let Some(condition) = hpa.condition_with("ScalingActive", "False") {
        case.note(format!("it is not scaling: {}", condition.key("message").text()));
    }
    State::Ready.with("")
}

fn is_target_cached(case: &Case<'_>) -> bool {
    let text = |key: &str| case.object.at("spec.scaleTargetRef").key(key).text();
    let target = case.cache.find(group_of(text("apiVersion")), text("kind"), case.object.namespace(), text("name"));
    target.is_some_and(|target| target.at("spec.replicas").exists())
}
