//! The output of the `app` commands.

use std::time::SystemTime;

use landfall_engine::{AppView, Process, ProcessType};
use serde_json::json;

use super::github;
use super::palette::Palette;
use super::text::{is_terminal_control, sanitize};
use super::{Output, cause, grid};

impl Output {
    pub(crate) fn processes(&mut self, app: &AppView, processes: &[Process]) {
        processes.iter().for_each(|process| self.record(process));
        let palette = Palette::of_stdout();
        let or_dash = |text: Option<String>| sanitize(text.as_deref().unwrap_or("-"));
        let row = |process: &Process| {
            vec![
                sanitize(&process.kind),
                or_dash(process.pod.clone()),
                palette.state(process.state, &process.state.to_string()),
                or_dash(process.revision.map(|revision| revision.to_string())),
                or_dash(process.node.clone()),
                process.restarts.to_string(),
                or_dash(process.created.map(age)),
                process
                    .causes
                    .first()
                    .map(|cause| format!("{}: {}", cause.code, cause::headline(cause)))
                    .unwrap_or_default(),
            ]
        };
        let titles = ["TYPE", "POD", "STATE", "REVISION", "NODE", "RESTARTS", "AGE", "CAUSE"];
        if !self.is_json && !processes.is_empty() {
            self.result(&grid::lines(&titles, processes.iter().map(row), palette).concat());
        }
        for kind in app.types.iter().filter(|kind| kind.count == 0) {
            self.info(&match kind.stopped_count {
                Some(count) => {
                    format!("{} is stopped; landfall app start {} scales it back to {count}", kind.name, app.name)
                }
                None => format!("{} is scaled to 0", kind.name),
            });
        }
    }

    pub(crate) fn process_types(&mut self, app: &AppView) {
        app.types.iter().for_each(|kind| self.record(kind));
        let row = |kind: &ProcessType| {
            let count = kind.stopped_count.map_or(kind.count.to_string(), |count| format!("stopped ({count})"));
            let [memory, cpu] = [&kind.memory, &kind.cpu].map(|amount| amount.as_deref().unwrap_or("-").to_owned());
            vec![
                sanitize(&kind.name),
                count,
                memory,
                cpu,
                sanitize(kind.command.as_deref().unwrap_or("the image's own")),
            ]
        };
        if !self.is_json {
            let titles = ["TYPE", "COUNT", "MEMORY", "CPU", "COMMAND"];
            self.result(&grid::lines(&titles, app.types.iter().map(row), Palette::of_stdout()).concat());
        }
    }

    pub(crate) fn placement(&mut self, app: &AppView) {
        for (key, value) in &app.placement {
            self.record(&json!({"key": key, "value": value}));
            if !self.is_json {
                self.result(&format!("{}\n", sanitize(&format!("{key}={value}"))));
            }
        }
        if app.placement.is_empty() {
            self.info("it runs on any node");
        }
    }

    pub(crate) fn config(&mut self, app: &AppView, shows_values: bool) {
        for (key, value) in app.config() {
            self.record(&if shows_values { json!({"key": key, "value": value}) } else { json!({"key": key}) });
            if !self.is_json {
                self.result(&format!("{key}={}\n", if shows_values { quoted(value) } else { "***".to_owned() }));
            }
        }
        if app.config().is_empty() {
            self.info("no variable is set");
        }
    }
}

/// Quotes a value so that `config import` reads it back unchanged.
fn quoted(value: &str) -> String {
    if value.chars().all(|c| c.is_alphanumeric() || "-_./:@,+=%?".contains(c)) {
        return value.to_owned();
    }
    let mut out = String::from('"');
    for c in value.chars() {
        match c {
            '\\' | '"' | '$' | '`' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            // GitHub Actions reads `##[` as a workflow command.
            '#' if value.contains('[') && *github::IN_ACTIONS => out.extend(c.escape_unicode()),
            _ if is_terminal_control(c) && c != '\t' => out.extend(c.escape_unicode()),
            _ => out.push(c),
        }
    }
    out + "\""
}

pub(super) fn age(since: SystemTime) -> String {
    let seconds = since.elapsed().unwrap_or_default().as_secs();
    let units = [("d", 86_400), ("h", 3600), ("min", 60)];
    let (unit, length) = units.into_iter().find(|(_, length)| seconds >= 2 * length).unwrap_or(("s", 1));
    format!("{} {unit}", seconds / length)
}
