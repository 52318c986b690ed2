//! What `history` says of each revision, and rollbacks that change nothing.

use std::process::Command;

use serde_json::json;

use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process;

fn version(tag: &str, password: &str) -> String {
    idle_deployment("web", |it| container(it)["image"] = format!("web:{tag}").into())
        + &secret("db", json!({"password": password}))
}

#[test]
fn history_has_the_images_the_commit_the_manifests_and_their_difference() {
    let (namespace, checkout) = (Namespace::new(), tempfile::TempDir::new().unwrap());
    let file = checkout.path().join("shop.yaml");
    std::fs::write(&file, version("v1", "hunter-one")).unwrap();
    let mut git = Command::new("sh");
    git.args([
        "-c",
        "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm 'Open the shop'",
    ]);
    git.current_dir(checkout.path());
    process::run(git, "").exits(0);
    namespace.landfall(&["apply", "--release", "shop", "-f", file.to_str().unwrap()]).exits(0);
    namespace.release(&version("v2", "hunter-two"), &["-m", "Faster"]).exits(0);
    namespace.landfall(&["rollback", "shop"]).exits(0);
    let lines = namespace.landfall(&["history", "shop", "-o", "json"]).exits(0).lines();
    assert_eq!(
        json!(Vec::from_iter(lines.iter().map(|it| &it["images"]))),
        json!([["web:v1"], ["web:v2"], ["web:v1"]])
    );
    assert!(
        lines[0]["message"].as_str().unwrap().ends_with(" Open the shop") && lines[0]["message"] == lines[2]["message"]
    );
    namespace.landfall(&["history", "shop"]).says("image: web:v2").says("message: Faster");

    namespace.landfall(&["history", "shop", "2"]).exits(0).says("image: web:v2").says("***").never_says("aHVudGVy");
    namespace
        .diff(&namespace.landfall(&["history", "shop", "1", "--show-secrets"]).exits(0).stdout, &["--release", "shop"])
        .exits(0);
    namespace.landfall(&["history", "shop", "9"]).exits(2).says("has no revision 9");
    let compare = |range| namespace.landfall(&["diff", "--release", "shop", "--revisions", range]);
    compare("1..2").exits(1).says("web:v2").says("(changed)").never_says("aHVudGVy");
    compare("1..3").exits(0);
    namespace.landfall(&["rollback", "shop", "1"]).exits(0).says("! the cluster matches revision 1 already");
    assert_eq!(namespace.history().len(), 3);
}

#[test]
fn a_failed_migration_has_one_code_and_leaves_the_earlier_revision_current() {
    let namespace = Namespace::new();
    let migration = |script| annotated(&job("migrate", script), "landfall.dev/stage", "-1");
    let good = migration("true") + &version("v1", "hunter-one");
    namespace.release(&good, &[]).exits(0);
    let failed =
        namespace.release(&(migration("echo oops; exit 3") + &version("v2", "hunter-one")), &["-o", "json"]).exits(1);
    assert_eq!(failed.verdict()["objects"].as_array().unwrap().last().unwrap()["state"], "not-applied");
    failed.says("job-failed").never_says("crash-loop").never_says("pod-failed").never_says("\"hint\"");
    assert_eq!(namespace.history(), ["1 succeeded", "2 failed"]);
    namespace.landfall(&["history", "shop"]).says("rolled back to 1, which needed no change");
    namespace.landfall(&["wait", "shop"]).exits(0);
    assert_eq!(namespace.landfall(&["list", "-o", "json"]).lines()[0]["revision"], 1);
    namespace.release(&version("v2", "hunter-one"), &[]).exits(0).says("revision 3").says("deleted job/migrate");
}

#[test]
#[ignore = "needs the lab"]
fn a_charts_revision_has_its_values_with_passwords_masked() {
    let namespace = Namespace::new();
    let (helm, chart) = (Helm::new(4, &namespace), Chart::new(&[&idle_deployment("web", |_| {})]));
    helm.upgrade(&chart, &["--set", "auth.admin=hunter2,pin=987654,size=3"]).exits(0);
    namespace.landfall(&["history", "shop"]).exits(0).says("image: busybox");
    namespace
        .landfall(&["history", "shop", "1"])
        .exits(0)
        .says("# size: 3")
        .says("kind: Deployment")
        .never_says("hunter2")
        .never_says("987654");
    namespace.landfall(&["history", "shop", "1", "--show-secrets"]).exits(0).says("hunter2");
}

#[test]
fn a_rollback_to_what_a_manual_edit_has_restored_is_remembered() {
    let (namespace, version) = (Namespace::new(), |n: &str| config_map("a", json!({"n": n})));
    ["1", "2"].into_iter().for_each(|n| drop(namespace.release(&version(n), &[]).exits(0)));
    namespace.patch("configmap/a", json!({"data": {"n": "1"}}));
    namespace.landfall(&["rollback", "shop", "1"]).exits(0);
    namespace.release(&(version("3") + &broken_deployment("web")), &[]).exits(1);
    assert_eq!(namespace.get("configmap/a")["data"]["n"], "1");
}
