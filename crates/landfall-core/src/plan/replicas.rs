//! Leaving a replica count to the autoscaler that manages it.

use super::ownership::{is_from_a_file, is_ours};
use crate::field::Field;
use crate::object::{Object, group_of};

/// Whether the stored object has a replica count.
pub fn is_scalable(live: &Object) -> bool {
    live.at("spec.replicas").int().is_some()
}

/// Whether applying `desired` as it is would set the count to something else, or drop it back to its default.
pub fn would_change_replicas(desired: &Object, live: &Object) -> bool {
    is_scalable(live)
        && match desired.at("spec.replicas").present() {
            Some(wanted) => wanted != live.at("spec.replicas"),
            None => owners(live).any(|entry| is_ours(entry) || is_from_a_file(live, entry)),
        }
}

/// The HorizontalPodAutoscalers that bear on an operation.
#[derive(Debug, Default)]
pub struct Autoscalers {
    /// Those of the input and of the cluster.
    pub objects: Vec<Object>,
    /// Those that the operation prunes. The counts that they have set are overridden.
    pub leaving: Vec<Object>,
    /// Whether the cluster's could not be read, so that the trace which one leaves in its target has to do.
    pub are_hidden: bool,
}

/// Keeps the present count if an autoscaler manages it, and then says so.
///
/// With `is_forced`, only a HorizontalPodAutoscaler counts, not the trace that a scaler has left in the object.
pub fn leave_replicas_to_autoscaler(
    desired: &mut Object,
    live: &Object,
    autoscalers: &Autoscalers,
    is_forced: bool,
) -> Option<String> {
    let count = live.at("spec.replicas").int().filter(|_| would_change_replicas(desired, live))?;
    // A HorizontalPodAutoscaler leaves a workload at zero alone, so only the file can start it again.
    let autoscaler = autoscalers.objects.iter().find(|autoscaler| count > 0 && scales(autoscaler, live));
    // Dashboards scale by the same subresource, and theirs is a conflict like any other.
    let is_scaler = |entry: &Field<'_>| {
        let manager = entry.key("manager").text().to_lowercase();
        let is_named_so = ["autoscal", "keda", "hpa"].iter().any(|word| manager.contains(word));
        is_named_so || autoscalers.are_hidden && manager == "kube-controller-manager"
    };
    let manager = match (autoscaler, owners(live).find(is_scaler)) {
        (Some(autoscaler), _) => autoscaler.reference().to_string(),
        (None, Some(entry)) if !is_forced => format!("the scaler {:?}", entry.key("manager").text()),
        _ => return None,
    };
    let was_in_the_file = desired.remove(&["spec", "replicas"]).is_some();
    // Giving up the last claim on the field would reset it to 1.
    if owners(live).all(|entry| is_ours(entry) || is_from_a_file(live, entry)) {
        desired.set(&["spec", "replicas"], count);
    }
    was_in_the_file.then(|| format!("{} keeps its {count} replicas, since {manager} manages them", live.reference()))
}

/// Whether the HorizontalPodAutoscaler's target is `workload`.
pub fn scales(autoscaler: &Object, workload: &Object) -> bool {
    let target = autoscaler.at("spec.scaleTargetRef");
    let is_same_group = target.key("apiVersion").nonempty().is_none_or(|version| group_of(version) == workload.group());
    is_same_group
        && (target.key("kind").text(), target.key("name").text()) == (workload.kind(), workload.name())
        && autoscaler.namespace() == workload.namespace()
}

fn owners(live: &Object) -> impl Iterator<Item = Field<'_>> {
    live.at("metadata.managedFields").items().filter(|entry| entry.at("fieldsV1.f:spec.f:replicas").exists())
}
