//! What a pod says of the command in it. Its container ends well before the pod and the Job say so.

use super::gate;
use crate::field::Field;
use crate::follow::Report;
use crate::judge::{CauseCode, ExecError, Outlook, State};
use crate::object::Object;

/// How far a command has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its container has not started.
    Pending,
    /// Its container runs.
    Running,
    /// It has not run, since the image has no shell for its gate.
    NoShell,
    /// It has not run, since its gate was never opened.
    Locked,
    /// It has not run, and will not. If that is the program's fault, this is what a shell would exit with.
    Unstartable(Option<i32>),
    /// It has ended, with this exit code.
    Ended(i32),
    /// The node has lost track of it.
    Lost,
}

/// The end of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code.
    pub code: i32,
    /// Whether it was stopped from outside, so that even 0 does not say that it finished.
    pub was_stopped: bool,
}

impl Fate {
    /// The fate of the command in this container.
    pub fn of(pod: &Object, container: &str) -> Self {
        let status = pod.at("status.containerStatuses").find("name", container).unwrap_or(Field::ABSENT);
        let Some(run) = status.at("state.terminated").present() else {
            // CRI-O looks for the program when it creates the container, which then never runs and never ends.
            let is_refused = status.at("state.waiting.reason").text() == "CreateContainerError";
            return match ExecError::read(status.at("state.waiting.message").text()).filter(|_| is_refused) {
                Some(error) => Self::of_exec_error(&error),
                None if status.at("state.running").exists() => Self::Running,
                None => Self::Pending,
            };
        };
        let (message, code) = (run.key("message").text(), run.key("exitCode").int().unwrap_or_default() as i32);
        if run.key("reason").text() == "ContainerStatusUnknown" {
            Self::Lost
        } else if !never_began(run) {
            Self::Ended(code)
        } else if gate::was_never_opened(message) {
            Self::Locked
        } else if message.starts_with(gate::SIGNATURE) {
            Self::Unstartable(Some(code))
        } else {
            ExecError::read(message).map_or(Self::Unstartable(None), |error| Self::of_exec_error(&error))
        }
    }

    fn of_exec_error(error: &ExecError) -> Self {
        match error {
            _ if error.program == gate::SHELL => Self::NoShell,
            ExecError { is_missing: true, .. } => Self::Unstartable(Some(127)),
            _ => Self::Unstartable(Some(126)),
        }
    }
}

/// Whether a container's ended run is one in which its program never began.
pub(crate) fn never_began(run: Field<'_>) -> bool {
    matches!(run.key("reason").text(), "StartError" | "ContainerCannotRun")
        || run.key("message").text().starts_with(gate::SIGNATURE)
}

/// Makes a Job's report say what it will once the cluster has caught up with the end of its command.
pub fn conclude(report: &mut Report, has_succeeded: bool) {
    report.state = if has_succeeded { State::Succeeded } else { State::Failed };
    (report.replicas, report.summary) = (None, String::new());
    report.causes.retain(|cause| !has_succeeded && cause.code != CauseCode::NotReady);
    for cause in &mut report.causes {
        cause.patience = Outlook::Spent;
        if matches!(cause.code, CauseCode::PodFailed | CauseCode::CrashLoop) {
            cause.code = CauseCode::JobFailed;
        }
    }
}

#[cfg(test)]
#[test]
fn a_program_that_the_runtime_cannot_execute_is_recognised_on_cri_o_and_with_crun() {
    let runc = r#"level=error msg="runc create failed: unable to start container process: exec: \"/bin/sh\": stat /bin/sh: no such file or directory""#;
    for (message, fate) in [
        (runc, Fate::NoShell),
        ("executable file `/bin/sh` not found: No such file or directory", Fate::NoShell),
        ("executable file `app` not found in $PATH: No such file or directory", Fate::Unstartable(Some(127))),
        ("the path `/app` exists but it is not executable: Operation not permitted", Fate::Unstartable(Some(126))),
        ("open executable: Permission denied", Fate::Unstartable(Some(126))),
    ] {
        let message = format!("container create failed: {message}");
        let waiting = serde_json::json!({"waiting": {"reason": "CreateContainerError", "message": message}});
        let ended = serde_json::json!({"terminated": {"reason": "StartError", "exitCode": 128, "message": message}});
        for state in [waiting, ended] {
            let pod = Object(serde_json::json!({"status": {"containerStatuses": [{"name": "run", "state": state}]}}));
            assert_eq!(Fate::of(&pod, "run"), fate, "{message}");
        }
    }
    let state =
        serde_json::json!({"waiting": {"reason": "CreateContainerError", "message": "context deadline exceeded"}});
    let pod = Object(serde_json::json!({"status": {"containerStatuses": [{"name": "run", "state": state}]}}));
    assert_eq!(Fate::of(&pod, "run"), Fate::Pending);
}
