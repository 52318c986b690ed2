use std::collections::HashSet;

use serde_json::{Value, json};

use super::*;
use crate::input::Manifest;
use crate::object::Object;

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Object {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    (rest["metadata"]["name"], rest["metadata"]["uid"]) = (name.into(), name.into());
    Object::new(rest)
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

fn guard(reason: DeleteReason) -> Guard {
    Guard { has_seen_all_pvcs: true, ..Guard::new(reason) }
}

fn keeps(guard: &Guard, object: &Object) -> bool {
    let (approved, kept) = guard.check(vec![object.clone()]);
    assert_eq!(approved.len() + kept.len(), 1);
    approved.is_empty()
}

/// Checks that a prune, a replacement and a deletion all keep `object`, unless `--delete-data` is given.
#[track_caller]
fn assert_is_data(object: &Object, facts: impl Fn(Guard) -> Guard) {
    for reason in [DeleteReason::Prune, DeleteReason::Replacement, DeleteReason::Deletion] {
        assert!(keeps(&facts(guard(reason)), object), "{object:?} {reason:?}");
        assert!(!keeps(&Guard { deletes_data: true, ..facts(guard(reason)) }, object), "{object:?} {reason:?}");
    }
}

#[test]
fn namespaces_pvcs_volumes_and_crds_are_kept_unless_they_are_named() {
    let crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    for (api_version, kind) in [("v1", "Namespace"), ("v1", "PersistentVolumeClaim"), ("v1", "PersistentVolume"), crd] {
        assert_is_data(&plain(api_version, kind), |guard| guard);
        assert!(!keeps(&guard(DeleteReason::DeletionByName), &plain(api_version, kind)));
    }
    assert!(!keeps(&guard(DeleteReason::Prune), &plain("apps/v1", "StatefulSet")));
}

#[test]
fn what_is_marked_is_kept() {
    for marked in [
        annotated("landfall.dev/keep", "true"),
        annotated("landfall.dev/keep", ""),
        annotated("helm.sh/resource-policy", "keep"),
        annotated("helm.sh/resource-policy", " Keep"),
    ] {
        assert_is_data(&marked, |guard| guard);
        assert!(keeps(&guard(DeleteReason::DeletionByName), &marked));
    }
    assert!(!keeps(&guard(DeleteReason::Prune), &annotated("landfall.dev/keep", "false")));
}

#[test]
fn pvc_owners_are_kept_and_so_are_possible_owners_if_pvcs_cannot_be_listed() {
    assert_is_data(&plain("apps/v1", "StatefulSet"), |guard| Guard { pvc_owners: names(&["a"]), ..guard });
    let deleting = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    for object in [object("apps/v1", "StatefulSet", "a", deleting), plain("example.com/v1", "Database")] {
        assert_is_data(&object, |guard| Guard { has_seen_all_pvcs: false, ..guard });
    }
}

#[test]
fn a_custom_resource_is_kept_from_a_prune_only() {
    let kept = [DeleteReason::Prune, DeleteReason::Replacement, DeleteReason::Deletion]
        .map(|reason| keeps(&guard(reason), &plain("example.com/v1", "Database")));
    assert_eq!(kept, [true, false, false]);
}

#[test]
fn a_namespace_that_the_failed_operation_made_is_no_data_unless_something_in_it_stays() {
    let inside = |mut object: Object| {
        object.set(&["metadata", "namespace"], "a");
        object
    };
    let guard = Guard { own_namespaces: names(&["a"]), ..guard(DeleteReason::Prune) };
    let mut objects = vec![plain("v1", "Namespace"), inside(plain("v1", "PersistentVolumeClaim"))];
    assert_eq!(guard.check(objects.clone()).1, []);
    objects.push(inside(annotated("landfall.dev/keep", "true")));
    assert_eq!(guard.check(objects).1.len(), 3);
}

#[test]
fn no_flag_for_data_kills_a_running_job_or_deletes_what_the_release_needs() {
    let guard = Guard { deletes_data: true, running_jobs: names(&["a", "b"]), ..guard(DeleteReason::Prune) };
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
    let (approved, _) =
        Guard { running_jobs: names(&["a"]), ..guard(DeleteReason::Prune) }.check([&[job][..], &others].concat());
    assert_eq!(approved.iter().map(|approved| approved.object().kind()).collect::<Vec<_>>(), ["Secret"]);
}

/// A user of the ConfigMap `a`, under the controller `owner`.
fn reader(kind: &str, name: &str, owner: Option<(&str, &str)>, mut rest: Value) -> Object {
    let version = |kind| {
        if kind == "Pod" {
            "v1"
        } else if kind == "Job" {
            "batch/v1"
        } else {
            "apps/v1"
        }
    };
    let owners = owner.map(|(kind, name)| json!({"apiVersion": version(kind), "kind": kind, "name": name, "uid": name, "controller": true}));
    rest["metadata"]["ownerReferences"] = owners.into_iter().collect();
    let mut reader = object(version(kind), kind, name, rest);
    reader.set(&[reader.pod_spec_path(), &["volumes"]].concat(), json!([{"configMap": {"name": "a"}}]));
    reader
}

/// Whether the ConfigMap `a` is kept when it is pruned with `pruned`, in a cluster that has `live`.
fn keeps_config(live: &[Object], pruned: &[Object]) -> bool {
    let mut guard = guard(DeleteReason::Prune);
    guard.usage.live = live.iter().filter_map(User::of).collect();
    let listed =
        ["Deployment", "ReplicaSet"].map(|kind| crate::resource::Resource::built_in("apps/v1", kind, "", true));
    User::link(&mut guard.usage.live, &listed);
    !guard.check([&[plain("v1", "ConfigMap")], pruned].concat()).1.is_empty()
}

#[test]
fn config_stays_for_a_live_pod_or_workload_and_for_no_other() {
    for (live, is_kept) in [
        (reader("Pod", "p", None, json!({"status": {"phase": "Pending"}})), true),
        (reader("Pod", "p", Some(("Rollout", "unlisted")), json!({})), true),
        (reader("Deployment", "d", None, json!({"spec": {"replicas": 0}})), true),
        (reader("Job", "j", None, json!({"spec": {"suspend": true}})), true),
        (reader("Pod", "p", None, json!({"status": {"phase": "Succeeded"}})), false),
        (reader("Pod", "p", None, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})), false),
        (reader("Pod", "p", Some(("ReplicaSet", "gone")), json!({})), false),
        (reader("Job", "j", None, json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})), false),
    ] {
        assert_eq!(keeps_config(std::slice::from_ref(&live), &[]), is_kept, "{}", live.into_json());
    }
}

#[test]
fn config_goes_with_the_pods_of_a_pruned_workload_or_an_old_revision() {
    let family = |replicas: u32| {
        let set = reader("ReplicaSet", "r", Some(("Deployment", "d")), json!({"spec": {"replicas": replicas}}));
        [object("apps/v1", "Deployment", "d", json!({})), set, reader("Pod", "p", Some(("ReplicaSet", "r")), json!({}))]
    };
    assert!(keeps_config(&family(1), &[]));
    assert!(!keeps_config(&family(1), &family(1)[..1]));
    assert!(!keeps_config(&family(0), &[]));
}

#[test]
fn config_that_the_file_calls_optional_may_leave_it() {
    for (is_optional, is_kept) in [(true, false), (false, true)] {
        let spec = json!({"containers": [{"envFrom": [{"configMapRef": {"name": "a", "optional": is_optional}}]}]});
        let users = Vec::from_iter(User::of(&object(
            "apps/v1",
            "Deployment",
            "d",
            json!({"spec": {"template": {"spec": spec}}}),
        )));
        let usage = Usage { live: users.clone(), declared: users, ..Usage::default() };
        assert_eq!(keeps(&Guard { usage, ..guard(DeleteReason::Prune) }, &plain("v1", "ConfigMap")), is_kept);
    }
}

#[test]
fn pull_secrets_and_the_secrets_of_volume_drivers_are_needed_and_restart_nothing() {
    let volumes = json!([{"csi": {"nodePublishSecretRef": {"name": "a"}}}, {"azureFile": {"secretName": "b"}}, {"rbd": {"secretRef": {"name": "c"}}}]);
    let pod = object("v1", "Pod", "p", json!({"spec": {"volumes": volumes, "imagePullSecrets": [{"name": "d"}]}}));
    let found: Vec<String> = needs(&pod).iter().map(|need| need.object.to_string()).collect();
    assert_eq!((found.join(" "), restart::config_of(&pod)), ("secret/a secret/b secret/c secret/d".to_owned(), vec![]));
}

#[test]
fn the_record_of_applied_fields_holds_nothing_of_a_secrets_data_and_is_left_out_where_it_would_not_fit() {
    let record = |manifest: Object| {
        let mut desired = manifest.clone();
        applied::record(&mut desired, &manifest);
        desired.annotation("landfall.dev/applied-fields").map(str::to_owned)
    };
    let secret = object("v1", "Secret", "a", json!({"type": "Opaque", "data": {"key": "dmFsdWU="}}));
    assert_eq!(record(secret).unwrap(), r#"{"metadata":{"uid":0},"type":0}"#);
    assert_eq!(record(annotated("long", &"x".repeat(250 << 10))), None);
}

#[test]
fn a_rollback_reverts_no_crd_and_no_pvc() {
    for mut old in [plain("apiextensions.k8s.io/v1", "CustomResourceDefinition"), plain("v1", "PersistentVolumeClaim")]
    {
        let live = old.clone();
        assert!(!make_safe_to_restore(&mut old, Some(&live)) && make_safe_to_restore(&mut old, None));
    }
}

#[test]
fn a_rollback_keeps_every_ordinal_of_a_stateful_set_that_deletes_pvcs() {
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
        assert_eq!(old.into_json(), expected.into_json());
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
fn stages_sort_from_foundations_to_numbers() {
    let in_order = [plain("v1", "Namespace"), annotated("landfall.dev/stage", "-1"), plain("v1", "Secret")];
    assert!(in_order.map(|object| Stage::of(&Manifest::generated(object)).unwrap()).is_sorted_by(|a, b| a < b));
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
