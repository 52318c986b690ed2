//! Everything that is printed. Results go to standard output, and progress to standard error.

mod app;
mod cause;
mod github;
mod grid;
mod journal;
mod junit;
mod live;
mod logs;
mod nodes;
mod palette;
mod plain;
mod plan;
mod progress;
mod revisions;
mod run;
mod spool;
mod streams;
mod table;
mod text;
mod tokens;
mod verdict;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use landfall_engine::{Event, Faults, Plan, Rendered, Report, Revision, Verdict};
use serde::Serialize;

pub(crate) use self::journal::Journal;
pub(crate) use self::nodes::NodeRun;
use self::palette::Palette;
pub(crate) use self::progress::Progress;
pub(crate) use self::revisions::Scope;
pub(crate) use self::spool::Spool;
use self::streams::Stream;
pub(crate) use self::streams::finish;
use self::text::inert_json;
use crate::args::{Format, Global};

pub(crate) struct Output {
    is_json: bool,
    /// Whether logs stand beside the progress, which then cannot be redrawn.
    pub(crate) has_logs: bool,
    report: Option<File>,
    junit: Option<PathBuf>,
    stdout: BufWriter<Stream>,
    failure: Option<ErrorKind>,
}

impl Output {
    pub(crate) fn open(global: &Global) -> Result<Self, String> {
        let create = |path| File::create(path).map_err(|error| format!("cannot write the report {path:?}: {error}"));
        if let Some(path) = &global.junit {
            // An earlier run's report must not pass for this one's.
            std::fs::write(path, junit::document(&[]))
                .map_err(|error| format!("cannot write the report {path:?}: {error}"))?;
        }
        Ok(Self {
            junit: global.junit.clone(),
            is_json: global.output == Format::Json,
            has_logs: false,
            report: global.report.as_ref().map(create).transpose()?,
            stdout: BufWriter::with_capacity(64 << 10, Stream::Stdout),
            failure: None,
        })
    }

    pub(crate) fn reports(&mut self, reports: &[Report]) {
        reports.iter().for_each(|report| self.record(report));
        self.write_junit(|| junit::of_reports(reports));
        if !self.is_json {
            self.result(&table::with_causes(reports, Palette::of_stdout()));
        }
    }

    /// The headings of the releases whose objects follow.
    pub(crate) fn releases(&mut self, revisions: &[Revision]) {
        for revision in revisions.iter().filter(|_| !self.is_json).collect::<Vec<_>>() {
            self.result(&revisions::heading(revision, Palette::of_stdout()));
        }
    }

    pub(crate) fn revisions(&mut self, revisions: &[Revision], scope: Scope) {
        revisions.iter().for_each(|revision| self.record(revision));
        if !self.is_json && !revisions.is_empty() {
            self.result(&revisions::table(revisions, scope, Palette::of_stdout()));
        }
    }

    pub(crate) fn manifests(&mut self, objects: Vec<Rendered>) {
        // In a pipe the objects are on their way to a cluster, where a masked value would replace the real one.
        let is_for_eyes = io::stdout().is_terminal();
        for (index, object) in objects.into_iter().enumerate() {
            let object = if is_for_eyes { object.masked() } else { object };
            self.result(&match self.is_json {
                true => format!("{}\n", inert_json(&object.to_json())),
                false => format!("{}{}", if index > 0 { "---\n" } else { "" }, object.to_yaml()),
            });
        }
    }

    /// A plan is the result of a dry run, and only a part of a question.
    pub(crate) fn plan(&mut self, plan: &Plan, is_asked_about: bool) {
        self.record(&Event::Plan(plan.clone()));
        if is_asked_about {
            to_stderr(&plan::render(plan, Palette::of_stderr()));
        } else if !self.is_json {
            self.result(&plan::render(plan, Palette::of_stdout()));
        }
    }

    pub(crate) fn dry_run(&mut self, verdict: &Verdict) {
        self.conclude(verdict);
        self.remark("This was a dry run. Nothing was changed.");
    }

    pub(crate) fn verdict(&mut self, verdict: &Verdict) {
        self.conclude(verdict);
        if verdict::is_an_error(verdict) {
            self.explain(verdict);
        } else if !self.is_json {
            self.result(&verdict::render(verdict, Palette::of_stdout()));
        }
    }

    /// Shows why the input is refused, for a command whose standard output is no stream of events.
    pub(crate) fn refuse(&self, faults: Faults) {
        let verdict = faults.into();
        self.tell_ci(&verdict);
        self.explain(&verdict);
    }

    /// Shows a verdict on standard error.
    fn explain(&self, verdict: &Verdict) {
        to_stderr(&verdict::render(verdict, Palette::of_stderr()));
    }

    pub(crate) fn remark(&self, message: &str) {
        to_stderr(&format!("{}\n", text::inert(message)));
    }

    /// Writes text that is already fit for a terminal to standard output.
    pub(crate) fn result(&mut self, text: &str) {
        self.write(text);
        self.flush();
    }

    pub(crate) fn is_json(&self) -> bool {
        self.is_json
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.stdout.buffer().is_empty() || self.failure.is_some()
    }

    pub(crate) fn flush(&mut self) {
        self.attempt(BufWriter::flush);
    }

    /// As [`Self::result`], for text that more may follow at once.
    fn write(&mut self, text: &str) {
        self.attempt(|stdout| stdout.write_all(text.as_bytes()));
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<Stream>) -> io::Result<()>) {
        if self.failure.is_none()
            && let Err(error) = write(&mut self.stdout)
        {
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

    /// Gives the verdict to all that is not for people.
    fn conclude(&mut self, verdict: &Verdict) {
        self.record(&Event::Verdict(verdict.clone()));
        self.tell_ci(verdict);
    }

    fn tell_ci(&self, verdict: &Verdict) {
        self.write_junit(|| junit::of_a_verdict(verdict));
        if *github::IS_RUNNING_US {
            github::tell(verdict);
        }
    }

    fn write_junit(&self, cases: impl FnOnce() -> Vec<junit::Case>) {
        if let Some(Err(error)) = self.junit.as_ref().map(|path| std::fs::write(path, junit::document(&cases()))) {
            complain(&format!("cannot write the report: {error}"));
        }
    }

    /// Writes a line of JSON to wherever those go.
    fn record(&mut self, value: &impl Serialize) {
        if !self.is_json && self.report.is_none() {
            return;
        }
        let line = format!("{}\n", inert_json(&serde_json::to_string(value).unwrap_or_default()));
        if self.is_json {
            self.write(&line);
        }
        if let Some(Err(error)) = self.report.as_mut().map(|file| file.write_all(line.as_bytes())) {
            complain(&format!("cannot write the report: {error}"));
            self.report = None;
        }
    }
}

pub(crate) fn prompt(question: &str) {
    to_stderr(question);
}

pub(crate) fn complain(message: &str) {
    to_stderr(&format!("{} {}\n", Palette::of_stderr().bad("error:"), text::inert(message)));
}

pub(crate) fn warn(message: &str) {
    to_stderr(&format!("{} {}\n", Palette::of_stderr().doubtful("warning:"), text::inert(message)));
}

fn to_stderr(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = Stream::Stderr.write_all(text.as_bytes());
}
