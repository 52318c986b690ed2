//! The Job of a `run`, which ends when its command exits. The Job's own conditions follow seconds later.

use crate::gate::Exit;
use crate::job::has_failed;
use crate::judge::assessment::Assessment;
use crate::judge::pod::{self, History};
use crate::judge::{Case, CommandState, Finding};
use crate::status::{CauseCode, State};

/// `None` leaves the decision to the Job's conditions.
pub(super) fn rule(case: &mut Case<'_>) -> Option<Assessment> {
    let (job, container) = (case.object, case.command?);
    case.memory.record_pods_of(job, case.cache);
    let last: History = case.memory.pods_of(job).max_by_key(|attempt| attempt.pod.created())?.clone();
    let reported = case.memory.reported_exit.as_ref().filter(|(uid, _)| uid == last.pod.uid()).map(|(_, exit)| *exit);
    let stop = last.stop(&case.cache.events(&last.pod));
    let exit = match (reported, CommandState::of(&last.pod, container)) {
        (_, CommandState::CannotStart(_)) => return None,
        (Some(exit @ Exit { code: 0, was_stopped: false }), _) | (Some(exit), CommandState::Exited(_)) => exit,
        (None, CommandState::Exited(code)) => Exit { code, was_stopped: stop.is_some() },
        // Only the pod's status has the reason for a failure, such as OOMKilled.
        (exit, _) => {
            case.judgement.exit = exit;
            return None;
        }
    };
    case.judgement.exit = Some(exit);
    let is_last_attempt = case.memory.pods_of(job).count() > job.at("spec.backoffLimit").count() as usize;
    let assessment = match exit {
        Exit { code: 0, was_stopped: false } if reported.is_none() && last.needs_events() => {
            case.succeed_once_confirmed(None)
        }
        Exit { code: 0, was_stopped: false } => State::Succeeded.with(""),
        _ if !is_last_attempt => return None,
        // The Job knows whether it has deleted the pod itself, at its deadline.
        _ if last.pod.is_terminating() && has_failed(job) => return None,
        Exit { code: 0, .. } => case.fail(stop.map_or_else(|| stopped(container), |stop| stop.finding)),
        _ => {
            case.judgement.is_fully_explained = !last.pod.is_terminating();
            case.fail(Finding { code: CauseCode::JobFailed, ..pod::failure(case.cache, &last.pod) })
        }
    };
    case.judgement.replicas = None;
    Some(assessment)
}

/// For a signal that only the gate has seen.
fn stopped(container: &str) -> Finding {
    Finding::new(CauseCode::PodFailed, format!("container {container:?} was stopped from outside"))
        .hint("its work may be half done: find out what signals it, and run it again")
}
