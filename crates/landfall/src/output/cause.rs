//! The lines that explain a cause.

use std::time::SystemTime;

use landfall_core::duration;
use landfall_engine::{Cause, Outlook};

use super::palette::Palette;
use super::text::sanitize;

/// A message from the cluster can be a whole stack trace. The JSON output keeps all of it.
const MAX_QUOTED_LINES: usize = 12;

pub(super) fn headline(cause: &Cause) -> String {
    sanitize(cause.message.lines().next().unwrap_or_default())
}

/// `code: headline`.
pub(super) fn with_code(cause: &Cause) -> String {
    format!("{}: {}", cause.code, headline(cause))
}

/// Whether its patience is a time limit, running or paused.
pub(super) fn has_time_limit(cause: &Cause) -> bool {
    matches!(cause.patience, Outlook::Timed { .. } | Outlook::Paused { .. })
}

/// How much patience is left, if it is running out at all.
pub(super) fn patience(cause: &Cause) -> Option<String> {
    match &cause.patience {
        Outlook::Timed { until, .. } => {
            let left = until.duration_since(SystemTime::now()).unwrap_or_default();
            Some(format!("giving up in {}", duration::display(left)))
        }
        Outlook::Counted { runs: 1, .. } => Some("giving up after 1 more run".to_owned()),
        Outlook::Counted { runs, .. } => Some(format!("giving up after {runs} more runs")),
        Outlook::Paused { reason, .. } => Some(format!("waiting {}", sanitize(reason))),
        _ => None,
    }
}

/// The lines after the headline, which quote the cluster's message.
pub(super) fn quotation(cause: &Cause) -> Vec<String> {
    let mut lines = cause.message.lines().skip(1);
    let shown: Vec<String> =
        lines.by_ref().take(MAX_QUOTED_LINES).map(|line| format!("    {}", sanitize(line))).collect();
    let rest = lines.count();
    shown.into_iter().chain((rest > 0).then(|| format!("    … and {rest} more lines"))).collect()
}

pub(super) fn log(cause: &Cause, palette: Palette) -> Vec<String> {
    cause.log.iter().map(|line| format!("    {} {}", palette.faint("│"), sanitize(line))).collect()
}

/// Everything below the headline.
pub(super) fn evidence(cause: &Cause, palette: Palette) -> Vec<String> {
    let place = cause.pod.as_ref().map(|pod| {
        let node = cause.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        palette.faint(&sanitize(&format!("    pod {pod}{node}")))
    });
    let hint = cause.hint.as_ref().map(|hint| hint_line(hint, palette));
    quotation(cause).into_iter().chain(place).chain(log(cause, palette)).chain(hint).collect()
}

pub(super) fn hint_line(hint: &str, palette: Palette) -> String {
    format!("  {} {}", palette.strong("hint:"), sanitize(hint))
}
