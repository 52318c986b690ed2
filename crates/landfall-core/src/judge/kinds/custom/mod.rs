//! Custom resources. The operator's status decides the outcome; the pods explain failures, including failures to start.

mod freshness;
mod images;
mod owned;
mod pods;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;

use crate::judge::assessment::Assessment;
use crate::judge::case::{CONTROLLER_GRACE, SKIP_THE_WAIT};
use crate::judge::{Case, Finding};
use crate::rules::{self, Reading, Rule, root_exception};
use crate::status::{CauseCode, Explanation, State};
use crate::wording::{counted, cut};

/// How long a status must stay unchanged if it is ready only because it reports no problem: "not ready" may follow.
const STABLE_FOR: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub(in crate::judge) struct Memory {
    /// When the status first changed, timestamps aside, after the spec did.
    status_changed_at: Option<Timestamp>,
    /// Whether the status has reported a different state since then.
    has_answered: bool,
    /// The UIDs of the pods that it had when the spec changed.
    old_pods: Option<Vec<String>>,
    /// Whether a pod had an outdated image. Its replacement is created only a moment after it is gone.
    had_outdated_pods: bool,
    /// Whether its status has been read as ready, so that its operator is known to have a word for that.
    has_said_ready: bool,
    /// The fields that indicate readiness, and since when they have been unchanged.
    stable: Option<(Vec<String>, Timestamp)>,
}

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let rule = match case.rule {
        Ok(rule) => rule,
        Err(fault) => {
            let finding = Finding::new(CauseCode::NotReady, "its rule cannot be read").detail(&fault.to_string());
            case.report(finding.cli_hint("correct the annotation, or pass another rule with --rules"));
            return State::Progressing.with("");
        }
    };
    let (mut reading, name) = rules::read(rule, case.object);
    let named = rule.map(|rule| rule.pods_of(case.object)).unwrap_or_default();
    let own_pods = pods::find(case, &named);
    let is_inferred = owned::may_decide(case, rule, &reading, &own_pods);
    if is_inferred {
        (reading.state, reading.is_tentative) = (State::Ready, true);
        reading.fields.push(format!("so what it owns decides: {}", counted(own_pods.len(), "pod")));
    }
    case.judgement.explanation = Some(Explanation { rule: name, fields: reading.fields.clone() });
    let stale_reason = freshness::stale_reason(case, rule, &reading);
    let needs_a_pod = rule.is_some_and(|rule| rule.awaits_pods) && case.context.is_live;
    // A pod that cannot start outweighs a phase that no condition confirms, and a status that may be stale.
    let may_be_stale = freshness::may_be_stale(case, rule);
    let outdated = (reading.state == State::Ready).then(|| images::outdated(case, rule, &own_pods)).flatten();
    let needs_stable_status = reading.is_tentative || needs_a_pod;
    // If the operator has not responded to the change, only ready pods show that it works.
    let needs_ready_pods = needs_stable_status || may_be_stale && !case.memory.custom.has_answered;
    let depends_on_pods = reading.state == State::Ready
        && (needs_stable_status || reading.is_unconfirmed || may_be_stale || rule.is_some_and(Rule::has_pod_images));
    case.judgement.depends_on_pods = depends_on_pods
        || reading.defers_to_workloads
        || may_be_stale
        || case.until_running
        || rules::template_source(case.object).is_some();
    let has_landed = reading.state.has_landed() && stale_reason.is_none() && !depends_on_pods;
    pods::examine(case, &own_pods, named, has_landed);
    if let Some(why) = stale_reason {
        case.judgement.explanation.iter_mut().for_each(|explanation| explanation.fields.insert(0, why.to_owned()));
        return unanswered(case);
    }

    (case.judgement.replicas, case.judgement.is_reported_running) = (reading.replicas, reading.is_running);
    if is_inferred && !owned::are_ready(case, &own_pods) && outdated.is_none() {
        case.memory.custom.stable = None;
        return State::Progressing.with("waiting for its pods");
    }
    // An operator that starts its workloads one after another needs time to notice that one is ready.
    let stable_for = if is_inferred { CONTROLLER_GRACE } else { STABLE_FOR.min(case.soak) };
    match reading.state {
        State::Failed => {
            let finding = explained(case, CauseCode::ResourceFailed, "its controller has given up", &reading);
            case.judgement.findings.clear();
            return case.fail(finding.or_cli_hint("correct what the message names, and apply again"));
        }
        State::Degraded => {
            let finding = explained(case, CauseCode::ResourceDegraded, "its controller reports trouble", &reading);
            case.judgement.findings.retain(|known| {
                known.exit_code.is_none() || known.pod != finding.pod || known.code == CauseCode::CannotStart
            });
            case.report(
                Finding { outlives_pod: true, container: None, ..finding }
                    .cli_hint("if it only needs longer, raise --patience resource-degraded"),
            );
            return State::Progressing.with(one_line(&reading.summary));
        }
        State::Ready if let Some(finding) = outdated => {
            (case.memory.custom.had_outdated_pods, case.memory.custom.stable) = (true, None);
            if !case.context.is_live || case.controller_is_overdue() {
                case.report(finding);
            }
            return State::Progressing.with("waiting for its pods to be replaced");
        }
        State::Ready
            if depends_on_pods && !pods::have_started(case)
                || needs_ready_pods && !pods::are_ready(case, needs_a_pod) =>
        {
            return State::Progressing.with("waiting for its pods");
        }
        State::Ready
            if (needs_stable_status || case.memory.custom.had_outdated_pods) && !is_stable(case, stable_for) =>
        {
            return State::Progressing.with("making sure that it stays so");
        }
        State::Ready if is_inferred => {
            case.note("its status does not say whether it is ready, but all the workloads that it owns are");
        }
        State::Suspended => case.note("it is suspended or paused, so nothing happens until it is resumed"),
        State::Progressing if case.object.at("status").entries().next().is_none() => return unanswered(case),
        State::Progressing if reading.is_blank && case.context.is_live && case.controller_is_overdue() => {
            let finding = Finding::new(CauseCode::NotReady, "its status does not say whether it is ready")
                .detail(&reading.message);
            case.report(
                finding.cli_hint(format!("a rule passed with --rules can say how to read it; {SKIP_THE_WAIT}")),
            );
        }
        _ => {}
    }
    reading.state.with(one_line(&reading.summary))
}

pub(super) fn unanswered(case: &mut Case<'_>) -> Assessment {
    if case.context.is_live && case.controller_is_overdue() {
        case.note(format!(
            "no controller has answered after 10 s: check that its operator is running; {SKIP_THE_WAIT}"
        ));
    }
    State::Progressing.with("waiting for its controller")
}

fn is_stable(case: &mut Case<'_>, needed: Duration) -> bool {
    if !case.context.is_live || case.soak.is_zero() || !case.was_created_or_changed() && case.controller_is_overdue() {
        return true;
    }
    let fields = case.judgement.explanation.as_ref().map(|explanation| explanation.fields.clone()).unwrap_or_default();
    let unchanged = case.memory.custom.stable.take().filter(|(known, _)| *known == fields);
    let since = unchanged.map_or(case.context.now, |(_, since)| since);
    case.memory.custom.stable = Some((fields, since));
    case.has_elapsed(since, needed)
}

/// The operator's message with the last pod failure. An exception in either becomes the headline.
fn explained(case: &Case<'_>, code: CauseCode, headline: &str, reading: &Reading) -> Finding {
    let finding = case.with_last_failure(Finding::new(code, headline).detail(&reading.message));
    match root_exception(reading.message.lines()) {
        Some(exception) => Finding { headline: cut(exception, 500), hint: None, ..finding },
        None => Finding { leads_with_exception: true, ..finding },
    }
}

fn one_line(text: &str) -> String {
    cut(text.lines().next().unwrap_or_default(), 120)
}
