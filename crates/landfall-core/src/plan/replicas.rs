//! Leaving a replica count to the autoscaler that manages it.

use super::ownership::{entries, is_from_manifest};
use crate::field::Field;
use crate::object::{Object, group_of};

pub fn is_scalable(live: &Object) -> bool {
    live.at("spec.replicas").int().is_some()
}

/// Whether applying `desired` unmodified would change the replica count, or reset it to the default.
pub fn would_change_replicas(desired: &Object, live: &Object) -> bool {
    is_scalable(live)
        && match desired.at("spec.replicas").present() {
            Some(wanted) => wanted != live.at("spec.replicas"),
            None => owners(live).any(|entry| is_from_manifest(live, entry)),
        }
}

/// The HorizontalPodAutoscalers relevant to an operation.
#[derive(Debug, Default)]
pub struct Autoscalers {
    /// From both the input and the cluster.
    pub objects: Vec<Object>,
    /// Those that the operation prunes. The replica counts that they set are overridden.
    pub leaving: Vec<Object>,
    /// The cluster's could not be listed, so they are inferred from their targets' `managedFields`.
    pub are_unlisted: bool,
}

/// Keeps the live replica count if an autoscaler manages it. Returns a note if that overrides the manifest.
///
/// With `is_forced`, only a HorizontalPodAutoscaler counts, not a scaler that is inferred from `managedFields`.
pub fn leave_replicas_to_autoscaler(
    desired: &mut Object,
    live: &Object,
    autoscalers: &Autoscalers,
    is_forced: bool,
) -> Option<String> {
    let count = live.at("spec.replicas").int().filter(|_| would_change_replicas(desired, live))?;
    // A HorizontalPodAutoscaler ignores a workload at zero replicas, so only the manifest can start it again.
    let autoscaler = autoscalers.objects.iter().find(|autoscaler| count > 0 && scales(autoscaler, live));
    // Dashboards use the scale subresource too, and must cause an ordinary conflict. So go by the manager's name.
    let is_scaler = |entry: &Field<'_>| {
        let manager = entry.key("manager").text().to_lowercase();
        let has_scaler_name = ["autoscal", "keda", "hpa"].iter().any(|word| manager.contains(word));
        has_scaler_name || autoscalers.are_unlisted && manager == "kube-controller-manager"
    };
    let manager = match (autoscaler, owners(live).find(is_scaler)) {
        (Some(autoscaler), _) => autoscaler.reference().to_string(),
        (None, Some(entry)) if !is_forced => format!("the scaler {:?}", entry.key("manager").text()),
        _ => return None,
    };
    let was_in_manifest = desired.remove(&["spec", "replicas"]).is_some();
    // If its last owner gave up the field, it would be reset to 1.
    if owners(live).all(|entry| is_from_manifest(live, entry)) {
        desired.set(&["spec", "replicas"], count);
    }
    was_in_manifest.then(|| format!("{} keeps its {count} replicas, since {manager} manages them", live.reference()))
}

pub fn scales(autoscaler: &Object, workload: &Object) -> bool {
    let target = autoscaler.at("spec.scaleTargetRef");
    let is_same_group = target.key("apiVersion").nonempty().is_none_or(|version| group_of(version) == workload.group());
    is_same_group
        && (target.key("kind").text(), target.key("name").text()) == (workload.kind(), workload.name())
        && autoscaler.namespace() == workload.namespace()
}

fn owners(live: &Object) -> impl Iterator<Item = Field<'_>> {
    entries(live).filter(|entry| entry.at("fieldsV1.f:spec.f:replicas").exists())
}
