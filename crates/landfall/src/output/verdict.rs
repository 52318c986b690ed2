//! The verdict as text.

use landfall_core::duration;
use landfall_core::wording::counted;
use landfall_engine::{Action, Cause, Fault, Outcome, Outlook, Report, State, Verdict};

use super::palette::Palette;
use super::table::{self, Columns};
use super::text::sanitize;
use super::{cause, plan};

/// With more objects than this, those that landed without notes are only counted.
const MAX_ROWS: usize = 30;
const MAX_WARNINGS: usize = 10;
const MAX_FAULTS: usize = 100;

/// Whether the verdict is an error (bad input, or no cluster) rather than a result. Errors go to standard error.
pub(super) fn is_an_error(verdict: &Verdict) -> bool {
    !verdict.faults.is_empty() || verdict.outcome == Outcome::Unknown && verdict.objects.is_empty()
}

pub(super) fn render(verdict: &Verdict, palette: Palette) -> String {
    let lines = if verdict.faults.is_empty() {
        [
            rows(verdict, palette),
            removals(verdict, palette),
            causes(verdict, palette),
            changes(verdict, palette),
            warnings(verdict, palette),
            conclusion(verdict, palette),
            verdict.urls.iter().map(|url| format!("→ {}", sanitize(url))).collect(),
            rollback(verdict, palette),
            verdict
                .notes
                .iter()
                .flat_map(|notes| [""].into_iter().chain(notes.trim_end().lines()))
                .map(sanitize)
                .collect(),
        ]
        .concat()
    } else {
        faults(&verdict.faults, palette)
    };
    lines.into_iter().map(|line| line + "\n").collect()
}

pub(super) fn rolling_back(revision: Option<u32>, causes: &[Cause]) -> String {
    let what = revision.map_or_else(
        || "restoring the objects that existed".to_owned(),
        |revision| format!("rolling back to revision {revision}"),
    );
    let why = causes.first().map_or_else(
        || "the timeout was reached".to_owned(),
        |cause| format!("{}: {}", sanitize(&cause.object.to_string()), cause::headline(cause)),
    );
    format!("↩ {what}, since {why}")
}

fn rollback(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let Some(rollback) = &verdict.rollback_verdict else { return Vec::new() };
    let elapsed = duration::display(rollback.elapsed);
    let target =
        rollback.restores.map_or_else(|| "what was there before".to_owned(), |revision| format!("revision {revision}"));
    let line = match rollback.outcome {
        Outcome::Succeeded => format!("{} rolled back to {target}, ready in {elapsed}", palette.good("↩")),
        outcome => {
            let why = rollback.message.iter().cloned().chain(rollback.faults.iter().map(Fault::to_string));
            let why: String = why.map(|why| format!(": {}", sanitize(&why))).collect();
            format!("{} the rollback to {target} has not landed after {elapsed} ({outcome}){why}", palette.bad("↩"))
        }
    };
    let has_undone = rollback.objects.iter().any(is_written) || !rollback.deleted.is_empty();
    let hint = has_undone.then(|| cause::hint_line("--no-rollback keeps the failed objects for inspection", palette));
    [vec![line], removals(rollback, palette), Vec::from_iter(hint), causes(rollback, palette)].concat()
}

fn warnings(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let more = verdict.warnings.get(MAX_WARNINGS).map(|_| "there are more warnings above".to_owned());
    let lines = verdict.warnings.iter().take(MAX_WARNINGS).chain(&more);
    lines.map(|warning| format!("{} {}", palette.warning("!"), sanitize(warning))).collect()
}

fn removals(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let deleted: Vec<String> = match verdict.deleted.len() {
        ..=MAX_ROWS => verdict.deleted.iter().map(ToString::to_string).collect(),
        count => vec![objects(count)],
    };
    let deleted = deleted.into_iter().map(|what| format!("{} deleted {}", palette.bad("-"), sanitize(&what)));
    deleted
        .chain(verdict.kept.iter().map(|kept| sanitize(&format!("= kept {}: {}", kept.object, kept.reason))))
        .collect()
}

fn faults(faults: &[Fault], palette: Palette) -> Vec<String> {
    let mut lines = Vec::new();
    for fault in faults.iter().take(MAX_FAULTS) {
        let text = fault.to_string();
        let mut text = text.lines().map(sanitize);
        lines.push(format!("{} {}", palette.bad("error:"), text.next().unwrap_or_default()));
        lines.extend(text.map(|line| format!("    {line}")));
        lines.extend(fault.hint.as_ref().map(|hint| cause::hint_line(hint, palette)));
    }
    lines.push(match faults.len() {
        1 => "Nothing was changed.".to_owned(),
        count @ ..=MAX_FAULTS => format!("{count} faults. Nothing was changed."),
        count => format!("{count} faults; -o json lists them all. Nothing was changed."),
    });
    lines
}

fn rows(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let is_cut_short = matches!(verdict.outcome, Outcome::Interrupted | Outcome::Unknown);
    let is_worth_a_row = |report: &&Report| {
        let is_notable = if is_cut_short {
            is_written(report)
        } else {
            !report.state.has_landed() || !report.notes.is_empty() || report.pod.is_some()
        };
        verdict.objects.len() <= MAX_ROWS || is_notable
    };
    let shown = verdict.objects.iter().filter(is_worth_a_row);
    let columns = Columns::of(shown.clone());
    shown
        .flat_map(|report| {
            [columns.row(report, "…", palette)]
                .into_iter()
                .chain(table::nodes(report, palette))
                .chain(table::notes(report, palette))
        })
        .collect()
}

fn causes(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let elapsed = duration::display(verdict.elapsed);
    let columns = Columns::of(verdict.objects.iter());
    let mut lines = Vec::new();
    for cause in &verdict.causes {
        let (name, headline) = (palette.strong(&columns.name(&cause.object)), cause::headline(cause));
        lines.push(String::new());
        lines.push(match cause.patience {
            Outlook::Spent if verdict.outcome == Outcome::Failed => {
                format!("{} {name} failed after {elapsed}: {headline}", palette.bad("✗"))
            }
            _ => format!("{} {name}: {headline}", palette.warning("!")),
        });
        lines.extend(cause::evidence(cause, palette));
    }
    lines
}

fn changes(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &verdict.changes {
        lines.push(format!("  what changed in {}:", sanitize(&change.object.to_string())));
        lines.extend(change.diff.lines().map(|line| format!("    {}", plan::diff_line(&sanitize(line), palette))));
    }
    lines
}

fn conclusion(verdict: &Verdict, palette: Palette) -> Vec<String> {
    let elapsed = duration::display(verdict.elapsed);
    let total = verdict.objects.len();
    let landed = verdict.objects.iter().filter(|report| report.state.has_landed()).count();
    let restores = verdict.restores.map(|revision| format!(" (back to {revision})")).unwrap_or_default();
    let revision = verdict.revision.map(|revision| format!("revision {revision}{restores}: ")).unwrap_or_default();
    let line = match verdict.outcome {
        Outcome::Succeeded if total == 0 && verdict.revision.is_none() => {
            format!("{} done in {elapsed}", palette.good("✓"))
        }
        Outcome::Succeeded if landed < total => {
            format!(
                "{} {revision}applied {} in {elapsed}; {} not waited for",
                palette.good("✓"),
                objects(total),
                total - landed
            )
        }
        Outcome::Succeeded => {
            format!("{} {revision}{} landed in {elapsed}{}", palette.good("✓"), objects(total), actions(verdict))
        }
        Outcome::Failed => match &verdict.message {
            Some(message) => format!("{} {}; {}", palette.bad("✗"), sanitize(message), writes(verdict)),
            None => return Vec::new(),
        },
        Outcome::TimedOut if total == 0 => {
            format!("{} timed out after {elapsed}; nothing was written", palette.bad("✗"))
        }
        Outcome::TimedOut if landed == 0 => format!("{} timed out after {elapsed}", palette.bad("✗")),
        Outcome::TimedOut => {
            format!("{} timed out after {elapsed}: {landed} of {} landed", palette.bad("✗"), objects(total))
        }
        Outcome::Interrupted => format!("{} interrupted after {elapsed}; {}", palette.warning("!"), writes(verdict)),
        _ => {
            let why = sanitize(verdict.message.as_deref().unwrap_or_default());
            let writes =
                if verdict.objects.iter().any(is_written) { format!("; {}", writes(verdict)) } else { String::new() };
            format!("{} unknown: {why}{writes}", palette.warning("?"))
        }
    };
    let gap = (!verdict.causes.is_empty()).then(String::new);
    gap.into_iter().chain([line]).collect()
}

fn is_written(report: &Report) -> bool {
    report.action.is_some_and(|action| action != Action::Unchanged)
}

/// `(2 created, 1 unchanged)`, where the rows do not already say so.
fn actions(verdict: &Verdict) -> String {
    let tally = |action| (verdict.objects.iter().filter(|report| report.action == Some(action)).count(), action);
    let tallies =
        [Action::Created, Action::Changed, Action::Replaced, Action::Rerun, Action::Restarted, Action::Unchanged]
            .map(tally);
    let tallies: Vec<String> =
        tallies.iter().filter(|(count, _)| *count > 0).map(|(count, action)| format!("{count} {action}")).collect();
    if verdict.objects.len() > MAX_ROWS && !tallies.is_empty() {
        format!(" ({})", tallies.join(", "))
    } else {
        String::new()
    }
}

fn writes(verdict: &Verdict) -> String {
    let unconfirmed = verdict.objects.iter().filter(|report| report.action == Some(Action::Unconfirmed)).count();
    let written = verdict.objects.iter().filter(|report| is_written(report)).count() - unconfirmed;
    let is_unwritten = |report: &&Report| report.action.is_none() && report.state == State::Missing;
    let mut text = match written {
        0 if !verdict.deleted.is_empty() || verdict.objects.iter().any(|report| report.state == State::Terminating) => {
            return "deletions that have started will continue".to_owned();
        }
        0 if unconfirmed == 0 => return "nothing was written".to_owned(),
        _ if !verdict.deleted.is_empty() => format!("{} had been written", objects(written)),
        _ => format!("{} had been written, and nothing is undone", objects(written)),
    };
    for (count, what) in
        [(unconfirmed, "more may have been"), (verdict.objects.iter().filter(is_unwritten).count(), "not created")]
    {
        if count > 0 {
            text += &format!("; {count} {what}");
        }
    }
    text
}

fn objects(count: usize) -> String {
    counted(count, "object")
}
