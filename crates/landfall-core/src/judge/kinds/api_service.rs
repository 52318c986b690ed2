//! APIServices. One is unavailable for as long as the pods behind it take to start.

use crate::judge::assessment::Assessment;
use crate::judge::case::CONTROLLER_GRACE;
use crate::judge::{Case, Finding};
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let service = case.object;
    // Its status has no `observedGeneration`, and does not change if the new spec works too.
    if case.has_changed("spec") && case.is_status_unchanged() && !case.has_elapsed(case.since, CONTROLLER_GRACE) {
        return State::Progressing.with("waiting for its controller");
    }
    if service.condition_with("Available", "True").is_some() {
        return State::Ready.with("");
    }
    if let Some(condition) = service.condition("Available") {
        let finding = Finding::new(CauseCode::NotReady, "its API is not available").quoting(condition);
        case.report(finding.hint("check the Service that it names, the pods behind that, and caBundle"));
    }
    State::Progressing.with("waiting for its API")
}
