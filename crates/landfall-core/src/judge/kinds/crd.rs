//! CustomResourceDefinitions.

use crate::judge::assessment::Assessment;
use crate::judge::{Case, Finding};
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let crd = case.object;
    let accepted = crd.at("status.acceptedNames");
    let is_renamed = case.has_new_spec() && !crd.at("spec.names").is_part_of(accepted);
    if let Some(condition) = crd.condition_with("NamesAccepted", "False") {
        let is_from_before = case.has_new_spec() && case.is_status_unchanged();
        if !is_from_before || case.controller_is_overdue() {
            let finding = Finding::new(CauseCode::ResourceFailed, "its names are not accepted").quoting(condition);
            return case.fail(finding.hint("choose names that no other CRD in the group has"));
        }
    } else if crd.condition_with("Established", "True").is_some() && !is_renamed {
        return State::Ready.with(accepted.key("kind").text());
    }
    State::Progressing.with("waiting to be established")
}
