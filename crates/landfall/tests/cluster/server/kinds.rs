//! Services, templates, and a namespace for each user.

use serde_json::json;

use crate::harness::manifests::{SERVE, container, deployment_with, secret};
use crate::harness::process::eventually;
use crate::harness::server::*;
use crate::harness::spark::{with_spark, with_the_operator_of};

const WEB: &str =
    "echo served under $LANDFALL_PATH >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p $PORT -h /tmp & wait";

fn service(script: &str, fields: serde_json::Value) -> serde_json::Value {
    with(with(job(script), json!({"kind": "service"})), fields)
}

#[test]
fn a_service_answers_at_its_address_until_its_time_is_up_and_one_that_crashes_fails() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let [web, brief, broken] = [
        service(WEB, json!({"port": 9000})),
        service(WEB, json!({"timeLimit": "3s"})),
        service("echo $((6*7)); exit 2", json!({})),
    ]
    .map(|request| ann.launch(&request));
    let url = ann.running(&web)["url"].as_str().unwrap().to_owned();
    assert_eq!(ann.visit(&url, &[]).is(200).text(), "served under /\n");
    ann.stop(&web);
    ann.ends_as(&web, "stopped");
    assert_eq!(ann.ends_as(&brief, "stopped")["causes"][0]["code"], "deadline-exceeded");
    let record = ann.ends_as(&broken, "failed");
    assert_eq!((&record["causes"][0]["code"], &record["exitCode"]), (&json!("crash-loop"), &json!(2)));
    assert!(ann.log(&broken).starts_with("42\n") && !record["history"].to_string().contains("\"running\""), "{record}");
    site.awaits_no_objects();
}

#[test]
fn a_service_gets_a_network_policy_and_a_disk_that_outlives_it_in_its_users_namespace() {
    let mut site = Site::with_sqlite(
        "namespacePrefix: $NS-\npatience: [volume-unavailable=never, unschedulable=never]\n\
        url: https://example.com\nservices: {url: 'https://*.n.example.com', disk: {size: 1GB, path: /data, storageClass: $NS}}",
    );
    site.namespace.also_delete("namespace/$NS-ann");
    site.namespace.also_delete("pv/$NS");
    let server = site.serve();
    let (ann, theirs) = (site.user(&server, &["ann"]), format!("{}-ann", site.namespace.name));
    let notebook =
        service(&format!("echo x >>/data/notes; wc -l </data/notes; {WEB}"), json!({"name": "lab", "port": 8888}));
    let first = ann.launch(&notebook);
    ann.once(&first, |record| record["causes"][0]["code"] == "volume-unavailable");
    site.namespace.put(
        "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi}, \
        accessModes: [ReadWriteOnce], hostPath: {path: /tmp/$NS, type: DirectoryOrCreate}, nodeAffinity: {required: {nodeSelectorTerms: \
        [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}}}",
    );
    let record = ann.running(&first);
    assert_eq!(
        [&record["url"], &record["namespace"]],
        [&json!(format!("https://{first}.n.example.com/")), &json!(theirs)]
    );
    let get = |kind: &str, path: &str| {
        site.namespace.kubectl(&["-n", &theirs, "get", kind, "-o", &format!("jsonpath={{{path}}}")])
    };
    assert_eq!(get("networkpolicies", "..spec.podSelector.matchLabels.*"), first);
    ann.stop(&first);
    ann.ends_as(&first, "stopped");
    assert_eq!(get("networkpolicies,deployments,pods", "..name"), "");
    let second = ann.launch(&notebook);
    ann.running(&second);
    eventually("the second start to find the first's note", || ann.log(&second) == "2\n");
}

#[test]
fn a_template_gets_checked_parameters_as_text_and_its_pod_is_followed() {
    let site = Site::with_sqlite(
        "templates:\n  say: {file: say.yaml.j2, parameters: {words: {}, code: {type: integer, default: 0}}}\n  lost: {file: lost.yaml.j2}",
    );
    site.write(
        "say.yaml.j2",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'words-{{ workload.id }}'}, data: {WORDS: {{ words }}}}\n---\n\
        {apiVersion: v1, kind: Pod, metadata: {name: 'say-{{ workload.id }}'}, spec: {restartPolicy: Never, containers: [{name: a, \
        image: 'busybox:1.36', envFrom: [{configMapRef: {name: 'words-{{ workload.id }}'}}], \
        command: [sh, -c, 'echo \"$WORDS\" {{ workload.user }}; exit {{ code }}']}]}}",
    );
    site.write("lost.yaml.j2", "{apiVersion: none.example.com/v1, kind: Thing, metadata: {name: {{ workload.name }}}}");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    assert_eq!(ann.get("/v1/templates").is(200).json()["items"][1]["parameters"]["code"]["type"], "integer");
    let words = "no\", hostPID: true} #{{ 6*7 }}";
    let [good, bad] = [0, 5].map(|code| {
        ann.launch(&json!({"kind": "template", "template": "say", "parameters": {"words": words, "code": code}}))
    });
    let lost = ann.ends_as(&ann.launch(&json!({"kind": "template", "template": "lost"})), "failed");
    assert!(lost["causes"][0]["message"].as_str().unwrap().contains("seems not to be installed"), "{lost}");
    assert_eq!([&ann.ends_as(&good, "succeeded")["exitCode"], &ann.ends_as(&bad, "failed")["exitCode"]], [0, 5]);
    assert_eq!(ann.log(&good), format!("{words} ann\n"));
    site.awaits_no_objects();
    eventually("the ConfigMaps to go", || site.namespace.config_maps().is_empty());
}

#[test]
fn a_spark_application_fails_with_its_drivers_exception_and_keeps_its_log() {
    let namespace = with_spark();
    let site =
        Site { namespace, ..Site::with_sqlite("templates: {etl: {file: etl.yaml.j2, parameters: {script: {}}}}") };
    let application = crate::harness::spark::application("{{ script }}", |_| {});
    site.write("etl.yaml.j2", &application.replace("\"etl\"", "\"{{ workload.name }}\""));
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let script = "printf 'Exception in thread \"main\" a.OuterException: x\\n\\tat a\\nCaused by: a.RootException: no input\\n\\tat b\\n'; exit 1";
    let id = ann.launch(&json!({"kind": "template", "template": "etl", "parameters": {"script": script}}));
    let record = with_the_operator_of(&format!("lf-etl-{id}"), &site.namespace, || ann.ends_as(&id, "failed"));
    assert!(record["causes"][0]["message"].as_str().unwrap().starts_with("a.RootException: no input"), "{record}");
    assert_eq!(
        (&record["pod"], &record["exitCode"], ann.log(&id).lines().count()),
        (&json!("etl-driver"), &json!(1), 4)
    );
    eventually("the application to be deleted", || !site.namespace.names("sparkapplications,pods").contains("etl"));
}

#[test]
fn a_templates_object_that_the_guard_keeps_is_stopped_and_the_administrators_secret_is_masked() {
    let site = Site::with_sqlite("templates: {db: {file: db.yaml.j2}}");
    site.namespace.put(&secret("shared", json!({"TOKEN": "hunter22"})));
    let workload = deployment_with("{{ workload.name }}", &format!("echo using $TOKEN; {SERVE}"), |object| {
        object["metadata"]["annotations"] = json!({"landfall.dev/keep": "true"});
        container(object)["envFrom"] = json!([{"secretRef": {"name": "shared"}}]);
    });
    site.write("db.yaml.j2", &workload);
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&json!({"kind": "template", "template": "db"}));
    ann.running(&id);
    ann.stop(&id);
    let record = ann.ends_as(&id, "stopped");
    assert!(record["causes"][0]["message"].as_str().unwrap().ends_with("kept; its pods are stopped"), "{record}");
    assert_eq!(site.namespace.get(&format!("deployment/lf-db-{id}"))["spec"]["replicas"], 0);
    assert_eq!(ann.log(&id), "using ***\n");
}
