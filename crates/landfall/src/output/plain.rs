//! Progress for a pipe or a CI log: a line for each change, and a heartbeat when there is none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use landfall_engine::{Event, ObjectRef, Outlook, Report, State};

use super::palette::Palette;
use super::text::sanitize;
use super::{Output, Progress, cause, table, to_stderr};

const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) struct Plain {
    started: Instant,
    last_printed: Instant,
    /// The paragraphs of each object's last report, so that only changes are printed.
    printed: HashMap<ObjectRef, Vec<Vec<String>>>,
    logs: HashSet<(ObjectRef, Vec<String>)>,
    waiting_for: BTreeMap<ObjectRef, String>,
    is_the_result: bool,
}

impl Default for Plain {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            last_printed: Instant::now(),
            printed: HashMap::new(),
            logs: HashSet::new(),
            waiting_for: BTreeMap::new(),
            is_the_result: false,
        }
    }
}

impl Plain {
    pub(super) fn on_standard_output() -> Self {
        Self { is_the_result: true, ..Self::default() }
    }

    fn stamped(&mut self, lines: &[String]) -> String {
        self.last_printed = Instant::now();
        let stamp = format!("[{:>3} s]", self.started.elapsed().as_secs());
        lines.iter().map(|line| format!("{stamp} {line}\n")).collect()
    }

    fn changed_lines(&mut self, report: &Report) -> Vec<String> {
        let name = sanitize(&report.object.to_string());
        let mut paragraphs = vec![(vec![format!("{name} {}", status(report))], None)];
        for cause in &report.causes {
            let headline = format!("{name}: {}", cause::with_code(cause));
            paragraphs.push(([vec![headline], cause::quotation(cause)].concat(), cause::patience(cause)));
            // The verdict is about to show the log of a cause that ends the wait.
            let is_due = self.is_the_result || cause.patience != Outlook::Spent;
            if is_due && self.logs.insert((report.object.clone(), cause.log.clone())) {
                paragraphs.push((cause::log(cause, Palette::of_stderr()), None));
            }
        }
        paragraphs.extend(report.notes.iter().map(|note| (vec![format!("{name}: note: {}", sanitize(note))], None)));

        let printed =
            self.printed.insert(report.object.clone(), paragraphs.iter().map(|(lines, _)| lines.clone()).collect());
        let is_new = |(lines, _): &(Vec<String>, _)| !printed.as_ref().is_some_and(|printed| printed.contains(lines));
        let with_patience = |(mut lines, patience): (Vec<String>, Option<String>)| {
            if let Some((headline, patience)) = lines.first_mut().zip(patience) {
                *headline += &format!("; {patience}");
            }
            lines
        };
        paragraphs.into_iter().filter(is_new).flat_map(with_patience).collect()
    }
}

fn status(report: &Report) -> String {
    let action = report.action.map(|action| format!("{action},")).unwrap_or_default();
    let summary = if report.summary.is_empty() { String::new() } else { format!("({})", sanitize(&report.summary)) };
    let words = [action, report.state.to_string(), table::count(report), summary];
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Progress for Plain {
    fn show(&mut self, event: &Event, output: &mut Output) {
        match event {
            Event::State(report) => {
                if report.state.has_landed() || report.state == State::Failed {
                    self.waiting_for.remove(&report.object);
                } else {
                    let why = report.causes.first().map_or_else(|| status(report), cause::headline);
                    self.waiting_for.insert(report.object.clone(), why);
                }
                match self.changed_lines(report).as_slice() {
                    [] => {}
                    lines if self.is_the_result => output.result(&self.stamped(lines)),
                    lines => to_stderr(&self.stamped(lines)),
                }
            }
            Event::Note { message, .. } => to_stderr(&self.stamped(&[format!("note: {}", sanitize(message))])),
            Event::Rollback { revision, causes, .. } => {
                // If the CI job is killed during the rollback, this is the only copy of the pods' logs.
                let unprinted =
                    causes.iter().filter(|cause| self.logs.insert((cause.object.clone(), cause.log.clone())));
                let logs: Vec<String> = unprinted.flat_map(|cause| cause::log(cause, Palette::of_stderr())).collect();
                to_stderr(&self.stamped(&[logs, vec![super::verdict::rolling_back(*revision, causes)]].concat()));
                self.waiting_for.clear();
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        if self.last_printed.elapsed() < HEARTBEAT || self.is_the_result {
            return;
        }
        let what = match (self.waiting_for.first_key_value(), self.waiting_for.len()) {
            (None, _) => "the cluster".to_owned(),
            (Some((object, why)), 1) => format!("{}: {why}", sanitize(&object.to_string())),
            (Some((object, why)), count) => {
                format!("{count} objects, among them {}: {why}", sanitize(&object.to_string()))
            }
        };
        to_stderr(&self.stamped(&[format!("still waiting for {what}")]));
    }
}
