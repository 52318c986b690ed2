//! A verdict as a JUnit report: a test case for each object or node, and one for the whole.

use landfall_engine::{Cause, NodeState, Outcome, Report, Verdict};

use super::palette::Palette;
use super::text::sanitize;
use super::{cause, verdict};

pub(super) struct Case {
    name: String,
    result: CaseResult,
}

enum CaseResult {
    Passed,
    Skipped(String),
    Failed { kind: String, message: String, text: String },
}

pub(super) fn of_a_verdict(verdict: &Verdict) -> Vec<Case> {
    let result = match verdict.outcome {
        Outcome::Succeeded => CaseResult::Passed,
        outcome => {
            let (kind, text) = (outcome.to_string(), verdict::render(verdict, Palette::PLAIN));
            CaseResult::Failed { message: verdict.message.clone().unwrap_or_else(|| kind.clone()), kind, text }
        }
    };
    let nodes = verdict.nodes.iter().map(|node| {
        case(format!("node/{}", node.node), node.state == NodeState::Succeeded, node.state.to_string(), &node.causes)
    });
    let mut cases: Vec<Case> = of_reports(&verdict.objects).into_iter().chain(nodes).collect();
    // A tolerated cause, such as that of a skipped node, must not fail the build.
    for case in cases.iter_mut().filter(|_| verdict.outcome == Outcome::Succeeded) {
        if let CaseResult::Failed { message, .. } = &case.result {
            case.result = CaseResult::Skipped(message.clone());
        }
    }
    cases.push(Case { name: "verdict".to_owned(), result });
    cases
}

pub(super) fn of_reports(reports: &[Report]) -> Vec<Case> {
    let one = |report: &Report| {
        case(report.object.to_string(), report.state.has_landed(), report.state.to_string(), &report.causes)
    };
    reports.iter().map(one).collect()
}

pub(super) fn document(cases: &[Case]) -> String {
    let count = |is_one: fn(&CaseResult) -> bool| cases.iter().filter(|case| is_one(&case.result)).count();
    let failures = count(|result| matches!(result, CaseResult::Failed { .. }));
    let skipped = count(|result| matches!(result, CaseResult::Skipped(_)));
    let body: String = cases.iter().map(element).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
         <testsuite name=\"landfall\" tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\">\n\
         {body}</testsuite>\n</testsuites>\n",
        cases.len()
    )
}

fn case(name: String, has_landed: bool, state: String, causes: &[Cause]) -> Case {
    let lines = |cause| [cause::headline(cause)].into_iter().chain(cause::evidence(cause, Palette::PLAIN));
    let result = match causes.first() {
        _ if has_landed => CaseResult::Passed,
        None => CaseResult::Skipped(state),
        Some(first) => {
            let text = causes.iter().flat_map(lines).collect::<Vec<_>>().join("\n");
            CaseResult::Failed { kind: first.code.to_string(), message: cause::headline(first), text }
        }
    };
    Case { name, result }
}

fn element(Case { name, result }: &Case) -> String {
    let inside = match result {
        CaseResult::Passed => String::new(),
        CaseResult::Skipped(why) => format!("<skipped message=\"{}\"/>", escaped(why)),
        CaseResult::Failed { kind, message, text } => {
            let text: Vec<String> = text.lines().map(escaped).collect();
            format!("<failure type=\"{kind}\" message=\"{}\">{}</failure>", escaped(message), text.join("\n"))
        }
    };
    format!("<testcase classname=\"landfall\" name=\"{}\">{inside}</testcase>\n", escaped(name))
}

/// XML cannot hold control characters, U+FFFE or U+FFFF, even escaped.
fn escaped(line: &str) -> String {
    let line = sanitize(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
