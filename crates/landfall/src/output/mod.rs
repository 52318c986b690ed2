//! Everything that is printed. Results go to standard output, and progress to standard error.

mod cause;
mod live;
mod palette;
mod plain;
mod table;
mod text;
mod verdict;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};

use landfall_engine::{Event, Report, Verdict};
use serde::Serialize;

use self::live::Live;
use self::palette::Palette;
use self::plain::Plain;
pub(crate) use self::text::inert_json;
use crate::args::{Format, Global};

/// A way of showing an operation while it runs.
pub(crate) trait Progress {
    fn show(&mut self, event: &Event, output: &mut Output);

    /// Called several times a second.
    fn tick(&mut self) {}

    /// Called once, before the verdict is shown.
    fn close(&mut self) {}

    /// Whether there is no point in going on once nobody reads it.
    fn is_the_result(&self) -> bool {
        false
    }
}

pub(crate) struct Output {
    is_json: bool,
    report: Option<File>,
    failure: Option<ErrorKind>,
}

impl Output {
    pub(crate) fn open(global: &Global) -> Result<Self, String> {
        let create = |path| File::create(path).map_err(|error| format!("cannot write the report {path:?}: {error}"));
        Ok(Self {
            is_json: global.output == Format::Json,
            report: global.report.as_ref().map(create).transpose()?,
            failure: None,
        })
    }

    /// The way to show an operation that ends in a verdict.
    pub(crate) fn progress(&self) -> Box<dyn Progress> {
        let readable: Option<Box<dyn Progress>> = match self.is_json {
            true => None,
            false if Live::is_possible() => Some(Box::new(Live::default())),
            false => Some(Box::new(Plain::default())),
        };
        Box::new(Events { readable })
    }

    /// The way to show `status`, whose reports are its result.
    pub(crate) fn changes(&self, is_watching: bool) -> Box<dyn Progress> {
        let readable: Box<dyn Progress> =
            if is_watching && Live::is_possible() && io::stdout().is_terminal() && !self.is_json {
                Box::new(Live::lasting())
            } else {
                Box::new(Plain::on_standard_output())
            };
        Box::new(Changes { readable })
    }

    pub(crate) fn reports(&mut self, reports: &[Report]) {
        reports.iter().for_each(|report| self.record(report));
        if !self.is_json {
            self.result(&table::with_causes(reports, Palette::of_stdout()));
        }
    }

    pub(crate) fn verdict(&mut self, verdict: &Verdict) {
        self.record(&Event::Verdict(verdict.clone()));
        if verdict::is_an_error(verdict) {
            self.explain(verdict);
        } else if !self.is_json {
            self.result(&verdict::render(verdict, Palette::of_stdout()));
        }
    }

    /// Shows a verdict on standard error.
    pub(crate) fn explain(&self, verdict: &Verdict) {
        to_stderr(&verdict::render(verdict, Palette::of_stderr()));
    }

    pub(crate) fn remark(&self, message: &str) {
        to_stderr(&format!("{}\n", text::inert(message)));
    }

    /// Writes text that is already fit for a terminal to standard output.
    pub(crate) fn result(&mut self, text: &str) {
        if self.failure.is_some() {
            return;
        }
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            self.failure = Some(error.kind());
            if self.has_failed() {
                complain(&format!("cannot write the output: {error}"));
            }
        }
    }

    pub(crate) fn has_lost_its_reader(&self) -> bool {
        self.failure.is_some()
    }

    /// A reader such as `head` that has had enough is no failure.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some_and(|kind| kind != ErrorKind::BrokenPipe)
    }

    /// Writes a line of JSON to wherever those go.
    fn record(&mut self, value: &impl Serialize) {
        if !self.is_json && self.report.is_none() {
            return;
        }
        let line = format!("{}\n", inert_json(&serde_json::to_string(value).unwrap_or_default()));
        if self.is_json {
            self.result(&line);
        }
        if let Some(Err(error)) = self.report.as_mut().map(|file| file.write_all(line.as_bytes())) {
            complain(&format!("cannot write the report: {error}"));
            self.report = None;
        }
    }
}

/// Records each event, and shows it if there is a reader.
struct Events {
    readable: Option<Box<dyn Progress>>,
}

impl Progress for Events {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        self.readable.iter_mut().for_each(|readable| readable.show(event, output));
    }

    fn tick(&mut self) {
        self.readable.iter_mut().for_each(|readable| readable.tick());
    }

    fn close(&mut self) {
        self.readable.iter_mut().for_each(|readable| readable.close());
    }
}

/// Records the reports alone, so that each line of JSON is about an object.
struct Changes {
    readable: Box<dyn Progress>,
}

impl Progress for Changes {
    fn show(&mut self, event: &Event, output: &mut Output) {
        if let Event::State(report) = event {
            output.record(report);
        }
        if !output.is_json || !matches!(event, Event::State(_)) {
            self.readable.show(event, output);
        }
    }

    fn tick(&mut self) {
        self.readable.tick();
    }

    fn close(&mut self) {
        self.readable.close();
    }

    fn is_the_result(&self) -> bool {
        true
    }
}

pub(crate) fn complain(message: &str) {
    to_stderr(&format!("{} {}\n", Palette::of_stderr().bad("error:"), text::inert(message)));
}

fn to_stderr(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(text.as_bytes());
}
