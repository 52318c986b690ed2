//! Small manifests. Each ends with a document separator, so that they can be joined.

use serde_json::{Value, json};

pub const SERVE: &str = "echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp";

/// Waits until the test calls [`open_gate`], so that no test depends on how long something takes.
pub const GATE: &str = "until [ -e /tmp/open ]; do sleep 0.3; done";

pub fn open_gate(namespace: &super::namespace::Namespace, target: &str) {
    super::process::eventually("the container to run", || {
        let exec = super::namespace::kubectl(&["-n", &namespace.name, "exec", target, "--", "touch", "/tmp/open"]);
        // The gate may end the container before the exec has answered.
        matches!(super::process::run(exec, "").code, Some(0 | 137))
    });
}

pub fn document(object: &Value) -> String {
    format!("{object}\n---\n")
}

pub fn pod_spec(script: &str) -> Value {
    json!({"terminationGracePeriodSeconds": 1, "containers": [{"name": "app", "image": "busybox:1.36", "command": ["sh", "-c", script]}]})
}

/// A Deployment with a readiness probe, as `change` leaves it.
pub fn deployment_with(name: &str, script: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(script)},
    }});
    container(&mut object)["readinessProbe"] = json!({"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1});
    change(&mut object);
    document(&object)
}

pub fn deployment(name: &str, script: &str) -> String {
    deployment_with(name, script, |_| {})
}

/// A Deployment that starts no pod.
pub fn idle_deployment(name: &str, change: impl FnOnce(&mut Value)) -> String {
    deployment_with(name, SERVE, |object| {
        object["spec"]["replicas"] = 0.into();
        change(object);
    })
}

pub fn container(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

/// A Job that is not retried, as `change` leaves it.
pub fn job_with(name: &str, script: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut object = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": {"spec": pod_spec(script)}}});
    object["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    change(&mut object);
    document(&object)
}

pub fn job(name: &str, script: &str) -> String {
    job_with(name, script, |_| {})
}

pub fn config_map(name: &str, data: Value) -> String {
    document(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}))
}

pub fn secret(name: &str, string_data: Value) -> String {
    document(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data}))
}

/// Defines the kind `Note`, in a group named after the namespace.
pub fn definition(properties: Value) -> String {
    document(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "notes.$NS.example.com"},
        "spec": {"group": "$NS.example.com", "scope": "Namespaced", "names": {"kind": "Note", "plural": "notes"}, "versions": [
            {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}}},
        ]},
    }))
}

pub const DEFINITION: &str = "crd/notes.$NS.example.com";

pub fn note(name: &str, fields: &str) -> String {
    format!("apiVersion: $NS.example.com/v1\nkind: Note\nmetadata: {{name: {name}}}\n{fields}\n---\n")
}

/// A Deployment that fails at once. No node takes its pod, so it costs little CPU.
pub fn broken_deployment(name: &str) -> String {
    deployment_with(name, SERVE, |object| {
        object["metadata"]["annotations"] = json!({"landfall.dev/patience": "unschedulable=0s"});
        object["spec"]["template"]["spec"]["nodeSelector"] = json!({"example.com/nowhere": "true"});
    })
}

pub fn unpullable_deployment(name: &str) -> String {
    deployment_with(name, SERVE, |object| container(object)["image"] = "busybox:1.366".into())
}

pub fn empty_config_maps(names: &[&str]) -> String {
    names.iter().map(|name| config_map(name, json!({}))).collect()
}

/// A claim that is not waited for, since no test cluster need be able to bind it.
pub fn claim(name: &str) -> String {
    document(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "annotations": {"landfall.dev/wait": "false"}},
        "spec": {"storageClassName": "none", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}))
}

/// Sets an annotation on a document of this module's.
pub fn annotated(manifest: &str, key: &str, value: &str) -> String {
    let mut object: Value = serde_json::from_str(manifest.trim_end_matches("---\n")).unwrap();
    object["metadata"]["annotations"][key] = value.into();
    document(&object)
}

/// The owner reference of something that this stored object controls.
pub fn owned_by(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true})
}

pub fn cron_job(script: &str, change: impl FnOnce(&mut Value)) -> String {
    let job: Value = serde_json::from_str(job_with("x", script, change).trim_end_matches("---\n")).unwrap();
    document(&json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"},
        "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job["spec"]}}}))
}

pub fn reading(name: &str) -> impl FnOnce(&mut Value) {
    move |workload| container(workload)["envFrom"] = json!([{"configMapRef": {"name": name}}])
}

pub fn service(name: &str, selector: Value, target_port: Value) -> String {
    let spec = json!({"selector": selector, "ports": [{"port": 80, "targetPort": target_port}]});
    document(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}))
}
