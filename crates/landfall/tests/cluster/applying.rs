//! What an apply writes, and in which order.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{await_next_second, eventually};
use crate::harness::proxy::{Answer, Proxy, is_write};

#[test]
fn an_object_is_created_then_unchanged_then_changed() {
    let namespace = Namespace::new();
    for (value, action) in [("1", "created"), ("1", "unchanged"), ("2", "changed")] {
        let verdict = namespace
            .apply(&config_map("a", json!({"key": value})), &["-o", "json", "--release", "shop"])
            .exits(0)
            .verdict();
        assert_eq!(verdict["objects"][0]["action"], action);
        assert_eq!(namespace.get("configmap/a")["data"]["key"], value);
    }
    assert_eq!(namespace.get("configmap/a")["metadata"]["labels"]["landfall.dev/release"], "shop");
}

#[test]
fn text_arrives_as_it_was_written() {
    let namespace = Namespace::new();
    let data =
        json!({"a": "no", "b": "0440", "c": "x\u{85}y\u{2028}z\u{7f}\u{feff} 😀", "d": "\"}: {#\t\r\n", "y": "1e3"});
    namespace.apply(config_map("a", data.clone()).trim_end_matches("---\n"), &[]).exits(0);
    assert_eq!(namespace.get("configmap/a")["data"], data);
}

#[test]
fn waves_are_written_in_order_whatever_the_order_of_the_file() {
    let mut namespace = Namespace::not_yet_made();
    namespace.also_delete(DEFINITION);
    let proxy = Proxy::before(&mut namespace);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod_spec("true")});
    (pod["spec"]["serviceAccountName"], pod["spec"]["restartPolicy"]) = ("robot".into(), "Never".into());
    let input = note("a", "")
        + &document(&pod)
        + "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n---\n"
        + &definition(json!({}))
        + "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}";
    namespace.apply(&input, &[]).exits(0);
    let writes: Vec<String> = proxy.take_requests().into_iter().filter(|request| is_write(request)).collect();
    let position = |kind: &str| writes.iter().position(|write| write.contains(kind)).unwrap();
    assert!(
        ["/customresourcedefinitions/", "/serviceaccounts/", "/pods/", "/notes/"].map(position).is_sorted(),
        "{writes:#?}"
    );
}

#[test]
fn a_pod_may_use_an_account_and_a_class_from_the_same_input() {
    let mut namespace = Namespace::new();
    namespace.also_delete("priorityclass/$NS");
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod_spec(SERVE)});
    (pod["spec"]["serviceAccountName"], pod["spec"]["priorityClassName"]) = ("robot".into(), "$NS".into());
    let needs = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n---\n\
                 {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 0}";
    namespace.apply(&(document(&pod) + needs), &["--soak", "0s"]).exits(0);
}

#[test]
fn a_resource_may_use_a_field_that_the_same_input_adds_to_its_definition() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    namespace.apply(&(definition(json!({})) + &note("a", "")), &[]).exits(0);
    // By itself the API server lags only now and then.
    let (proxy, mut is_first) = (Proxy::before(&mut namespace), true);
    proxy.answer(move |request| {
        if is_write(request) && request.contains("/notes/") && std::mem::take(&mut is_first) {
            Answer::OldSchema
        } else {
            Answer::Pass
        }
    });
    namespace.apply(&(definition(json!({"size": {"type": "integer"}})) + &note("a", "size: 2")), &[]).exits(0);
    assert_eq!(namespace.get(&format!("notes.{}.example.com/a", namespace.name))["size"], 2);
}

#[test]
fn a_status_that_is_a_plain_field_is_waited_for() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    namespace
        .apply(&definition(json!({"status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})), &[])
        .exits(0);
    let mut apply = namespace.start("apply", &note("a", ""), &[]);
    apply.wait_for("waiting for its controller");
    let ready = r#"{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}"#;
    namespace.kubectl(&["patch", &format!("notes.{}.example.com/a", namespace.name), "--type=merge", "-p", ready]);
    apply.end().exits(0);
}

#[test]
fn what_a_webhook_guards_waits_for_it_and_fails_with_its_workload() {
    let mut namespace = Namespace::new();
    namespace.also_delete("validatingwebhookconfiguration/$NS");
    let webhook = document(
        &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "$NS"}, "webhooks": [{
                "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 1,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
                "rules": [{"apiGroups": ["policy"], "apiVersions": ["v1"], "operations": ["*"], "resources": ["poddisruptionbudgets"]}],
                "clientConfig": {"service": {"namespace": "$NS", "name": "guard"}},
            }],
        }),
    );
    namespace.put(&webhook);
    let probe =
        ["-n", &namespace.name, "create", "pdb", "probe", "--selector=a=b", "--min-available=1", "--dry-run=server"];
    eventually("the webhook", || !crate::harness::namespace::kubectl(&probe).output().unwrap().status.success());
    let guarded =
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1}}\n---\n";
    namespace.apply(guarded, &[]).exits(2).says("failed calling webhook");

    let input = [guarded, &webhook, &deployment("guard", &format!("{GATE}; exit 1"))].concat();
    let mut apply = namespace.start("apply", &input, &["--patience", "crash-loop=0s"]);
    apply.wait_for("cannot be written yet");
    open_gate(&namespace, "deploy/guard");
    apply.end().exits(1).says("deployment/guard failed");
}

#[test]
fn an_object_that_is_being_deleted_is_waited_for_and_its_finalizer_named() {
    let namespace = Namespace::new();
    namespace
        .put("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [example.com/hold]}, immutable: true}");
    namespace.delete("configmap/a");
    let mut apply = namespace.start("apply", &config_map("a", json!({"key": "new"})), &[]);
    apply.wait_for("held by the finalizer example.com/hold");
    namespace.patch("configmap/a", json!({"metadata": {"finalizers": null}}));
    apply.end().exits(0).says("created");
    assert_eq!(namespace.get("configmap/a")["data"]["key"], "new");
}

#[test]
fn exported_objects_apply_where_they_came_from_and_elsewhere() {
    let (source, other) = (Namespace::new(), Namespace::new());
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n---\n";
    source.kubectl_apply(&[service, &deployment("web", SERVE), &job("task", "true")].concat());
    source.landfall(&["wait", "deploy/web", "job/task"]).exits(0);
    let export = source.kubectl(&["get", "deploy,service,job", "-o", "yaml"]);
    source.apply(&export, &[]).exits(0).never_says(" changed");
    other.apply(&export.replace(&source.name, "$NS"), &[]).exits(0).says("3 objects landed");
}

#[test]
fn what_kubectl_would_let_pass_is_applied_with_a_warning() {
    let namespace = Namespace::new();
    let twice = idle_deployment("web", |object| {
        container(object)["env"] = json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}])
    });
    let aimless = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, \
                   spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: wbe}}}";
    namespace
        .apply(&(twice + aimless), &["--no-wait"])
        .exits(0)
        .says("A is set twice")
        .says("it scales deployment/wbe, which does not exist");
    assert_eq!(container(&mut namespace.get("deployment/web"))["env"], json!([{"name": "A", "value": "2"}]));
}

#[test]
fn no_wait_writes_and_does_not_judge() {
    let namespace = Namespace::new();
    namespace.apply(&deployment("web", "exit 1"), &["--no-wait"]).exits(0).says("not waited for");
    assert!(namespace.has("deployment/web"));
}

#[test]
fn a_kustomization_is_built_and_applied() {
    let (namespace, folder) = (Namespace::new(), tempfile::tempdir().unwrap());
    let kustomization =
        "configMapGenerator: [{name: a, literals: [key=built]}]\ngeneratorOptions: {disableNameSuffixHash: true}";
    std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
    let folder = folder.path().to_str().unwrap();
    namespace.landfall(&["apply", "-f", folder]).exits(2).says("-k");
    namespace.landfall(&["apply", "-k", folder]).exits(0);
    assert_eq!(namespace.get("configmap/a")["data"]["key"], "built");
}

#[test]
fn watches_do_not_grow_with_the_number_of_objects() {
    let watches = |count: usize| {
        let mut namespace = Namespace::new();
        let proxy = Proxy::before(&mut namespace);
        namespace
            .apply(&(0..count).map(|n| idle_deployment(&format!("d{n}"), |_| {})).collect::<String>(), &[])
            .exits(0);
        let requests = proxy.take_requests().into_iter().filter(|request| request.contains("watch=true"));
        requests
            .map(|request| request.split('?').next().unwrap().replace(&namespace.name, ""))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let few = watches(2);
    assert_eq!(few.len(), 5, "{few:?}");
    assert_eq!(watches(40), few);
}

#[test]
fn a_warning_from_before_a_change_does_not_count_again_when_nothing_changes() {
    let namespace = Namespace::new();
    let balancer = |port: u16| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{type: LoadBalancer, ports: [{{port: {port}}}]}}}}"
        )
    };
    namespace.release(&balancer(80), &["--no-wait"]).exits(0);
    let metadata = namespace.get("service/web")["metadata"].take();
    await_next_second();
    let about =
        json!({"apiVersion": "v1", "kind": "Service", "namespace": "$NS", "name": "web", "uid": metadata["uid"]});
    let warning = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "web"}, "involvedObject": about, "type": "Warning",
        "reason": "SyncLoadBalancerFailed", "message": "port 80 is taken", "lastTimestamp": jiff::Timestamp::now()});
    namespace.put(&warning.to_string());
    namespace.release(&balancer(81), &["--no-wait"]).exits(0);
    namespace.patch_status("service/web", json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}}));
    namespace.release(&balancer(81), &["--timeout", "60s"]).exits(0).never_says("is taken");
}
