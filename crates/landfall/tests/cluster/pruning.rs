//! A prune keeps what is still in use.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

#[test]
fn what_a_cron_jobs_running_job_uses_stays_until_a_later_apply() {
    let namespace = Namespace::new();
    let rights = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: pull}]}\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: pull}}\n---\n\
        {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: robot}}\n---\n\
        {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robot}, \
         roleRef: {kind: Role, name: robot}, subjects: [{kind: ServiceAccount, name: robot}]}";
    let old = cron_job(GATE, |job| {
        reading("old")(job);
        job["spec"]["template"]["spec"]["serviceAccountName"] = "robot".into();
    });
    namespace.release(&[&empty_config_maps(&["old", "unused"]), &old, rights].concat(), &[]).exits(0);
    namespace.kubectl(&["create", "job", "tonight", "--from=cronjob/report"]);
    let new = empty_config_maps(&["new"]) + &cron_job(GATE, reading("new"));
    namespace.release(&new, &[]).exits(0).says("kept configmap/old: job/tonight still uses it");
    assert_eq!(namespace.config_maps(), ["new", "old"]);
    let rights = ["serviceaccount/robot", "secret/pull", "role/robot", "rolebinding/robot"];
    assert!(rights.iter().all(|object| namespace.has(object)));
    namespace.diff(&new, &["--release", "shop"]).exits(0);

    open_gate(&namespace, "job/tonight");
    namespace.landfall(&["wait", "job/tonight"]).exits(0);
    namespace.release(&new, &[]).exits(0);
    assert_eq!(namespace.config_maps(), ["new"]);
    assert!(!rights.iter().any(|object| namespace.has(object)));
}

#[test]
fn generated_config_goes_with_its_last_pod_in_an_apply_and_in_a_rollback() {
    let namespace = Namespace::new();
    let input = |name: &str, script| empty_config_maps(&[name]) + &deployment_with("web", script, reading(name));
    namespace.release(&input("a", SERVE), &[]).exits(0);
    namespace.diff(&input("b", SERVE), &["--release", "shop"]).exits(1).says("prune configmap/a");
    namespace.release(&input("b", SERVE), &[]).exits(0).says("deleted configmap/a");
    namespace.release(&input("c", "exit 1"), &["--patience", "crash-loop=0s"]).exits(1).says("rolled back");
    assert_eq!(namespace.config_maps(), ["b"]);
    namespace.release(&input("d", "sleep 600"), &["--no-wait"]).exits(0).says("kept configmap/b");
    assert_eq!(namespace.config_maps(), ["b", "d"]);
}

#[test]
fn a_cron_job_is_running_only_once_a_container_of_its_job_has_started() {
    for (image, is_kept) in [("busybox:1.366", false), ("busybox:1.36", true)] {
        let namespace = Namespace::new();
        let report = cron_job("sleep 600", |job| container(job)["image"] = image.into());
        namespace.release(&(empty_config_maps(&["a"]) + &report), &[]).exits(0);
        namespace.kubectl(&["create", "job", "tonight", "--from=cronjob/report"]);
        let job =
            json!({"kind": "Job", "name": "tonight", "namespace": namespace.name, "uid": namespace.uid("job/tonight")});
        namespace.patch_status("cronjob/report", json!({"active": [job]}));
        let state = if is_kept { "running" } else { "waiting" };
        eventually("its pod", || {
            namespace.get("pods")["items"][0]["status"]["containerStatuses"][0]["state"][state].is_object()
        });
        namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
        assert_eq!(namespace.has("cronjob/report"), is_kept);
    }
}

#[test]
fn a_renamed_service_gets_its_node_port_only_by_replacing_the_old_one() {
    let namespace = Namespace::new();
    let service = |name: &str, port: &Value| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]});
        empty_config_maps(&["a"])
            + &document(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}))
    };
    namespace.release(&service("old", &json!(0)), &[]).exits(0);
    let port = namespace.get("service/old")["spec"]["ports"][0]["nodePort"].clone();
    namespace.release(&service("old", &port), &[]).exits(0);
    namespace.release(&service("new", &port), &[]).exits(2).says("service/old holds the node port").says("--replace");
    let services = || namespace.kubectl(&["get", "services", "-o", "jsonpath={.items[*].metadata.name} {..nodePort}"]);
    namespace
        .release(&(service("new", &port) + &broken_deployment("web")), &["--replace"])
        .exits(1)
        .says("rolled back");
    assert!(services().starts_with(&format!("old {port}")), "{}", services());
    namespace.release(&service("new", &port), &["--replace"]).exits(0);
    assert!(services().starts_with(&format!("new {port}")), "{}", services());
}
