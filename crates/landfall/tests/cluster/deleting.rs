//! `delete`.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::Running;
use crate::harness::proxy::{Answer, Proxy};

#[test]
fn a_release_is_deleted_only_with_consent_and_is_gone_with_its_pods() {
    let namespace = Namespace::new();
    namespace.release(&[deployment("web", SERVE), job("task", "true"), claim("data")].concat(), &[]).exits(0);
    namespace.landfall(&["delete", "shop"]).exits(2).says("--yes");
    namespace
        .landfall(&["delete", "shop", "--dry-run"])
        .exits(0)
        .says("- delete deployment/web")
        .says("= keep persistentvolumeclaim/data");
    assert!(namespace.has("deployment/web"));
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0).says("kept persistentvolumeclaim/data");
    assert_eq!(namespace.kubectl(&["get", "all,pvc,secrets,leases", "-o", "name"]), "persistentvolumeclaim/data\n");
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0).says("counts as deleted");
    namespace.landfall(&["delete", "pvc/data", "--yes"]).exits(0);
    assert!(!namespace.has("pvc/data"));
}

#[test]
fn a_finalizer_that_blocks_is_named_and_the_release_stays_until_it_lets_go() {
    let namespace = Namespace::new();
    namespace
        .release("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [example.com/hold]}}", &[])
        .exits(0);
    let mut delete = Running::start(namespace.command(&["delete", "shop", "--yes"]), "");
    delete.wait_for("finalizer example.com/hold").signal("INT").end().exits(130);
    assert_eq!(namespace.history(), ["1 succeeded"]);
    let mut delete = Running::start(namespace.command(&["delete", "shop", "--yes"]), "");
    delete.wait_for("finalizer example.com/hold");
    namespace.patch("configmap/a", json!({"metadata": {"finalizers": null}}));
    delete.end().exits(0);
    namespace.landfall(&["history", "shop"]).exits(2);
}

#[test]
fn a_file_is_deleted_behind_the_guard_and_what_is_gone_is_done() {
    let namespace = Namespace::new();
    namespace.put(&(empty_config_maps(&["a", "other"]) + &claim("data")));
    let file = [empty_config_maps(&["a", "never"]), claim("data"), note("of-a-gone-kind", "")].concat();
    namespace.start("delete", &file, &["--yes"]).end().exits(0).says("configmap/never is already gone");
    assert_eq!((namespace.config_maps(), namespace.has("pvc/data")), (vec!["other".to_owned()], true));
}

#[test]
fn an_empty_selector_is_refused_and_selects_nothing() {
    let namespace = Namespace::new();
    namespace.put(&idle_deployment("web", |_| {}));
    for selector in ["", " "] {
        namespace.landfall(&["delete", "-l", selector, "--yes"]).exits(2).says("the label selector is empty");
    }
    assert!(namespace.has("deployment/web"));
}

#[test]
fn a_refusal_after_the_first_deletion_is_a_failure() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    namespace.put(&empty_config_maps(&["b"]));
    let rules = r#"[{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, delete]}]"#;
    namespace.grant("no-locker", rules);
    let ended = namespace.landfall(&["delete", "configmap/b", "shop", "--yes", "--as", "no-locker"]);
    ended.exits(1).says("deleted configmap/b").says("the rest is not deleted");
    assert_eq!(namespace.config_maps(), ["a"]);
}

#[test]
fn a_kind_and_a_name_as_kubectl_takes_them_delete_no_release() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    for kind in ["job", "cm", "deployments"] {
        namespace.landfall(&["delete", kind, "shop", "--yes"]).exits(2).says(&format!("{kind}/NAME"));
    }
    assert_eq!(namespace.config_maps(), ["a"]);
}

#[test]
fn a_deletion_that_is_refused_after_its_dry_run_is_a_failure_that_names_what_is_deleted() {
    let mut namespace = Namespace::new();
    namespace.put(&empty_config_maps(&["a", "b"]));
    let proxy = Proxy::before(&mut namespace);
    let is_refused = |it: &str| it.starts_with("DELETE") && it.contains("/configmaps/b") && !it.contains("dryRun");
    proxy.answer(move |request| if is_refused(request) { Answer::Status(403) } else { Answer::Pass });
    let ended = namespace.landfall(&["delete", "configmap/a", "configmap/b", "--yes"]);
    ended.exits(1).says("deleted configmap/a").says("the rest is not deleted");
    assert_eq!(namespace.config_maps(), ["b"]);
}
