//! Showing a run: the command's output as it is, and as few words beside it as will do.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use landfall_core::duration;
use landfall_engine::{Cause, CauseCode, Event, Outcome, Outlook, Verdict};

use super::palette::Palette;
use super::spool::Spool;
use super::text::inert;
use super::{Output, Progress, cause, to_stderr, verdict};
use crate::terminal::RawMode;

/// A start that takes longer than this is explained.
const FIRST_WORD: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(15);

struct Relaying {
    spool: Spool,
    /// Whether keys go to the command as they are typed, once it has started.
    takes_keys: bool,
    raw_mode: Option<RawMode>,
    has_started: bool,
    standing: String,
    next_word: Instant,
    said: HashSet<String>,
}

impl Output {
    /// The way to show a run.
    pub(crate) fn relaying(&self, spool: &Spool, takes_keys: bool) -> Box<dyn Progress> {
        Box::new(Relaying {
            spool: spool.clone(),
            takes_keys: takes_keys && !self.is_json && std::io::stdin().is_terminal(),
            raw_mode: None,
            has_started: self.is_json,
            standing: "waiting for the cluster".to_owned(),
            next_word: Instant::now() + FIRST_WORD,
            said: HashSet::new(),
        })
    }

    /// A command that merely exits with a code has said all there is to say.
    pub(crate) fn end_of_run(&mut self, ending: &Verdict) {
        self.conclude(ending);
        if verdict::is_an_error(ending) {
            return self.explain(ending);
        }
        let (palette, elapsed) = (Palette::of_stderr(), duration::display(ending.elapsed));
        let was_killed = matches!(ending.exit_code, Some(137 | 143));
        let is_news = |cause: &&Cause| ending.exit_code.is_none() || was_killed || cause.code == CauseCode::CannotStart;
        let mut lines = Vec::new();
        for cause in ending.causes.iter().filter(is_news).filter(|_| ending.outcome != Outcome::Succeeded) {
            let mut cause = cause.clone();
            cause.log.retain(|_| ending.outcome == Outcome::Failed && ending.exit_code.is_none());
            lines.push(format!("{} {}: {}", palette.bad("✗"), cause.code, cause::headline(&cause)));
            lines.extend(cause::evidence(&cause, palette));
        }
        lines.extend(match ending.outcome {
            Outcome::TimedOut => Some(format!("{} timed out, and stopped after {elapsed}", palette.bad("✗"))),
            _ => ending.message.as_ref().map(|why| format!("{} {}", palette.bad("error:"), inert(why))),
        });
        if !self.is_json {
            to_stderr(&lines.into_iter().map(|line| line + "\n").collect::<String>());
        }
    }
}

impl Relaying {
    fn say(&mut self, words: &str) {
        let end = if self.raw_mode.is_some() { "\r\n" } else { "\n" };
        let line = format!("{} {words}{end}", Palette::of_stderr().faint("landfall:"));
        to_stderr(&line);
        self.next_word = Instant::now() + HEARTBEAT;
    }
}

impl Progress for Relaying {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        match event {
            _ if output.is_json => {}
            Event::Output(piece) => self.spool.push(piece.stream, &piece.bytes),
            Event::Started { .. } => {
                self.has_started = true;
                self.raw_mode = self.raw_mode.take().or_else(|| self.takes_keys.then(RawMode::enter).flatten());
            }
            Event::Note { message, .. } => self.say(&inert(message)),
            Event::Gap { message, .. } => self.say(&format!("gap: output may be missing here: {}", inert(message))),
            Event::State(report) => {
                let first = report.causes.first();
                self.standing = first.map_or_else(|| inert(&report.summary), cause::headline);
                let is_counting_down =
                    |cause: &&Cause| matches!(cause.patience, Outlook::Timed { .. } | Outlook::Paused { .. });
                for cause in report.causes.iter().filter(is_counting_down) {
                    if self.said.insert(cause::headline(cause)) {
                        let patience = cause::patience(cause).unwrap_or_default();
                        self.say(&format!("{}: {}; {patience}", cause.code, cause::headline(cause)));
                    }
                }
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        if !self.has_started && Instant::now() >= self.next_word {
            self.say(&format!("the command has not started yet: {}", self.standing));
        }
    }

    fn close(&mut self) {
        self.raw_mode = None;
    }

    fn is_full(&self) -> bool {
        self.spool.is_full()
    }

    fn has_lost_its_reader(&self, output: &Output) -> bool {
        self.spool.failure().is_some() || output.has_lost_its_reader()
    }
}
