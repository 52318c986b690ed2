use std::collections::HashSet;

use serde_json::{Value, json};

use super::*;
use crate::input::Manifest;
use crate::object::Object;

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Object {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    (rest["metadata"]["name"], rest["metadata"]["uid"]) = (name.into(), name.into());
    Object(rest)
}

fn plain(api_version: &str, kind: &str) -> Object {
    object(api_version, kind, "a", json!({}))
}

fn annotated(key: &str, value: &str) -> Object {
    object("v1", "ConfigMap", "a", json!({"metadata": {"annotations": {key: value}}}))
}

fn names(names: &[&str]) -> HashSet<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn guard(occasion: Occasion) -> Guard {
    Guard { has_seen_all_claims: true, ..Guard::new(occasion) }
}

fn keeps(guard: &Guard, object: &Object) -> bool {
    let (cleared, kept) = guard.sift(vec![object.clone()]);
    assert_eq!(cleared.len() + kept.len(), 1);
    cleared.is_empty()
}

/// Checks that `object` is kept on every occasion but a deletion by name, and on none with `--delete-data`.
#[track_caller]
fn assert_is_data(object: &Object, facts: impl Fn(Guard) -> Guard) {
    for occasion in [Occasion::Prune, Occasion::Replacement, Occasion::Deletion] {
        assert!(keeps(&facts(guard(occasion)), object), "{object:?} {occasion:?}");
        assert!(!keeps(&Guard { deletes_data: true, ..facts(guard(occasion)) }, object), "{object:?} {occasion:?}");
    }
}

#[test]
fn namespaces_claims_volumes_and_definitions_are_kept_unless_they_are_named() {
    let definition = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    for (api_version, kind) in
        [("v1", "Namespace"), ("v1", "PersistentVolumeClaim"), ("v1", "PersistentVolume"), definition]
    {
        assert_is_data(&plain(api_version, kind), |guard| guard);
        assert!(!keeps(&guard(Occasion::DeletionByName), &plain(api_version, kind)));
    }
    assert!(!keeps(&guard(Occasion::Prune), &plain("apps/v1", "StatefulSet")));
}

#[test]
fn what_is_marked_is_kept() {
    for marked in [
        annotated("landfall.dev/keep", "true"),
        annotated("landfall.dev/keep", ""),
        annotated("helm.sh/resource-policy", "keep"),
    ] {
        assert_is_data(&marked, |guard| guard);
        assert!(keeps(&guard(Occasion::DeletionByName), &marked));
    }
    assert!(!keeps(&guard(Occasion::Prune), &annotated("landfall.dev/keep", "false")));
}

#[test]
fn what_owns_a_claim_is_kept_and_so_is_what_may_where_claims_cannot_be_read() {
    assert_is_data(&plain("apps/v1", "StatefulSet"), |guard| Guard { claim_owners: names(&["a"]), ..guard });
    let deleting = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    for object in [object("apps/v1", "StatefulSet", "a", deleting), plain("example.com/v1", "Database")] {
        assert_is_data(&object, |guard| Guard { has_seen_all_claims: false, ..guard });
    }
}

#[test]
fn a_custom_resource_is_kept_from_a_prune_only() {
    let kept = [Occasion::Prune, Occasion::Replacement, Occasion::Deletion]
        .map(|occasion| keeps(&guard(occasion), &plain("example.com/v1", "Database")));
    assert_eq!(kept, [true, false, false]);
}

#[test]
fn a_namespace_that_the_failed_operation_made_is_no_data_unless_something_in_it_stays() {
    let inside = |mut object: Object| {
        object.set(&["metadata", "namespace"], "a");
        object
    };
    let guard = Guard { own_namespaces: names(&["a"]), ..guard(Occasion::Prune) };
    let mut objects = vec![plain("v1", "Namespace"), inside(plain("v1", "PersistentVolumeClaim"))];
    assert_eq!(guard.sift(objects.clone()).1, []);
    objects.push(inside(annotated("landfall.dev/keep", "true")));
    assert_eq!(guard.sift(objects).1.len(), 3);
}

#[test]
fn no_flag_for_data_kills_a_running_job_or_deletes_what_the_release_needs() {
    let guard = Guard { deletes_data: true, running_jobs: names(&["a"]), ..guard(Occasion::Prune) };
    let busy = object("batch/v1", "CronJob", "b", json!({"status": {"active": [{}]}}));
    for job in [plain("batch/v1", "Job"), busy] {
        assert!(keeps(&guard, &job) && !keeps(&Guard { kills_jobs: true, ..guard.clone() }, &job));
    }
    assert!(keeps(&Guard { still_needed: names(&["b"]), ..guard }, &object("v1", "Namespace", "b", json!({}))));
}

#[test]
fn what_a_running_job_uses_stays_with_it() {
    let spec = json!({"serviceAccountName": "b", "volumes": [{"configMap": {"name": "b"}}]});
    let job = object("batch/v1", "Job", "a", json!({"spec": {"template": {"spec": spec}}}));
    let others = ["ConfigMap", "ServiceAccount", "Secret"].map(|kind| object("v1", kind, "b", json!({})));
    let (cleared, _) =
        Guard { running_jobs: names(&["a"]), ..guard(Occasion::Prune) }.sift([&[job][..], &others].concat());
    assert_eq!(cleared.iter().map(|cleared| cleared.object().kind()).collect::<Vec<_>>(), ["Secret"]);
}

#[test]
fn a_rollback_reverts_no_definition_and_no_claim() {
    for mut old in [plain("apiextensions.k8s.io/v1", "CustomResourceDefinition"), plain("v1", "PersistentVolumeClaim")]
    {
        let live = old.clone();
        assert!(!make_safe_to_restore(&mut old, Some(&live)) && make_safe_to_restore(&mut old, None));
    }
}

#[test]
fn a_rollback_keeps_every_ordinal_of_a_set_that_deletes_claims() {
    let set = |first: u32, replicas: u32, policy: &str| {
        let spec = json!({"replicas": replicas, "ordinals": {"start": first}, "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}});
        object("apps/v1", "StatefulSet", "a", json!({"spec": spec}))
    };
    for (mut old, live, expected) in [
        (set(0, 1, "Retain"), set(0, 3, "Delete"), set(0, 3, "Retain")),
        (set(0, 1, "Delete"), set(0, 3, "Retain"), set(0, 3, "Delete")),
        (set(2, 2, "Delete"), set(0, 2, "Delete"), set(0, 4, "Delete")),
        (set(0, 5, "Delete"), set(0, 3, "Delete"), set(0, 5, "Delete")),
        (set(0, 1, "Retain"), set(0, 3, "Retain"), set(0, 1, "Retain")),
    ] {
        assert!(make_safe_to_restore(&mut old, Some(&live)));
        assert_eq!(old.0, expected.0);
    }
}

#[test]
fn a_job_is_running_once_a_container_has_started_and_until_it_has_ended() {
    let pod = |state: Value| object("v1", "Pod", "p", json!({"status": {"containerStatuses": [{"state": state}]}}));
    let job = |status: Value| object("batch/v1", "Job", "a", json!({"status": status}));
    let (waiting, running) = (pod(json!({"waiting": {}})), pod(json!({"running": {}})));
    assert!(is_running(&job(json!({})), &[&waiting, &running]));
    assert!(is_running(&job(json!({"failed": 1})), &[&pod(json!({"terminated": {"reason": "Error"}}))]));
    assert!(is_running(&job(json!({"succeeded": 3})), &[]));
    assert!(!is_running(&job(json!({})), &[&waiting]));
    assert!(!is_running(&job(json!({"failed": 1})), &[&pod(json!({"terminated": {"reason": "StartError"}}))]));
    assert!(!is_running(&job(json!({"conditions": [{"type": "FailureTarget", "status": "True"}]})), &[&running]));
}

#[test]
fn stages_sort_from_foundations_through_hooks_to_numbers() {
    let hook = |when| annotated("helm.sh/hook", when);
    let in_order = [
        plain("v1", "Namespace"),
        hook("pre-upgrade"),
        annotated("landfall.dev/stage", "-1"),
        plain("v1", "Secret"),
        hook("post-install"),
    ];
    assert!(
        in_order.map(|object| Stage::of(&Manifest::generated(object)).unwrap().unwrap()).is_sorted_by(|a, b| a < b)
    );
    assert_eq!(Stage::of(&Manifest::generated(hook("test-success"))), Ok(None));
}

#[test]
fn every_way_of_using_config_is_found() {
    let container = json!({
        "env": [{"valueFrom": {"configMapKeyRef": {"name": "a"}}}, {"valueFrom": {"secretKeyRef": {"name": "b"}}}, {"value": "x"}],
        "envFrom": [{"configMapRef": {"name": "c"}}, {"secretRef": {"name": "d"}}],
    });
    let volumes = json!([{"configMap": {"name": "e"}}, {"secret": {"secretName": "f"}}, {"projected": {"sources": [{"secret": {"name": "g"}}]}}]);
    let spec = json!({"initContainers": [container], "volumes": volumes, "imagePullSecrets": [{"name": "never"}]});
    let workload = object("apps/v1", "Deployment", "web", json!({"spec": {"template": {"spec": spec}}}));
    let found: Vec<String> = restart::config_of(&workload).iter().map(ToString::to_string).collect();
    assert_eq!(found, ["configmap/a", "secret/b", "configmap/c", "secret/d", "configmap/e", "secret/f", "secret/g"]);
}

#[test]
fn an_original_holds_what_the_file_overwrites_and_leaves_other_managers_the_rest() {
    let owned = |manager: &str, keys: &[&str]| {
        let keys: serde_json::Map<_, _> = keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
        json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:data": keys}})
    };
    let managers =
        [owned("kubectl-client-side-apply", &["filed", "shared"]), owned("tuner", &["tuned", "overwritten", "shared"])];
    let data = json!({"filed": "1", "shared": "1", "tuned": "1", "overwritten": "1"});
    let live = object("v1", "ConfigMap", "a", json!({"metadata": {"managedFields": managers}, "data": data}));
    let desired = object("v1", "ConfigMap", "a", json!({"data": {"overwritten": "2", "added": "2"}}));
    assert_eq!(original(&live, &desired).at("data").0, &json!({"filed": "1", "shared": "1", "overwritten": "1"}));
}
