//! What `remote` prints.

use std::io::Write;
use std::time::{Duration, Instant};

use landfall_client::Workload;
use landfall_engine::{Cause, CauseCode, Fault};
use serde_json::json;

use super::palette::Palette;
use super::text::sanitize;
use super::{Output, cause, is_interactive, print_error, to_stderr};

const BAR_WIDTH: u64 = 24;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// A transfer's progress on a terminal. It is erased when dropped.
pub(crate) struct TransferBar {
    drawn: Option<Instant>,
}

impl TransferBar {
    /// The function takes the bytes so far, and the whole size.
    pub(crate) fn start(verb: &'static str) -> impl FnMut(u64, u64) + Send + 'static {
        let (mut bar, is_shown) = (Self { drawn: None }, is_interactive());
        move |done, size| {
            if is_shown {
                bar.draw(verb, done, size)
            }
        }
    }

    fn draw(&mut self, verb: &str, done: u64, size: u64) {
        if self.drawn.is_none_or(|time| time.elapsed() >= REDRAW_INTERVAL) {
            let (filled, [done, size]) =
                ((done * BAR_WIDTH / size.max(1)).min(BAR_WIDTH), [done, size].map(|bytes| bytes as f64 / 1_048_576.0));
            let bar = "█".repeat(filled as usize) + &"░".repeat((BAR_WIDTH - filled) as usize);
            to_stderr(&format!("\r\x1b[K{verb} {bar} {done:.1} of {size:.1} MB"));
            self.drawn = Some(Instant::now());
        }
    }
}

impl Drop for TransferBar {
    fn drop(&mut self) {
        self.drawn.into_iter().for_each(|_| to_stderr("\r\x1b[K"));
    }
}

impl Output {
    pub(crate) fn workloads(&mut self, workloads: &[Workload], shows_users: bool) {
        workloads.iter().for_each(|workload| self.record(&workload.json));
        let row = |it: &Workload| {
            let why =
                it.causes.first().map(cause::headline).or(it.waiting.as_ref().map(|waiting| waiting.reason.clone()));
            let detail = why.or(it.url.clone().filter(|_| it.phase == "running")).unwrap_or_default();
            let created =
                it.created_at.parse().map(|time: jiff::Timestamp| super::app::age(time.into())).unwrap_or_default();
            let title = it.name.as_ref().or(it.template.as_ref()).or(it.image.as_ref()).map_or("", String::as_str);
            [&it.user, &it.id, title, &it.kind, &it.phase, &created, &detail].map(sanitize)[usize::from(!shows_users)..]
                .to_vec()
        };
        let titles = &["USER", "ID", "NAME", "KIND", "PHASE", "AGE", "DETAIL"][usize::from(!shows_users)..];
        if workloads.is_empty() {
            self.info("there are no workloads");
        } else {
            self.table(titles, workloads.iter().map(row));
        }
    }

    /// The bytes as the program wrote them, as `run` passes them on.
    pub(crate) fn remote_log(&mut self, bytes: &[u8]) {
        self.record(&json!({"event": "output", "stream": "stdout", "text": String::from_utf8_lossy(bytes)}));
        if !self.is_json {
            self.try_write(|stdout| stdout.write_all(bytes));
        }
        self.flush();
    }

    /// Says what holds a workload up, unless that is `shown` already.
    pub(crate) fn workload_status(&mut self, workload: &Workload, shown: &mut Option<String>) {
        let queued = workload
            .waiting
            .as_ref()
            .map(|waiting| format!("number {} in your queue: {}", waiting.position, waiting.reason));
        let status = queued.or(workload.causes.first().filter(|it| !is_an_exit(it)).map(cause::with_code));
        if status.is_some() && std::mem::replace(shown, status.clone()) != status {
            self.info(status.as_deref().unwrap_or_default());
        }
    }

    /// One line for a script: `text`, or with `-o json` the record.
    pub(crate) fn workload_result(&mut self, workload: &Workload, text: &str) {
        self.record(&workload.json);
        self.result(&if self.is_json { String::new() } else { format!("{}\n", sanitize(text)) });
    }

    /// Why it has not succeeded. Its exit code and a log that `was_shown` speak for themselves.
    pub(crate) fn workload_ending(&mut self, workload: &Workload, was_shown: bool) {
        self.record(&workload.json);
        self.flush();
        let palette = Palette::of_stderr();
        for cause in
            workload.causes.iter().filter(|cause| !was_shown || !is_an_exit(cause) || workload.exception.is_some())
        {
            let mut cause = cause.clone();
            cause.log.retain(|_| !was_shown);
            let lines = [format!("{} {}", palette.bad("✗"), cause::headline(&cause))]
                .into_iter()
                .chain(cause::evidence(&cause, palette));
            to_stderr(&lines.map(|line| line + "\n").collect::<String>());
        }
        workload.stopped_by.iter().for_each(|user| self.info(&format!("it was stopped by {user}")));
    }

    pub(crate) fn remote_error(&self, fault: &Fault) {
        print_error(&fault.to_string());
        fault.hint.iter().for_each(|hint| to_stderr(&format!("{}\n", cause::hint_line(hint, Palette::of_stderr()))));
    }
}

fn is_an_exit(cause: &Cause) -> bool {
    matches!(cause.code, CauseCode::JobFailed | CauseCode::PodFailed) && cause.exit_code.is_some_and(|code| code != 137)
}
