//! Everything that is printed. Results go to standard output, and progress to standard error.

mod app;
mod cause;
mod controller_log;
mod github;
mod grid;
mod junit;
mod live;
mod logs;
mod nodes;
mod overwrite;
mod palette;
mod plain;
mod plan;
mod progress;
mod remote;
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

use landfall_engine::{Event, Faults, Plan, Rendered, Report, Revision, RevisionContent, Verdict};
use serde::Serialize;

pub(crate) use self::controller_log::ControllerLog;
pub(crate) use self::nodes::EachNodeProgress;
use self::palette::Palette;
pub(crate) use self::progress::Progress;
pub(crate) use self::remote::TransferBar;
pub(crate) use self::revisions::Scope;
pub(crate) use self::spool::Spool;
use self::streams::Stream;
pub(crate) use self::streams::finish;
use self::text::sanitize_json;
use crate::args::{Format, Global};
use crate::exit::Exit;

pub(crate) struct Output {
    is_json: bool,
    /// Whether pod logs are interleaved with the progress, which then cannot be redrawn in place.
    pub(crate) has_logs: bool,
    report: Option<File>,
    junit: Option<PathBuf>,
    stdout: BufWriter<Stream>,
    failure: Option<ErrorKind>,
}

impl Output {
    pub(crate) fn open(global: &Global) -> Result<Self, String> {
        let cannot_write = |path: &PathBuf, error: io::Error| format!("cannot write the report {path:?}: {error}");
        let create = |path| File::create(path).map_err(|error| cannot_write(path, error));
        if let Some(path) = global.report.iter().chain(&global.junit).find(|path| overwrite::may_be_input(path)) {
            return Err(format!("the report would overwrite {path:?}, which looks like an input: name another file"));
        }
        if let Some(path) = &global.junit {
            // An earlier run's report must not be mistaken for this one's.
            std::fs::write(path, junit::document(&[])).map_err(|error| cannot_write(path, error))?;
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

    /// Prints the headings above the table of `status`.
    pub(crate) fn releases(&mut self, revisions: &[Revision]) {
        if !self.is_json {
            revisions.iter().for_each(|revision| self.result(&revisions::heading(revision, Palette::of_stdout())));
        }
    }

    pub(crate) fn revisions(&mut self, revisions: &[Revision], scope: Scope) {
        revisions.iter().for_each(|revision| self.record(revision));
        if !self.is_json && !revisions.is_empty() {
            self.result(&revisions::table(revisions, scope, Palette::of_stdout()));
        }
    }

    /// The values are a comment, so that the whole can be applied.
    pub(crate) fn revision_content(&mut self, content: &RevisionContent) {
        self.record(content);
        if !self.is_json {
            let values = content.values.iter().flat_map(|values| ["Values:"].into_iter().chain(values.lines()));
            let documents: Vec<String> = content.manifests.iter().map(Rendered::to_yaml).collect();
            self.result(&(values.map(|line| format!("# {line}\n")).collect::<String>() + &documents.join("---\n")));
        }
    }

    pub(crate) fn manifests(&mut self, objects: Vec<Rendered>) {
        // Piped output is usually applied, and a masked Secret value would overwrite the real one.
        let is_terminal = io::stdout().is_terminal();
        for (index, object) in objects.into_iter().enumerate() {
            let object = if is_terminal { object.masked() } else { object };
            self.result(&match self.is_json {
                true => format!("{}\n", sanitize_json(&object.to_json())),
                false => format!("{}{}", if index > 0 { "---\n" } else { "" }, object.to_yaml()),
            });
        }
    }

    /// A dry run's plan is its result, and goes to standard output. Before a prompt it goes to standard error.
    pub(crate) fn plan(&mut self, plan: &Plan, is_before_prompt: bool) {
        self.record(&Event::Plan(plan.clone()));
        if is_before_prompt {
            to_stderr(&plan::render(plan, Palette::of_stderr()));
        } else if !self.is_json {
            self.result(&plan::render(plan, Palette::of_stdout()));
        }
    }

    pub(crate) fn dry_run(&mut self, verdict: &Verdict) {
        self.record_verdict(verdict);
        self.info("This was a dry run. Nothing was changed.");
    }

    pub(crate) fn verdict(&mut self, verdict: &Verdict) {
        self.record_verdict(verdict);
        if verdict::is_an_error(verdict) {
            self.verdict_to_stderr(verdict);
        } else if !self.is_json {
            self.result(&verdict::render(verdict, Palette::of_stdout()));
        }
    }

    /// Reports invalid input on standard error only, for commands whose standard output is manifests or a token.
    pub(crate) fn refuse(&self, faults: Faults) -> Exit {
        let verdict = faults.into();
        self.report_to_ci(&verdict);
        self.verdict_to_stderr(&verdict);
        Exit::Refused
    }

    fn verdict_to_stderr(&self, verdict: &Verdict) {
        to_stderr(&verdict::render(verdict, Palette::of_stderr()));
    }

    pub(crate) fn info(&self, message: &str) {
        to_stderr(&format!("{}\n", text::sanitize(message)));
    }

    /// Writes to standard output and flushes. The caller must sanitize the text.
    pub(crate) fn result(&mut self, text: &str) {
        self.write(text);
        self.flush();
    }

    /// Prints nothing with `-o json`.
    fn table(&mut self, titles: &[&str], rows: impl Iterator<Item = Vec<String>>) {
        if !self.is_json {
            self.result(&grid::lines(titles, rows, Palette::of_stdout()).concat());
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.is_json
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.stdout.buffer().is_empty() || self.failure.is_some()
    }

    pub(crate) fn flush(&mut self) {
        self.try_write(BufWriter::flush);
    }

    /// Like [`Self::result`], but does not flush.
    fn write(&mut self, text: &str) {
        self.try_write(|stdout| stdout.write_all(text.as_bytes()));
    }

    fn try_write(&mut self, write: impl FnOnce(&mut BufWriter<Stream>) -> io::Result<()>) {
        if self.failure.is_none()
            && let Err(error) = write(&mut self.stdout)
        {
            self.failure = Some(error.kind());
            if self.has_failed() {
                print_error(&format!("cannot write the output: {error}"));
            }
        }
    }

    pub(crate) fn is_output_closed(&self) -> bool {
        self.failure.is_some()
    }

    /// A broken pipe, as with `| head`, is not a failure.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some_and(|kind| kind != ErrorKind::BrokenPipe)
    }

    /// Writes the verdict to the machine-readable outputs: JSON, JUnit and GitHub Actions.
    fn record_verdict(&mut self, verdict: &Verdict) {
        self.record(&Event::Verdict(verdict.clone()));
        self.report_to_ci(verdict);
    }

    fn report_to_ci(&self, verdict: &Verdict) {
        self.write_junit(|| junit::of_a_verdict(verdict));
        if *github::IN_ACTIONS {
            github::report(verdict);
        }
    }

    fn write_junit(&self, cases: impl FnOnce() -> Vec<junit::Case>) {
        if let Some(Err(error)) = self.junit.as_ref().map(|path| std::fs::write(path, junit::document(&cases()))) {
            print_error(&format!("cannot write the report: {error}"));
        }
    }

    /// Writes a JSON line to standard output with `-o json`, and to the `--report` file.
    fn record(&mut self, value: &impl Serialize) {
        if !self.is_json && self.report.is_none() {
            return;
        }
        let line = format!("{}\n", sanitize_json(&serde_json::to_string(value).unwrap_or_default()));
        if self.is_json {
            self.write(&line);
        }
        if let Some(Err(error)) = self.report.as_mut().map(|file| file.write_all(line.as_bytes())) {
            print_error(&format!("cannot write the report: {error}"));
            self.report = None;
        }
    }
}

/// Whether a person is watching.
pub(crate) fn is_interactive() -> bool {
    io::stderr().is_terminal() && std::env::var_os("CI").is_none()
}

pub(crate) fn prompt(question: &str) {
    to_stderr(question);
}

pub(crate) fn print_error(message: &str) {
    to_stderr(&format!("{} {}\n", Palette::of_stderr().bad("error:"), text::sanitize(message)));
}

pub(crate) fn warn(message: &str) {
    to_stderr(&format!("{} {}\n", Palette::of_stderr().warning("warning:"), text::sanitize(message)));
}

fn to_stderr(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = Stream::Stderr.write_all(text.as_bytes());
}
