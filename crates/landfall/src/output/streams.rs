//! Standard output and standard error, through which nothing can give GitHub's runner a command.
//!
//! The runner reads the two streams apart, and takes standard error first, so a `::stop-commands::` on one of them does
//! not surely cover the other. What goes straight to the runner is therefore escaped. Standard output that goes to a
//! file or to another program must stay as it is, and only for that are the runner's commands stopped.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::github;

/// How long the runner gets to read one stream before the other goes on.
const SETTLING: Duration = Duration::from_millis(300);

static STDOUT_IS_THE_RUNNERS: LazyLock<bool> = LazyLock::new(|| github::reads_our_stdout().unwrap_or_default());
static STATE: Mutex<State> = Mutex::new(State { ends_in_a_hash: [false; 2], is_mid_line: false, stop_token: None });

struct State {
    /// For each stream. The two may be one pipe.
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
        if !*github::IS_RUNNING_US {
            return self.pass(bytes).map(|()| bytes.len());
        }
        let mut state = state();
        let escaped = github::without_commands(bytes, state.ends_in_a_hash.contains(&true));
        if let Some(last) = bytes.iter().rfind(|byte| byte.is_ascii_graphic() || **byte == b'\n') {
            state.ends_in_a_hash[*self as usize] = *last == b'#';
            state.is_mid_line = *last != b'\n';
        }
        let is_escaped = *self == Self::Stderr || *STDOUT_IS_THE_RUNNERS;
        if !is_escaped && escaped != bytes && state.stop_token.is_none() {
            let token = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))).concat();
            let _ = Self::Stderr.pass(format!("\n::stop-commands::{token}\n").as_bytes());
            state.stop_token = Some(token);
            std::thread::sleep(SETTLING);
        }
        // A reader of standard output that is slow must not hold up standard error.
        drop(state);
        self.pass(if is_escaped { &escaped } else { bytes }).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives the runner these commands of Landfall's own, once it heeds commands again.
pub(super) fn command_the_runner(commands: &str) {
    let mut state = state();
    let resume = state.stop_token.take().map(|token| format!("\n::{token}::\n")).unwrap_or_default();
    if !resume.is_empty() {
        std::thread::sleep(SETTLING);
    }
    let line_end = if resume.is_empty() && !commands.is_empty() && state.is_mid_line { "\n" } else { "" };
    // There is nowhere left to report a failure to.
    let _ = Stream::Stderr.pass([&resume, line_end, commands].concat().as_bytes());
}

/// The rest of the step may have commands for the runner.
pub(crate) fn finish() {
    command_the_runner("");
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}
