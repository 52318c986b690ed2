//! Volumes and the sandbox, which the node sets up before any container. Only events report their failures.

use super::config::missing_object;
use super::container::Container;
use crate::judge::Finding;
use crate::judge::event::Event;
use crate::object::Object;
use crate::status::CauseCode;

const VOLUME_FAILURES: [&str; 3] = ["FailedMount", "FailedAttachVolume", "FailedMapVolume"];
const SANDBOX_FAILURES: [&str; 2] = ["FailedCreatePodSandBox", "NetworkNotReady"];
/// Events that follow the setup. During a long pull, they are the only sign that it has recovered.
const LATER_STEPS: [&str; 4] = ["Pulling", "Pulled", "Created", "Started"];

pub(super) fn examine(pod: &Object, events: &[Event<'_>]) -> Option<Finding> {
    let is_unstarted = |container: Container<'_>| {
        !container.status.exists() || matches!(container.waiting().0, "ContainerCreating" | "PodInitializing")
    };
    if !Container::all(pod).all(is_unstarted) || pod.condition_with("PodReadyToStartContainers", "True").is_some() {
        return None;
    }
    let recovered = events
        .iter()
        .rposition(|event| LATER_STEPS.contains(&event.reason()) || event.reason() == "SuccessfulAttachVolume");
    let recent = &events[recovered.map_or(0, |index| index + 1)..];
    let is_failure = |event: &&Event<'_>| VOLUME_FAILURES.iter().chain(&SANDBOX_FAILURES).any(|r| *r == event.reason());
    let mut failures = recent.iter().filter(is_failure);
    // The kubelet's timeout message for volumes does not give the reason.
    let event = failures.clone().rfind(|event| !event.message().starts_with("Unable to attach or mount volumes"));
    let event = event.or_else(|| failures.next_back())?;
    let detail = event.message();
    let finding = if SANDBOX_FAILURES.contains(&event.reason()) {
        Finding::new(CauseCode::SandboxFailed, "the node cannot set up its pod's sandbox")
            .hint("check the pod's runtimeClassName and sysctls, then the node's network plugin")
    } else {
        missing_object(detail, pod.namespace()).unwrap_or_else(|| {
            Finding::new(CauseCode::VolumeUnavailable, "a volume cannot be attached or mounted")
                .hint("check the volume's source, and that no pod on another node holds it")
        })
    };
    Some(Finding { last_attempt: event.time(), ..finding.detail(detail) })
}
