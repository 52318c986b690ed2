//! The event loop: prints an operation's events, and forwards signals and prompt answers to it.

use std::time::Duration;

use futures::StreamExt;
use futures::future::OptionFuture;
use landfall_engine::{ApplyOptions, Cluster, Event, Faults, Operation, Outcome, Plan, Revision, Verdict};

use super::confirm::Prompt;
use crate::args::{ChartArgs, Global, Input};
use crate::exit::Exit;
use crate::output::{Output, Progress};

const TICK: Duration = Duration::from_millis(100);

pub(super) struct Finished {
    pub(super) verdict: Verdict,
    pub(super) exit: Exit,
    pub(super) plan: Option<Plan>,
    pub(super) revisions: Vec<Revision>,
    /// The results of the queries about apps and revisions.
    pub(super) answers: Vec<Event>,
}

/// A verdict that is reached without an operation, such as bad input or a connection error.
pub(super) struct EarlyExit(Box<Verdict>);

impl<T: Into<Verdict>> From<T> for EarlyExit {
    fn from(verdict: T) -> Self {
        Self(Box::new(verdict.into()))
    }
}

impl EarlyExit {
    pub(super) fn report(self, output: &mut Output) -> Exit {
        output.verdict(&self.0);
        Exit::of(&self.0, None)
    }
}

/// Starts the apply of a chart, or else of manifests.
pub(super) async fn apply(
    input: &Input,
    chart: &ChartArgs,
    options_of: impl FnOnce(ApplyOptions) -> Result<ApplyOptions, Faults>,
    global: &Global,
) -> Result<Operation, EarlyExit> {
    let options = options_of(ApplyOptions::default().message_from_git(chart.checkout(input)))?;
    if let Some(chart) = chart.chart(input)? {
        return Ok(Cluster::connect(global.connection()).await?.apply_chart(chart, options));
    }
    let manifests = input.read();
    match Cluster::connect(global.connection()).await {
        Ok(cluster) => Ok(cluster.apply(manifests, options)),
        Err(error) => {
            // Faults in the input are more useful than the connection error.
            manifests.check()?;
            Err(error.into())
        }
    }
}

pub(super) async fn run_to_verdict(operation: Operation, prompt: Option<Prompt>, output: &mut Output) -> Exit {
    let Finished { verdict, exit, plan, .. } = follow(operation, output.progress(), prompt, output).await;
    if plan.is_some() && prompt.is_none() && verdict.outcome == Outcome::Succeeded {
        output.dry_run(&verdict);
    } else {
        output.verdict(&verdict);
    }
    exit
}

/// Prints the events, and leaves the verdict to the caller.
pub(super) async fn follow(
    operation: Operation,
    mut progress: Box<dyn Progress>,
    prompt: Option<Prompt>,
    output: &mut Output,
) -> Finished {
    let finished = follow_without_closing(operation, &mut *progress, prompt, output).await;
    progress.close();
    finished
}

pub(super) async fn follow_without_closing(
    mut operation: Operation,
    progress: &mut dyn Progress,
    prompt: Option<Prompt>,
    output: &mut Output,
) -> Finished {
    let interrupter = operation.interrupter();
    let mut signals = std::pin::pin!(signal());
    let (mut ticks, mut signal, mut question) = (tokio::time::interval(TICK), None, None);
    let (mut plan, mut revisions, mut answers, mut has_interrupted) = (None, Vec::new(), Vec::new(), false);
    let verdict = loop {
        tokio::select! {
            biased;
            exit = &mut signals => {
                signal = signal.or(Some(exit));
                signals.set(self::signal());
                interrupter.interrupt();
            }
            Some(answer) = OptionFuture::from(question.as_mut()) => {
                operation.answer(matches!(answer, Ok(true)));
                question = None;
            }
            _ = ticks.tick(), if question.is_none() => {
                progress.tick();
                if progress.is_output_closed(output) && !std::mem::replace(&mut has_interrupted, true) {
                    interrupter.interrupt();
                }
            }
            event = operation.next(), if signal.is_some() || !progress.is_full() => match event {
                Some(Event::Verdict(verdict)) => break verdict,
                Some(Event::Plan(shown)) => {
                    progress.close();
                    output.plan(plan.insert(shown), prompt.is_some());
                }
                Some(Event::Question { .. }) => {
                    progress.close();
                    question = prompt.map(Prompt::ask);
                }
                Some(Event::Revision(revision)) => revisions.push(revision),
                Some(event @ (Event::App(_) | Event::Process(_) | Event::Content(_))) => answers.push(event),
                Some(event) => progress.show(&event, output),
                None => break operation.verdict().await,
            },
            () = std::future::ready(()), if !output.is_flushed() => output.flush(),
        }
    };
    output.flush();
    Finished { exit: Exit::of(&verdict, signal), verdict, plan, revisions, answers }
}

#[cfg(unix)]
pub(super) async fn signal() -> Exit {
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
pub(super) async fn signal() -> Exit {
    match tokio::signal::ctrl_c().await {
        Ok(()) => Exit::Interrupted,
        Err(_) => std::future::pending().await,
    }
}
