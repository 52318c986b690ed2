//! `run` in one pod: running its Job, and turning the result into an exit code.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::fault::Faults;
use landfall_core::gate::{Exit, StdioMode};
use landfall_core::judge::CommandState;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::resource::Resource;
use landfall_core::run;
use landfall_core::status::{CauseCode, Outlook};
use landfall_core::track::{Ending, Importance, ObjectFilter, Policy, Target, watch_specs};
use landfall_runtime::event::Verdict;
use landfall_runtime::jobs::{CommandJobs, Console, HEARTBEAT_LAPSED, JobKind, NotRun, Runner, stdio_of};
use landfall_runtime::session::{Session, Stop, random_id};
use tokio::time::Instant;

use super::{Run, lifetime, log_fallback_note, template};

/// A pod that has not started by then may be stuck.
const SLOW_START: Duration = Duration::from_secs(10);
const NO_EXIT_CODE: &str = "the pod is gone, and the command's exit code is unknown";

struct Attempt<'a> {
    session: &'a Arc<Session>,
    run: &'a Run,
    runner: Runner,
    job: ObjectRef,
    stdio: StdioMode,
    is_detached: bool,
}

/// Without a console, the run is detached: it returns once the command has started.
pub(crate) async fn run(session: Arc<Session>, run: Run, mut console: Option<Console>) -> Verdict {
    session.set_timeout(run.timeout);
    let (template, workload) = match session.with_timeout(template::find(&session, &run)).await {
        Ok(found) => found,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let mut stdio = console.as_ref().map(|console| stdio_of(console, template.may_have_a_shell())).unwrap_or_default();
    let (is_detached, mut has_retried) = (console.is_none(), false);
    loop {
        let (name, pod) = (run::name(workload.as_deref(), &random_id()), run.command.pod(&template, stdio));
        let job = run::job(session.api.namespace(), &name, pod, lifetime(&run, is_detached));
        let runner = Runner::new(&session, &Policy::for_jobs(run.patience.clone()).into(), ObjectFilter::of([&job]));
        let mut attempt = Attempt { session: &session, run: &run, runner, job: job.reference(), stdio, is_detached };
        let result = session.with_timeout(attempt.follow(job, template.container(), console)).await;
        let (why, unused) = match attempt.end(result).await {
            Ok(verdict) => return verdict,
            Err(not_run) => not_run,
        };
        console = Some(unused);
        session.events.announce(match why {
            NotRun::HeartbeatLapsed => format!("{why}, so the command gets another Job"),
            NotRun::GateNeverOpened if !std::mem::replace(&mut has_retried, true) => {
                format!("{why}, so it gets another pod")
            }
            _ => {
                stdio.gate = None;
                log_fallback_note(why, stdio.has_terminal)
            }
        });
    }
}

impl Attempt<'_> {
    /// Returns when the command has ended, is certain not to run, or has started in a detached run.
    async fn follow(&mut self, job: Object, container: &str, console: Option<Console>) -> Result<(), Stop> {
        let (session, name, follower) = (self.session, &self.job, &mut self.runner.follower);
        follower.is_reporting = true;
        follower.watch(watch_specs([&Target::new(job.clone(), Resource::jobs(), follower.tracker.policy())]));
        let check = CommandJobs::check(session, &self.run.command, container, self.stdio, &job);
        let (synced, checked) = tokio::join!(follower.sync(Importance::Required), check);
        let (jobs, began, runner) = (synced.and(checked)?, Instant::now(), &mut self.runner);
        runner.set_kind(JobKind::Command(jobs.clone()));
        runner.create(job, console);
        runner.follower.tracker.unconfirmed(name);
        loop {
            runner.step().await?;
            Faults::check(runner.rejection().unwrap_or_default().to_vec())?;
            runner.advance();
            let has_started = runner.has_started(name) && !(self.is_detached && runner.was_ended_by_heartbeat(name));
            if self.stdio.has_terminal {
                jobs.warn_if_no_heartbeat(session, "the command");
            } else if !has_started && began.elapsed() > SLOW_START {
                jobs.warn_if_no_heartbeat(session, "a Job that has not started");
            }
            match runner.ending(name) {
                _ if runner.not_run(name).is_some() || runner.relay_result(name).refusal.is_some() => return Ok(()),
                _ if self.is_detached && has_started && !runner.is_writing() => return Ok(()),
                _ if self.is_detached && has_started => {}
                None => {}
                Some(Ending::Succeeded) => return Ok(()),
                Some(Ending::Unknown) => return Err(Stop::Unknown(NO_EXIT_CODE.to_owned())),
                Some(_) if !has_started => return Err(Stop::Failed),
                Some(_) if !runner.is_running(name) => return Ok(()),
                Some(_) if is_node_unavailable(runner, name) => {
                    let why = "its node is unavailable, so the command's result is unknown";
                    return Err(Stop::Unknown(why.to_owned()));
                }
                // A Job fails as soon as its pod starts terminating, before the command has exited.
                Some(_) => {}
            }
        }
    }

    /// Cleans up, and returns the verdict. If the command is certain not to have run, returns why, and the unused
    /// console for a retry.
    async fn end(mut self, mut result: Result<(), Stop>) -> Result<Verdict, (NotRun, Console)> {
        let (session, name) = (self.session, self.job.clone());
        // Input and a terminal need an attachment, so they cannot fall back to the log.
        let needs_attachment = self.stdio.has_input || self.stdio.has_terminal;
        let not_run =
            self.runner.not_run(&name).filter(|why| !(needs_attachment && matches!(why, NotRun::CannotAttach(_))));
        let has_ended = matches!(result, Ok(()) | Err(Stop::Failed | Stop::Unknown(_)));
        if has_ended && not_run.is_none() && self.runner.was_ended_by_heartbeat(&name) {
            session.events.note(HEARTBEAT_LAPSED.to_owned());
        }
        if result.is_ok() {
            // The command ended in time, so a slow consumer of its output must not cause a timeout.
            result = session.without_timeout(self.wait_for_output()).await;
        }
        let (mut result, reports) = self.runner.follower.finish(result).await;
        if let Some(not_run) = not_run.filter(|_| result.is_ok()).zip(self.runner.take_console(&name)) {
            self.runner.kill(&name);
            self.clean_up(false, &result).await;
            return Err(not_run);
        }
        if self.is_detached && result.is_ok() {
            return Ok(session.verdict(result, reports));
        }
        let exit = self.exit();
        // Only a wait that was cut short hurries the cleanup, and not a doubt about a command that has ended.
        let doubt = result.as_ref().ok().and_then(|()| self.interpret(exit).err());
        let state = self.runner.command_state(&name);
        self.clean_up(self.run.keeps && !matches!(result, Err(Stop::Refused(_))), &result).await;
        result = doubt.map_or(result, Err);
        let exit_code = match (&result, state) {
            (Err(Stop::Failed), CommandState::CannotStart(code)) => code,
            (Err(Stop::Failed), CommandState::NoShell) => Some(127),
            (Ok(()) | Err(Stop::Failed), _) => exit.map(|exit| exit.code),
            _ => None,
        };
        let mut verdict = session.verdict(result, reports);
        verdict.exit_code = exit_code;
        Ok(verdict)
    }

    async fn wait_for_output(&mut self) -> Result<(), Stop> {
        while self.runner.is_relaying(&self.job) {
            self.runner.step().await?;
            self.runner.advance();
        }
        Ok(())
    }

    fn exit(&self) -> Option<Exit> {
        let has_succeeded = self.runner.ending(&self.job) == Some(Ending::Succeeded);
        let exit = self.runner.follower.tracker.get(&self.job)?.exit();
        exit.or(has_succeeded.then_some(Exit { code: 0, was_stopped: false }))
    }

    /// Exit code 0 is a success only if nothing stopped the command, and its input and output are complete.
    fn interpret(&self, exit: Option<Exit>) -> Result<(), Stop> {
        let (relay, has_started) = (self.runner.relay_result(&self.job), self.runner.has_started(&self.job));
        if exit.is_some() && !has_started {
            self.runner.report_gap(&self.job, "the container ended before all of its output was read");
        }
        let is_truncated = !has_started || self.stdio.gate.is_some() && relay.exit.is_none();
        Err(Stop::Unknown(match (exit, self.runner.command_state(&self.job)) {
            _ if let Some(why) = relay.refusal => format!("the container cannot be attached to: {why}"),
            (_, CommandState::CannotStart(_) | CommandState::NoShell) => return Err(Stop::Failed),
            (None, CommandState::GateClosed) => {
                "the command has not run: the attachment was lost before it began".into()
            }
            (None, _) => NO_EXIT_CODE.into(),
            (Some(exit), _) if exit.code != 0 => return Err(Stop::Failed),
            (Some(exit), _) if exit.was_stopped => "the command was stopped from outside, and exited with 0".into(),
            _ if let Some(why) = relay.doubt => format!("the command exited with 0, but {why}"),
            _ if is_truncated && !self.stdio.has_terminal => {
                "the command exited with 0, but its output is incomplete".into()
            }
            _ => return Ok(()),
        }))
    }

    async fn clean_up(&mut self, keeps: bool, result: &Result<(), Stop>) {
        let (name, is_created) = (&self.job, self.runner.is_open(&self.job));
        let state = match self.runner.finish_all(keeps, result).await {
            Ok(()) if keeps && is_created => "is kept".to_owned(),
            Ok(()) => return,
            Err(stop) => format!("may still be there ({stop})"),
        };
        self.session.events.note(format!("{name} {state}; landfall delete {name} removes it"));
    }
}

fn is_node_unavailable(runner: &Runner, job: &ObjectRef) -> bool {
    let mut causes = runner.follower.tracker.get(job).into_iter().flat_map(|job| &job.report.causes);
    causes.any(|cause| cause.code == CauseCode::NodeUnavailable && cause.patience == Outlook::Spent)
}
