//! "Never lose data", on the cluster. The guard's rules one by one are tested in `landfall-core`.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

fn names(list: &Value) -> Vec<String> {
    let names = list
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| item.get("object").unwrap_or(item)["name"].as_str().unwrap().to_owned());
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[test]
fn a_prune_keeps_and_lists_data_until_it_is_told_otherwise() {
    let mut namespace = Namespace::new();
    let other = Namespace::not_yet_made();
    namespace.also_delete(DEFINITION);
    namespace.also_delete("pv/$NS");
    let data = [
        claim("claim"),
        annotated(&empty_config_maps(&["marked"]), "landfall.dev/keep", "true"),
        annotated(&empty_config_maps(&["helms"]), "helm.sh/resource-policy", "keep"),
        definition(json!({})),
        note("resource", ""),
        format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}}}}\n---\n", other.name),
        "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {capacity: {storage: 1}, accessModes: [ReadOnlyMany], hostPath: {path: /tmp}}}".to_owned(),
    ];
    namespace.release(&(empty_config_maps(&["a", "plain"]) + &data.concat()), &[]).exits(0);
    let verdict = namespace.release(&empty_config_maps(&["a"]), &["-o", "json"]).exits(0).verdict();
    let kept = names(&verdict["kept"]);
    assert_eq!((names(&verdict["deleted"]), kept.len()), (vec!["plain".to_owned()], data.len()));
    assert!(namespace.has("pvc/claim") && namespace.has("configmap/marked"));
    namespace.diff(&empty_config_maps(&["a"]), &["--release", "shop"]).exits(0).says("7 to keep");
    assert_eq!(
        names(
            &namespace.release(&empty_config_maps(&["a"]), &["-o", "json", "--delete-data"]).exits(0).verdict()["deleted"]
        ),
        kept
    );
    eventually("the claim to go", || !namespace.has("pvc/claim"));
}

#[test]
fn what_owns_a_claim_at_any_depth_is_kept() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a", "root"]), &[]).exits(0);
    namespace.put(&(empty_config_maps(&["middle"]) + &claim("data")));
    for (object, owner) in [("configmap/middle", "root"), ("pvc/data", "middle")] {
        let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": namespace.uid(&format!("configmap/{owner}"))}]);
        namespace.patch(object, json!({"metadata": {"ownerReferences": owners}}));
    }
    namespace
        .release(&empty_config_maps(&["a"]), &[])
        .exits(0)
        .says("kept configmap/root: it owns a PersistentVolumeClaim");
    namespace.landfall(&["delete", "configmap/root", "--yes"]).exits(2).says("--delete-data");
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0).says("kept configmap/root");
    assert_eq!(namespace.config_maps(), ["middle", "root"]);
}

#[test]
fn a_claim_is_replaced_only_with_both_flags() {
    let namespace = Namespace::new();
    namespace.apply(&claim("data"), &[]).exits(0);
    let (before, changed) = (namespace.uid("pvc/data"), claim("data").replace("none", "other"));
    namespace.apply(&changed, &["--replace"]).exits(2).says("--delete-data");
    assert_eq!(namespace.uid("pvc/data"), before);
    namespace.apply(&changed, &["--replace", "--delete-data"]).exits(0);
    assert_ne!(namespace.uid("pvc/data"), before);
}

#[test]
fn a_rollback_keeps_data_reverts_no_definition_or_claim_and_removes_its_own_namespace() {
    let mut namespace = Namespace::new();
    let own = Namespace::not_yet_made();
    namespace.also_delete(DEFINITION);
    namespace.release(&(definition(json!({})) + &claim("old")), &[]).exits(0);
    let made = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}}}}\n---\n", own.name);
    let bad = [
        definition(json!({"size": {"type": "integer"}})),
        annotated(&claim("old"), "new", "yes"),
        claim("new"),
        note("a", "size: 1"),
        made,
        annotated(&broken_deployment("web"), "landfall.dev/stage", "1"),
    ];
    let verdict = namespace.release(&bad.concat(), &["--delete-data", "-o", "json"]).exits(1).verdict();
    assert_eq!(names(&verdict["rollbackVerdict"]["kept"]), ["a", "new"]);
    assert_eq!(names(&verdict["rollbackVerdict"]["deleted"]), [own.name.as_str(), "web"]);
    assert_eq!(namespace.get(&format!("notes.{}.example.com/a", namespace.name))["size"], 1);
    assert_eq!(namespace.get("pvc/old")["metadata"]["annotations"]["new"], "yes");
}

#[test]
fn a_rollback_does_not_scale_down_a_set_that_would_delete_claims() {
    let namespace = Namespace::new();
    let set = |replicas: u32| {
        let set = deployment_with("db", SERVE, |object| {
            (object["kind"], object["spec"]["replicas"]) = ("StatefulSet".into(), replicas.into());
            object["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
        });
        annotated(&set, "landfall.dev/wait", "false")
    };
    namespace.release(&set(1), &[]).exits(0);
    namespace.release(&(set(2) + &broken_deployment("web")), &[]).exits(1).says("rolled back");
    assert_eq!(namespace.get("statefulset/db")["spec"]["replicas"], 2);
}
