//! A chart's `crds/`.

use serde_json::json;

use crate::harness::controllers::{Dask, lab};
use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

#[test]
#[ignore = "needs the lab"]
fn crds_are_installed_first_and_upgraded_only_by_their_installer_and_without_loss() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    let (helm, name) = (Helm::new(3, &namespace), namespace.name.as_str());
    let chart =
        Chart::new(&[&note("first", "a: x").replace("$NS", name), "{{ if .Values.bad }}{{ fail \"bad\" }}{{ end }}"]);
    let define = |fields: &[&str]| {
        let properties = fields.iter().map(|field| ((*field).to_owned(), json!({"type": "string"})));
        chart.write("crds/notes.yaml", &definition(properties.collect()).replace("$NS", name));
    };
    let crd = DEFINITION.replace("$NS", name);
    let fields = || {
        let schema = &namespace.get(&crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"].as_object().unwrap().keys().cloned().collect::<String>()
    };
    define(&["a"]);
    helm.diff(&chart, &[]).exits(1).says("approximate").says("first");
    helm.apply(&chart, &["--set", "bad=true"]).exits(2);
    assert!(!namespace.has(&crd));
    helm.apply(&chart, &[]).exits(0);
    define(&["a", "b"]);
    helm.apply(&chart, &[]).exits(0);
    define(&["a", "c"]);
    helm.apply(&chart, &[]).exits(0).says("the field v1.b would be lost");
    define(&["a", "b", "c"]);
    namespace.kubectl(&["annotate", &crd, "landfall.dev/installed-by-"]);
    helm.apply(&chart, &[]).exits(0).says("not known to have installed it");
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(fields(), "ab");
}

#[test]
#[ignore = "needs the lab"]
fn dasks_operator_installs_from_the_chart_in_its_wheel() {
    let namespace = Namespace::new();
    let helm = Helm::new(4, &namespace);
    let dask = Dask { folder: lab(&["tool", "dask"]) };
    let package = format!("{}/lib/python3.11/site-packages/dask_kubernetes", dask.folder);
    let chart = format!("{package}/operator/deployment/helm/dask-kubernetes-operator");
    let image = lab(&["image", "dask-operator"]);
    let (name, tag) = image.split_once(':').unwrap();
    let values = format!(
        "image.name={name},image.tag={tag},rbac.cluster=false,kopfArgs={{--standalone,--namespace={}}}",
        namespace.name
    );
    let (pod, mounts) = (dask.python(&[]), tempfile::NamedTempFile::new().unwrap());
    let volumes = json!({"volumes": pod["volumes"], "volumeMounts": pod["containers"][0]["volumeMounts"]});
    std::fs::write(&mounts, volumes.to_string()).unwrap();
    // Its liveness probe allows 30 s for a start, which a busy lab may not manage.
    let flags = ["--set", &values, "--values", mounts.path().to_str().unwrap(), "--patience=liveness-failed=never"];
    helm.start_landfall("apply", &chart, &flags).end().exits(0);
    assert!(namespace.has("crd/daskjobs.kubernetes.dask.org") && namespace.has("deployments"));
    eventually("the operator", || {
        namespace.landfall(&["logs", "shop"]).output().contains("Initial authentication has finished")
    });
    helm.start_landfall("diff", &chart, &flags[..4]).end().exits(0);
    helm.helm(&["uninstall", "shop"]).exits(0);
    assert!(!namespace.has("deployments"));
}
