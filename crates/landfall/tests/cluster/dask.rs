//! DaskJobs and DaskClusters, with the real operator.

use serde_json::{Value, json};

use crate::harness::controllers::Dask;
use crate::harness::manifests::{document, pod_spec};
use crate::harness::namespace::Namespace;

const SUM: &str = "from distributed import Client; print('sum', Client(timeout=170).submit(sum, [40, 2]).result())";

fn object(kind: &str, name: &str, spec: Value) -> String {
    document(&json!({"apiVersion": "kubernetes.dask.org/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

fn cluster_spec(name: &str, scheduler: Value, worker: Option<Value>) -> Value {
    let selector = json!({"dask.org/cluster-name": name, "dask.org/component": "scheduler"});
    let service = json!({"type": "ClusterIP", "selector": selector, "ports": [{"name": "tcp-comm", "port": 8786}]});
    let workers = json!({"replicas": u8::from(worker.is_some()), "spec": worker.unwrap_or_else(idle)});
    json!({"scheduler": {"spec": scheduler, "service": service}, "worker": workers})
}

fn cluster(name: &str, scheduler: Value, worker: Option<Value>) -> String {
    object("DaskCluster", name, cluster_spec(name, scheduler, worker))
}

fn job(name: &str, mut runner: Value, scheduler: Value, worker: Option<Value>) -> String {
    runner["restartPolicy"] = "Never".into();
    let cluster = cluster_spec(name, scheduler, worker);
    object("DaskJob", name, json!({"job": {"spec": runner}, "cluster": {"spec": cluster}}))
}

/// Takes Dask's place where the verdict does not depend on it, since each Dask process costs seconds of CPU.
fn idle() -> Value {
    pod_spec("sleep 3600")
}

fn without_an_image() -> Value {
    json!({"containers": [{"name": "app", "image": "dask:missing"}]})
}

/// One test, so that all cases share one operator.
#[test]
#[ignore = "needs the lab"]
fn jobs_and_clusters_that_work_fail_in_their_program_or_cannot_pull_get_their_verdict_and_cause() {
    let namespace = Namespace::new();
    let dask = Dask::serving(&namespace);
    let working = job("sum", dask.python(&["-c", SUM]), dask.scheduler(), Some(dask.worker()))
        + &cluster("steady", dask.scheduler(), Some(dask.worker()));
    let mut working = namespace.start("apply", &working, &[]);

    let divide = || dask.python(&["-c", "1 / 0"]);
    let failing = [
        (job("raises", divide(), idle(), None), "resource-failed", "raises-runner", "ZeroDivisionError"),
        (job("lost", without_an_image(), idle(), None), "image-not-found", "lost-runner", "dask:missing"),
        (cluster("bare", idle(), Some(without_an_image())), "image-not-found", "bare-default-worker", "dask:missing"),
        (cluster("crashes", divide(), None), "crash-loop", "crashes-scheduler", "ZeroDivisionError"),
    ];
    // On a busy node, Python can take longer than the default soak to reach its error.
    let flags = ["--patience=crash-loop=1s", "--soak=3m", "-o", "json"];
    let started = failing.map(|(manifest, code, pod, text)| {
        let applying = namespace.start("apply", &manifest, &flags);
        (applying, code, pod, text)
    });
    for (mut applying, code, pod, text) in started {
        let verdict = applying.end().exits(1).verdict();
        let cause = &verdict["causes"][0];
        assert_eq!(cause["code"], code, "{verdict}");
        assert!(cause["pod"].as_str().unwrap().starts_with(pod) && cause.to_string().contains(text), "{verdict}");
    }

    working.end().exits(0);
    namespace.landfall(&["logs", "daskjob/sum"]).exits(0).says("sum 42");
    // The operator's phase does not wait for the scheduler and the worker.
    let pods = namespace.names("pods dask.org/cluster-name=steady");
    let is_ready = |pod: &&str| namespace.get(pod)["status"]["containerStatuses"][0]["ready"] == true;
    assert_eq!(pods.lines().filter(is_ready).count(), 2, "{pods}");
}
