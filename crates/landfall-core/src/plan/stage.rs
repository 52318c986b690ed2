//! Stages: the apply order that `landfall.dev/stage` and Helm hooks define.

use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::Object;

use super::Wave;

pub(crate) const STAGE: &str = "landfall.dev/stage";
const HOOK: &str = "helm.sh/hook";
const HOOK_WEIGHT: &str = "helm.sh/hook-weight";

/// Each stage must land before the next is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs without an explicit stage, since any stage may need them.
    First,
    /// Helm pre-install and pre-upgrade hooks, by weight.
    Before(i64),
    /// By `landfall.dev/stage`, which defaults to 0.
    Main(i64),
    /// Helm post-install and post-upgrade hooks, by weight.
    After(i64),
}

impl Stage {
    /// `None` for a Helm hook that runs on neither install nor upgrade.
    pub fn of(manifest: &Manifest) -> Result<Option<Self>, Fault> {
        let object = &manifest.object;
        let number = |key: &str| {
            let parsed = object.annotation(key).map(|text| text.trim().parse::<i64>()).transpose();
            parsed.map_err(|_| {
                manifest.fault(&format!("metadata.annotations[{key}]"), "must be a whole number, like \"-1\"")
            })
        };
        let hooks: Vec<&str> =
            object.annotation(HOOK).into_iter().flat_map(|hooks| hooks.split(',')).map(str::trim).collect();
        let runs_at = |events: &[&str]| hooks.iter().any(|hook| events.contains(hook));
        let is_before = runs_at(&["pre-install", "pre-upgrade", "crd-install"]);
        let is_after = runs_at(&["post-install", "post-upgrade"]);
        if !hooks.is_empty() && !is_before && !is_after {
            return Ok(None);
        }
        Ok(Some(match number(STAGE)? {
            Some(stage) => Self::Main(stage),
            None if Wave::of(object) == Wave::Foundations => Self::First,
            None if is_before => Self::Before(number(HOOK_WEIGHT)?.unwrap_or(0)),
            None if is_after => Self::After(number(HOOK_WEIGHT)?.unwrap_or(0)),
            None => Self::Main(0),
        }))
    }
}

pub fn helm_hook(object: &Object) -> Option<&str> {
    object.annotation(HOOK)
}
