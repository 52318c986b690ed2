//! What public charts do, and Helm 3 puts up with.

use serde_json::json;

use super::{SETTINGS, hook};
use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;

#[test]
#[ignore = "needs the lab"]
fn null_values_tags_unknown_fields_and_patched_fields_are_taken_as_by_helm_3() {
    let namespace = Namespace::new();
    let helm = Helm::new(3, &namespace);
    let web = idle_deployment("web", |object| {
        container(object)["securityContext"] = json!({"enabled": true});
        reading("odd")(object);
    });
    let chart = Chart::new(&[
        SETTINGS,
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: odd}\ndata:\n  empty:\n  tagged: !Ref b\n",
        &web,
    ]);
    helm.upgrade(&chart, &["--set", "a=1"]).exits(0);
    let kept = || (namespace.get("configmap/odd")["data"].clone(), namespace.get("deploy/web")["spec"].clone());
    let before = kept();
    namespace.kubectl(&["patch", "configmap/settings", "--field-manager=certgen", "-p", r#"{"data": {"a": "x"}}"#]);
    helm.apply(&chart, &["--set", "a=2"]).exits(0).says("securityContext.enabled");
    assert_eq!((kept(), &namespace.get("configmap/settings")["data"]["a"]), (before.clone(), &json!("2")));

    helm.helm(&["uninstall", "shop", "--keep-history"]).exits(0);
    namespace.landfall(&["rollback", "shop", "1"]).exits(0);
    assert_eq!(kept().0, before.0);
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_install_keeps_its_values_and_its_key_and_a_hook_that_is_marked_to_be_kept_runs_again() {
    let namespace = Namespace::new();
    let helm = Helm::new(3, &namespace);
    let key = hook(&secret("key", json!({"k": "{{ randAlphaNum 9 }}"})), "pre-install");
    let ending =
        annotated(&hook(&job("ending", "exit {{ .Values.code }}"), "post-install"), "helm.sh/resource-policy", "keep");
    let chart = Chart::new(&[SETTINGS, &key, &ending]);
    helm.upgrade(&chart, &["--set", "a=prod,code=1"]).exits(1);
    let kept = || ["secret/key", "configmap/settings"].map(|object| namespace.get(object)["data"].clone());
    let before = kept();
    helm.apply(&chart, &["--reuse-values", "--set", "code=0"]).exits(0);
    assert_eq!((kept(), &namespace.get("job/ending")["status"]["succeeded"]), (before, &json!(1)));
}

#[test]
#[ignore = "needs the lab"]
fn helm_4_does_not_undo_a_restart_and_a_crd_that_moves_to_crds_stays() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    let (helm, crd) = (Helm::new(4, &namespace), definition(json!({})).replace("$NS", &namespace.name));
    let chart = Chart::new(&[SETTINGS, &idle_deployment("web", reading("settings")), &crd]);
    helm.apply(&chart, &["--set", "a=1"]).exits(0);
    chart.write("templates/2.yaml", "");
    chart.write("crds/notes.yaml", &format!("---\n# Source: shop/templates/2.yaml\n{crd}"));
    helm.apply(&chart, &["--set", "a=2", "--delete-data"]).exits(0).says("restarted");
    let template = namespace.get("deploy/web")["spec"]["template"].clone();
    assert!(namespace.has(&DEFINITION.replace("$NS", &namespace.name)));
    helm.upgrade(&chart, &["--set", "a=2"]).exits(0);
    assert_eq!(namespace.get("deploy/web")["spec"]["template"], template);
    helm.apply(&chart, &["--set", "a=3"]).exits(0).says("restarted");
}
