//! `app`: routing, disks, scheduled commands, autoscaling, and config from elsewhere.

use serde_json::json;

use crate::apps::{WORKER, app, deploy_with};
use crate::harness::controllers::provision_volumes;
use crate::harness::manifests::secret;
use crate::harness::namespace::Namespace;
use crate::harness::process::{Ended, eventually};
use crate::harness::registry::Registry;

fn deploy(namespace: &Namespace, flags: &[&str]) -> Ended {
    deploy_with(
        namespace,
        &Registry::of_the_lab().web("v1"),
        &format!("web: {}", WORKER.replace("sleep 3600", "httpd -f -p $PORT")),
        flags,
    )
}

#[test]
#[ignore = "needs the lab"]
fn a_disk_outlives_its_setting_and_the_app_and_all_its_users_share_a_node() {
    let namespace = Namespace::new();
    provision_volumes(&namespace);
    deploy(&namespace, &["--disk", "web=/data:1GB", "--release-command", "echo run >>/data/log"]).exits(0);
    app(&namespace, "scale", &["web=2"]).exits(2).says("more than one replica");
    let (uid, read) =
        (namespace.uid("pvc/shop-web-disk"), || app(&namespace, "run", &["cat", "/data/log"]).exits(0).stdout);
    app(&namespace, "stop", &[]).exits(0);
    assert_eq!(read(), "run\n");
    app(&namespace, "deploy", &["--disk", "web=none", "--release-command", "none"])
        .exits(0)
        .says("kept persistentvolumeclaim/shop-web-disk");
    namespace.landfall(&["rollback", "shop"]).exits(0);
    assert_eq!(namespace.get("deploy/shop-web")["spec"]["strategy"], json!({"type": "Recreate"}));
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    deploy(&namespace, &["--disk", "web=/data:1GB"]).exits(0);
    assert_eq!((namespace.uid("pvc/shop-web-disk"), read().as_str()), (uid, "run\n"));
}

#[test]
#[ignore = "needs the lab"]
fn a_scheduled_command_has_the_apps_identity_and_config_and_ps_has_its_cause() {
    let namespace = Namespace::new();
    namespace.kubectl(&["create", "serviceaccount", "robot"]);
    namespace.put(&secret("shared", json!({"CODE": "7", "OWN": "theirs"})));
    let flags = ["--service-account", "robot", "--env-from", "shared", "-e", "OWN=ours", "-o", "json"];
    assert_eq!(
        deploy(&namespace, &flags).exits(0).verdict()["urls"],
        json!([format!("http://shop.{}.svc", namespace.name)])
    );
    let schedule = |flags: &[&str]| {
        app(&namespace, "schedule", &[&["tidy", "--command", "echo $OWN; exit $CODE"], flags].concat())
    };
    schedule(&["--cron", "61 * * * *"]).exits(2).says("spec.schedule");
    schedule(&["--cron", "@daily", "--time-zone", "Mars/Olympus"]).exits(2).says("Mars/Olympus");
    schedule(&["--cron", "0 0 29 2 *"]).exits(0);
    app(&namespace, "ps", &[]).exits(0).says("not run yet");
    namespace.kubectl(&["create", "job", "now", "--from=cronjob/shop-tidy"]);
    eventually("the result", || app(&namespace, "ps", &[]).exits(0).stdout.contains("job-failed: it gave up"));
    app(&namespace, "ps", &[]).says("exit code 7");
    assert_eq!(app(&namespace, "logs", &["tidy"]).exits(0).stdout, "ours\n");
    app(&namespace, "export", &[]).exits(0).says("kind: CronJob").says("serviceAccountName: robot");
    namespace.landfall(&["app", "list"]).exits(0).says("shop").says("web=1");
    namespace.landfall(&["rollback", "shop"]).exits(0).says("deleted cronjob/shop-tidy");
    app(&namespace, "info", &[]).exits(0).says("secret/shared").never_says("tidy").never_says("ours");
}

#[test]
#[ignore = "needs the lab"]
fn a_deploy_keeps_an_autoscalers_count_and_a_rollback_ends_the_autoscaling() {
    let namespace = Namespace::new();
    deploy(&namespace, &[]).exits(0);
    app(&namespace, "limits", &["--cpu", "web=0.1"]).exits(0);
    app(&namespace, "scale", &["web=1..3", "--cpu-target", "50"]).exits(0).never_says("will override");
    namespace.kubectl(&["scale", "deploy/shop-web", "--replicas=2"]);
    app(&namespace, "scale", &["web=1"]).exits(2).says("--fixed");
    deploy(&namespace, &["-e", "A=1"]).exits(0);
    app(&namespace, "scale", &[]).exits(0).says("2, autoscaled 1..3 at 50% CPU");
    namespace.landfall(&["rollback", "shop", "2"]).exits(0);
    assert!(!namespace.has("hpa") && namespace.get("deploy/shop-web")["spec"]["replicas"] == 2);
}

#[test]
#[ignore = "needs the lab"]
fn a_certificate_that_cannot_be_issued_fails_the_deploy_and_a_missing_secret_refuses_it() {
    let mut namespace = Namespace::new();
    // A stand-in for cert-manager, whose status this test writes.
    namespace.also_delete("crd/certificates.cert-manager.io");
    namespace.apply(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: certificates.cert-manager.io}, \
         spec: {group: cert-manager.io, scope: Namespaced, names: {kind: Certificate, plural: certificates}, versions: [{name: v1, \
         served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}",
        &[],
    ).exits(0);
    deploy(&namespace, &[]).exits(0);
    app(&namespace, "deploy", &["--host", "a.test", "--tls", "secret/none"]).exits(2).says("does not exist");
    let flags = "app deploy shop --host a.test --ingress-class edge --tls issuer/acme --patience resource-degraded=0s";
    let mut deploying =
        crate::harness::process::Running::start(namespace.command(&Vec::from_iter(flags.split(' '))), "");
    eventually("the objects", || namespace.has("certificate/shop") && namespace.has("ingress/shop"));
    let (ingress, certificate) =
        (namespace.get("ingress/shop")["spec"].take(), namespace.get("certificate/shop")["spec"].take());
    assert_eq!(
        (&ingress["tls"][0]["secretName"], &ingress["ingressClassName"]),
        (&certificate["secretName"], &json!("edge"))
    );
    let issuing = json!({"type": "Issuing", "status": "False", "reason": "Failed", "message": "no such domain", "observedGeneration": 1});
    namespace.patch_status("certificate/shop", json!({"conditions": [issuing]}));
    deploying.end().exits(1).says("no such domain").says("deleted certificate/shop").never_says("https://");
}
