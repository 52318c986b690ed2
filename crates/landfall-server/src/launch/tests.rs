use landfall_core::secrets;
use serde_json::{Value, json};

use super::*;
use crate::config::tests::{POD, read};
use crate::{identifiers, record, validation};

pub(crate) fn launch_as(user: &str, request: Value, config: &Config) -> Result<Launch, FieldError> {
    let origin = Origin {
        id: identifiers::random(8).unwrap(),
        user: user.to_owned(),
        groups: Some(vec![format!("{user}s")]),
        secret: "jupyter-token".to_owned(),
        namespace: "home".to_owned(),
        time: record::now(),
    };
    Launch::new(&validation::read(&request)?, origin, config).map_err(|refusal| match refusal {
        LaunchError::Request(field_error) => field_error,
        LaunchError::Template(faults) => panic!("{faults}"),
    })
}

const CONFIG: &str = "
allowedImages: ['busybox:*']
profiles:
  default: {deadline: 1h}
  gpu: {cpu: 2, memory: 1GB, gpu: 1, nodeSelector: {a: b}, tolerations: [gpu], nonRoot: true, groups: [anns]}
services: {disk: {size: 1GB, path: /data}}
templates:
  t: {file: t.yaml.j2, parameters: {day: {pattern: '\\d+'}, count: {type: integer, maximum: 5, default: 1}}}";

fn job_with(field: &str, value: Value) -> Value {
    json!({"kind": "job", "image": "busybox:1", field: value})
}

#[test]
fn a_refusal_names_the_field_and_never_quotes_a_variable() {
    let (config, _folder) = read(CONFIG, POD);
    let template = |parameters: Value| json!({"kind": "template", "template": "t", "parameters": parameters});
    for (request, field) in [
        (json!({"image": "busybox:1"}), "kind"),
        (json!({"kind": "job"}), "image"),
        (job_with("kind", json!("cron")), "kind"),
        (job_with("image", json!("alpine")), "image"),
        (job_with("command", json!("echo hi")), "command"),
        (job_with("command", json!(["a", 1])), "command[1]"),
        (job_with("command", json!(["a\0"])), "command"),
        (job_with("env", json!("K=hunter2")), "env"),
        (job_with("env", json!({"K=hunter2": ""})), "env"),
        (job_with("env", json!({"K": ["hunter2"]})), "env.K"),
        (job_with("env", json!({"K": "hunter2\0"})), "env.K"),
        (job_with("name", json!("a\nb")), "name"),
        (job_with("profile", json!("huge")), "profile"),
        (job_with("timeLimit", json!("2h")), "timeLimit"),
        (job_with("retries", json!(11)), "retries"),
        (job_with("port", json!(80)), "port"),
        (job_with("download", json!(["../a"])), "download"),
        (job_with("download", json!(["/etc"])), "download"),
        (job_with("upload", json!("../a")), "upload"),
        (job_with("notebook", json!("a.ipynb")), "upload"),
        (job_with("parameters", json!({})), "parameters"),
        (job_with("volumes", json!([])), "volumes"),
        (job_with("serviceAccountName", json!("admin")), "serviceAccountName"),
        (json!({"kind": "template", "template": "../t"}), "template"),
        (template(json!({})), "parameters.day"),
        (template(json!({"day": "1\nx"})), "parameters.day"),
        (template(json!({"day": "1", "count": 6})), "parameters.count"),
        (template(json!({"day": "1", "workload": {}})), "parameters.workload"),
    ] {
        let field_error = launch_as("ann", request.clone(), config.as_ref().unwrap()).err().unwrap();
        assert_eq!(field_error.field, field, "{request}: {field_error:?}");
        assert!(!field_error.message.contains("hunter2"), "{field_error:?}");
    }
}

#[test]
fn a_profile_shapes_the_pod_and_variables_are_only_in_the_secret() {
    let mut request = job_with("profile", json!("gpu"));
    request["env"] = json!({"K": "hunter2"});
    let launch = launch_as("ann", request, &read(CONFIG, POD).0.unwrap()).unwrap();
    let [secret, _, job] = launch.objects.as_slice() else { panic!("{:?}", launch.objects) };
    assert_eq!(secrets::decode(secret.at("data.K").text()).unwrap(), b"hunter2");
    assert!(!json!([job, launch.description]).to_string().contains("hunter2"));
    let pod = job.pod_spec().0;
    assert_eq!(
        pod["containers"][0]["resources"]["limits"],
        json!({"cpu": "2", "memory": "1Gi", "nvidia.com/gpu": "1"})
    );
    assert_eq!([&pod["nodeSelector"]["a"], &pod["tolerations"][0]["key"]], ["b", "gpu"]);
    assert_eq!([&pod["securityContext"]["runAsNonRoot"], &job.json()["spec"]["suspend"]], [true, true]);
}

#[test]
fn a_disk_is_one_users_for_one_name_and_is_not_the_workloads_to_delete() {
    let config = read(CONFIG, POD).0.unwrap();
    let disk = |user: &str, name: &str| {
        let launch = launch_as(user, json!({"kind": "service", "image": "busybox:1", "name": name}), &config).unwrap();
        assert!(!launch.inventory.objects.contains(&launch.objects[0].reference()));
        launch.objects[0].name().to_owned()
    };
    assert_eq!(disk("ann", "lab"), disk("ann", "lab"));
    assert!(
        [disk("bob", "lab"), disk("an", "nlab"), disk("ann", "Lab")].iter().all(|other| *other != disk("ann", "lab"))
    );
}

#[test]
fn any_name_gives_a_valid_name_for_objects() {
    for name in ["<b>é</b>", "---", "日本語", "A B.c", &"long-".repeat(20)] {
        let name = object_name(Some(name), "0123456789abcdef");
        assert!(landfall_core::name::dns_label("", &name, 47).is_ok(), "{name}");
    }
}

#[test]
fn a_profile_is_only_for_its_groups() {
    let refusal = launch_as("bob", job_with("profile", json!("gpu")), &read(CONFIG, POD).0.unwrap()).err().unwrap();
    assert_eq!(refusal, FieldError::new("profile", "must be one of default"));
}

#[test]
fn a_network_policy_admits_the_server_and_for_a_template_its_own_pods_and_its_peers() {
    let peers = |settings: &str, more: &str, request: Value| {
        let (config, _folder) =
            read(&format!("templates: {{t: {{file: t.yaml.j2, {settings}}}}}"), &format!("{POD}{more}"));
        let launch = launch_as("ann", request, &config.unwrap()).unwrap();
        let policy = launch.objects.iter().find(|object| object.name().ends_with("-landfall")).unwrap();
        let pod = launch.objects.last().unwrap().pod_metadata().key("labels").0;
        assert_eq!(policy.at("spec.podSelector.matchLabels").0, pod);
        assert!(launch.inventory.objects.contains(&policy.reference()));
        let rules = policy.at("spec.ingress").0.as_array().unwrap();
        assert_eq!(rules[0]["from"][0]["podSelector"]["matchLabels"]["app.kubernetes.io/name"], "landfall-server");
        serde_json::from_str::<Value>(&json!(rules[1..]).to_string().replace(&launch.description.id, "ID")).unwrap()
    };
    for kind in ["job", "service"] {
        assert_eq!(peers("", "", job_with("kind", json!(kind))), json!([]));
    }
    let (template, own) =
        (json!({"kind": "template", "template": "t"}), json!({"podSelector": {"matchLabels": {WORKLOAD: "ID"}}}));
    let no_workloads = json!({"matchExpressions": [{"key": WORKLOAD, "operator": "DoesNotExist"}]});
    let exposed = "---\n{apiVersion: v1, kind: Service, metadata: {name: {{ workload.name }}}, spec: {type: NodePort}}";
    for (settings, more, wanted) in [
        ("", "", json!({"from": [own, {"namespaceSelector": {}, "podSelector": no_workloads}]})),
        ("", exposed, json!({})),
        ("peers: []", exposed, json!({"from": [own]})),
        ("peers: [{ipBlock: {cidr: 192.0.2.0/24}}]", "", json!({"from": [own, {"ipBlock": {"cidr": "192.0.2.0/24"}}]})),
    ] {
        assert_eq!(peers(settings, more, template.clone()), json!([wanted]));
    }
}
