//! Each of the five jobs through a proxy that fails at random: no wrong verdict, nothing run twice, lost or left behind.
//!
//! `LANDFALL_TEST_SEEDS=1-20` runs more storms, and `LANDFALL_TEST_SCENARIOS=all` the whole gauntlet.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod harness;

use std::process::Command;

use harness::manifests::*;
use harness::namespace::{Namespace, kubeconfig};
use harness::nodes::*;
use harness::process::eventually;
use harness::server::{self, Site};
use harness::storm::{Storm, seeds};
use serde_json::{Value, json};

const FEW_SCENARIOS: &str = "healthy-service image-not-found job-fails statefulset-bad-update spark-fails";

fn in_each_storm(test: impl Fn(&Namespace)) {
    for seed in seeds() {
        let mut namespace = on_the_lab();
        let storm = Storm::before(&mut namespace, seed);
        test(&namespace);
        storm.has_raged();
    }
}

fn objects(namespace: &Namespace, kinds: &str) -> String {
    namespace.names(kinds).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Lets [`counting`] count.
fn mount_the_nodes_folder(workload: &mut Value) {
    workload["spec"]["template"]["spec"]["volumes"] = json!([{"name": "run", "hostPath": {"path": "/run"}}]);
    container(workload)["volumeMounts"] = json!([{"name": "run", "mountPath": "/run"}]);
}

#[test]
fn the_gauntlet_has_the_same_verdicts() {
    let scenarios = std::env::var("LANDFALL_TEST_SCENARIOS").unwrap_or_else(|_| FEW_SCENARIOS.to_owned());
    in_each_storm(|namespace| {
        let landfall = format!("{} --kubeconfig {}", env!("CARGO_BIN_EXE_landfall"), namespace.kubeconfig.display());
        let mut gauntlet = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../gauntlet/gauntlet"));
        gauntlet.args(["--untimed", "--timeout", "300"]).args(scenarios.split(' ').filter(|name| *name != "all"));
        assert!(gauntlet.env("KUBECONFIG", kubeconfig()).env("LANDFALL", landfall).status().unwrap().success());
    });
}

#[test]
fn a_release_is_changed_rolled_back_and_deleted_exactly() {
    in_each_storm(|namespace| {
        let task = job_with("task", &counting(namespace, "true"), mount_the_nodes_folder);
        let with = |names: &[&str]| empty_config_maps(names) + &task;
        namespace.release(&(with(&["a", "b"]) + &deployment("web", SERVE)), &[]).exits(0);
        namespace.release(&(with(&["b", "c"]) + &deployment("web", SERVE)), &[]).exits(0);
        assert_eq!(namespace.config_maps(), ["b", "c"]);

        let failed = namespace.release(&(with(&["c", "d"]) + &unpullable_deployment("web")), &["-o", "json"]).exits(1);
        let verdict = failed.verdict();
        assert_eq!([&verdict["causes"][0]["code"], &verdict["rollback"]], ["image-not-found", "succeeded"]);
        assert_eq!(container(&mut namespace.get("deployment/web"))["image"], "busybox:1.36");
        assert_eq!(namespace.config_maps(), ["b", "c"]);
        assert_eq!(namespace.history(), ["1 succeeded", "2 succeeded", "3 failed", "4 succeeded"]);

        namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
        let left = namespace.kubectl(&["get", "all,configmaps,secrets,leases", "-o", "name"]);
        assert_eq!(left.trim(), "configmap/kube-root-ca.crt");
        assert_eq!(runs(namespace).iter().sum::<usize>(), 1);
    });
}

#[test]
fn a_command_runs_once_with_its_code_and_its_output() {
    in_each_storm(|namespace| {
        namespace.put(&idle_deployment("lender", mount_the_nodes_folder));
        let lines: String = (1..=3000).map(|number| format!("{number}\n")).collect();
        for (run, code) in [(1, 0), (2, 7), (3, 0)] {
            let script = counting(namespace, &format!("seq 1500; sleep 1; seq 1501 3000; exit {code}"));
            let ended =
                namespace.landfall(&["run", "--from", "deployment/lender", "--", "sh", "-c", &script]).exits(code);
            assert!(ended.stdout == lines, "{}\n{} lines", ended.stderr, ended.stdout.lines().count());
            assert_eq!((runs(namespace).iter().sum::<usize>(), objects(namespace, "jobs,pods")), (run, String::new()));
        }
    });
}

const ON_TWO_OF_THREE: &str = "echo at $NODE_NAME; [ $NODE_NAME != node2 ] || exit 3";
const RESULTS: [&str; 3] = ["node1 succeeded", "node2 failed job-failed", "node3 succeeded"];

#[test]
fn a_command_runs_once_on_each_node() {
    in_each_storm(|namespace| {
        let ended = on_each_node(namespace, &["--host", "-o", "json"], &counting(namespace, ON_TWO_OF_THREE)).exits(1);
        assert_eq!(results(&ended.verdict()), RESULTS);
        assert_eq!((runs(namespace), objects(namespace, "jobs,pods")), ([1, 1, 1], String::new()));
        ended.says("at node1").says("at node2").says("at node3");
    });
}

#[test]
fn the_controller_runs_a_daemon_job_once_on_each_node() {
    in_each_storm(|namespace| {
        let _controller = start_controller(namespace, &[]);
        let manifest = daemon_job("sweep", &counting(namespace, ON_TWO_OF_THREE), |_| {});
        let verdict = namespace.apply(&manifest, &["-o", "json"]).exits(1).verdict();
        assert_eq!(results(&verdict["objects"][0]), RESULTS);
        assert_eq!(verdict["causes"][0]["log"], json!(["at node2"]));
        namespace.landfall(&["delete", "daemonjobs.landfall.dev/sweep", "--yes"]).exits(0);
        eventually("its Jobs to go", || objects(namespace, "jobs,pods").is_empty());
        assert_eq!(runs(namespace), [1, 1, 1]);
    });
}

#[test]
fn the_server_runs_each_job_once_and_keeps_its_result_and_its_log() {
    for seed in seeds() {
        let mut site = Site::with_sqlite("");
        let storm = Storm::before(&mut site.namespace, seed);
        let server = site.serve();
        let ann = site.user(&server, &["ann"]);
        let launch = |code: i32| {
            let job = server::job(&format!("echo $K; sleep 1; echo end; exit {code}"));
            (ann.launch(&server::with(job, json!({"env": {"K": "v"}}))), code)
        };
        for (id, code) in [0, 1, 0, 3].map(launch) {
            let record = ann.ends_as(&id, if code == 0 { "succeeded" } else { "failed" });
            assert_eq!(
                (&record["exitCode"], ann.log(&id).as_str(), site.pods_made(&id)),
                (&json!(code), "v\nend\n", 1)
            );
        }
        site.awaits_no_objects();
        storm.has_raged();
    }
}
