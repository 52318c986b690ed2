//! Stages, and restarts for changed config.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;

#[test]
fn a_stage_lands_before_the_next_is_written_and_a_failed_one_stops_it() {
    for (code, flags) in [(0, &["--no-wait"][..]), (1, &[])] {
        let namespace = Namespace::new();
        let migration = annotated(&job("migrate", &format!("{GATE}; exit {code}")), "landfall.dev/stage", "-1");
        let mut apply = namespace.start("apply", &(empty_config_maps(&["later"]) + &migration), flags);
        apply.wait_for("(running)");
        assert!(!namespace.has("configmap/later"));
        open_gate(&namespace, "job/migrate");
        apply.end().exits(code);
        assert_eq!(namespace.has("configmap/later"), code == 0);
    }
}

#[test]
fn changed_config_restarts_the_workloads_that_use_it_once() {
    for flags in [&[][..], &["--release", "shop"]] {
        let namespace = Namespace::new();
        let mounted = |object: &mut Value| {
            object["spec"]["template"]["spec"]["volumes"] =
                json!([{"name": "a", "projected": {"sources": [{"secret": {"name": "db"}}]}}]);
        };
        let workloads = [
            idle_deployment("user", mounted),
            annotated(&idle_deployment("stoic", mounted), "landfall.dev/restart", "false"),
            idle_deployment("other", |_| {}),
        ];
        let apply = |password: &str| {
            let verdict = namespace
                .apply(
                    &(secret("db", json!({"password": password})) + &workloads.concat()),
                    &[flags, &["-o", "json"]].concat(),
                )
                .exits(0)
                .verdict();
            let actions: Vec<Value> =
                verdict["objects"].as_array().unwrap().iter().map(|object| object["action"].clone()).collect();
            (actions, namespace.get("deployment/user")["spec"]["template"].clone())
        };
        apply("one");
        let (actions, template) = apply("two");
        assert_eq!(actions, ["changed", "restarted", "unchanged", "unchanged"]);
        assert_eq!(apply("two"), (vec![json!("unchanged"); 4], template.clone()));
        // What is on the pod is no function of the value.
        apply("one");
        assert_ne!(apply("two").1, template);
    }
}

#[test]
fn a_restart_that_would_come_before_its_config_is_refused() {
    let namespace = Namespace::new();
    let user = idle_deployment("web", |object| container(object)["envFrom"] = json!([{"configMapRef": {"name": "a"}}]));
    let input = |value: &str| config_map("a", json!({"key": value})) + &annotated(&user, "landfall.dev/stage", "-1");
    namespace.apply(&input("1"), &[]).exits(0);
    namespace.apply(&input("2"), &[]).exits(2).says("restarted before configmap/a");
}
