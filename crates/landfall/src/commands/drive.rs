//! Showing an operation until it ends, and passing signals on to it.

use std::time::Duration;

use futures::StreamExt;
use landfall_engine::{Event, Operation, Verdict};

use crate::exit::Exit;
use crate::output::{Output, Progress};

const TICK: Duration = Duration::from_millis(100);

/// Shows the operation's events and its verdict.
pub(super) async fn to_the_end(operation: Operation, output: &mut Output) -> Exit {
    let progress = output.progress();
    let (verdict, exit) = follow(operation, progress, output).await;
    output.verdict(&verdict);
    exit
}

/// Shows a verdict that was reached without an operation.
pub(super) fn at_once(verdict: impl Into<Verdict>, output: &mut Output) -> Exit {
    let verdict = verdict.into();
    output.verdict(&verdict);
    Exit::of(&verdict, None)
}

/// Shows the events before the verdict, and returns that.
pub(super) async fn follow(
    mut operation: Operation,
    mut progress: Box<dyn Progress>,
    output: &mut Output,
) -> (Verdict, Exit) {
    let interrupter = operation.interrupter();
    let mut signals = std::pin::pin!(signal());
    let (mut ticks, mut signal) = (tokio::time::interval(TICK), None);
    loop {
        tokio::select! {
            biased;
            exit = &mut signals, if signal.is_none() => {
                signal = Some(exit);
                interrupter.interrupt();
            }
            event = operation.next() => match event {
                Some(Event::Verdict(verdict)) => {
                    progress.close();
                    let exit = Exit::of(&verdict, signal);
                    return (verdict, exit);
                }
                Some(event) => progress.show(&event, output),
                None => return (operation.verdict().await, Exit::Unknown),
            },
            _ = ticks.tick() => {
                progress.tick();
                if progress.is_the_result() && output.has_lost_its_reader() {
                    interrupter.interrupt();
                }
            }
        }
    }
}

#[cfg(unix)]
async fn signal() -> Exit {
    use tokio::signal::unix::{SignalKind, signal};
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => Exit::Interrupted,
        _ = terminate.recv() => Exit::Terminated,
    }
}

#[cfg(not(unix))]
async fn signal() -> Exit {
    match tokio::signal::ctrl_c().await {
        Ok(()) => Exit::Interrupted,
        Err(_) => std::future::pending().await,
    }
}
