//! Volumes and the sandbox, which the node sets up before any container. Only events tell of their trouble.

use super::config::missing_object;
use super::container::Container;
use crate::judge::Finding;
use crate::judge::event::Event;
use crate::object::Object;
use crate::status::CauseCode;

const VOLUME_TROUBLE: [&str; 3] = ["FailedMount", "FailedAttachVolume", "FailedMapVolume"];
const SANDBOX_TROUBLE: [&str; 2] = ["FailedCreatePodSandBox", "NetworkNotReady"];
/// Steps that come after the set-up. During a long pull, these are the only sign that it has healed.
const LATER_STEPS: [&str; 4] = ["Pulling", "Pulled", "Created", "Started"];

pub(super) fn examine(pod: &Object, events: &[Event<'_>]) -> Option<Finding> {
    let is_unstarted = |container: Container<'_>| {
        !container.status.exists() || matches!(container.waiting().0, "ContainerCreating" | "PodInitializing")
    };
    if !Container::all(pod).all(is_unstarted) || pod.condition_with("PodReadyToStartContainers", "True").is_some() {
        return None;
    }
    let healed = events
        .iter()
        .rposition(|event| LATER_STEPS.contains(&event.reason()) || event.reason() == "SuccessfulAttachVolume");
    let recent = &events[healed.map_or(0, |index| index + 1)..];
    let is_trouble = |event: &&Event<'_>| VOLUME_TROUBLE.iter().chain(&SANDBOX_TROUBLE).any(|r| *r == event.reason());
    let mut troubles = recent.iter().filter(is_trouble);
    // The node's summary that it is tired of waiting for volumes does not say why.
    let event = troubles.clone().rfind(|event| !event.message().starts_with("Unable to attach or mount volumes"));
    let event = event.or_else(|| troubles.next_back())?;
    let words = event.message();
    let finding = if SANDBOX_TROUBLE.contains(&event.reason()) {
        Finding::new(CauseCode::SandboxFailed, "the node cannot set up its pod's sandbox")
            .hint("check the pod's runtimeClassName and sysctls, then the node's network plugin")
    } else {
        missing_object(words, pod.namespace()).unwrap_or_else(|| {
            Finding::new(CauseCode::VolumeUnavailable, "a volume cannot be attached or mounted")
                .hint("check the volume's source, and that no pod on another node holds it")
        })
    };
    Some(Finding { last_attempt: event.time(), ..finding.words(words) })
}
