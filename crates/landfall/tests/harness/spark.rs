//! A stand-in for the Spark operator, which cannot run on the lab. It makes the transitions of that operator's
//! `controller.go`, one at a time, and starts a real driver pod that runs the application's first argument as a script.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::manifests::document;
use super::namespace::{Namespace, kubectl};
use super::process::{self, eventually};

pub const APPLICATION: &str = "sparkapplication/etl";

/// A namespace on a cluster that has the gauntlet's small CRD for the kind.
pub fn with_spark() -> Namespace {
    static DEFINED: Once = Once::new();
    DEFINED.call_once(|| {
        let crds = concat!(env!("CARGO_MANIFEST_DIR"), "/../../gauntlet/kinds.yaml");
        process::run(kubectl(&["apply", "--server-side", "--force-conflicts", "-f", crds]), "").exits(0);
        eventually("the kind", || process::run(kubectl(&["get", "sparkapplications"]), "").code == Some(0));
    });
    Namespace::new()
}

pub fn application(script: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut spec = json!({"type": "Scala", "sparkVersion": "4.0.0", "mainApplicationFile": "local:///etl.jar", "image": "busybox:1.36",
        "arguments": [script], "driver": {}, "executor": {}});
    change(&mut spec);
    document(
        &json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "metadata": {"name": "etl"}, "spec": spec}),
    )
}

/// Runs the operator for as long as `test` does.
pub fn with_the_operator<T>(namespace: &Namespace, test: impl FnOnce() -> T) -> T {
    with_the_operator_of("etl", namespace, test)
}

pub fn with_the_operator_of<T>(name: &str, namespace: &Namespace, test: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the test to end", || {
                reconcile(namespace, &format!("sparkapplication/{name}"));
                is_over.load(Ordering::Relaxed)
            })
        });
        let _stop = Stop(&is_over);
        test()
    })
}

fn reconcile(namespace: &Namespace, object: &str) {
    let Some(application) = namespace.find(object).filter(|found| found["metadata"]["deletionTimestamp"].is_null())
    else {
        return;
    };
    let (spec, status, driver) = (&application["spec"], &application["status"], namespace.find("pod/etl-driver"));
    let state = status["applicationState"]["state"].as_str().unwrap_or("");
    let attempts = status["executionAttempts"].as_u64().unwrap_or(0);
    let generation = application["metadata"]["generation"].to_string();
    let has_changed = status["submissionID"].as_str().is_some_and(|id| id.split('.').next() != Some(&generation));
    let will_retry = spec["restartPolicy"]["type"] == "Always"
        || attempts <= spec["restartPolicy"]["onFailureRetries"].as_u64().unwrap_or(0);
    let to = |state: &str| json!({"applicationState": {"state": state}});
    let next = match (state, driver.as_ref().and_then(|driver| driver["status"]["phase"].as_str())) {
        ("" | "PENDING_RERUN", None) => {
            submit(namespace, &application);
            json!({"applicationState": {"state": "SUBMITTED", "errorMessage": null}, "driverInfo": {"podName": "etl-driver"},
                "executionAttempts": attempts + 1, "submissionID": format!("{generation}.{attempts}")})
        }
        ("INVALIDATING", _) => to("PENDING_RERUN"),
        ("PENDING_RERUN", _) => return namespace.delete("pod/etl-driver"),
        _ if has_changed => json!({"applicationState": {"state": "INVALIDATING"}, "executionAttempts": 0}),
        ("SUBMITTED", Some("Running")) => to("RUNNING"),
        ("SUBMITTED" | "RUNNING", Some("Succeeded")) => to("SUCCEEDING"),
        ("SUBMITTED" | "RUNNING", Some("Failed")) => {
            json!({"applicationState": {"state": "FAILING", "errorMessage": "driver container failed with ExitCode: 1, Reason: Error"}})
        }
        ("SUCCEEDING", _) => to(if spec["restartPolicy"]["type"] == "Always" { "PENDING_RERUN" } else { "COMPLETED" }),
        ("FAILING", _) => to(if will_retry { "PENDING_RERUN" } else { "FAILED" }),
        _ => return,
    };
    namespace.patch_status(object, next);
}

fn submit(namespace: &Namespace, application: &Value) {
    let (spec, attempt) = (&application["spec"], application["status"]["executionAttempts"].as_u64().unwrap_or(0));
    let mut pod = super::manifests::pod_spec(spec["arguments"][0].as_str().unwrap());
    (pod["restartPolicy"], pod["containers"][0]["image"]) = ("Never".into(), spec["image"].clone());
    pod["containers"][0]["env"] = json!([{"name": "ATTEMPT", "value": attempt.to_string()}]);
    let metadata = json!({"name": "etl-driver", "ownerReferences": [super::manifests::owned_by(application)]});
    namespace.create("pods", json!({"metadata": metadata, "spec": pod}));
}
