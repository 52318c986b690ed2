//! Revisions, pruning and adoption.

use std::process::Command;

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::{Namespace, kubeconfig};
use crate::harness::process;
use crate::harness::proxy::{Proxy, is_write};

#[test]
fn an_apply_that_changes_nothing_writes_nothing_and_still_judges() {
    let mut namespace = Namespace::new();
    let web =
        deployment_with("web", SERVE, |object| container(object)["envFrom"] = json!([{"secretRef": {"name": "s"}}]));
    let input = empty_config_maps(&["a"]) + &web;
    namespace.put(&secret("s", json!({})));
    namespace.release(&input, &[]).exits(0);
    namespace.delete("secret/s");
    namespace.kubectl(&["delete", "pods", "--all"]);
    let proxy = Proxy::before(&mut namespace);
    namespace.release(&input, &["--patience", "missing-config=0s"]).exits(1).says("not found");
    assert_eq!(
        proxy.take_requests().into_iter().find(|request| !request.starts_with("GET ") || is_write(request)),
        None
    );
    assert_eq!(namespace.history(), ["1 succeeded"]);
}

#[test]
fn history_has_who_when_what_and_why() {
    let namespace = Namespace::new();
    namespace.grant("dev", "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    namespace.release(&empty_config_maps(&["a"]), &["--as", "dev"]).exits(0);
    namespace.release(&(empty_config_maps(&["a"]) + &job("task", "echo $((6*7)); exit 1")), &["--as", "dev"]).exits(1);
    assert_eq!(namespace.history(), ["1 succeeded", "2 failed", "3 succeeded"]);
    let failed = &namespace.landfall(&["history", "shop", "-o", "json", "--as", "dev"]).lines()[1];
    assert_eq!(
        json!([failed["user"], failed["summary"], failed["causes"][0]["log"]]),
        json!(["dev", "create job/task", ["42"]])
    );
    assert!(failed["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    namespace.landfall(&["list"]).exits(0).says("shop").says("roll back to 1");
    // Other tests' records may be damaged on purpose, so only this one is looked for.
    assert!(Namespace::not_yet_made().landfall(&["list", "-A"]).stdout.contains(&namespace.name));
    namespace.landfall(&["status", "shop"]).exits(0).says("revision 3").says("configmap/a");
    namespace.landfall(&["history", "absent"]).exits(2).says("no release \"absent\"");
}

#[test]
fn the_last_ten_revisions_and_the_last_ten_that_landed_are_kept() {
    let mut namespace = Namespace::new();
    let revision = |number: u32| config_map("a", json!({"n": number.to_string()}));
    (1..=2).for_each(|number| drop(namespace.release(&revision(number), &[]).exits(0)));
    let clashing = definition(json!({})).replace("notes", "memos");
    namespace.also_delete(DEFINITION);
    namespace.also_delete("crd/memos.$NS.example.com");
    namespace.apply(&definition(json!({})), &[]).exits(0);
    // A definition whose kind is taken is the quickest thing to fail.
    (3..=13).for_each(|number| {
        drop(
            namespace
                .release(
                    &[revision(number), annotated(&clashing, "n", &number.to_string())].concat(),
                    &["--no-rollback"],
                )
                .exits(1),
        )
    });
    let expected: Vec<String> = ["1 succeeded", "2 succeeded"]
        .map(String::from)
        .into_iter()
        .chain((4..=13).map(|number| format!("{number} failed")))
        .collect();
    assert_eq!(namespace.history(), expected);
}

#[test]
fn what_leaves_the_input_is_pruned_after_success_and_not_before() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a", "b"]), &[]).exits(0);
    namespace.release(&(empty_config_maps(&["a"]) + &broken_deployment("web")), &["--no-rollback"]).exits(1);
    assert_eq!(namespace.config_maps(), ["a", "b"]);
    namespace
        .release(&empty_config_maps(&["a"]), &[])
        .exits(0)
        .says("deleted configmap/b")
        .says("deleted deployment/web");
    assert!(!namespace.has("configmap/b") && !namespace.has("deployment/web"));
}

#[test]
fn a_copy_with_the_same_marks_is_spared() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a", "b"]), &[]).exits(0);
    let marks = namespace.get("configmap/b")["metadata"].clone();
    namespace.delete("configmap/b");
    for name in ["b", "copy"] {
        let metadata = json!({"name": name, "labels": marks["labels"], "annotations": marks["annotations"]});
        namespace.put(&document(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})));
    }
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0).says("configmap/b is not deleted");
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(namespace.config_maps(), ["b", "copy"]);
}

#[test]
fn an_input_that_shares_nothing_with_the_release_is_refused() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    namespace.release(&empty_config_maps(&["b"]), &[]).exits(2).says("--prune-all");
    assert_eq!(namespace.config_maps(), ["a"]);
    namespace.release(&empty_config_maps(&["b"]), &["--prune-all"]).exits(0);
    assert_eq!(namespace.config_maps(), ["b"]);
}

#[test]
fn an_object_of_another_release_is_refused_and_once_adopted_is_no_longer_its() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a", "b"]), &[]).exits(0);
    for flags in [&[][..], &["--release", "other"]] {
        namespace
            .apply(&empty_config_maps(&["b"]), flags)
            .exits(2)
            .says("belongs to the release \"shop\"")
            .says("--adopt");
    }
    namespace.apply(&empty_config_maps(&["b"]), &["--release", "other", "--adopt"]).exits(0);
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    assert_eq!(namespace.config_maps(), ["a", "b"]);
}

#[test]
#[ignore = "needs the lab"]
fn an_object_of_helms_is_refused_unless_it_is_adopted() {
    let (namespace, chart) = (Namespace::new(), tempfile::tempdir().unwrap());
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: legacy, version: 1.0.0}").unwrap();
    std::fs::write(
        chart.path().join("templates/a.yaml"),
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: old, b: old}",
    )
    .unwrap();
    let mut helm = Command::new("helm");
    helm.args(["-n", &namespace.name, "install", "legacy"]).arg(chart.path()).env("KUBECONFIG", kubeconfig());
    process::run(helm, "").exits(0);
    let input = config_map("a", json!({"a": "new"}));
    namespace.release(&input, &[]).exits(2).says("the Helm release \"legacy\"");
    namespace.release(&(input.clone() + &broken_deployment("web")), &["--adopt"]).exits(1);
    namespace.apply(&input, &["--release", "other"]).exits(2).says("the Helm release \"legacy\"");
    namespace.release(&input, &["--adopt", "--prune-all"]).exits(0).says("-l owner=helm,name=legacy");
    assert_eq!(namespace.get("configmap/a")["data"], json!({"a": "new"}));
    namespace.diff(&input, &["--release", "shop"]).exits(0);
}

#[test]
fn a_release_may_make_the_namespace_that_holds_it() {
    let namespace = Namespace::not_yet_made();
    let input = empty_config_maps(&["a"]) + "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}";
    namespace.release(&input, &[]).exits(0);
    namespace.release(&empty_config_maps(&["a"]), &["--delete-data"]).exits(0).says("the release still needs it");
    namespace.landfall(&["delete", "shop", "--yes", "--delete-data"]).exits(0);
    assert!(!namespace.has(&format!("namespace/{}", namespace.name)));
}
