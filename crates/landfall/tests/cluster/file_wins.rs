//! After a file A, an edit by hand of what A sets, and then a file B, an object is as if B had been applied alone.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::storm::seeds;

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// A place in an object, and the ways in which a file may fill it. Each way is a list: the fields that the file sets
/// there, and then edits by hand of those fields. A null removes a field.
type Slot = (String, Value);

fn pod_slots() -> Vec<Slot> {
    let from_secret = json!({"secretKeyRef": {"name": "s", "key": "k"}});
    let slots = [
        (
            POD,
            json!([[{}],
            [{"serviceAccountName": "a"}, {"serviceAccountName": "hand"}, {"serviceAccountName": null, "serviceAccount": null}],
            [{"serviceAccount": "b"}, {"serviceAccountName": "hand"}],
            [{"serviceAccount": "c"}],
            [{"serviceAccountName": ""}]]),
        ),
        (
            POD,
            json!([[{"volumes": [{"name": "v", "emptyDir": {}}]}, {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]}],
            [{"volumes": [{"name": "v", "configMap": {"name": "c"}}]}, {"volumes": [{"name": "v", "emptyDir": {}}]}],
            [{"volumes": [{"name": "v", "emptyDir": {}}, {"name": "w", "hostPath": {"path": "/w"}}]},
                {"volumes": [{"name": "v", "emptyDir": {}}, {"name": "hand", "hostPath": {"path": "/w"}}]}]]),
        ),
        (
            POD,
            json!([[{}],
            [{"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}},
                {"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}}}],
            [{"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "q"}}},
                {"securityContext": {"seccompProfile": {"type": "Unconfined"}}}]]),
        ),
        (
            POD,
            json!([[{}], [{"hostAliases": [{"ip": "10.0.0.1", "hostnames": ["a"]}]}, {"hostAliases": [{"ip": "10.0.0.2", "hostnames": ["a"]}]}]]),
        ),
        (CONTAINER, json!([[{"name": "app"}, {"name": "app"}, {"name": "hand"}], [{"name": "other"}]])),
        (
            CONTAINER,
            json!([[{"image": "web:v1"}, {"image": "web:hand"}], [{"image": "web:latest"}, {"image": "web:hand"}], [{"image": "web"}],
            [{"image": "web:v2", "imagePullPolicy": "Never"}, {"imagePullPolicy": "Always"}]]),
        ),
        (
            CONTAINER,
            json!([[{}],
            [{"env": [{"name": "A", "value": "1"}]}, {"env": [{"name": "A", "value": "hand"}]},
                {"env": [{"name": "A", "valueFrom": from_secret}]}, {"env": [{"name": "HAND", "value": "1"}]}, {"env": null}],
            [{"env": [{"name": "A", "valueFrom": from_secret}]}, {"env": [{"name": "A", "value": "hand"}]},
                {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}]]),
        ),
        (
            CONTAINER,
            json!([[{}],
            [{"readinessProbe": {"httpGet": {"port": 80}}}, {"readinessProbe": {"tcpSocket": {"port": 80}}},
                {"readinessProbe": {"httpGet": {"port": 81}}}],
            [{"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 2}},
                {"readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 3}}]]),
        ),
        (
            CONTAINER,
            json!([[{}],
            [{"lifecycle": {"preStop": {"exec": {"command": ["true"]}}}}, {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}}],
            [{"lifecycle": {"preStop": {"httpGet": {"port": 80}}}}]]),
        ),
        (
            CONTAINER,
            json!([[{}],
            [{"ports": [{"name": "http", "containerPort": 80}]}, {"ports": [{"name": "http", "containerPort": 81}]},
                {"ports": [{"name": "http", "containerPort": 80, "protocol": "UDP"}]}, {"ports": [{"name": "hand", "containerPort": 80}]}],
            [{"ports": [{"containerPort": 90}]}, {"ports": [{"containerPort": 91}]}]]),
        ),
        (
            CONTAINER,
            json!([[{}],
            [{"volumeMounts": [{"name": "v", "mountPath": "/a"}]}, {"volumeMounts": [{"name": "v", "mountPath": "/hand"}]}],
            [{"volumeMounts": [{"name": "v", "mountPath": "/b", "subPath": "x"}]},
                {"volumeMounts": [{"name": "v", "mountPath": "/b", "subPathExpr": "y"}]}]]),
        ),
        (
            CONTAINER,
            json!([[{}], [{"resources": {"limits": {"memory": "1Gi"}}}, {"resources": {"limits": {"memory": "2Gi"}}}]]),
        ),
        (CONTAINER, json!([[{}], [{"args": ["a"]}, {"args": ["hand"]}]])),
    ];
    slots.into_iter().map(|(place, ways)| (place.to_owned(), ways)).collect()
}

/// Objects that start no pod, each with its slots.
fn kinds() -> Vec<(Value, Vec<Slot>)> {
    let object = |version: &str, kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {}, "spec": spec});
    let selector = json!({"matchLabels": {"app": "web"}});
    let template = json!({"metadata": {"labels": {"app": "web"}},
        "spec": {"nodeSelector": {"no": "node"}, "containers": [{"workingDir": "/srv"}]}});
    let workload = |kind: &str, strategy: &str, other: &str| {
        let mut workload = object("apps/v1", kind, json!({"selector": selector, "template": template}));
        if kind != "DaemonSet" {
            workload["spec"]["replicas"] = 0.into();
        }
        let rolling = if kind == "StatefulSet" { json!({"partition": 1}) } else { json!({"maxUnavailable": 2}) };
        let rolling = json!({"type": "RollingUpdate", "rollingUpdate": rolling});
        let ways = json!([[{strategy: {"type": other}}, {strategy: rolling}], [{strategy: rolling}, {strategy: {"type": other}}]]);
        (workload, [pod_slots(), vec![("/spec".to_owned(), ways)]].concat())
    };
    let mut cron_job = object(
        "batch/v1",
        "CronJob",
        json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {"template": template}}}),
    );
    cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    let in_spec =
        |slots: Value| slots.as_array().unwrap().iter().map(|ways| ("/spec".to_owned(), ways.clone())).collect();
    let backend = |backend: Value| json!({"defaultBackend": backend});
    let (to_service, to_resource) = (
        backend(json!({"service": {"name": "a", "port": {"number": 80}}})),
        backend(json!({"resource": {"kind": "Bucket", "name": "a"}})),
    );
    vec![
        workload("Deployment", "strategy", "Recreate"),
        workload("StatefulSet", "updateStrategy", "OnDelete"),
        workload("DaemonSet", "updateStrategy", "OnDelete"),
        (cron_job, pod_slots().into_iter().map(|(place, ways)| (format!("/spec/jobTemplate{place}"), ways)).collect()),
        (
            object("v1", "Service", json!({"selector": {"app": "web"}})),
            in_spec(json!([
                [[{}], [{"clusterIP": "None"}], [{"type": "ClusterIP"}, {"type": "NodePort"}],
                    [{"type": "NodePort", "externalTrafficPolicy": "Local"}, {"externalTrafficPolicy": "Cluster"}]],
                [[{"ports": [{"port": 80}]}, {"ports": [{"port": 81}]}, {"ports": [{"port": 80, "protocol": "UDP"}]}],
                    [{"ports": [{"port": 80, "targetPort": 8080}]}, {"ports": [{"port": 81, "targetPort": 8081}]}],
                    [{"ports": [{"name": "a", "port": 80}, {"name": "b", "port": 90}]}, {"ports": [{"name": "a", "port": 81}, {"name": "b", "port": 90}]}]],
                [[{}], [{"sessionAffinity": "ClientIP"}, {"sessionAffinity": "None"}]],
                [[{}], [{"ipFamilyPolicy": "PreferDualStack"}]],
            ])),
        ),
        (
            object("networking.k8s.io/v1", "NetworkPolicy", json!({"podSelector": selector})),
            in_spec(json!([
                [[{}], [{"egress": [{"ports": [{"port": 53}]}]}, {"egress": [{"ports": [{"port": 54}]}]}]],
                [[{}], [{}], [{"policyTypes": ["Egress"]}, {"policyTypes": ["Ingress"]}]],
            ])),
        ),
        (
            object("policy/v1", "PodDisruptionBudget", json!({"selector": selector})),
            in_spec(json!([
                [[{"minAvailable": 1}, {"minAvailable": null, "maxUnavailable": 1}], [{"maxUnavailable": 2}, {"maxUnavailable": null, "minAvailable": 2}]],
            ])),
        ),
        (
            object("networking.k8s.io/v1", "Ingress", json!({})),
            in_spec(json!([[[to_service, to_resource], [to_resource, to_service]]])),
        ),
    ]
}

fn fill(object: &mut Value, place: &str, fields: &Value) {
    let target = object.pointer_mut(place).unwrap().as_object_mut().unwrap();
    for (key, value) in fields.as_object().unwrap() {
        match value {
            Value::Null => target.remove(key),
            value => target.insert(key.clone(), value.clone()),
        };
    }
}

/// A file, and edits by hand of what it sets.
fn draw(random: &mut fastrand::Rng, name: &str, (base, slots): &(Value, Vec<Slot>)) -> (Value, Vec<(String, Value)>) {
    let (mut object, mut edits) = (base.clone(), Vec::new());
    object["metadata"]["name"] = name.into();
    for (place, ways) in slots {
        let way = random.choice(ways.as_array().unwrap()).unwrap().as_array().unwrap();
        fill(&mut object, place, &way[0]);
        edits.extend(random.choice(&way[1..]).filter(|_| random.bool()).map(|edit| (place.clone(), edit.clone())));
    }
    (object, edits)
}

fn file(objects: &[Value]) -> String {
    objects.iter().map(document).collect()
}

fn stored(namespace: &Namespace, verb: &[&str], objects: &[Value]) -> Vec<Value> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let answer = namespace.kubectl_with(&[verb, &["-f", "-", "-o", "json"]].concat(), &list);
    let answers = serde_json::Deserializer::from_str(&answer).into_iter::<Value>().map(Result::unwrap);
    answers.flat_map(|answer| answer["items"].as_array().cloned().unwrap_or(vec![answer])).collect()
}

/// A specification without what the server draws by lot.
fn comparable(mut object: Value) -> Value {
    let spec = object["spec"].as_object_mut().unwrap();
    spec.retain(|key, value| key != "clusterIPs" && (key != "clusterIP" || value == "None"));
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    ports.filter_map(|port| port.get_mut("nodePort")).for_each(|port| *port = "some".into());
    object["spec"].take()
}

#[track_caller]
fn assert_as_if_alone(namespace: &Namespace, empty: &Namespace, objects: &[Value], history: &[String]) {
    let (actual, alone) =
        (stored(namespace, &["get"], objects), stored(empty, &["create", "--dry-run=server"], objects));
    assert_eq!((actual.len(), alone.len()), (objects.len(), objects.len()));
    for ((actual, alone), history) in actual.into_iter().zip(alone).zip(history) {
        assert_eq!(comparable(actual).to_string(), comparable(alone).to_string(), "{history}");
    }
}

fn check(seed: u64, release: &[&str]) {
    let (namespace, empty, mut random) = (Namespace::new(), Namespace::new(), fastrand::Rng::with_seed(seed));
    let (mut first, mut edits, mut second) = (Vec::new(), Vec::new(), Vec::new());
    for (index, kind) in kinds().iter().flat_map(|kind| [kind; 5]).enumerate() {
        let (object, by_hand) = draw(&mut random, &format!("o{index}"), kind);
        first.push(object);
        edits.push(by_hand);
        second.push(draw(&mut random, &format!("o{index}"), kind).0);
    }
    let describe = |index: usize| {
        format!("seed {seed}\nA: {}\nedits: {}\nB: {}", first[index], json!(edits[index]), second[index])
    };
    let history: Vec<String> = (0..first.len()).map(describe).collect();
    // Only a headless Service needs --replace.
    let flags = [release, &["--no-wait", "--replace"]].concat();
    namespace.apply(&file(&first), &flags).exits(0);

    let mut edited = stored(&namespace, &["get"], &first);
    for (object, edits) in edited.iter_mut().zip(&edits) {
        edits.iter().for_each(|(place, fields)| fill(object, place, fields));
        // Controllers write the status meanwhile, and a budget takes no update without a version.
        if object["kind"] != "PodDisruptionBudget" {
            fill(object, "/metadata", &json!({"resourceVersion": null}));
        }
    }
    stored(&namespace, &["replace", "--field-manager=kubectl-edit"], &edited);

    let plan = namespace.apply(&file(&second), &[&flags[..], &["--dry-run", "-o", "json"]].concat()).exits(0).lines();
    let replaced = plan
        .iter()
        .flat_map(|line| line["changes"].as_array())
        .flatten()
        .filter(|change| change["action"] == "replace");
    replaced.for_each(|change| assert_eq!(change["object"]["kind"], "Service", "{change}"));
    namespace.apply(&file(&second), &flags).exits(0);
    assert_as_if_alone(&namespace, &empty, &second, &history);
    namespace.diff(&file(&second), &[]).exits(0);
    if !release.is_empty() {
        namespace.landfall(&["rollback", "shop", "1", "--no-wait", "--replace"]).exits(0);
        assert_as_if_alone(&namespace, &empty, &first, &history);
    }
}

#[test]
fn the_file_wins_without_a_release() {
    seeds().for_each(|seed| check(2 * seed, &[]));
}

#[test]
fn the_file_wins_in_a_release_and_in_its_rollback() {
    seeds().for_each(|seed| check(2 * seed + 1, &["--release", "shop"]));
}

#[test]
fn a_headless_service_gets_an_address_only_by_being_replaced() {
    let namespace = Namespace::new();
    let service = |more: &str| {
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: db}}, spec: {{{more} ports: [{{port: 80}}]}}}}")
    };
    namespace.release(&service("clusterIP: None,"), &[]).exits(0);
    namespace.release(&service(""), &[]).exits(2).says("is headless").says("--replace");
}

#[test]
fn what_was_added_by_hand_stays_beside_what_the_file_takes_back() {
    let namespace = Namespace::new();
    let web = |variable: Value| idle_deployment("web", |object| container(object)["env"] = json!([variable]));
    namespace
        .apply(&(web(json!({"name": "A", "value": "1"})) + &secret("s", json!({"key": "placeholder"}))), &[])
        .exits(0);
    namespace.kubectl(&["set", "env", "deployment/web", "A=2", "ADDED=3"]);
    namespace.kubectl(&["patch", "secret/s", "-p", r#"{"stringData": {"key": "real"}}"#]);
    let from_secret = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "key"}}});
    let input = web(from_secret.clone()) + &secret("s", json!({}));
    namespace.diff(&input, &[]).exits(1).says("-          value: \"2\"");
    namespace.apply(&input, &[]).exits(0);
    assert_eq!(
        container(&mut namespace.get("deployment/web"))["env"],
        json!([from_secret, {"name": "ADDED", "value": "3"}])
    );
    assert_eq!(namespace.get("secret/s")["data"]["key"], "cmVhbA==");
}

#[test]
fn another_managers_half_of_an_either_or_field_is_a_conflict() {
    let namespace = Namespace::new();
    let input = idle_deployment("web", |_| {});
    namespace.apply(&input, &[]).exits(0);
    let swap = json!({"spec": {"minReadySeconds": 1, "template": {"spec": {"containers": [
        {"name": "app", "readinessProbe": {"httpGet": null, "tcpSocket": {"port": 80}}}]}}}});
    namespace.kubectl(&["patch", "deployment/web", "--field-manager=tuner", "-p", &swap.to_string()]);
    let refused = namespace.apply(&input, &[]).exits(2).says("\"tuner\"").says("readinessProbe.tcpSocket");
    refused.says("--force-conflicts").never_says("minReadySeconds");
    namespace.apply(&input, &["--force-conflicts"]).exits(0);
    let mut stored = namespace.get("deployment/web");
    assert_eq!(
        json!([stored["spec"]["minReadySeconds"].take(), container(&mut stored)["readinessProbe"]["tcpSocket"]]),
        json!([1, null])
    );
}

#[test]
fn the_rollback_after_a_failure_takes_a_service_account_out_again() {
    for flags in [&[][..], &["--release", "shop"]] {
        let namespace = Namespace::new();
        namespace.apply(&idle_deployment("web", |_| {}), flags).exits(0);
        let before = namespace.get("deployment/web")["spec"].clone();
        let with_account =
            idle_deployment("web", |object| object["spec"]["template"]["spec"]["serviceAccountName"] = "a".into());
        namespace.apply(&(with_account + &broken_deployment("other")), flags).exits(1).says("rolled back");
        assert_eq!(namespace.get("deployment/web")["spec"], before);
    }
}
