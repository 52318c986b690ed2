//! Users with rights in one namespace only.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;

const EVERYTHING: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";

#[test]
fn rights_in_one_namespace_are_enough_for_everything_in_it() {
    let mut namespace = Namespace::new();
    namespace.also_delete(DEFINITION);
    namespace.apply(&definition(json!({})), &[]).exits(0);
    namespace.grant("dev", EVERYTHING);
    let daemon = deployment_with("agent", SERVE, |object| object["kind"] = "DaemonSet".into());
    let input = [deployment("web", SERVE), daemon, note("a", ""), secret("a", json!({}))].concat();
    let ended = namespace.apply(&input, &["--as", "dev", "--create-namespace"]).exits(0);
    assert_eq!(ended.output().matches("reading nodes is forbidden").count(), 1);
    namespace.landfall(&["wait", "ds/agent", "--as", "dev"]).exits(0);
    namespace.landfall(&["--as", "dev", "status"]).exits(0).says("deployment/web");
    namespace.apply(&job("task", "echo $((6*7)); exit 1"), &["--as", "dev"]).exits(1).says("│ 42");
}

#[test]
fn without_events_and_logs_there_is_still_a_cause() {
    let namespace = Namespace::new();
    namespace.grant("dev", "[{apiGroups: ['', batch], resources: [configmaps, jobs, pods], verbs: ['*']}]");
    let ended = namespace.apply(&job("task", "exit 7"), &["--as", "dev"]).exits(1).says("exit code 7");
    for what in ["events", "logs"] {
        assert_eq!(ended.output().matches(&format!("reading {what} is forbidden")).count(), 1, "{}", ended.output());
    }
}

#[test]
fn a_missing_right_is_named_before_anything_is_written() {
    let namespace = Namespace::new();
    namespace.grant("dev", "[{apiGroups: ['', batch], resources: [configmaps, jobs], verbs: ['*']}]");
    let good = config_map("good", json!({}));
    namespace
        .apply(&(good.clone() + &secret("a", json!({}))), &["--as", "dev"])
        .exits(2)
        .says("cannot get resource \"secrets\"");
    namespace.apply(&(good + &job("task", "true")), &["--as", "dev"]).exits(4).says("cannot list resource \"pods\"");
    assert!(!namespace.has("configmap/good"));
}
