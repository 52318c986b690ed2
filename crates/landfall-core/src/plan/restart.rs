//! Restarting workloads whose config changes.

use serde_json::{Value, json};

use super::usage::needs;
use crate::object::{Object, ObjectRef};

/// On a pod template, the ID of the operation that last restarted it. It is random, so it reveals nothing about a
/// Secret.
pub(crate) const TOKEN: &str = "landfall.dev/restarted-by";
/// Set on a workload before its config is written, and removed when the workload is, so that the restart is not lost if
/// Landfall is killed in between. It is a label, since an annotation would change a Deployment's generation.
pub(super) const OWED: &str = "landfall.dev/restart-owed";
const OPT_OUT: &str = "landfall.dev/restart";

/// Whether a ConfigMap or Secret changes in a way that requires restarting the workloads that use it.
pub fn changes_config(before: Option<&Object>, after: &Object) -> bool {
    let differs = |section| before.is_none_or(|before| !before.at(section).entries().eq(after.at(section).entries()));
    matches!(after.group_kind(), ("", "ConfigMap" | "Secret"))
        && !opts_out(after)
        && (differs("data") || differs("binaryData"))
}

/// Whether the object replaces its pods when its template changes, and has not opted out.
pub fn is_restartable(object: &Object) -> bool {
    matches!(object.group_kind(), ("apps", "Deployment" | "StatefulSet" | "DaemonSet")) && !opts_out(object)
}

/// The ConfigMaps and Secrets that a workload's containers read. Excludes pull secrets.
pub fn config_of(workload: &Object) -> Vec<ObjectRef> {
    needs(workload).into_iter().filter(|need| need.is_config).map(|need| need.object).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    /// By the workload's own update strategy.
    Rolling,
    /// All old pods stop before a new one starts. A kubelet caches an immutable ConfigMap or Secret while any pod on
    /// its node uses it, so in a rolling update the new pods would get the old data.
    Recreate,
}

impl Restart {
    /// The restart that an earlier apply recorded but did not carry out.
    pub fn owed(live: &Object) -> Option<Self> {
        live.label(OWED).map(|how| if how == "recreate" { Self::Recreate } else { Self::Rolling })
    }

    /// The merge patch that records this restart as owed.
    pub fn owed_patch(self) -> Value {
        json!({"metadata": {"labels": {OWED: if self == Self::Recreate { "recreate" } else { "rolling" }}}})
    }
}

/// The ID of the operation that last restarted the workload.
pub fn token(workload: &Object) -> Option<&str> {
    workload.at("spec.template.metadata.annotations").key(TOKEN).nonempty()
}

pub fn set_token(workload: &mut Object, token: Option<&str>) {
    workload.set_or_remove(&["spec", "template", "metadata", "annotations", TOKEN], token);
}

fn opts_out(object: &Object) -> bool {
    object.annotation(OPT_OUT).is_some_and(|value| value.trim().eq_ignore_ascii_case("false"))
}
