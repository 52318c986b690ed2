//! Whether a custom resource's status describes its current spec.

use crate::judge::case::CONTROLLER_GRACE;
use crate::judge::{Case, Write};
use crate::object::Object;
use crate::rules::{self, Reading, Rule, StatusGeneration};
use crate::status::State;

const OF_THE_LAST_RUN: &str = "its status is of the run before the change";
const UNCHANGED: &str = "its status says what it said before the change";

/// Whether the spec has changed, and the status does not say which generation it describes.
pub(super) fn may_be_stale(case: &Case<'_>, rule: Option<&Rule>) -> bool {
    case.has_new_spec() && rules::status_generation(rule, case.object) == StatusGeneration::Unstated
}

/// Why the status may describe an earlier spec, if it may.
pub(super) fn stale_reason(case: &mut Case<'_>, rule: Option<&Rule>, reading: &Reading) -> Option<&'static str> {
    let object = case.object;
    if reading.state == State::Suspended {
        // Some operators do not reconcile a paused object.
        if rules::is_marked_as_paused(object) {
            return None;
        } else if may_have_been_resumed(case) && !case.has_elapsed(case.context.began, CONTROLLER_GRACE) {
            return Some(UNCHANGED);
        }
    }
    let source = rules::template_source(object).and_then(|source| case.cache.get(&(&source).into()));
    if source.is_some_and(|source| rules::is_behind_workload_ref(object, source)) {
        return Some("its status is of an earlier generation of its workloadRef");
    }
    let is_a_verdict = reading.state != State::Progressing || reading.is_running;
    let at_the_write = match rules::status_generation(rule, object) {
        StatusGeneration::Behind => return Some("its status is of an earlier generation"),
        StatusGeneration::Unstated if case.has_new_spec() => &case.write?.after,
        _ => return (is_a_verdict && rule?.is_previous_run(object)).then_some(OF_THE_LAST_RUN),
    };
    let earlier = rules::read(rule, at_the_write).0;
    if let Some(last_run) = rule.and_then(|rule| rule.run_of(at_the_write)) {
        // A run that has succeeded does not fail afterwards.
        let is_new_failure = reading.state == State::Failed && earlier.state == State::Succeeded;
        let is_last_run =
            (is_a_verdict || case.is_status_unchanged()) && !is_new_failure && rule?.run_of(object) == Some(last_run);
        case.memory.custom.has_answered |= !is_last_run;
        return is_last_run.then_some(OF_THE_LAST_RUN);
    }
    (!is_an_answer(case, reading, &earlier, at_the_write)).then_some(UNCHANGED)
}

/// Whether a status without a generation can be taken as the operator's response to the change.
///
/// An operator may record a change in its status before acting on it, and heartbeats update a status too. So a status
/// that reports the same state as before counts only after a grace period.
fn is_an_answer(case: &mut Case<'_>, reading: &Reading, earlier: &Reading, at_the_write: &Object) -> bool {
    let (status, before) = (case.object.at("status"), at_the_write.at("status"));
    let memory = &mut case.memory.custom;
    if !status.eq_ignoring_timestamps(before) {
        memory.status_changed_at.get_or_insert(case.context.now);
        memory.has_answered |= match reading.state {
            State::Ready if reading.is_tentative => false,
            State::Degraded | State::Failed => (reading.state, &reading.message) != (earlier.state, &earlier.message),
            state => (state, reading.is_running) != (earlier.state, earlier.is_running),
        };
    }
    if memory.has_answered {
        return true;
    }
    let is_grace_over = match memory.status_changed_at {
        Some(time) => case.has_elapsed(time, CONTROLLER_GRACE),
        None => case.controller_is_overdue(),
    };
    // A finished run's status is never taken for the next run's.
    let may_be_current = status != before || matches!(reading.state, State::Ready | State::Suspended);
    if is_grace_over && may_be_current && status == before {
        case.note("its status is as it was before the change, and does not say which generation it describes");
    }
    is_grace_over && may_be_current
}

/// Many kinds are paused by an annotation, and removing it does not change the generation.
fn may_have_been_resumed(case: &Case<'_>) -> bool {
    let Some(Write { before: Some(before), after }) = case.write else { return false };
    !before.at("metadata.annotations").is_part_of(after.at("metadata.annotations")) && case.is_status_unchanged()
}
