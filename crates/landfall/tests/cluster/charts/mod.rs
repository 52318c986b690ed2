//! Charts, beside real Helm 3 and 4.

mod alternating;
mod crds;
mod hooks;
mod leniency;

use serde_json::json;

use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process;
use crate::harness::registry::Registry;

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: {{ .Values.a | quote }} } }";

fn hook(manifest: &str, events: &str) -> String {
    annotated(manifest, "helm.sh/hook", events)
}

#[test]
#[ignore = "needs the lab"]
fn a_release_of_helms_is_taken_up_unchanged_and_helm_goes_on_from_landfalls() {
    for major in [3, 4] {
        let namespace = Namespace::new();
        let helm = Helm::new(major, &namespace);
        let seed = hook(&empty_config_maps(&["seed"]), "pre-install");
        let chart = Chart::new(&[Chart::PASSWORD, SETTINGS, &idle_deployment("web", |_| {}), &seed]);
        chart.write("templates/NOTES.txt", "Welcome to {{ .Release.Name }}");
        helm.upgrade(&chart, &["--set", "a=1"]).exits(0);
        let kept = || {
            (
                namespace.get("secret/db")["data"].clone(),
                namespace.get("deploy/web")["spec"].clone(),
                namespace.uid("configmap/seed"),
            )
        };
        let before = kept();
        namespace.landfall(&["list"]).exits(0).says("shop");
        namespace.landfall(&["status", "shop"]).exits(0).says("deployment/web");
        helm.diff(&chart, &["--set", "a=1"]).exits(0);
        helm.apply(&chart, &["--set", "a=1"]).exits(0);
        helm.diff(&chart, &["--set", "a=2"]).exits(1).says("configmap/settings");
        helm.apply(&chart, &["--set", "a=2", "--set-string", "b=3"]).exits(0).says("Welcome to shop");
        assert_eq!((kept(), helm.history()), (before.clone(), vec!["1 superseded".into(), "2 deployed".into()]));
        helm.helm(&["get", "values", "shop", "-o", "json"]).exits(0).says(r#"{"a":2,"b":"3"}"#);
        helm.helm(&["status", "shop"]).exits(0).says("Welcome to shop");

        helm.helm(&["rollback", "shop", "1"]).exits(0);
        assert_eq!(namespace.get("configmap/settings")["data"]["a"], "1");
        namespace.landfall(&["rollback", "shop", "2"]).exits(0);
        helm.apply(&chart, &["--reuse-values", "--set", "b=4"]).exits(0);
        assert_eq!((kept(), &namespace.get("configmap/settings")["data"]["a"]), (before, &json!("2")));
        helm.helm(&["uninstall", "shop"]).exits(0);
        assert!(!namespace.has("deploy/web"));
        namespace.landfall(&["list"]).exits(0).never_says("shop");
        helm.apply(&chart, &["--set", "a=1"]).exits(0);
        namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
        assert_eq!(
            (namespace.names("secrets,deployments"), helm.helm(&["list", "-q"]).stdout.trim()),
            (String::new(), "")
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_chart_that_does_not_render_or_is_refused_changes_nothing_and_names_its_template() {
    let namespace = Namespace::new();
    let helm = Helm::new(4, &namespace);
    helm.apply(&Chart::new(&[SETTINGS, r#"{{ required "give a colour" .Values.colour }}"#]), &[])
        .exits(2)
        .says("give a colour");
    let misspelled = idle_deployment("web", |object| object["spec"]["replicass"] = 1.into());
    helm.apply(&Chart::new(&[Chart::PASSWORD, &misspelled]), &[])
        .exits(2)
        .says("shop/templates/1.yaml")
        .says("replicass");
    assert_eq!((namespace.names("secrets"), namespace.config_maps()), (String::new(), vec![]));

    let chart = Chart::new(&[SETTINGS]);
    let with_path = || {
        let mut command = namespace.command(&["apply", "--release", "shop", "--chart", chart.path()]);
        command.env("PATH", chart.path());
        process::run(command, "").exits(2).says("install Helm 3.17 or later")
    };
    with_path().says("needs helm");
    chart.write("helm", "#!/bin/sh\necho v3.9.4+gdbc6d8e");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(format!("{}/helm", chart.path()), executable).unwrap();
    with_path().says("too old");
}

#[test]
#[ignore = "needs the lab"]
fn a_chart_with_a_subchart_comes_from_a_registry_and_no_rollback_or_prune_deletes_its_claim() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let helm = Helm::new(4, &namespace);
    let chart = Chart::new(&[SETTINGS, &format!("{{{{ if .Values.disk }}}}\n{}{{{{ end }}}}", claim("data"))]);
    chart.write("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    chart.write("charts/db/templates/secret.yaml", Chart::PASSWORD);
    helm.helm(&["package", chart.path(), "-d", chart.path()]).exits(0);
    let repository = format!("oci://{}/{}", registry.0, namespace.name);
    helm.helm(&["push", "--plain-http", &format!("{}/shop-1.2.0.tgz", chart.path()), &repository]).exits(0);
    let apply = |values: &str| {
        helm.start_landfall("apply", &format!("{repository}/shop"), &["--version", "1.x", "--set", values])
            .end()
            .exits(0)
    };
    apply("a=1");
    apply("a=2,disk=true");
    namespace.landfall(&["rollback", "shop"]).exits(0).says("persistentvolumeclaim/data");
    apply("a=3");
    assert!(namespace.has("secret/db") && namespace.get("pvc/data")["metadata"]["deletionTimestamp"].is_null());
}
