//! Stages: the apply order that `landfall.dev/stage` defines.

use super::Wave;
use crate::fault::Fault;
use crate::input::Manifest;

pub(crate) const STAGE: &str = "landfall.dev/stage";

/// Each stage must land before the next is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs without an explicit stage, since any stage may need them.
    First,
    /// By `landfall.dev/stage`, which defaults to 0.
    Main(i64),
}

impl Stage {
    pub fn of(manifest: &Manifest) -> Result<Self, Fault> {
        match manifest.object.annotation(STAGE).map(|text| text.trim().parse()) {
            Some(Ok(stage)) => Ok(Self::Main(stage)),
            Some(Err(_)) => {
                Err(manifest.fault(&format!("metadata.annotations[{STAGE}]"), "must be a whole number, like \"-1\""))
            }
            None if Wave::of(&manifest.object) == Wave::Foundations => Ok(Self::First),
            None => Ok(Self::Main(0)),
        }
    }
}
