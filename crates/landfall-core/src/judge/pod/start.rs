//! Creating a container and starting its process.

use super::config::missing_object;
use super::container::Container;
use crate::judge::{Finding, never_began};
use crate::status::CauseCode;

const NO_SUCH_COMMAND: [&str; 3] =
    ["executable file", "no command specified", "starting container process caused: exec"];

/// A container runtime's error that it cannot execute the program.
pub(crate) struct ExecError {
    /// Empty where the runtime does not name it.
    pub(crate) program: String,
    pub(crate) is_missing: bool,
}

impl ExecError {
    /// Parses runc's and crun's messages. CRI-O passes them on with their quotes escaped.
    pub(crate) fn read(message: &str) -> Option<Self> {
        let message = message.replace('\\', "");
        let openings = [("exec: \"", '"'), ("executable file `", '`'), ("the path `", '`'), ("open executable", ':')];
        let (opening, (program, why)) = openings
            .into_iter()
            .find_map(|(opening, end)| Some((opening, message.split_once(opening)?.1.split_once(end)?)))?;
        let why = why.to_lowercase();
        let is_about_a_program =
            opening != "the path `" || why.contains("not executable") || why.contains("regular file");
        let is_missing = why.contains("not found") || why.contains("no such file");
        is_about_a_program.then(|| Self { program: program.to_owned(), is_missing })
    }
}

/// Why the container's process never began, if that is so.
pub(super) fn examine(container: Container<'_>) -> Option<Finding> {
    let failed_start = container.last_run().filter(|run| never_began(run.0));
    let (detail, exit_code) = match (container.waiting(), failed_start) {
        (("CreateContainerConfigError" | "CreateContainerError" | "RunContainerError", detail), _) => (detail, None),
        (_, Some(run)) if !container.is_running() => (run.message(), Some(run.exit_code())),
        _ => return None,
    };
    let title = container.title();
    let finding = if let Some(finding) = missing_object(detail, container.pod.namespace()) {
        finding
    } else if ExecError::read(detail).is_some() || NO_SUCH_COMMAND.iter().any(|phrase| detail.contains(phrase)) {
        Finding::new(CauseCode::CannotStart, format!("{title} cannot start its command"))
            .hint("check command and args: the program must be in the image, and executable")
    } else if detail.contains("OOM-killed") {
        Finding::new(CauseCode::InvalidContainer, format!("{title} runs out of memory before it starts"))
            .hint("raise resources.limits.memory; 512m is half a byte, and 512Mi is what is usually meant")
    } else {
        Finding::new(CauseCode::InvalidContainer, format!("the node cannot create {title}"))
            .hint("check the container's securityContext, mounts and limits against the message")
    };
    // The runtimes each add a line of their own before the one that matters.
    let detail = detail.rsplit_once("error during container init: ").map_or(detail, |(_, error)| error);
    let detail = detail.strip_prefix(crate::gate::SIGNATURE).unwrap_or(detail);
    // This error goes on to quote the value, which may be a Secret's.
    let value = detail.find("can't contain null").and_then(|start| Some(start + detail[start..].find('=')?));
    let detail = &detail[..value.unwrap_or(detail.len())];
    let last_attempt = failed_start.and_then(|run| run.ended());
    Some(Finding { exit_code, last_attempt, ..finding.detail(detail) })
}
