//! PodDisruptionBudgets. One that allows no disruption is doing its job.

use crate::judge::assessment::Assessment;
use crate::judge::{Case, Finding};
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let budget = case.object;
    let blocked = budget.condition_with("DisruptionAllowed", "False");
    if let Some(condition) = blocked.filter(|condition| condition.key("reason").text() == "SyncFailed") {
        let finding = Finding::new(CauseCode::ResourceDegraded, "its controller cannot work out the budget");
        case.report(
            finding.quoting(condition).hint("for pods without a scalable owner, give minAvailable as a number"),
        );
        return State::Progressing.with("");
    }
    if !case.is_observed() {
        return case.await_controller();
    }
    State::Ready.with("")
}
