//! SparkApplications, with a small CRD and a stand-in for the operator.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::process::eventually;
use crate::harness::spark::*;

#[test]
fn the_cause_is_the_root_exception_of_the_drivers_log_far_above_its_end() {
    let namespace = with_spark();
    let script = r#"printf 'Exception in thread "main" a.JobException: aborted\n\tat a\nCaused by: java.io.IOException: disk %s\n\tat b\n' $((6*7)); seq 300; exit 1"#;
    let verdict = with_the_operator(&namespace, || {
        namespace.apply(&application(script, |_| {}), &["-o", "json"]).exits(1).verdict()
    });
    let (cause, message) = (&verdict["causes"][0], verdict["causes"][0]["message"].as_str().unwrap());
    assert!(
        message.starts_with("java.io.IOException: disk 42 (exit code 1)\n")
            && message.contains("driver container failed"),
        "{message}"
    );
    assert_eq!([&cause["code"], &cause["pod"], &cause["log"][9]], ["resource-failed", "etl-driver", "300"]);
    namespace
        .landfall(&["status", APPLICATION, "--explain"])
        .exits(0)
        .says("disk 42")
        .says("the built-in rule spark.yaml")
        .says("state = \"FAILED\"");
    namespace.landfall(&["logs", APPLICATION, "--follow"]).exits(0).says("Caused by");
}

#[test]
fn neither_a_retried_driver_nor_a_failed_executor_fails_the_application() {
    let namespace = with_spark();
    let manifest = application(&format!("[ $ATTEMPT = 1 ] || exit 1; {GATE}"), |spec| {
        spec["restartPolicy"] = json!({"type": "OnFailure", "onFailureRetries": 1})
    });
    with_the_operator(&namespace, || {
        let mut applying = namespace.start("apply", &manifest, &["--patience=unschedulable=0s"]);
        eventually("the second attempt", || {
            namespace.has(APPLICATION) && namespace.get(APPLICATION)["status"]["executionAttempts"] == 2
        });
        let executor = |name: &str, selector| {
            let mut spec = pod_spec("exit 1");
            (spec["restartPolicy"], spec["nodeSelector"]) = ("Never".into(), selector);
            let metadata = json!({"name": name, "ownerReferences": [owned_by(&namespace.get("pod/etl-driver"))]});
            document(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        };
        namespace.put(&(executor("x-exec-1", json!({})) + &executor("x-exec-2", json!({"no": "room"}))));
        applying.wait_for("no node fits");
        eventually("the executor to fail", || namespace.get("pod/x-exec-1")["status"]["phase"] == "Failed");
        open_gate(&namespace, "etl-driver");
        applying.end().exits(0);
    });
}

#[test]
fn after_a_change_the_last_runs_end_is_no_verdict_and_no_rollback_runs_it_again() {
    let namespace = with_spark();
    let unpullable = application("true", |spec| spec["image"] = "spark:nope".into());
    with_the_operator(&namespace, || namespace.apply(&unpullable, &[]).exits(1).says("\"spark:nope\" was not found"));
    let change = |script: &str| {
        let mut applying = namespace.start(
            "apply",
            &application(script, |_| {}),
            &["--release=shop", "--patience=image-not-found=0s"],
        );
        applying.wait_for("no controller has answered");
        with_the_operator(&namespace, || applying.end())
    };
    change("true").exits(0);
    change("echo $((6*7)); exit 1").exits(1).says("│ 42");
    assert_eq!(namespace.get(APPLICATION)["spec"]["arguments"][0], "echo $((6*7)); exit 1");
    namespace.release(&empty_config_maps(&["other"]), &["--prune-all"]).exits(0).says("deleted sparkapplication/etl");
}

#[test]
fn running_is_ready_for_a_stream_and_enough_for_a_launch() {
    let namespace = with_spark();
    with_the_operator(&namespace, || {
        let verdict =
            namespace.apply(&application("sleep 600", |_| {}), &["--until=running", "-ojson"]).exits(0).verdict();
        let driver = namespace.get("pod/etl-driver");
        let (status, node) = (&driver["status"], &driver["spec"]["nodeName"]);
        assert_eq!(
            verdict["pod"],
            json!({"name": "etl-driver", "ip": status["podIP"], "node": node, "nodeIP": status["hostIP"]})
        );
        namespace
            .apply(&application("sleep 600", |spec| spec["restartPolicy"] = json!({"type": "Always"})), &[])
            .exits(0)
            .says("ready");
        assert_ne!(namespace.uid("pod/etl-driver"), driver["metadata"]["uid"]);
    });
}

#[test]
fn a_retry_of_a_change_does_not_take_the_last_runs_end_either() {
    let namespace = with_spark();
    with_the_operator(&namespace, || namespace.apply(&application("true", |_| {}), &[]).exits(0));
    let changed = application("echo $((6*7)); exit 1", |_| {});
    namespace.apply(&changed, &["--no-wait"]).exits(0);
    assert_eq!(namespace.landfall(&["status", APPLICATION, "-o", "json"]).exits(0).lines()[0]["state"], "progressing");
    let mut retrying = namespace.start("apply", &changed, &[]);
    retrying.wait_for("waiting for its controller");
    with_the_operator(&namespace, || retrying.end()).exits(1).says("│ 42").never_says("rolled back");
}

#[test]
fn a_launch_needs_both_the_operators_word_and_the_driver_within_the_start_timeout() {
    let namespace = with_spark();
    let launch = |seconds: &str| {
        namespace
            .apply(&application("true", |_| {}), &["--until=running", "--timeout=none", "--start-timeout", seconds])
    };
    namespace.apply(&application("true", |_| {}), &["--no-wait"]).exits(0);
    let running = r#"{"status": {"applicationState": {"state": "RUNNING"}, "driverInfo": {"podName": "etl-driver"}}}"#;
    namespace.kubectl(&["patch", APPLICATION, "--subresource=status", "--type=merge", "-p", running]);
    launch("13s").exits(3).says("the start timeout has passed");
}
