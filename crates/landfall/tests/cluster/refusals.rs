//! Bad input exits 2, says where and what, and changes nothing.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{Ended, eventually};

/// Applies a good ConfigMap on lines 1 and 2, and then `bad`.
#[track_caller]
fn refused(namespace: &Namespace, bad: &str, flags: &[&str]) -> Ended {
    let ended = namespace.apply(&(config_map("good", json!({})) + bad), flags).exits(2);
    assert!(!namespace.has("configmap/good"));
    ended
}

#[test]
fn all_faults_are_reported_together_with_line_and_field() {
    let bad = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  prots: []\n  selectr: {}\n---\n\
               a: [\n---\n\
               apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: b}\n---\n\
               apiVersion: v1\nkind: Service\nmetadata: {name: c}\nspec:\n  ports:\n  - port: 99999\n";
    let verdict = refused(&Namespace::new(), bad, &["-o", "json"]).says("did you mean Deployment?").verdict();
    let places: Vec<_> =
        verdict["faults"].as_array().unwrap().iter().map(|fault| json!([fault["line"], fault["field"]])).collect();
    let expected = json!([
        [7, "spec.prots"],
        [8, "spec.selectr"],
        [10, null],
        [13, "kind"],
        [21, "spec.ports[0].port"],
        [21, "spec.ports[0].targetPort"]
    ]);
    assert_eq!(json!(places), expected);
    assert_eq!((&verdict["faults"][0]["file"], &verdict["causes"][0]["code"]), (&json!("stdin"), &json!("rejected")));
}

#[test]
fn a_kind_that_is_not_served_gets_the_advice_that_fits() {
    let namespace = Namespace::new();
    for (api_version, kind, advice) in [
        ("extensions/v1beta1", "Ingress", "use networking.k8s.io/v1"),
        ("batch/v1beta1", "CronJob", "use batch/v1"),
        ("v1", "Deployment", "use apps/v1"),
        ("v1", "configmap", "did you mean ConfigMap?"),
        ("policy/v1beta1", "PodSecurityPolicy", "Pod Security Admission"),
        ("absent.example.com/v1", "Service", "operator seems not to be installed"),
    ] {
        refused(&namespace, &format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}}}"), &[])
            .says(advice);
    }
}

#[test]
fn two_different_objects_of_one_name_are_refused_and_two_equal_ones_are_not() {
    let namespace = Namespace::new();
    let explicit = "{apiVersion: v1, kind: ConfigMap, metadata: {name: good, namespace: $NS}, data: {a: b}}";
    refused(&namespace, explicit, &[]).says("stdin:3").says("a different object at stdin:1");
    namespace.apply(&config_map("good", json!({})).repeat(2), &[]).exits(0).says("1 object landed");
}

#[test]
fn a_namespace_must_agree_with_the_flag() {
    let elsewhere = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}";
    refused(&Namespace::new(), elsewhere, &[]).says("\"default\" contradicts -n");
}

#[test]
fn a_missing_namespace_is_one_fault_until_it_is_asked_for() {
    let namespace = Namespace::not_yet_made();
    let input = config_map("a", json!({})) + &config_map("b", json!({}));
    let ended = namespace.apply(&input, &[]).exits(2).says("--create-namespace");
    assert_eq!(ended.output().matches("does not exist").count(), 1);
    namespace.apply(&input, &["--create-namespace"]).exits(0);
    assert!(namespace.has("configmap/b"));
}

#[test]
fn objects_of_a_new_namespace_are_checked_before_it_is_made() {
    let namespace = Namespace::not_yet_made();
    let unknown = idle_deployment("a", |object| object["spec"]["replica"] = 1.into());
    let invalid = idle_deployment("b", |object| container(object)["name"] = "Bad_Name".into());
    namespace
        .apply(&(unknown + &invalid), &["--create-namespace"])
        .exits(2)
        .says("spec.replica: unknown field")
        .says("Bad_Name");
    assert!(!namespace.has(&format!("namespace/{}", namespace.name)));
}

#[test]
fn resources_of_a_new_definition_are_checked_against_its_schema() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    let input = definition(json!({"size": {"type": "integer"}})) + &note("a", "sise: 1") + &note("b", "size: big");
    refused(&namespace, &input, &[])
        .says("sise: unknown field")
        .says("did you mean size?")
        .says("must be of type integer");
    assert!(!namespace.has(&DEFINITION.replace("$NS", &namespace.name)));
}

#[test]
fn a_secrets_values_are_in_no_error() {
    let namespace = Namespace::new();
    for fields in [
        "stringData: {pin: 73519046}",
        "data: {pin: 'hunter2 73519046!'}",
        "stringData: [73519046]",
        "immutable: '73519046'",
        "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: '73519046'}",
        "stringData: {pin: '73519046}",
        "stringData: {pin: *73519046}",
        "strngData: {pin: '73519046'}",
    ] {
        let input = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n{fields}\n");
        refused(&namespace, &input, &["-o", "json"]).never_says("73519046").never_says("NzM1MTkwNDY");
    }
}

#[test]
fn a_policy_that_echoes_a_secret_is_masked() {
    let mut namespace = Namespace::new();
    namespace.also_delete("validatingadmissionpolicy/$NS");
    namespace.also_delete("validatingadmissionpolicybinding/$NS");
    namespace.put(
        "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\nmetadata: {name: $NS}\nspec:\n  \
           matchConstraints:\n    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}\n    \
             resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]\n  \
           validations: [{expression: 'false', messageExpression: '\"weak: \" + object.data.long + \" \" + object.data.pin'}]\n---\n\
         apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {name: $NS}\n\
         spec: {policyName: $NS, validationActions: [Deny]}",
    );
    let probe = ["-n", &namespace.name, "create", "secret", "generic", "probe", "--dry-run=server"];
    eventually("the policy", || !crate::harness::namespace::kubectl(&probe).output().unwrap().status.success());
    refused(&namespace, &secret("a", json!({"long": "correct horse", "pin": "12"})), &[]).says("weak: *** ***");
}

#[test]
fn an_object_that_does_not_change_excuses_no_refusal() {
    let namespace = Namespace::not_yet_made();
    let strict = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n---\n";
    namespace.apply(strict, &[]).exits(0);
    eventually("the default account", || namespace.has("serviceaccount/default"));
    let pod =
        document(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod_spec("true")}));
    refused(&namespace, &[strict, &pod].concat(), &[]).says("violates PodSecurity");
}

#[test]
fn settings_that_cannot_be_read_are_refused() {
    let namespace = Namespace::new();
    let misspelled = annotated(&idle_deployment("a", |_| {}), "landfall.dev/patience", "crashloop=1m");
    refused(&namespace, &misspelled, &[]).says("did you mean crash-loop?");
    refused(&namespace, &annotated(&empty_config_maps(&["a"]), "landfall.dev/stage", "early"), &[])
        .says("whole number");
}
