//! The table of objects and their states.

use console::{Alignment, measure_text_width, pad_str};
use landfall_engine::{ObjectRef, Report, State};

use super::cause;
use super::palette::Palette;
use super::text::sanitize;

/// The widths that make a set of reports line up.
pub(super) struct Columns {
    name: usize,
    state: usize,
    count: usize,
    action: usize,
    shows_namespace: bool,
}

impl Columns {
    pub(super) fn of<'a>(reports: impl Iterator<Item = &'a Report> + Clone) -> Self {
        let shows_namespace = spans_namespaces(reports.clone().map(|report| &report.object));
        let widest = |cell: &dyn Fn(&Report) -> String| {
            reports.clone().map(|report| measure_text_width(&cell(report))).max().unwrap_or(0)
        };
        Self {
            name: widest(&|report| name(&report.object, shows_namespace)),
            state: widest(&|report| report.state.to_string()),
            count: widest(&count),
            action: widest(&action),
            shows_namespace,
        }
    }

    pub(super) fn name(&self, object: &ObjectRef) -> String {
        name(object, self.shows_namespace)
    }

    /// `busy` is the mark for a progressing object.
    pub(super) fn row(&self, report: &Report, busy: &str, palette: Palette) -> String {
        let mark = match report.state {
            State::Ready | State::Succeeded | State::Suspended => "✓",
            State::Failed => "✗",
            State::Degraded | State::Terminating => "!",
            State::Progressing => busy,
            _ => "-",
        };
        let cells = [
            (self.name(&report.object), self.name),
            (palette.state(report.state, &report.state.to_string()), self.state),
            (count(report), self.count),
            (palette.faint(&action(report)), self.action),
        ];
        let cells = cells
            .iter()
            .filter(|(_, width)| *width > 0)
            .map(|(text, width)| pad_str(text, *width, Alignment::Left, None));
        let cells = cells.collect::<Vec<_>>().join("  ");
        format!("{} {cells}  {}", palette.state(report.state, mark), palette.faint(&sanitize(&report.summary)))
            .trim_end()
            .to_owned()
    }
}

pub(super) fn notes(report: &Report, palette: Palette) -> impl Iterator<Item = String> {
    let pod = report
        .pod
        .iter()
        .map(|pod| ("pod:", format!("{} at {}, on {} at {}", pod.name, pod.ip, pod.node, pod.node_ip)));
    let explanation = report.explanation.iter().flat_map(|explanation| {
        [("rule:", explanation.rule.clone())]
            .into_iter()
            .chain(explanation.fields.iter().map(|field| ("     ", field.clone())))
    });
    let notes = report.notes.iter().map(|note| ("note:", note.clone()));
    let lines = pod.filter(|_| report.state.has_landed()).chain(notes).chain(explanation);
    lines.map(move |(label, text)| format!("    {} {}", palette.faint(label), sanitize(&text)))
}

/// A DaemonJob's nodes.
pub(super) fn nodes(report: &Report, palette: Palette) -> impl Iterator<Item = String> {
    let lines = if report.nodes.is_empty() { Vec::new() } else { super::nodes::table(&report.nodes, palette) };
    lines.into_iter().map(|line| format!("    {}", line.trim_end()))
}

/// The table of `status` and `judge`: each row with its causes and notes below it.
pub(super) fn with_causes(reports: &[Report], palette: Palette) -> String {
    let columns = Columns::of(reports.iter());
    let mut lines = Vec::new();
    for report in reports {
        lines.push(columns.row(report, "…", palette));
        lines.extend(nodes(report, palette));
        for cause in &report.causes {
            lines.push(format!(
                "  {} {}",
                palette.state(report.state, &format!("{}:", cause.code)),
                cause::headline(cause)
            ));
            lines.extend(cause::evidence(cause, palette));
        }
        lines.extend(notes(report, palette));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

pub(super) fn count(report: &Report) -> String {
    report.replicas.map(|replicas| format!("{}/{}", replicas.ready, replicas.wanted)).unwrap_or_default()
}

fn action(report: &Report) -> String {
    report.action.map(|action| action.to_string()).unwrap_or_default()
}

pub(super) fn spans_namespaces<'a>(objects: impl Iterator<Item = &'a ObjectRef>) -> bool {
    let mut namespaces = objects.filter_map(|object| object.namespace.as_ref());
    let first = namespaces.next();
    namespaces.any(|namespace| Some(namespace) != first)
}

pub(super) fn name(object: &ObjectRef, shows_namespace: bool) -> String {
    match object.namespace.as_ref().filter(|_| shows_namespace) {
        Some(namespace) => sanitize(&format!("{} in {namespace}", object)),
        None => sanitize(&object.to_string()),
    }
}
