//! Exit codes. Scripts are written against these.

use std::process::ExitCode;

use landfall_engine::{Outcome, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Succeeded = 0,
    Failed = 1,
    /// Bad usage or input; nothing was changed. clap exits with the same.
    Refused = 2,
    TimedOut = 3,
    Unknown = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// `signal` is the exit that the signal which interrupted the operation asks for.
    pub(crate) fn of(verdict: &Verdict, signal: Option<Self>) -> Self {
        match verdict.outcome {
            Outcome::Succeeded => Self::Succeeded,
            Outcome::Failed if !verdict.faults.is_empty() => Self::Refused,
            Outcome::Failed => Self::Failed,
            Outcome::TimedOut => Self::TimedOut,
            Outcome::Interrupted => signal.unwrap_or(Self::Interrupted),
            _ => Self::Unknown,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
