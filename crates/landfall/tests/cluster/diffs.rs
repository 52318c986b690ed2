//! `diff`, `--dry-run` and `--confirm`.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Ended};
use crate::harness::proxy::{Proxy, is_write};

/// `action kind/name path...` for each change.
fn changes(ended: Ended) -> Vec<String> {
    let describe = |change: &Value| {
        let paths: String = change["paths"].as_array().unwrap().iter().map(|path| format!(" {path}")).collect();
        format!("{} {}{paths}", change["action"], change["object"]["name"]).replace('"', "")
    };
    ended.lines()[0]["changes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_diff_shows_every_kind_of_step_and_writes_nothing() {
    let mut namespace = Namespace::new();
    let user = idle_deployment("user", |object| {
        container(object)["envFrom"] = json!([{"configMapRef": {"name": "settings"}}])
    });
    let kept = [user, job("broken", "exit 1")].concat();
    let first = [
        &kept,
        &config_map("settings", json!({"a": "1"})),
        &job("task", "true"),
        &empty_config_maps(&["old"]),
        &*claim("data"),
    ];
    namespace.release(&first.concat(), &["--no-wait"]).exits(0);
    namespace.landfall(&["wait", "job/broken"]).exits(1);

    let proxy = Proxy::before(&mut namespace);
    let second =
        [kept, config_map("settings", json!({"a": "2"})), job("task", "false"), empty_config_maps(&["new"])].concat();
    let expected = [
        "change settings data.a",
        "create new",
        "restart user",
        "rerun broken",
        "replace task spec.template.spec.containers[0].command[2]",
        "prune old",
        "keep data",
    ];
    assert_eq!(changes(namespace.diff(&second, &["--release", "shop", "-o", "json"]).exits(1)), expected);
    let readable = namespace.diff(&second, &["--release", "shop"]).exits(1).says("-  a: \"1\"").says("+  a: \"2\"");
    assert_eq!(namespace.release(&second, &["--dry-run"]).exits(0).stdout, readable.stdout);
    assert_eq!(proxy.take_requests().into_iter().find(|request| is_write(request)), None);
}

#[test]
fn defaults_spellings_and_other_managers_fields_are_no_drift_and_a_hand_edit_is() {
    for flags in [&[][..], &["--release", "shop"]] {
        let namespace = Namespace::new();
        let spelled = |cpu: Value, memory: &str| {
            let resources = json!({"limits": {"cpu": cpu, "memory": memory}});
            idle_deployment("web", |object| container(object)["resources"] = resources.clone())
                + &job_with("task", "true", |object| container(object)["resources"] = resources)
                + "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}"
        };
        let file = spelled(json!(0.5), "1024Mi");
        namespace.apply(&file, flags).exits(0);
        namespace.kubectl(&["annotate", "deployment/web", "by=another", "--field-manager=another"]);
        namespace.diff(&file, flags).exits(0).says("No changes");
        namespace.diff(&file, &[]).exits(0);
        namespace.diff(&spelled(json!("500m"), "1Gi"), flags).exits(0);
        namespace.kubectl(&["set", "image", "deployment/web", "app=other"]);
        let found = changes(namespace.diff(&file, &[flags, &["-o", "json"]].concat()).exits(1));
        assert_eq!(found, ["change web spec.template.spec.containers[0].image"]);
    }
}

#[test]
fn what_a_takeover_from_kubectl_removes_is_in_the_diff_and_what_it_keeps_is_not() {
    for verb in [&["apply"][..], &["apply", "--server-side"]] {
        let namespace = Namespace::new();
        let with_env = idle_deployment("web", |object| container(object)["env"] = json!([{"name": "A", "value": "1"}]));
        namespace.kubectl_with(&[verb, &["-f", "-"]].concat(), &with_env);
        namespace.diff(&with_env, &[]).exits(0);
        let found = changes(namespace.diff(&idle_deployment("web", |_| {}), &["-o", "json"]).exits(1));
        assert_eq!(found, ["change web spec.template.spec.containers[0].env"]);
    }
}

#[test]
fn a_secrets_diff_names_the_keys_and_no_value() {
    let namespace = Namespace::new();
    let old = secret("db", json!({"same": "s4me", "changed": "0ld", "dropped": "g0ne"}));
    namespace.kubectl_apply(&annotated(&old, "backup", "c0py"));
    let input = secret("db", json!({"same": "s4me", "changed": "n3w"})) + &secret("other", json!({"key": "fr3sh"}));
    assert_eq!(
        changes(namespace.diff(&input, &["-o", "json"]))[0],
        "change db data.changed data.dropped metadata.annotations.backup"
    );
    for format in ["text", "json"] {
        let ended = namespace.diff(&input, &["-o", format]).exits(1).says("*** (changed)");
        let values = ["s4me", "0ld", "g0ne", "n3w", "fr3sh", "c0py", "czRtZQ", "MGxk", "ZzBuZQ", "bjN3", "ZnIzc2g"];
        values.into_iter().fold(ended, Ended::never_says);
    }
}

#[test]
fn confirm_shows_the_plan_and_goes_by_the_answer() {
    let (namespace, file) = (Namespace::new(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, empty_config_maps(&["a"])).unwrap();
    let confirm = |answer| {
        process::run(
            namespace.command(&["apply", "--confirm", "--release", "shop", "-f", file.path().to_str().unwrap()]),
            answer,
        )
    };
    for refusal in ["n\n", ""] {
        confirm(refusal).exits(2).says("+ create configmap/a").says("not confirmed");
        assert_eq!(namespace.names("secrets,leases") + &namespace.config_maps().concat(), "");
    }
    confirm("y\n").exits(0);
    assert!(namespace.has("configmap/a"));
    confirm("").exits(0).never_says("Go ahead?");
}
