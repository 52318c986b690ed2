//! Custom resources, where the test plays the operator.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::{Namespace, kubectl};
use crate::harness::process::eventually;
use crate::harness::proxy::{Answer, Proxy};

fn with_notes(rule: Option<&str>) -> Namespace {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut notes: Value = parsed(&definition(json!({"spec": open, "status": open})));
    notes["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    notes["metadata"]["annotations"] = json!({"landfall.dev/rule": rule});
    namespace.apply(&document(&notes), &[]).exits(0);
    namespace
}

fn parsed(manifest: &str) -> Value {
    serde_json::from_str(manifest.trim_end_matches("---\n")).unwrap()
}

fn stored(namespace: &Namespace, name: &str) -> Value {
    let object = format!("notes.{}.example.com/{name}", namespace.name);
    eventually("the resource", || namespace.has(&object));
    namespace.get(&object)
}

fn say(namespace: &Namespace, name: &str, status: Value) {
    stored(namespace, name);
    namespace.patch_status(&format!("notes.{}.example.com/{name}", namespace.name), status);
}

fn make_below(namespace: &Namespace, owner: &Value, manifest: &str) {
    let mut object = parsed(manifest);
    object["metadata"]["ownerReferences"] = json!([owned_by(owner)]);
    namespace.put(&object.to_string());
}

#[test]
fn a_pod_that_cannot_start_is_the_cause_at_any_depth_and_through_any_kind() {
    let mut namespace = with_notes(None);
    namespace.also_delete("crd/shards.$NS.example.com");
    namespace.apply(&definition(json!({})).replace("notes", "shards").replace("Note", "Shard"), &[]).exits(0);
    namespace.put(&unpullable_deployment("stranger"));
    let mut applying = namespace.start("apply", &note("db", ""), &["-o", "json"]);
    say(&namespace, "db", json!({"phase": "Provisioning"}));
    let shard = json!({"apiVersion": "$NS.example.com/v1", "kind": "Shard", "metadata": {"name": "x7"}});
    make_below(&namespace, &stored(&namespace, "db"), &document(&shard));
    let workload = deployment_with("unlike", SERVE, |object| container(object)["image"] = "db:nope".into());
    make_below(&namespace, &namespace.get(&format!("shards.{}.example.com/x7", namespace.name)), &workload);
    let verdict = applying.end().exits(1).never_says("busybox:1.366").verdict();
    assert_eq!([&verdict["causes"][0]["code"], &verdict["causes"][0]["object"]["name"]], ["image-not-found", "db"]);
    namespace
        .landfall(&["status", &format!("notes.{}.example.com/db", namespace.name)])
        .exits(0)
        .says("\"db:nope\" was not found");
}

#[test]
fn a_status_that_only_has_nothing_against_it_needs_its_pods_ready() {
    let namespace = with_notes(None);
    let mut applying = namespace.start("apply", &note("pool", ""), &[]);
    make_below(&namespace, &stored(&namespace, "pool"), &deployment("pool", &format!("{GATE}; {SERVE}")));
    applying.wait_for("fails its readiness probe");
    say(&namespace, "pool", json!({"observedGeneration": 1}));
    applying.wait_for("waiting for its pods");
    open_gate(&namespace, "deploy/pool");
    applying.end().exits(0);
}

#[test]
fn a_bare_phase_does_not_outweigh_a_pod_that_cannot_start() {
    let namespace = with_notes(None);
    let mut applying = namespace.start("apply", &note("db", ""), &["--patience=image-not-found=never"]);
    make_below(&namespace, &stored(&namespace, "db"), &unpullable_deployment("db"));
    applying.wait_for("was not found");
    say(&namespace, "db", json!({"phase": "Running"}));
    let target = format!("notes.{}.example.com/db", namespace.name);
    namespace.landfall(&["wait", &target]).exits(1).says("was not found");
}

#[test]
fn a_tentative_success_is_not_believed_at_once() {
    let rule = "states: [{when: status.seen, is: ready, tentative: true}]";
    let namespace = with_notes(Some(rule));
    let mut applying = namespace.start("apply", &note("policy", ""), &[]);
    say(&namespace, "policy", json!({"seen": true}));
    applying.wait_for("making sure that it stays so");
    applying.end().exits(0);
}

#[test]
fn a_pods_exit_is_only_evidence_for_what_the_operator_decides() {
    let namespace = with_notes(None);
    let [mut healed, mut given_up] = ["healed", "lost"].map(|name| {
        let mut applying = namespace.start("apply", &note(name, ""), &["--patience=crash-loop=0s"]);
        say(&namespace, name, json!({"phase": "Pending"}));
        let set = deployment_with(&format!("of-{name}"), "echo $((6*7)); exit 3", |object| {
            object["kind"] = "StatefulSet".into()
        });
        make_below(&namespace, &stored(&namespace, name), &set);
        applying.wait_for("exit code 3");
        applying
    });
    say(&namespace, "healed", json!({"phase": "Ready"}));
    healed.end().exits(0);
    say(&namespace, "lost", json!({"conditions": [{"type": "Stalled", "status": "True", "message": "no quorum"}]}));
    let ended = given_up.end().exits(1);
    assert!(["no quorum", "exit code 3", "│ 42"].iter().all(|text| ended.stdout.contains(text)), "{}", ended.stdout);
}

#[test]
fn a_definition_carries_a_rule_that_names_pods_and_the_users_goes_before_it() {
    let rule =
        "{states: [{when: status.lumen > 0, is: ready}], pods: {labels: {lamp: metadata.name}}, disposable: true}";
    let namespace = with_notes(Some(rule));
    let mut applying = namespace.start("apply", &note("desk", ""), &["--release=shop"]);
    say(&namespace, "desk", json!({"phase": "Ready", "lumen": 0}));
    namespace.kubectl(&["run", "bulb", "--image=bulb:nope", "--labels=lamp=desk"]);
    applying.end().exits(1).says("\"bulb:nope\" was not found");

    say(&namespace, "desk", json!({"lumen": 800}));
    namespace.release(&note("desk", ""), &[]).exits(0);
    namespace
        .landfall(&["status", "shop", "--explain"])
        .exits(0)
        .says("the annotation landfall.dev/rule")
        .says("status.lumen = 800");
    let mine = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&mine, "{group: '*.example.com', kinds: Note, states: [{when: status.lumen < 900, is: failed, message: \"'too dim'\"}]}").unwrap();
    namespace.landfall(&["wait", "shop", "--rules", mine.path().to_str().unwrap()]).exits(1).says("too dim");
    namespace.release(&empty_config_maps(&["other"]), &["--prune-all"]).exits(0).says("deleted note/desk");

    let broken = annotated(&definition(json!({})), "landfall.dev/rule", "states: [{when: staus.a, is: ready}]");
    namespace.apply(&broken, &[]).exits(2).says("did you mean status?");
    namespace.kubectl(&[
        "annotate",
        "--overwrite",
        &DEFINITION.replace("$NS", &namespace.name),
        "landfall.dev/rule=state: []",
    ]);
    namespace.apply(&note("desk", ""), &[]).exits(2).says("did you mean states?");
}

#[test]
fn an_object_of_a_kind_that_two_groups_have_is_found_but_not_deleted_on_a_guess() {
    let mut namespace = Namespace::new();
    let kind = format!("twin{}", namespace.name.replace('-', ""));
    let in_group = |manifest: &str, group: &str| {
        let renamed = manifest.replace("notes", &format!("{kind}s")).replace("Note", &kind.replacen('t', "T", 1));
        renamed.replace("$NS.example.com", &format!("{group}.$NS.example.com"))
    };
    for group in ["a", "b"] {
        namespace.also_delete(&in_group(DEFINITION, group));
        let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        namespace.apply(&in_group(&definition(json!({"spec": spec})), group), &[]).exits(0);
    }
    namespace.apply(&in_group(&note("x", ""), "b"), &[]).exits(0);
    let (short, full) = (format!("{kind}/x"), format!("{kind}s.b.{}.example.com/x", namespace.name));
    namespace.landfall(&["wait", &short]).exits(0);
    namespace.landfall(&["delete", &short, "--yes"]).exits(2).says(&format!("write {full}")).never_says("gone");
    assert!(namespace.has(&full));
    namespace.landfall(&["delete", &full, "--yes"]).exits(0);
    namespace.landfall(&["delete", &short, "--yes"]).exits(0).says("already gone");
}

#[test]
fn a_kind_whose_status_has_no_fields_is_ready_once_stored_whoever_reads_its_schema() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    let mut notes = parsed(&definition(json!({"status": {"type": "object"}})));
    notes["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    namespace.apply(&(document(&notes) + &note("with-its-crd", "")), &["--timeout=30s"]).exits(0);
    namespace.apply(&note("later", ""), &["--timeout=30s"]).exits(0);

    namespace.grant("dev", "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let published = format!("/openapi/v3/apis/{}.example.com/v1", namespace.name);
    eventually("the published schema", || kubectl(&["get", "--raw", &published]).output().unwrap().status.success());
    namespace.apply(&note("without-rights", ""), &["--timeout=30s", "--as=dev"]).exits(0);
}

#[test]
fn a_resource_that_went_unseen_with_its_crd_was_deleted_but_a_proxys_404_proves_nothing() {
    let mut namespace = with_notes(None);
    let proxy = Proxy::before(&mut namespace);
    let mut applying = namespace.start("apply", &note("db", ""), &["-o", "json"]);
    say(&namespace, "db", json!({"phase": "Provisioning"}));
    applying.wait_for("Provisioning");
    proxy.take_requests();
    proxy.answer(|_| Answer::Status(404));
    proxy.close_connections();
    eventually("a proxy's 404 to be doubted", || {
        proxy.count("/customresourcedefinitions/") > 2 || applying.has_ended()
    });
    assert!(!applying.has_ended(), "{}", applying.output());
    namespace.kubectl(&["delete", &DEFINITION.replace("$NS", &namespace.name)]);
    proxy.answer(|_| Answer::Pass);
    assert_eq!(applying.end().exits(1).verdict()["causes"][0]["code"], "deleted");
}

#[test]
fn a_resource_whose_new_api_version_is_down_is_not_taken_for_gone() {
    let mut namespace = with_notes(None);
    namespace.release(&note("db", ""), &["--no-wait"]).exits(0);
    let crd = DEFINITION.replace("$NS", &namespace.name);
    let mut versions = [0, 1].map(|_| namespace.get(&crd)["spec"]["versions"][0].clone());
    (versions[0]["served"], versions[1]["name"], versions[1]["storage"]) = (false.into(), "v2".into(), false.into());
    namespace.kubectl(&["patch", &crd, "--type=merge", "-p", &json!({"spec": {"versions": versions}}).to_string()]);
    let group = format!("/apis/{}.example.com", namespace.name);
    eventually("the new version", || !namespace.kubectl(&["get", "--raw", &group]).contains("com/v1"));

    let proxy = Proxy::before(&mut namespace);
    let mut outage = 0..3;
    proxy.answer(move |request| match request.contains(&format!("{group}/v2 ")) && outage.next().is_some() {
        true => Answer::Status(503),
        false => Answer::Pass,
    });
    namespace.diff(&empty_config_maps(&["a"]), &["--release", "shop", "--prune-all"]).exits(1).says("keep note/db");
}
