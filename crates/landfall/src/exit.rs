//! Exit codes. Scripts depend on them.

use std::process::ExitCode;

use landfall_engine::{Outcome, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Succeeded,
    Failed,
    /// Bad usage or input; nothing was changed. clap uses the same code.
    Refused,
    TimedOut,
    Unknown,
    Interrupted,
    Terminated,
    /// `run` passes on its command's exit code.
    Command(u8),
    RunTimedOut,
    /// The command could not be launched, or its result is unknown.
    NotRun,
    BrokenPipe,
}

impl Exit {
    /// `signal` is the exit code for the signal that interrupted the operation, if one did.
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

    /// The exit code of `run` on one pod. `usual` is what [`Self::of`] gives for the same verdict.
    pub(crate) fn of_run(verdict: &Verdict, usual: Self) -> Self {
        match (verdict.exit_code, usual) {
            // A code that does not fit must not wrap to 0.
            (Some(code), _) => Self::Command(u8::try_from(code).unwrap_or(u8::MAX)),
            (None, Self::TimedOut) => Self::RunTimedOut,
            (None, Self::Succeeded | Self::Interrupted | Self::Terminated) => usual,
            (None, _) => Self::NotRun,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Succeeded => 0,
            Exit::Failed => 1,
            Exit::Refused => 2,
            Exit::TimedOut => 3,
            Exit::Unknown => 4,
            Exit::RunTimedOut => 124,
            Exit::NotRun => 125,
            Exit::Interrupted => 130,
            Exit::BrokenPipe => 141,
            Exit::Terminated => 143,
            Exit::Command(code) => code,
        })
    }
}
