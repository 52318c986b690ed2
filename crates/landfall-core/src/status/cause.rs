//! Why an object has not landed.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::fault::{Fault, InvalidValue};
use crate::object::ObjectRef;

macro_rules! cause_codes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The kind of problem. In JSON and in `--patience` it is written in kebab case: `crash-loop`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum CauseCode {
            $($(#[$doc])* $name,)*
        }

        impl CauseCode {
            const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

cause_codes! {
    /// The API server rejected the object.
    Rejected,
    /// The image reference is malformed.
    InvalidImage,
    /// The registry has no such image.
    ImageNotFound,
    /// The command is not in the image, or cannot be executed.
    CannotStart,
    /// A Job has failed for good.
    JobFailed,
    /// A pod has failed.
    PodFailed,
    /// An object's controller reports that it has given up.
    ResourceFailed,
    /// A Job's or a pod's deadline, or a Deployment's progress deadline, has passed.
    DeadlineExceeded,
    /// The object was deleted during the wait.
    Deleted,
    /// Someone else rolled out another pod template during the wait.
    Superseded,
    /// A container keeps exiting.
    CrashLoop,
    /// A container is OOM-killed.
    OutOfMemory,
    /// A container is killed because its liveness or startup probe fails.
    LivenessFailed,
    /// A Secret, ConfigMap, key or ServiceAccount is missing.
    MissingConfig,
    /// The node rejects the container's settings.
    InvalidContainer,
    /// A quota, admission control or the node rejects the pod.
    PodRejected,
    /// The registry denies access to the image.
    ImageDenied,
    /// No node fits the pod.
    Unschedulable,
    /// A volume cannot be provisioned, attached or mounted.
    VolumeUnavailable,
    /// The registry cannot be reached, or is limiting requests.
    RegistryUnavailable,
    /// The node cannot set up the pod's sandbox or network.
    SandboxFailed,
    /// An object's controller reports a problem.
    ResourceDegraded,
    /// A probe, a readiness or scheduling gate, or a controller is not ready yet.
    NotReady,
    /// A pod's node is not ready.
    NodeUnavailable,
    /// A Service reaches no ready pod.
    NoEndpoints,
    /// An object names another, or a port or key of it, that does not exist.
    BrokenReference,
    /// A workload's check has failed, or has run out of time.
    CheckFailed,
    /// The server has stopped a service that nobody used.
    Idle,
    /// The server could not move a job's files into or out of its pod.
    TransferFailed,
}

impl fmt::Display for CauseCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for CauseCode {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Self::ALL.iter().copied().find(|code| code.to_string() == text).ok_or_else(|| {
            let names: Vec<String> = Self::ALL.iter().map(Self::to_string).collect();
            InvalidValue::new(match crate::wording::closest(text, names.iter().map(String::as_str)) {
                Some(name) => format!("{text:?} is not a cause code; did you mean {name}?"),
                None => format!("{text:?} is not a cause code; the codes are {}", names.join(", ")),
            })
        })
    }
}

/// One problem with one object, with enough evidence to act on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cause {
    /// The kind of problem.
    pub code: CauseCode,
    /// The object that was applied or waited for.
    pub object: ObjectRef,
    /// One line that says what is wrong. Further lines quote the cluster's message.
    pub message: String,
    /// One affected pod. The container, node, exit code and log are that pod's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// How many pods are affected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// The affected container's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The affected node's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The exit code of the container's last ended run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The last lines of that run's log, as the container wrote them: escape them before they reach a terminal.
    #[serde(default)]
    pub log: Vec<String>,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// How much patience is left.
    pub patience: Outlook,
}

impl Cause {
    /// A cause that has no patience left, and concerns no pod.
    pub fn new(code: CauseCode, object: ObjectRef, message: String, hint: Option<&str>) -> Self {
        Self {
            code,
            object,
            message,
            pod: None,
            count: None,
            container: None,
            node: None,
            exit_code: None,
            log: Vec::new(),
            hint: hint.map(str::to_owned),
            patience: Outlook::Spent,
        }
    }
}

/// The cause for an object that was rejected before the first write.
pub fn rejection(fault: &Fault) -> Option<Cause> {
    let message = Fault { object: None, ..fault.clone() }.to_string();
    let code = if fault.is_broken_reference { CauseCode::BrokenReference } else { CauseCode::Rejected };
    Some(Cause::new(code, *fault.object.clone()?, message, fault.hint.as_deref()))
}

/// How much patience a cause has left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outlook {
    /// None: this cause ends the wait.
    Spent,
    /// It runs out at a fixed time.
    #[non_exhaustive]
    Timed {
        /// When it runs out.
        #[serde(serialize_with = "crate::serialized::time", deserialize_with = "crate::serialized::read_time")]
        until: SystemTime,
    },
    /// It runs out after more exits of the container.
    #[non_exhaustive]
    Counted {
        /// How many more exits.
        runs: u32,
    },
    /// It is paused.
    #[non_exhaustive]
    Paused {
        /// Why, as a clause: `while deployment/db comes up`.
        reason: String,
    },
    /// Only the timeout, or the owner's own retry policy, ends the wait.
    Unlimited,
}

#[cfg(test)]
#[test]
fn the_manual_has_the_patience_and_the_advice_for_every_code() {
    for page in ["verdicts", "causes"] {
        let text = std::fs::read_to_string(format!("{}/../../docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_eq!(CauseCode::ALL.iter().find(|code| !text.contains(&format!("`{code}`"))), None, "{page}");
    }
}
