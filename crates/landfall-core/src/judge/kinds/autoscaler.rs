//! HorizontalPodAutoscalers. Metrics take minutes to appear for new pods, so their lack does not hold up a deploy.

use crate::judge::state::Standing;
use crate::judge::{Case, CauseCode, Finding, State};

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let autoscaler = case.object;
    let is_from_before = |name: &str| {
        case.has_new_spec() && case.write.is_some_and(|write| write.after.condition(name) == autoscaler.condition(name))
    };
    if let Some(condition) =
        autoscaler.condition_with("AbleToScale", "False").filter(|_| !is_from_before("AbleToScale"))
    {
        let finding = Finding::new(CauseCode::ResourceDegraded, "it cannot scale its target").quoting(condition);
        case.report(finding.hint("check scaleTargetRef"));
        return State::Progressing.with("");
    }
    if let Some(condition) = autoscaler.condition_with("ScalingActive", "False") {
        case.note(format!("it is not scaling: {}", condition.key("message").text()));
    }
    State::Ready.with("")
}
