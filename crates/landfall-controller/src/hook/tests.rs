//! The hook's responses over a DaemonJob's lifetime.

use serde_json::{Value, json};

use super::sync::answer;

fn parent() -> Value {
    let work = json!({"name": "work", "image": "a", "livenessProbe": {}, "lifecycle": {}, "restartPolicy": "Always"});
    let helper = json!({"name": "helper", "image": "b", "restartPolicy": "Always", "startupProbe": {}});
    let spec =
        json!({"restartPolicy": "Never", "activeDeadlineSeconds": 5, "initContainers": [helper], "containers": [work]});
    json!({"apiVersion": "ctl.example.com/v1", "kind": "DaemonJob", "metadata": {"name": "pull", "namespace": "ops"},
        "spec": {"template": {"metadata": {"labels": {"app": "pull"}}, "spec": spec}}})
}

fn sync(parent: &Value, key: &str, status: Value) -> Value {
    answer(json!({"parent": parent, "children": {"DaemonSet.apps/v1": {key: {"status": status}}}})).unwrap()
}

#[test]
fn the_child_runs_the_work_as_init_containers_without_what_they_may_not_have() {
    let answer = answer(json!({"parent": parent(), "children": {"DaemonSet.apps/v1": {}}})).unwrap();
    let helper = json!({"name": "helper", "image": "b", "restartPolicy": "Always", "startupProbe": {}});
    let pause =
        json!({"name": "pause", "image": "registry.k8s.io/pause:3.10.1", "resources": {"requests": {"cpu": "10m"}}});
    let spec = json!({"initContainers": [helper, {"name": "work", "image": "a"}], "containers": [pause]});
    let labels = json!({"app": "pull"});
    let child = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "pull-dj", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}});
    assert_eq!(
        answer,
        json!({"status": {"conditions": [{"type": "Complete", "status": "False"}]}, "children": [child]})
    );
}

#[test]
fn the_child_goes_only_once_the_parent_shows_completion_in_either_version_of_the_hook() {
    for key in ["pull-dj", "ops/pull-dj"] {
        let mut parent = parent();
        for (desired, ready, is_complete) in [(0, 0, "False"), (3, 2, "False"), (3, 3, "True")] {
            let answer = sync(
                &parent,
                key,
                json!({"desiredNumberScheduled": desired, "numberReady": ready, "conditions": [{"type": "Other"}]}),
            );
            assert_eq!(
                answer["status"]["conditions"],
                json!([{"type": "Complete", "status": is_complete}, {"type": "Other"}])
            );
            assert_eq!(
                (&answer["status"]["numberReady"], answer["children"].as_array().unwrap().len()),
                (&json!(ready), 1)
            );
            parent["status"] = answer["status"].clone();
        }
        let frozen = sync(&parent, key, json!({"desiredNumberScheduled": 4, "numberReady": 1}));
        assert_eq!(frozen, json!({"status": parent["status"], "children": []}));
    }
}

#[test]
fn another_namespaces_child_is_not_this_ones() {
    let answer = sync(&parent(), "dev/pull-dj", json!({"desiredNumberScheduled": 1, "numberReady": 1}));
    assert_eq!(answer["status"]["conditions"][0]["status"], "False");
}

#[test]
fn a_template_needs_no_labels_and_may_have_a_container_called_pause() {
    let mut parent = parent();
    parent["spec"] =
        json!({"pauseImage": "mine:1", "template": {"spec": {"containers": [{"name": "pause", "image": "a"}]}}});
    let spec = &sync(&parent, "", json!({}))["children"][0]["spec"];
    assert_eq!(spec["selector"]["matchLabels"], json!({"landfall.dev/daemon-job": "pull"}));
    assert_eq!(spec["selector"]["matchLabels"], spec["template"]["metadata"]["labels"]);
    assert_eq!(spec["template"]["spec"]["initContainers"][0]["name"], "pause-1");
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], "mine:1");
}

#[test]
fn a_malformed_request_is_refused_with_the_reason() {
    let with = |pointer: &str, value: Value| {
        let mut request = json!({"parent": parent(), "children": {}});
        *request.pointer_mut(pointer).unwrap() = value;
        answer(request).unwrap_err().to_string()
    };
    assert!(with("", json!([])).contains("needs a parent"));
    assert!(with("/parent", json!("pull")).contains("needs a parent"));
    assert!(with("/children", json!([])).contains("must be maps"));
    assert!(with("/children", json!({"DaemonSet.apps/v1": {"pull-dj": 7}})).contains("must be maps"));
    assert!(with("/parent/spec/template/metadata", json!(3)).contains("must be strings"));
    assert!(with("/parent/spec/template/spec/containers", json!([{}])).contains("each with a name"));
    assert!(with("/parent/spec", json!(null)).contains("containers must be"));
    assert!(with("/parent/spec/template/spec/containers", json!([1])).contains("containers must be"));
    assert!(with("/parent/spec/template/spec/initContainers", json!("a")).contains("initContainers must be"));
    assert!(with("/parent/spec/template/metadata/labels", json!({"a": 1})).contains("must be strings"));
}
