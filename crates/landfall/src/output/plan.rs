//! A plan, as a coloured diff.

use landfall_engine::{Change, Plan, Step, Warning};

use super::palette::Palette;
use super::table;
use super::text::sanitize;

pub(super) fn render(plan: &Plan, palette: Palette) -> String {
    let shows_namespace = table::spans_namespaces(plan.changes.iter().map(|change| &change.object));
    let mut lines = Vec::new();
    for change in &plan.changes {
        lines.push(heading(change, shows_namespace, palette));
        lines.extend(change.diff.lines().map(|line| format!("    {}", diff_line(&sanitize(line), palette))));
    }
    for Warning { object, message, .. } in &plan.warnings {
        lines.push(format!("{} {}", palette.warning("! would fail"), sanitize(&format!("{object}: {message}"))));
    }
    lines.push(palette.strong(&totals(plan)));
    lines.into_iter().map(|line| line + "\n").collect()
}

fn heading(change: &Change, shows_namespace: bool, palette: Palette) -> String {
    let step = match change.step {
        Step::Create => palette.good("+ create"),
        Step::Prune | Step::Delete => palette.bad(&format!("- {}", change.step)),
        Step::Replace | Step::Rerun => palette.bad(&format!("± {}", change.step)),
        Step::Keep => palette.faint("= keep"),
        step => palette.warning(&format!("~ {step}")),
    };
    let reason = change.reason.as_ref().map(|reason| format!(": {}", sanitize(reason))).unwrap_or_default();
    format!("{step} {}{reason}", palette.strong(&table::name(&change.object, shows_namespace)))
}

pub(super) fn diff_line(line: &str, palette: Palette) -> String {
    match line.chars().next() {
        Some('+') => palette.good(line),
        Some('-') => palette.bad(line),
        Some('@') => palette.faint(line),
        _ => line.to_owned(),
    }
}

fn totals(plan: &Plan) -> String {
    let steps: std::collections::BTreeSet<Step> = plan.changes.iter().map(|change| change.step).collect();
    let count = |step: Step| format!("{} to {step}", plan.changes.iter().filter(|change| change.step == step).count());
    let unchanged = (plan.unchanged > 0).then(|| format!("{} unchanged", plan.unchanged));
    let totals = steps.into_iter().map(count).chain(unchanged).collect::<Vec<_>>().join(", ");
    match (plan.is_empty(), totals.is_empty()) {
        (true, true) => "No changes.".to_owned(),
        (true, false) => format!("No changes: {totals}."),
        (false, _) => format!("Plan: {totals}."),
    }
}
