//! `diff --save` and `apply --plan`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process;

fn path_in(folder: &TempDir) -> String {
    folder.path().join("shop.plan").display().to_string()
}

#[test]
fn a_plan_is_applied_exactly_or_refused_with_what_has_changed() {
    let (namespace, folder) = (Namespace::new(), TempDir::new().unwrap());
    let (path, input) = (path_in(&folder), |n: &str| {
        config_map("a", json!({"n": n})) + &secret("s", json!({"k": n})) + &config_map("same", json!({"n": "1"}))
    });
    namespace.release(&(input("1") + &empty_config_maps(&["old"])), &[]).exits(0);
    let save = || namespace.diff(&input("2"), &["--release", "shop", "--force-conflicts", "--save", &path]).exits(1);
    let apply = || namespace.landfall(&["apply", "--plan", &path]);
    for (object, data, fault) in [
        ("secret/s", json!({"k": "aHVudGVyMg=="}), "secret/s has changed: data.k"),
        ("configmap/old", json!({"new": "1"}), "configmap/old has changed: data.new"),
        ("configmap/same", json!({"n": "3"}), "the plan was to leave it, and would now change it"),
    ] {
        save();
        namespace.patch(object, json!({"data": data}));
        apply().exits(2).says(fault).never_says("aHVudGVy");
    }
    save();
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    Namespace::not_yet_made().landfall(&["apply", "--plan", &path]).exits(2).says("made for the namespace");
    apply().exits(0).says("deleted configmap/old");
    assert_eq!(namespace.get("configmap/a")["data"]["n"], "2");
    apply().exits(2).says("moved on to revision 2");
    namespace.diff("kind: 1", &["--save", &path]).exits(2);
    apply().exits(2).says("cannot be read");
    std::fs::write(&path, "mine").unwrap();
    namespace.diff(&input("2"), &["--save", &path]).exits(2).says("is not a saved plan");
}

#[test]
#[ignore = "needs the lab"]
fn an_encrypted_plan_of_a_chart_is_not_rendered_again_and_helm_goes_on_from_it() {
    let (namespace, folder) = (Namespace::new(), TempDir::new().unwrap());
    let random = "{apiVersion: v1, kind: ConfigMap, metadata: {name: id}, data: {id: x{{ randAlpha 20 }} } }";
    let (path, helm, chart) = (path_in(&folder), Helm::new(4, &namespace), Chart::new(&[random]));
    let with = |passphrase: &str, args: &[&str]| {
        let mut command = namespace.command(args);
        command.env("LANDFALL_PLAN_PASSPHRASE", passphrase);
        process::run(command, "")
    };
    let shown = with("right", &["diff", "--release", "shop", "--chart", chart.path(), "--save", &path]).exits(1);
    assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("ConfigMap"));
    namespace.landfall(&["apply", "--plan", &path]).exits(2).says("it is encrypted");
    with("wrong", &["apply", "--plan", &path]).exits(2).says("passphrase is wrong");
    with("wrong", &["diff", "--release", "shop", "--chart", chart.path(), "--save", &path]).exits(2).says("it exists");
    with("", &["apply", "--plan", &path]).exits(2).says("is empty");
    with("right", &["apply", "--plan", &path]).exits(0);
    shown.says(namespace.get("configmap/id")["data"]["id"].as_str().unwrap());
    helm.upgrade(&chart, &[]).exits(0);
    assert_eq!(helm.history(), ["1 superseded", "2 deployed"]);
}
