//! The output of `run`: the command's own output unchanged, with as few messages from Landfall as possible.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use landfall_core::duration;
use landfall_engine::{Cause, CauseCode, Event, Outcome, Verdict};

use super::palette::Palette;
use super::spool::Spool;
use super::text::sanitize;
use super::{Output, Progress, cause, to_stderr, verdict};
use crate::terminal::RawMode;

/// If the command has not started by then, the reason is printed.
const FIRST_HEARTBEAT: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(15);

struct RunProgress {
    spool: Spool,
    /// Whether to put the terminal in raw mode once the command has started.
    wants_raw_mode: bool,
    raw_mode: Option<RawMode>,
    has_started: bool,
    status: String,
    next_heartbeat: Instant,
    printed: HashSet<String>,
}

impl Output {
    pub(crate) fn run_progress(&self, spool: &Spool, wants_raw_mode: bool) -> Box<dyn Progress> {
        Box::new(RunProgress {
            spool: spool.clone(),
            wants_raw_mode: wants_raw_mode && !self.is_json && std::io::stdin().is_terminal(),
            raw_mode: None,
            has_started: self.is_json,
            status: "waiting for the cluster".to_owned(),
            next_heartbeat: Instant::now() + FIRST_HEARTBEAT,
            printed: HashSet::new(),
        })
    }

    /// Prints nothing for a command that simply exited, whatever its code.
    pub(crate) fn end_of_run(&mut self, verdict: &Verdict) {
        self.record_verdict(verdict);
        if verdict::is_an_error(verdict) {
            return self.verdict_to_stderr(verdict);
        }
        let (palette, elapsed) = (Palette::of_stderr(), duration::display(verdict.elapsed));
        let was_killed = matches!(verdict.exit_code, Some(137 | 143));
        let should_print =
            |cause: &&Cause| verdict.exit_code.is_none() || was_killed || cause.code == CauseCode::CannotStart;
        let mut lines = Vec::new();
        for cause in verdict.causes.iter().filter(should_print).filter(|_| verdict.outcome != Outcome::Succeeded) {
            let mut cause = cause.clone();
            cause.log.retain(|_| verdict.outcome == Outcome::Failed && verdict.exit_code.is_none());
            lines.push(format!("{} {}", palette.bad("✗"), cause::with_code(&cause)));
            lines.extend(cause::evidence(&cause, palette));
        }
        lines.extend(match verdict.outcome {
            Outcome::TimedOut => Some(format!("{} timed out, and stopped after {elapsed}", palette.bad("✗"))),
            _ => verdict.message.as_ref().map(|why| format!("{} {}", palette.bad("error:"), sanitize(why))),
        });
        if !self.is_json {
            to_stderr(&lines.into_iter().map(|line| line + "\n").collect::<String>());
        }
    }
}

impl RunProgress {
    fn print(&mut self, words: &str) {
        let end = if self.raw_mode.is_some() { "\r\n" } else { "\n" };
        let line = format!("{} {words}{end}", Palette::of_stderr().faint("landfall:"));
        to_stderr(&line);
        self.next_heartbeat = Instant::now() + HEARTBEAT;
    }
}

impl Progress for RunProgress {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        match event {
            _ if output.is_json => {}
            Event::Output(chunk) => self.spool.push(chunk.stream, &chunk.bytes),
            Event::Started { .. } => {
                self.has_started = true;
                self.raw_mode = self.raw_mode.take().or_else(|| self.wants_raw_mode.then(RawMode::enter).flatten());
            }
            Event::Note { message, .. } => self.print(&sanitize(message)),
            Event::Gap { message, .. } => {
                self.print(&format!("gap: output may be missing here: {}", sanitize(message)))
            }
            Event::State(report) => {
                let first = report.causes.first();
                self.status = first.map_or_else(|| sanitize(&report.summary), cause::headline);
                for cause in report.causes.iter().filter(|cause| cause::has_time_limit(cause)) {
                    if self.printed.insert(cause::headline(cause)) {
                        let patience = cause::patience(cause).unwrap_or_default();
                        self.print(&format!("{}; {patience}", cause::with_code(cause)));
                    }
                }
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        if !self.has_started && Instant::now() >= self.next_heartbeat {
            self.print(&format!("the command has not started yet: {}", self.status));
        }
    }

    fn close(&mut self) {
        self.raw_mode = None;
    }

    fn is_full(&self) -> bool {
        self.spool.is_full()
    }

    fn is_output_closed(&self, output: &Output) -> bool {
        self.spool.failure().is_some() || output.is_output_closed()
    }
}
