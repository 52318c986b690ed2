//! What a pod's status says of the command in one container, which exits well before the pod and its Job end.

use super::ExecError;
use crate::field::Field;
use crate::gate;
use crate::object::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandState {
    Pending,
    Running,
    /// It has not run, since the image has no shell for its gate.
    NoShell,
    /// It has not run, since its gate was never opened.
    GateClosed,
    /// It will never run. If the program is missing or not executable, this is the exit code that a shell would give.
    CannotStart(Option<i32>),
    Exited(i32),
    /// The node has lost track of it.
    Lost,
}

impl CommandState {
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
            Self::Exited(code)
        } else if gate::was_never_opened(message) {
            Self::GateClosed
        } else if message.starts_with(gate::SIGNATURE) {
            Self::CannotStart(Some(code))
        } else {
            ExecError::read(message).map_or(Self::CannotStart(None), |error| Self::of_exec_error(&error))
        }
    }

    fn of_exec_error(error: &ExecError) -> Self {
        match error {
            _ if error.program == gate::SHELL => Self::NoShell,
            ExecError { is_missing: true, .. } => Self::CannotStart(Some(127)),
            _ => Self::CannotStart(Some(126)),
        }
    }
}

/// Whether a terminated container's program never started.
pub fn never_began(run: Field<'_>) -> bool {
    matches!(run.key("reason").text(), "StartError" | "ContainerCannotRun")
        || run.key("message").text().starts_with(gate::SIGNATURE)
}

#[cfg(test)]
#[test]
fn a_program_that_the_runtime_cannot_execute_is_recognised_on_cri_o_and_with_crun() {
    let runc = r#"level=error msg="runc create failed: unable to start container process: exec: \"/bin/sh\": stat /bin/sh: no such file or directory""#;
    for (message, expected) in [
        (runc, CommandState::NoShell),
        ("executable file `/bin/sh` not found: No such file or directory", CommandState::NoShell),
        ("executable file `app` not found in $PATH: No such file or directory", CommandState::CannotStart(Some(127))),
        (
            "the path `/app` exists but it is not executable: Operation not permitted",
            CommandState::CannotStart(Some(126)),
        ),
        ("open executable: Permission denied", CommandState::CannotStart(Some(126))),
    ] {
        let message = format!("container create failed: {message}");
        let waiting = serde_json::json!({"waiting": {"reason": "CreateContainerError", "message": message}});
        let ended = serde_json::json!({"terminated": {"reason": "StartError", "exitCode": 128, "message": message}});
        for state in [waiting, ended] {
            let pod =
                Object::new(serde_json::json!({"status": {"containerStatuses": [{"name": "run", "state": state}]}}));
            assert_eq!(CommandState::of(&pod, "run"), expected, "{message}");
        }
    }
    let state =
        serde_json::json!({"waiting": {"reason": "CreateContainerError", "message": "context deadline exceeded"}});
    let pod = Object::new(serde_json::json!({"status": {"containerStatuses": [{"name": "run", "state": state}]}}));
    assert_eq!(CommandState::of(&pod, "run"), CommandState::Pending);
}
