//! Standard output and standard error, protected against injection of GitHub Actions workflow commands.
//!
//! The runner reads the two streams separately, standard error first, so `::stop-commands::` on one does not reliably
//! cover the other. Output that goes straight to the runner is therefore escaped. Standard output that is redirected
//! must not be altered, so only that case uses `::stop-commands::`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::github;

/// Time for the runner to read one stream before the other is written to.
const RUNNER_READ_DELAY: Duration = Duration::from_millis(300);

static RUNNER_READS_STDOUT: LazyLock<bool> = LazyLock::new(|| github::runner_reads_stdout().unwrap_or_default());
static STATE: Mutex<State> = Mutex::new(State { ends_in_a_hash: [false; 2], is_mid_line: false, stop_token: None });

struct State {
    /// Per stream. Both are checked, because the two may be the same pipe.
    ends_in_a_hash: [bool; 2],
    is_mid_line: bool,
    stop_token: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    fn pass(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !*github::IN_ACTIONS {
            return self.pass(bytes).map(|()| bytes.len());
        }
        let mut state = state();
        let escaped = github::escape_commands(bytes, state.ends_in_a_hash.contains(&true));
        if let Some(last) = bytes.iter().rfind(|byte| byte.is_ascii_graphic() || **byte == b'\n') {
            state.ends_in_a_hash[*self as usize] = *last == b'#';
            state.is_mid_line = *last != b'\n';
        }
        let is_escaped = *self == Self::Stderr || *RUNNER_READS_STDOUT;
        if !is_escaped && escaped != bytes && state.stop_token.is_none() {
            let token = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))).concat();
            let _ = Self::Stderr.pass(format!("\n::stop-commands::{token}\n").as_bytes());
            state.stop_token = Some(token);
            std::thread::sleep(RUNNER_READ_DELAY);
        }
        // A slow reader of standard output must not block standard error.
        drop(state);
        self.pass(if is_escaped { &escaped } else { bytes }).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ends any `::stop-commands::`, then sends Landfall's own workflow commands unescaped.
pub(super) fn send_workflow_commands(commands: &str) {
    let mut state = state();
    let resume = state.stop_token.take().map(|token| format!("\n::{token}::\n")).unwrap_or_default();
    if !resume.is_empty() {
        std::thread::sleep(RUNNER_READ_DELAY);
    }
    let line_end = if resume.is_empty() && !commands.is_empty() && state.is_mid_line { "\n" } else { "" };
    // There is nowhere left to report a failure to.
    let _ = Stream::Stderr.pass([&resume, line_end, commands].concat().as_bytes());
}

/// Turns workflow commands back on, since the rest of the step may use them.
pub(crate) fn finish() {
    send_workflow_commands("");
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}
