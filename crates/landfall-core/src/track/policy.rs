//! How long each cause is tolerated, and the other settings for a wait.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::duration;
use crate::fault::{Fault, InvalidValue};
use crate::input::Manifest;
use crate::object::Object;
use crate::rules::Rulebook;
use crate::status::CauseCode;

pub(crate) const PATIENCE: &str = "landfall.dev/patience";
const SOAK: &str = "landfall.dev/soak";
const WAIT: &str = "landfall.dev/wait";

/// The patience for one cause code, written `CODE=DURATION` or `CODE=never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatienceRule {
    code: CauseCode,
    limit: Option<Duration>,
}

impl PatienceRule {
    /// Gives up on `code` after `limit`, or never if that is `None`.
    pub fn new(code: CauseCode, limit: Option<Duration>) -> Self {
        Self { code, limit }
    }
}

impl fmt::Display for PatienceRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Some(limit) => write!(formatter, "{}={}ms", self.code, limit.as_millis()),
            None => write!(formatter, "{}=never", self.code),
        }
    }
}

impl FromStr for PatienceRule {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let Some((code, limit)) = text.split_once('=') else {
            return Err(InvalidValue::new(format!(
                "{text:?} is not CODE=DURATION, like crash-loop=2m or unschedulable=never"
            )));
        };
        let code = code.trim().parse()?;
        Ok(Self::new(code, if limit.trim() == "never" { None } else { Some(duration::parse(limit)?) }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patience {
    Time(Duration),
    Runs(u32),
    Unlimited,
}

#[derive(Clone, Debug)]
pub struct Policy {
    overrides: BTreeMap<CauseCode, Patience>,
    /// The soak that the user has set, which applies with or without a readiness probe.
    pub soak: Option<Duration>,
    /// Whether objects are waited for at all.
    pub waits: bool,
    /// Whether a workload has landed as soon as it runs.
    pub until_running: bool,
    /// Whether reports say which rule and fields decided.
    pub explains: bool,
    /// Whether hints may name flags and commands, which the users of a server do not have.
    pub has_cli: bool,
    /// The user's rules for custom kinds.
    pub rules: Arc<Rulebook>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            overrides: BTreeMap::new(),
            soak: None,
            waits: true,
            until_running: false,
            explains: false,
            has_cli: true,
            rules: Arc::default(),
        }
    }
}

impl Policy {
    /// For Jobs that may have no timeout, and so must not wait for a dead node for ever.
    pub fn for_jobs(patience: impl IntoIterator<Item = PatienceRule>) -> Self {
        let mut policy = Self::default();
        policy.set(PatienceRule::new(CauseCode::NodeUnavailable, Some(Duration::from_secs(120))));
        patience.into_iter().for_each(|rule| policy.set(rule));
        policy
    }

    pub fn set(&mut self, PatienceRule { code, limit }: PatienceRule) {
        self.overrides.insert(code, limit.map_or(Patience::Unlimited, Patience::Time));
    }

    pub(super) fn patience(&self, code: CauseCode) -> Patience {
        use CauseCode::*;
        let seconds = |seconds| Patience::Time(Duration::from_secs(seconds));
        self.overrides.get(&code).copied().unwrap_or(match code {
            Rejected | InvalidImage | ImageNotFound | CannotStart | JobFailed | PodFailed | ResourceFailed
            | DeadlineExceeded | Deleted | Superseded | CheckFailed | Idle | TransferFailed => seconds(0),
            NoEndpoints => seconds(5),
            BrokenReference => self.patience(MissingConfig),
            CrashLoop | OutOfMemory | LivenessFailed => Patience::Runs(3),
            MissingConfig | InvalidContainer | PodRejected | ImageDenied => seconds(30),
            Unschedulable | VolumeUnavailable => seconds(60),
            RegistryUnavailable | SandboxFailed | ResourceDegraded => seconds(120),
            NotReady | NodeUnavailable => Patience::Unlimited,
        })
    }

    /// This policy with the object's annotations applied, and the annotations that are invalid.
    pub(super) fn for_object(&self, object: &Object) -> (Self, Vec<(&'static str, InvalidValue)>) {
        let (mut policy, mut errors) = (self.clone(), Vec::new());
        let rules = object.annotation(PATIENCE).unwrap_or_default().split([',', '\n']);
        for rule in rules.filter(|rule| !rule.trim().is_empty()) {
            match rule.parse() {
                Ok(rule) => policy.set(rule),
                Err(error) => errors.push((PATIENCE, error)),
            }
        }
        match object.annotation(SOAK).map(duration::parse) {
            Some(Ok(soak)) => policy.soak = Some(soak),
            Some(Err(error)) => errors.push((SOAK, error)),
            None => {}
        }
        match object.annotation(WAIT) {
            None | Some("true") => {}
            Some("false") => policy.waits = false,
            Some(other) => {
                errors.push((WAIT, InvalidValue::new(format!("{other:?} is neither \"true\" nor \"false\""))))
            }
        }
        (policy, errors)
    }
}

/// The errors in a manifest's patience, soak and wait annotations.
pub fn annotation_faults(manifest: &Manifest) -> Vec<Fault> {
    let (_, errors) = Policy::default().for_object(&manifest.object);
    errors
        .into_iter()
        .map(|(key, error)| manifest.fault(&format!("metadata.annotations[{key}]"), error.to_string()))
        .collect()
}
