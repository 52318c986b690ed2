//! Progress for a terminal: a view that is redrawn in place.

use std::collections::HashMap;
use std::time::Instant;

use console::{Term, truncate_str};
use landfall_core::duration;
use landfall_engine::{Event, ObjectRef, Report};

use super::palette::Palette;
use super::table::{self, Columns};
use super::text::sanitize;
use super::{Output, Progress, cause, to_stderr};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const LOG_LINES: usize = 3;
const ERASE_LINE_END: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";

pub(super) struct Live {
    started: Instant,
    reports: Vec<Report>,
    positions: HashMap<ObjectRef, usize>,
    /// The widths of the lines on the screen.
    drawn: Vec<usize>,
    frames: usize,
    /// Whether the view stays on the screen after `close`, as for `status --watch`.
    is_persistent: bool,
}

impl Default for Live {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            reports: Vec::new(),
            positions: HashMap::new(),
            drawn: Vec::new(),
            frames: 0,
            is_persistent: false,
        }
    }
}

impl Live {
    /// Some CI systems give a job a terminal, and keep every frame in its log.
    pub(super) fn is_possible() -> bool {
        let is_set = |name, value: &str| std::env::var(name).is_ok_and(|set| set.eq_ignore_ascii_case(value));
        Term::stderr().is_term() && !is_set("TERM", "dumb") && !is_set("CI", "true") && !is_set("CI", "1")
    }

    pub(super) fn persistent() -> Self {
        Self { is_persistent: true, ..Self::default() }
    }

    /// The escape sequence that moves to the view's first line, allowing for lines that wrapped after a resize.
    fn rewind(&mut self) -> String {
        let width = usize::from(Term::stderr().size().1).max(1);
        match self.drawn.drain(..).map(|length| length.div_ceil(width).max(1)).sum::<usize>() {
            0 => "\r".to_owned(),
            rows => format!("\r\x1b[{rows}A"),
        }
    }

    fn erase(&mut self) -> String {
        self.rewind() + ERASE_BELOW
    }

    fn lines(&self, height: usize, palette: Palette) -> Vec<String> {
        let columns = Columns::of(self.reports.iter());
        let spinner = SPINNER[self.frames % SPINNER.len()];
        let block = |report: &Report| {
            let mut lines = vec![columns.row(report, spinner, palette)];
            for cause in &report.causes {
                lines.push(format!("    {}", cause::headline(cause)));
                lines.extend(cause::quotation(cause).into_iter().take(1));
                lines.extend(cause::log(cause, palette).into_iter().skip(cause.log.len().saturating_sub(LOG_LINES)));
                lines.extend(cause::patience(cause).map(|patience| format!("    {}", palette.warning(&patience))));
            }
            lines.extend(table::notes(report, palette));
            lines
        };
        // If not all fit, prefer objects with causes, then those that have not landed. The order on screen is kept.
        let mut by_priority: Vec<usize> = (0..self.reports.len()).collect();
        by_priority
            .sort_by_key(|index| (self.reports[*index].causes.is_empty(), self.reports[*index].state.has_landed()));
        let mut room = height.saturating_sub(3);
        let mut shown = Vec::new();
        for index in by_priority {
            if room == 0 {
                break;
            }
            let lines: Vec<String> = block(&self.reports[index]).into_iter().take(room).collect();
            room -= lines.len();
            shown.push((index, lines));
        }
        shown.sort_by_key(|(index, _)| *index);
        let hidden = self.reports.len() - shown.len();
        let more = (hidden > 0).then(|| palette.faint(&format!("  … and {hidden} more")));
        shown
            .into_iter()
            .flat_map(|(_, lines)| lines)
            .chain(more)
            .chain([palette.faint(&self.footer(spinner))])
            .collect()
    }

    fn footer(&self, spinner: &str) -> String {
        let elapsed = duration::display(self.started.elapsed());
        let landed = self.reports.iter().filter(|report| report.state.has_landed()).count();
        match self.reports.len() {
            0 if self.is_persistent => format!("{spinner} watching, {elapsed}"),
            0 => format!("{spinner} checking, {elapsed}"),
            _ if landed == 0 => format!("  {elapsed}"),
            total => format!("  {landed} of {total} landed, {elapsed}"),
        }
    }
}

impl Progress for Live {
    fn show(&mut self, event: &Event, _: &mut Output) {
        match event {
            Event::State(report) => match self.positions.get(&report.object) {
                Some(position) => self.reports[*position] = report.clone(),
                None => {
                    self.positions.insert(report.object.clone(), self.reports.len());
                    self.reports.push(report.clone());
                }
            },
            Event::Note { message, .. } => {
                to_stderr(&format!("{}{} {}\n", self.erase(), Palette::of_stderr().faint("note:"), sanitize(message)));
            }
            Event::Rollback { revision, causes, .. } => {
                let line = super::verdict::rolling_back(*revision, causes);
                to_stderr(&format!("{}{}\n", self.erase(), Palette::of_stderr().warning(&line)));
                *self = Self::default();
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        let (height, width) = Term::stderr().size();
        // Lines are overwritten, since erasing them first flickers.
        let mut frame = self.rewind();
        for line in self.lines(height.into(), Palette::of_stderr()) {
            let line = truncate_str(&line, usize::from(width).saturating_sub(1), "…");
            self.drawn.push(console::measure_text_width(&line));
            frame.extend([&line, ERASE_LINE_END, "\n"]);
        }
        self.frames += 1;
        to_stderr(&(frame + ERASE_BELOW));
    }

    fn close(&mut self) {
        if !self.is_persistent {
            to_stderr(&self.erase());
        }
    }
}
