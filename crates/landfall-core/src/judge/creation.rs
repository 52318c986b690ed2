//! Pods that a controller is not allowed to create.

use super::pod::missing_object;
use super::{Case, Finding};
use crate::object::Object;
use crate::status::CauseCode;

/// Reports why `owner`, which has too few pods, cannot create them, if a condition or an event says.
pub(super) fn examine(case: &mut Case<'_>, owner: &Object, pods: &[&Object]) {
    let event = case.cache.latest_event(owner, &["FailedCreate"]);
    let condition = owner.condition_with("ReplicaFailure", "True");
    let condition = condition.filter(|condition| condition.key("reason").text() != "FailedDelete");
    let newest_pod = pods.iter().filter_map(|pod| pod.created()).max();
    let (detail, time) = match (condition, event) {
        (Some(condition), _) => {
            let time = condition.key("lastTransitionTime").time().max(event.and_then(|event| event.time()));
            (condition.key("message").text(), time)
        }
        (None, Some(event)) if event.time() >= newest_pod => (event.message(), event.time()),
        _ => return,
    };
    let finding = match missing_object(detail, owner.namespace()) {
        Some(finding) => finding,
        None if detail.contains("quota") => Finding::new(CauseCode::PodRejected, "a quota rejects its pods")
            .hint("raise the namespace's ResourceQuota, or set the requests and limits that it allows"),
        None => Finding::new(CauseCode::PodRejected, "the API server rejects its pods")
            .hint("change the pod template to meet the rule that the message names"),
    };
    // Each pod that does get created resets the patience.
    let finding = finding.detail(detail).topic(format!("creation after {newest_pod:?}"));
    case.report(Finding { last_attempt: time, ..finding });
}
