//! A workload's check, `landfall.dev/check`: the command, and the Job that runs it.

#[cfg(test)]
mod tests;
mod trial;

use std::time::Duration;

use serde_json::{Value, json};

pub use self::trial::{NamespaceObjects, trial_pod};
use crate::duration;
use crate::fault::Fault;
use crate::gate::StdioMode;
use crate::input::Manifest;
use crate::object::Object;
use crate::run::{self, Command, Lifetime, template_from};

pub(crate) const CHECK: &str = "landfall.dev/check";
const IMAGE: &str = "landfall.dev/check-image";
const TIMEOUT: &str = "landfall.dev/check-timeout";
/// A label on the check's pod, by which a NetworkPolicy can admit it.
const CHECKS: &str = "landfall.dev/checks";
/// A label on a workload outside a release, from its rollout until its check has passed.
const OWED: &str = "landfall.dev/check-owed";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct SmokeTest {
    command: String,
    image: Option<String>,
    pub timeout: Duration,
}

impl SmokeTest {
    pub fn of(manifest: &Manifest) -> Result<Option<Self>, Fault> {
        let object = &manifest.object;
        let fault = |key: &str, message: &str| manifest.fault(&format!("metadata.annotations[{key}]"), message);
        let Some(command) = object.annotation(CHECK) else {
            let stray = [IMAGE, TIMEOUT].into_iter().find(|key| object.annotation(key).is_some());
            return stray.map_or(Ok(None), |key| Err(fault(key, "there is no landfall.dev/check beside it")));
        };
        if !matches!(object.group_kind(), ("apps", "Deployment" | "StatefulSet")) {
            let hint = "for another kind, use a Job in a later stage, with landfall.dev/rerun: on-change";
            return Err(fault(CHECK, "only a Deployment or a StatefulSet can have a check").with_hint(hint));
        }
        if command.trim().is_empty() {
            return Err(fault(CHECK, "the command is empty"));
        }
        let timeout = match object.annotation(TIMEOUT).map(duration::parse) {
            Some(Ok(Duration::ZERO)) => return Err(fault(TIMEOUT, "must be more than 0")),
            parsed => parsed.unwrap_or(Ok(DEFAULT_TIMEOUT)).map_err(|error| fault(TIMEOUT, &error.to_string()))?,
        };
        Ok(Some(Self { command: command.to_owned(), image: object.annotation(IMAGE).map(str::to_owned), timeout }))
    }

    /// The Job that runs the command against the pod at `host`.
    pub fn job(&self, workload: &Object, name: &str, host: &str, around: &NamespaceObjects) -> Result<Object, Fault> {
        let command = Command {
            words: vec!["/bin/sh".to_owned(), "-c".to_owned(), self.command.clone()],
            image: self.image.clone(),
            plain_variables: vec![("LANDFALL_HOST".to_owned(), host.to_owned())],
            ..Command::default()
        };
        let mut pod = command.pod(&template_from(workload, None, around.services.as_deref())?, StdioMode::default());
        pod.set(&["metadata", "labels", CHECKS], "true");
        for volume in pod.json_mut().pointer_mut("/spec/volumes").and_then(Value::as_array_mut).into_iter().flatten() {
            if volume["persistentVolumeClaim"]["claimName"].as_str().is_some_and(|pvc| !around.is_shareable(pvc)) {
                *volume = json!({"name": volume["name"], "emptyDir": {}});
            }
        }
        Ok(run::job(workload.namespace().unwrap_or_default(), name, pod, Lifetime::default()))
    }
}

/// Whether a workload must be checked although its pods stay: the check is another, or has yet to pass.
pub fn is_due_again(desired: &Object, live: &Object) -> bool {
    live.label(OWED).is_some() || [CHECK, IMAGE].iter().any(|key| desired.annotation(key) != live.annotation(key))
}

/// The merge patch that records whether the check has yet to pass.
pub fn owed_patch(is_owed: bool) -> Value {
    json!({"metadata": {"labels": {OWED: is_owed.then_some("true")}}})
}

/// A name for one of a check's objects, which fits in a label.
pub fn name(workload: &str, role: &str, operation: &str) -> String {
    let hash = workload.bytes().fold(0_u16, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let stem = match workload.len() > 36 || workload.contains('.') {
        true => format!("{}-{hash:04x}", workload[..workload.floor_char_boundary(31)].replace('.', "-")),
        false => workload.to_owned(),
    };
    format!("{stem}-{role}-{}", &operation[..operation.floor_char_boundary(6)])
}
