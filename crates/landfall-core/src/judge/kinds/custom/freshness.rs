//! Whether a custom resource's status is about its present specification.

use crate::duration;
use crate::judge::Case;
use crate::judge::case::CONTROLLER_GRACE;
use crate::object::Object;
use crate::rules::{self, Currency, Reading, Rule};
use crate::status::State;

const OF_THE_LAST_RUN: &str = "its status is of the run before the change";
const UNCHANGED: &str = "its status says what it said before the change";

/// Whether the specification has changed, and the status does not say which generation it describes.
pub(super) fn may_be_old(case: &Case<'_>, rule: Option<&Rule>) -> bool {
    case.has_new_spec() && rules::currency(rule, case.object) == Currency::Unstated
}

/// Why the reading may be of an earlier specification, if so.
pub(super) fn doubt(case: &mut Case<'_>, rule: Option<&Rule>, reading: &Reading) -> Option<&'static str> {
    let object = case.object;
    if reading.state == State::Suspended {
        // Some operators do not look at an object that is paused.
        if rules::is_marked_as_paused(object) {
            return None;
        } else if may_have_been_resumed(case) && !case.has_passed(duration::after(case.context.began, CONTROLLER_GRACE))
        {
            return Some(UNCHANGED);
        }
    }
    let source = rules::template_source(object).and_then(|source| case.cache.get(&(&source).into()));
    if source.is_some_and(|source| rules::is_behind_its_source(object, source)) {
        return Some("its status is of an earlier generation of its workloadRef");
    }
    let is_a_verdict = reading.state != State::Progressing || reading.is_running;
    let at_the_write = match rules::currency(rule, object) {
        Currency::Behind => return Some("its status is of an earlier generation"),
        Currency::Unstated if case.has_new_spec() => &case.write?.after,
        _ => return (is_a_verdict && rule?.is_of_a_marked_run(object)).then_some(OF_THE_LAST_RUN),
    };
    let earlier = rules::read(rule, at_the_write).0;
    if let Some(last_run) = rule.and_then(|rule| rule.run_of(at_the_write)) {
        // A run that has succeeded does not fail afterwards.
        let is_news = reading.state == State::Failed && earlier.state == State::Succeeded;
        let is_unmoved = object.at("status") == at_the_write.at("status");
        let is_last_run = (is_a_verdict || is_unmoved) && !is_news && rule?.run_of(object) == Some(last_run);
        case.memory.custom.has_answered |= !is_last_run;
        return is_last_run.then_some(OF_THE_LAST_RUN);
    }
    (!is_an_answer(case, reading, &earlier, at_the_write)).then_some(UNCHANGED)
}

/// Whether a status without a generation can be taken for the operator's answer to the change.
///
/// An operator may note a change in its status before it starts on it, and a heartbeat moves a status too. So one that
/// says the same as before counts only once the operator has had its time.
fn is_an_answer(case: &mut Case<'_>, reading: &Reading, earlier: &Reading, at_the_write: &Object) -> bool {
    let (status, before) = (case.object.at("status"), at_the_write.at("status"));
    let memory = &mut case.memory.custom;
    if !status.is_same_but_for_times(before) {
        memory.moved_at.get_or_insert(case.context.now);
        memory.has_answered |= match reading.state {
            State::Ready if reading.is_weak => false,
            State::Degraded | State::Failed => (reading.state, &reading.message) != (earlier.state, &earlier.message),
            state => (state, reading.is_running) != (earlier.state, earlier.is_running),
        };
    }
    if memory.has_answered {
        return true;
    }
    let has_had_its_time = match memory.moved_at {
        Some(time) => case.has_passed(duration::after(time, CONTROLLER_GRACE)),
        None => case.controller_is_overdue(),
    };
    // The end of a run is never taken for that of the next.
    let may_stand = status != before || matches!(reading.state, State::Ready | State::Suspended);
    if has_had_its_time && may_stand && status == before {
        case.note("its status is as it was before the change, and does not say which generation it describes");
    }
    has_had_its_time && may_stand
}

/// An annotation pauses many kinds, and its removal makes no new generation.
fn may_have_been_resumed(case: &Case<'_>) -> bool {
    case.write.is_some_and(|write| {
        let is_kept =
            |before: &Object| before.at("metadata.annotations").is_part_of(write.after.at("metadata.annotations"));
        write.before.as_deref().is_some_and(|before| !is_kept(before))
            && case.object.at("status") == write.after.at("status")
    })
}
