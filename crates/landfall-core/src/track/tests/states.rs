//! The states of saved objects.

use super::*;

#[test]
fn saved_objects_of_each_kind_get_their_state() {
    let condition = |name: &str, status: &str, reason: &str| json!({"conditions": [{"type": name, "status": status, "reason": reason}]});
    let daemons = |updated| json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "numberReady": 3, "updatedNumberScheduled": updated});
    for (api_version, kind, status, expected) in [
        ("apps/v1", "Deployment", counters(2, 1, 1, 1), State::Ready),
        ("apps/v1", "Deployment", counters(1, 1, 1, 1), State::Progressing),
        ("apps/v1", "Deployment", counters(2, 2, 1, 1), State::Progressing),
        (
            "apps/v1",
            "Deployment",
            json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}),
            State::Progressing,
        ),
        ("apps/v1", "StatefulSet", counters(2, 1, 1, 1), State::Ready),
        ("apps/v1", "StatefulSet", counters(2, 1, 0, 1), State::Progressing),
        ("apps/v1", "DaemonSet", daemons(3), State::Ready),
        ("apps/v1", "DaemonSet", daemons(2), State::Progressing),
        ("apps/v1", "ReplicaSet", counters(2, 1, 0, 0), State::Progressing),
        ("batch/v1", "Job", json!({"active": 1}), State::Progressing),
        ("batch/v1", "Job", condition("SuccessCriteriaMet", "True", ""), State::Progressing),
        ("batch/v1", "Job", condition("FailureTarget", "True", ""), State::Failed),
        ("v1", "Pod", json!({"phase": "Failed", "reason": "Evicted"}), State::Failed),
        ("v1", "PersistentVolumeClaim", json!({"phase": "Lost"}), State::Failed),
        ("v1", "PersistentVolumeClaim", json!({"phase": "Pending"}), State::Progressing),
        ("v1", "Namespace", json!({"phase": "Terminating"}), State::Terminating),
        (
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            condition("AbleToScale", "False", "FailedGetScale"),
            State::Degraded,
        ),
        ("policy/v1", "PodDisruptionBudget", condition("DisruptionAllowed", "False", "SyncFailed"), State::Degraded),
        (
            "apiregistration.k8s.io/v1",
            "APIService",
            condition("Available", "False", "MissingEndpoints"),
            State::Degraded,
        ),
        ("apiregistration.k8s.io/v1", "APIService", condition("Available", "True", ""), State::Ready),
        ("example.com/v1", "Widget", condition("Ready", "False", "ProgressDeadlineExceeded"), State::Degraded),
        (
            "example.com/v1",
            "Widget",
            json!({"observedGeneration": 1, "conditions": [{"type": "Stalled", "status": "True", "observedGeneration": 2}]}),
            State::Failed,
        ),
        (
            "example.com/v1",
            "Widget",
            json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}, {"type": "Reconciling", "status": "False", "observedGeneration": 2}]}),
            State::Progressing,
        ),
        ("example.com/v1", "Widget", json!(null), State::Progressing),
        ("example.com/v1", "Widget", json!({"observedGeneration": 2}), State::Ready),
        ("example.com/v1", "Widget", json!({"observedGeneration": 2, "phase": "Failed"}), State::Degraded),
        ("example.com/v1", "Widget", condition("Ready", "False", "Creating"), State::Progressing),
        ("example.com/v1", "Widget", condition("Ready", "False", "CreatingFailed"), State::Degraded),
        (
            "example.com/v1",
            "Widget",
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
            State::Progressing,
        ),
    ] {
        let saved = object(api_version, kind, "a", json!({"metadata": {"generation": 2}, "status": status}));
        assert_eq!(judge_saved(vec![saved], &Policy::default(), time(999))[0].state, expected, "{kind} {status}");
    }
}
