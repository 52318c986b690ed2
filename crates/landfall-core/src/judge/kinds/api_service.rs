//! APIServices. One is unavailable for as long as the pods behind it take to start.

use crate::judge::state::Standing;
use crate::judge::{Case, CauseCode, Finding, State};

pub(super) fn rule(case: &mut Case<'_>) -> Standing {
    let service = case.object;
    if service.condition_with("Available", "True").is_some() {
        return State::Ready.with("");
    }
    if let Some(condition) = service.condition("Available") {
        let finding = Finding::new(CauseCode::NotReady, "its API is not available").quoting(condition);
        case.report(finding.hint("check the Service that it names, the pods behind that, and caBundle"));
    }
    State::Progressing.with("waiting for its API")
}
