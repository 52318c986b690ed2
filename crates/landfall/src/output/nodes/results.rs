//! The results table and the verdict of `run --each-node`.

use landfall_core::duration;
use landfall_core::wording::counted;
use landfall_engine::{NodeResult, NodeState, Outcome, Verdict};

use crate::output::palette::Palette;
use crate::output::text::sanitize;
use crate::output::{cause, grid};

/// Each line ends in a newline. Skipped and succeeded nodes come first.
pub(in crate::output) fn table(nodes: &[NodeResult], palette: Palette) -> Vec<String> {
    let mut nodes: Vec<&NodeResult> = nodes.iter().collect();
    nodes
        .sort_by_key(|result| (result.state != NodeState::Skipped, result.state != NodeState::Succeeded, &result.node));
    let row = |result: &&NodeResult| {
        let state = result.state.to_string();
        let why = result.causes.first().map(cause::with_code);
        vec![
            sanitize(&result.node),
            match result.state {
                NodeState::Succeeded => palette.good(&state),
                NodeState::Failed => palette.bad(&state),
                NodeState::NotRun | NodeState::Stopped => palette.warning(&state),
                _ => state,
            },
            result.exit_code.map(|code| code.to_string()).unwrap_or_default(),
            result.elapsed.map(duration::display).unwrap_or_default(),
            palette.faint(&why.or(result.reason.as_deref().map(sanitize)).unwrap_or_default()),
        ]
    };
    grid::lines(&["NODE", "RESULT", "EXIT", "TIME", ""], nodes.iter().map(row), palette)
}

/// `has_shown` is true for nodes whose output is already printed, so that their log is not repeated.
pub(super) fn render(verdict: &Verdict, has_shown: impl Fn(&str) -> bool, palette: Palette) -> String {
    let mut lines = Vec::new();
    for cause in &verdict.causes {
        let mut cause = cause.clone();
        cause.log.retain(|_| !cause.node.as_deref().is_some_and(&has_shown));
        let mark = if verdict.outcome == Outcome::Failed { palette.bad("✗") } else { palette.warning("!") };
        lines.extend([String::new(), format!("{mark} {}", cause::headline(&cause))]);
        lines.extend(cause::evidence(&cause, palette));
    }
    let count = |state| verdict.nodes.iter().filter(|result| result.state == state).count();
    let targets = verdict.nodes.len() - count(NodeState::Skipped);
    let others = [NodeState::Failed, NodeState::Stopped, NodeState::NotRun, NodeState::Skipped];
    let others: String = others
        .into_iter()
        .filter(|state| count(*state) > 0)
        .map(|state| format!(", {} {state}", count(state)))
        .collect();
    let tally = format!("{} of {} succeeded{others}", count(NodeState::Succeeded), counted(targets, "node"));
    let elapsed = duration::display(verdict.elapsed);
    lines.push(String::new());
    lines.push(match verdict.outcome {
        Outcome::Succeeded => format!("{} done in {elapsed}: {tally}", palette.good("✓")),
        Outcome::Failed => format!("{} failed after {elapsed}: {tally}", palette.bad("✗")),
        Outcome::TimedOut => format!("{} timed out after {elapsed}: {tally}", palette.bad("✗")),
        Outcome::Interrupted => format!("{} interrupted after {elapsed}: {tally}", palette.warning("!")),
        _ => format!(
            "{} unknown: {}; {tally}",
            palette.warning("?"),
            sanitize(verdict.message.as_deref().unwrap_or_default())
        ),
    });
    table(&verdict.nodes, palette).into_iter().chain(lines.into_iter().map(|line| line + "\n")).collect()
}
