//! Sharing objects with kubectl, autoscalers and other managers.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

#[test]
fn a_field_that_kubectl_applied_is_removed_when_it_leaves_the_file() {
    for verb in [&["apply"][..], &["apply", "--server-side"], &["create"]] {
        let namespace = Namespace::new();
        namespace.kubectl_with(&[verb, &["-f", "-"]].concat(), &config_map("a", json!({"kept": "1", "dropped": "1"})));
        namespace.kubectl(&["label", "configmap/a", "by=hand"]);
        namespace.apply(&config_map("a", json!({"kept": "2"})), &[]).exits(0);
        let stored = namespace.get("configmap/a");
        assert_eq!(
            (&stored["data"], &stored["metadata"]["labels"]),
            (&json!({"kept": "2"}), &json!({"by": "hand"})),
            "{verb:?}"
        );
    }
}

#[test]
fn a_choice_that_kubectl_made_can_be_swapped_for_another() {
    let namespace = Namespace::new();
    namespace.kubectl_apply(&idle_deployment("web", |_| {}));
    let by_socket =
        idle_deployment("web", |object| container(object)["readinessProbe"] = json!({"tcpSocket": {"port": 8080}}));
    namespace.apply(&by_socket, &[]).exits(0);
    assert_eq!(container(&mut namespace.get("deployment/web"))["readinessProbe"]["httpGet"], Value::Null);
}

#[test]
fn taking_over_an_unchanged_deployment_restarts_nothing() {
    let namespace = Namespace::new();
    namespace.kubectl_apply(&deployment("web", SERVE));
    namespace.kubectl(&["rollout", "restart", "deployment/web"]);
    let before = namespace.get("deployment/web")["spec"].clone();
    namespace.apply(&deployment("web", SERVE), &[]).exits(0).says("unchanged");
    assert_eq!(namespace.get("deployment/web")["spec"], before);
}

#[test]
fn a_secrets_key_is_removed_with_its_line_unless_it_was_put_there_by_hand() {
    let namespace = Namespace::new();
    namespace.apply(&secret("ours", json!({"a": "1", "b": "2"})), &[]).exits(0);
    namespace.kubectl_with(&["apply", "--server-side", "-f", "-"], &secret("theirs", json!({"a": "1", "b": "2"})));
    namespace.kubectl(&["create", "secret", "generic", "manual", "--from-literal=b=2"]);
    namespace.apply(&["ours", "theirs", "manual"].map(|name| secret(name, json!({"a": "1"}))).concat(), &[]).exits(0);
    assert_eq!(namespace.get("secret/ours")["data"], json!({"a": "MQ=="}));
    assert_eq!(namespace.get("secret/theirs")["data"], json!({"a": "MQ=="}));
    assert_eq!(namespace.get("secret/manual")["data"], json!({"a": "MQ==", "b": "Mg=="}));
}

#[test]
fn an_edit_with_kubectl_is_overridden_and_another_managers_is_a_conflict() {
    let namespace = Namespace::new();
    let file = config_map("a", json!({"edited": "file", "managed": "file"}));
    namespace.apply(&file, &[]).exits(0);
    namespace.kubectl(&["patch", "configmap/a", "-p", r#"{"data": {"edited": "hand"}}"#]);
    namespace.kubectl(&["patch", "configmap/a", "--field-manager=tuner", "-p", r#"{"data": {"managed": "tuned"}}"#]);
    namespace
        .apply(&file, &[])
        .exits(2)
        .says("data.managed: conflict: the manager \"tuner\"")
        .says("--force-conflicts")
        .never_says("data.edited");
    assert_eq!(namespace.get("configmap/a")["data"], json!({"edited": "hand", "managed": "tuned"}));
    namespace.apply(&file, &["--force-conflicts"]).exits(0);
    namespace.kubectl(&["patch", "configmap/a", "-p", r#"{"data": {"edited": "hand"}}"#]);
    namespace.apply(&file, &[]).exits(0);
    assert_eq!(namespace.get("configmap/a")["data"], json!({"edited": "file", "managed": "file"}));
}

fn with_replicas(replicas: Option<u32>) -> String {
    deployment_with("web", SERVE, |object| {
        object["spec"]["paused"] = true.into();
        replicas.into_iter().for_each(|replicas| object["spec"]["replicas"] = replicas.into());
    })
}

#[test]
fn a_count_that_an_autoscaler_has_set_is_kept() {
    let namespace = Namespace::new();
    namespace.apply(&with_replicas(Some(1)), &[]).exits(0);
    namespace.kubectl(&["autoscale", "deployment/web", "--min=3", "--max=5"]);
    eventually("the autoscaler to scale", || namespace.get("deployment/web")["spec"]["replicas"] == 3);
    for flags in [&[][..], &["--force-conflicts"]] {
        namespace.apply(&with_replicas(Some(1)), flags).exits(0).says("keeps its 3 replicas");
        assert_eq!(namespace.get("deployment/web")["spec"]["replicas"], 3);
    }
}

#[test]
fn handing_the_count_to_an_autoscaler_does_not_drop_it_to_one() {
    let namespace = Namespace::new();
    namespace.kubectl_apply(&with_replicas(Some(4)));
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, \
                      spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    for _ in 0..2 {
        namespace.apply(&(with_replicas(None) + autoscaler), &[]).exits(0);
        assert_eq!(namespace.get("deployment/web")["spec"]["replicas"], 4);
    }
}

#[test]
fn a_count_that_a_dashboard_has_set_is_a_conflict() {
    let namespace = Namespace::new();
    namespace.apply(&with_replicas(Some(1)), &[]).exits(0);
    let scale =
        ["--subresource=scale", "--field-manager=dashboard", "--type=merge", "-p", r#"{"spec": {"replicas": 3}}"#];
    namespace.kubectl(&[&["patch", "deployment/web"], &scale[..]].concat());
    namespace.apply(&with_replicas(Some(1)), &[]).exits(2).says("spec.replicas: conflict: the manager \"dashboard\"");
}

#[test]
fn a_count_that_was_scaled_by_hand_goes_back_to_the_files() {
    let namespace = Namespace::new();
    namespace.apply(&with_replicas(Some(1)), &[]).exits(0);
    namespace.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    namespace.apply(&with_replicas(Some(1)), &[]).exits(0);
    assert_eq!(namespace.get("deployment/web")["spec"]["replicas"], 1);
}

#[test]
fn a_count_goes_back_to_the_files_when_its_autoscaler_leaves_the_release() {
    let namespace = Namespace::new();
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 2, \
                      maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    namespace.release(&(with_replicas(Some(1)) + autoscaler), &[]).exits(0);
    eventually("the autoscaler to scale", || namespace.get("deployment/web")["spec"]["replicas"] == 2);
    namespace.release(&(with_replicas(Some(1)) + autoscaler), &[]).exits(0).says("keeps its 2 replicas");
    let plan = namespace.diff(&with_replicas(Some(1)), &["--release", "shop"]).exits(1);
    plan.says("+  replicas: 1").says("prune horizontalpodautoscaler/web");
}
