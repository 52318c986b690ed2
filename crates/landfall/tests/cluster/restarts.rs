//! Success after a change of config means that the pods have it.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;
use crate::harness::proxy::{Answer, Proxy, is_write};

fn reading(workload: &mut Value) {
    container(workload)["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
}

fn immutable(value: &str) -> String {
    document(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "immutable": true, "data": {"V": value}}),
    )
}

/// Its old and new pods share a node, and so that node's cache.
fn on_one_node(namespace: &Namespace) -> String {
    let node = namespace.get("nodes")["items"][1]["metadata"]["name"].clone();
    deployment_with("web", SERVE, |object| {
        reading(object);
        object["spec"]["template"]["spec"]["nodeName"] = node;
    })
}

fn value(namespace: &Namespace) -> String {
    namespace.kubectl(&["exec", "deploy/web", "--", "sh", "-c", "printf %s $V"])
}

/// Kills an apply once it has written the config, and before it writes or deletes a Deployment.
fn kill_after_the_config(namespace: &Namespace, proxy: &Proxy, input: &str, flags: &[&str]) {
    let before = namespace.get("configmap/settings")["data"].clone();
    let mut has_written_config = false;
    proxy.answer(move |request| {
        has_written_config |= is_write(request) && request.contains("/configmaps/");
        if has_written_config && is_write(request) && request.contains("/deployments/") {
            Answer::Silence
        } else {
            Answer::Pass
        }
    });
    let apply = namespace.start("apply", input, flags);
    eventually("the new config", || {
        namespace.has("configmap/settings") && namespace.get("configmap/settings")["data"] != before
    });
    drop(apply);
    proxy.answer(|_| Answer::Pass);
}

#[test]
fn without_a_release_an_owed_restart_outlives_a_kill_and_a_failed_apply() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let web = idle_deployment("web", reading);
    namespace.apply(&(config_map("settings", json!({"V": "old"})) + &web), &[]).exits(0);
    kill_after_the_config(&namespace, &proxy, &(config_map("settings", json!({"V": "new"})) + &web), &[]);
    namespace.diff(&web, &[]).exits(1).says("restart deployment/web").says("an earlier apply");
    namespace.apply(&(web.clone() + &broken_deployment("other")), &[]).exits(1).says("rolled back");
    namespace.apply(&web, &[]).exits(0).says("restarted");
    namespace.diff(&web, &[]).exits(0);
}

#[test]
fn pods_get_the_new_data_of_an_immutable_config_map_and_the_old_after_a_failure() {
    let mut namespace = Namespace::new();
    let (proxy, web) = (Proxy::before(&mut namespace), on_one_node(&namespace));
    namespace.apply(&(immutable("old") + &web), &[]).exits(0);
    kill_after_the_config(&namespace, &proxy, &(immutable("new") + &web), &["--replace"]);
    namespace.apply(&(immutable("new") + &web), &[]).exits(0).says("replaced");
    assert_eq!(value(&namespace), "new");

    let later = annotated(&broken_deployment("later"), "landfall.dev/stage", "1");
    namespace.apply(&[immutable("bad"), web, later].concat(), &["--replace"]).exits(1).says("rolled back");
    assert_eq!(value(&namespace), "new");
}

#[test]
fn immutable_config_is_not_changed_under_pods_that_would_keep_it_in_a_nodes_cache() {
    let namespace = Namespace::new();
    let web = on_one_node(&namespace);
    namespace.release(&(immutable("old") + &web), &[]).exits(0);
    namespace.delete("configmap/settings");
    namespace.release(&(immutable("new") + &web), &[]).exits(2).says("a new name").says("--replace");
    namespace.release(&(immutable("old") + &web), &[]).exits(0);

    namespace.put(&deployment_with("stranger", SERVE, reading));
    namespace.landfall(&["wait", "deployment/stranger"]).exits(0);
    namespace.release(&(immutable("new") + &web), &["--replace"]).exits(2).says("does not restart pod/stranger-");
}

#[test]
fn a_rollback_restarts_a_pod_that_started_with_the_failed_revisions_config() {
    let namespace = Namespace::new();
    let early = |manifest: String| annotated(&manifest, "landfall.dev/stage", "-1");
    let input = |value| early(config_map("settings", json!({"V": value}))) + &deployment_with("web", SERVE, reading);
    namespace.release(&input("old"), &[]).exits(0);
    let failing = input("new") + &early(job("migrate", &format!("{GATE}; exit 1")));
    let mut apply = namespace.start("apply", &failing, &["--release", "shop"]);
    apply.wait_for("job/migrate created, progressing 0/1 (running)");
    namespace.kubectl(&["delete", "pods", "-l", "app=web"]);
    namespace.landfall(&["wait", "deploy/web"]).exits(0);
    assert_eq!(value(&namespace), "new");
    open_gate(&namespace, "job/migrate");
    apply.end().exits(1).says("rolled back");
    assert_eq!(value(&namespace), "old");
}
