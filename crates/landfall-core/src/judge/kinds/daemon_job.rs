//! DaemonJobs. Their controller judges each node, and records the results in their status.

use crate::job::daemon_job_is_complete;
use crate::judge::assessment::Assessment;
use crate::judge::{Case, Finding, Weight};
use crate::status::{Cause, CauseCode, State, group_causes, results_in_status};
use crate::wording::counted;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let object = case.object;
    let status = object.at("status");
    if status.entries().next().is_none() || status.key("observedGeneration").exists() && !case.is_observed() {
        return super::custom::unanswered(case);
    }
    let count = |own: &str, daemon_sets: &str| status.key(own).count_or(status.key(daemon_sets).count());
    case.count(count("succeeded", "numberReady"), count("desired", "desiredNumberScheduled"));
    case.judgement.nodes = results_in_status(object);
    if let unlisted @ 1.. = status.key("unlisted").count() {
        case.note(format!("its status only counts {}", counted(unlisted, "more node")));
    }
    if daemon_job_is_complete(object) {
        return State::Succeeded.with("");
    }

    let (failed, running) = (status.key("failed").count(), status.key("running").count());
    let condition = object.condition("Complete").unwrap_or(crate::field::Field::ABSENT);
    let (reason, message) = (condition.key("reason").text(), condition.key("message").text());
    let has_failed =
        object.condition_with("Failed", "True").is_some() || matches!(reason, "Paused" | "Suspended") && failed > 0;
    let explained = |code, headline: &str, hint: &str| Finding::new(code, headline).detail(message).hint(hint);
    let mut findings = match reason {
        "InvalidSpec" => {
            let finding = Finding::new(CauseCode::ResourceFailed, "its specification is not valid").detail(message);
            vec![finding.cli_hint("correct it, and apply again")]
        }
        "NoNodes" => vec![explained(
            CauseCode::Unschedulable,
            "it has no node to run on",
            "check the template against the nodes",
        )],
        "Stalled" => {
            let hint = "check the controller's permissions";
            case.report(explained(CauseCode::ResourceDegraded, "its controller cannot go on", hint));
            Vec::new()
        }
        _ => group_causes(case.judgement.nodes.iter()).into_iter().map(finding).collect(),
    };
    if has_failed && findings.is_empty() {
        findings.push(explained(CauseCode::ResourceFailed, "it has failed", "its status has each node's result"));
    }
    let weight = if has_failed { Weight::Final } else { Weight::Evidence };
    findings.into_iter().for_each(|finding| case.report(finding.weight(weight)));

    match reason {
        "Paused" => case.note("it is paused; a higher spec.maxFailures lets it go on"),
        "Suspended" => case.note("it is suspended, so no more nodes start until it is resumed"),
        "Failed" => case.note("it runs again, on every node, when its template changes or with --rerun"),
        _ => {}
    }
    match reason {
        _ if has_failed => State::Failed.with(""),
        "Suspended" => State::Suspended.with(""),
        _ if failed > 0 => State::Progressing.with(format!("{running} running, {failed} failed")),
        _ => State::Progressing.with(if running > 0 { format!("{running} running") } else { String::new() }),
    }
}

fn finding(cause: Cause) -> Finding {
    let (headline, detail) = cause.message.split_once('\n').unwrap_or((&cause.message, ""));
    let finding = Finding::new(cause.code, headline).detail(detail);
    let Cause { pod, container, node, exit_code, hint, log, .. } = cause;
    Finding { pod, container, node, exit_code, hint, lines: log, ..finding }
}
