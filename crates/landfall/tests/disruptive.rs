//! Tests that disturb the whole lab, so that no other tests may run beside them.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod harness;

use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock};

use harness::manifests::*;
use harness::namespace::{Namespace, await_cpu, kubeconfig, kubectl};
use harness::nodes::*;
use harness::process::{self, Running, eventually, landfall};
use harness::server::{self, Site, User};
use serde_json::json;

/// A test that breaks the API server or a node takes it alone. Those that install something cluster-wide share it.
static LAB: RwLock<()> = RwLock::new(());

/// Both wait for CPU before they take the lock, or the tests' waits would add up.
fn alone() -> impl Sized {
    await_cpu();
    LAB.write().unwrap_or_else(PoisonError::into_inner)
}

fn shared() -> impl Sized {
    await_cpu();
    LAB.read().unwrap_or_else(PoisonError::into_inner)
}

fn lab(args: &[&str]) {
    let mut command = Command::new(harness::needed("LAB"));
    assert!(command.args(args).status().unwrap().success());
}

#[test]
fn verdicts_survive_a_crash_of_the_api_server() {
    let _lab = alone();
    let (good, bad) = (Namespace::new(), Namespace::new());
    good.grant("dev", "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let mut landing = good.start("apply", &deployment("web", &format!("{GATE}; {SERVE}")), &["--as", "dev"]);
    let mut failing = bad.start("apply", &job("task", &format!("{GATE}; echo $((6*7)); exit 1")), &[]);
    landing.wait_for("fails its readiness probe");
    failing.wait_for("(running)");
    lab(&["restart-api"]);
    landing.wait_for("the cluster is unreachable");
    open_gate(&good, "deploy/web");
    open_gate(&bad, "job/task");
    landing.end().exits(0);
    failing.end().exits(1).says("│ 42");
}

/// It is here because an API that is down holds up the deletion of every namespace.
#[test]
fn an_api_service_that_is_down_is_explained_and_harms_no_other_kind() {
    let _lab = shared();
    let mut namespace = Namespace::new();
    namespace.also_delete("apiservice/v1.$NS.example.com");
    let service = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}, spec: {group: $NS.example.com, \
                   version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: $NS, name: absent}}}";
    namespace.apply(service, &["--patience", "not-ready=0s"]).exits(1).says("ServiceNotFound");
    namespace.apply(&idle_deployment("web", |_| {}), &[]).exits(0);
    namespace.landfall(&["status"]).exits(0).says("deployment/web");
}

/// Cuts a node's kubelet off from the API server, for as long as it lives.
struct Partition;

impl Partition {
    fn set(action: &str) {
        lab(&["node", "3", "iptables", action, "OUTPUT", "-p", "tcp", "--dport", "6443", "-j", "DROP"]);
    }

    fn node_is_tainted() -> bool {
        let node = harness::api::request("GET", "/api/v1/nodes/node3", None).unwrap();
        node["spec"]["taints"].to_string().contains("NoSchedule")
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        Self::set("-D");
        eventually("the node to be back", || !Self::node_is_tainted());
    }
}

#[test]
fn a_cordoned_node_runs_and_a_tainted_one_is_skipped_until_it_is_tolerated() {
    let _lab = alone();
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            process::run(kubectl(&["uncordon", "node1"]), "");
            process::run(kubectl(&["taint", "node", "node2", "gpu-"]), "");
        }
    }
    let (namespace, covering, _restore) = (Namespace::new(), Namespace::new(), Restore);
    namespace.kubectl(&["cordon", "node1"]);
    namespace.kubectl(&["taint", "node", "node2", "gpu=a100:NoSchedule"]);
    let script = counting(&namespace, "true");
    on_each_node(&namespace, &["--host"], &script).exits(0).says("its taint gpu=a100:NoSchedule is not tolerated");
    assert_eq!(runs(&namespace), [1, 0, 1]);
    on_each_node(&namespace, &["--host", "--tolerate", "gpu"], &script).exits(0);
    assert_eq!(runs(&namespace), [2, 1, 2]);

    let _controllers = [&namespace, &covering].map(|namespace| start_controller(namespace, &[]));
    namespace.apply(&daemon_job("fixed", &script, |_| {}), &[]).exits(0).says("2/2");
    covering
        .apply(&daemon_job("open", &counting(&covering, "true"), |spec| spec["coverNewNodes"] = true.into()), &[])
        .exits(0)
        .says("2/2");
    namespace.kubectl(&["taint", "node", "node2", "gpu-"]);
    eventually("the node to be covered", || status_of(&covering, "open")["succeeded"] == 3);
    assert_eq!((runs(&namespace), runs(&covering)), ([3, 1, 3], [1, 1, 1]));
}

fn daemon_sets(version: &str) -> String {
    let daemon_set = |name: &str, tolerations| {
        deployment_with(name, &format!("echo {version}; {SERVE}"), |object| {
            object["kind"] = "DaemonSet".into();
            object["spec"]["updateStrategy"] = json!({"rollingUpdate": {"maxUnavailable": 2}});
            object["spec"]["template"]["spec"]["tolerations"] = tolerations;
        })
    };
    daemon_set("plain", json!([])) + &daemon_set("tolerant", json!([{"operator": "Exists"}]))
}

/// Part of the next test, since the cluster takes a minute to notice that a node is down.
fn only_what_needs_the_node_is_held_up(namespace: &Namespace) {
    eventually("the node to be marked", Partition::node_is_tainted);
    let verdict = namespace.apply(&daemon_sets("v2"), &["-o", "json"]).exits(0).verdict();
    for object in verdict["objects"].as_array().unwrap() {
        assert_eq!(object["replicas"], json!({"ready": 2, "wanted": 2}), "{object}");
        assert_eq!(object["notes"], json!(["not updated on nodes that are not ready: node3"]));
    }
    let pinned =
        deployment_with("web", SERVE, |object| object["spec"]["template"]["spec"]["nodeName"] = "node3".into());
    namespace.apply(&pinned, &["--patience", "node-unavailable=0s"]).exits(1).says("node node3 is not ready");
}

#[test]
fn a_node_that_is_cut_off_in_mid_run_is_unavailable_and_never_runs_twice() {
    let _lab = alone();
    let daemons = Namespace::new();
    let mut first_version = daemons.start("apply", &daemon_sets("v1"), &[]);
    let (failing, skipping, served, single) = (Namespace::new(), Namespace::new(), Namespace::new(), Namespace::new());
    let script = |namespace| counting(namespace, &held(namespace));
    let flags = ["--host", "--patience=node-unavailable=3s", "--retries=2", "-ojson"];
    let mut strict = start_on_each_node(&failing, &flags, &script(&failing));
    let mut lenient =
        start_on_each_node(&skipping, &[&flags[..], &["--skip-unavailable"]].concat(), &script(&skipping));
    let _controller = start_controller(&served, &[]);
    let manifest = annotated(
        &daemon_job("sweep", &script(&served), |spec| spec["retries"] = 2.into()),
        "landfall.dev/patience",
        "node-unavailable=3s",
    );
    let mut applying = served.start("apply", &manifest, &["-ojson"]);
    let one_pod = [
        "run",
        "--image=busybox:1.36",
        "--node-selector=kubernetes.io/hostname=node3",
        "--patience=node-unavailable=3s",
    ];
    let mut one_pod = process::Running::start(
        single.command(&[&one_pod[..], &["--", "sh", "-c", "echo begun; sleep 600"]].concat()),
        "",
    );
    let all = [&failing, &skipping, &served];
    eventually("every node to run", || all.map(runs) == [[1, 1, 1]; 3]);
    one_pod.wait_for("begun");
    first_version.end().exits(0).says("3/3");

    Partition::set("-I");
    let partition = Partition;
    all.iter().for_each(|namespace| release(namespace, &[1, 2]));
    only_what_needs_the_node_is_held_up(&daemons);
    let with = |last: &'static str| ["node1 succeeded", "node2 succeeded", last];
    assert_eq!(results(&strict.end().exits(1).verdict()), with("node3 failed node-unavailable"));
    assert_eq!(results(&lenient.end().exits(0).verdict()), with("node3 skipped node-unavailable"));
    assert_eq!(results(&applying.end().exits(1).verdict()["objects"][0]), with("node3 failed node-unavailable"));
    one_pod.end().exits(125).says("node is unavailable");
    assert_eq!(
        results(&on_each_node(&single, &flags, "true").exits(1).verdict()),
        with("node3 failed node-unavailable")
    );

    drop(partition);
    let has_ended = |job: &serde_json::Value| job["status"]["conditions"][1].is_object();
    eventually("every Job to end", || served.get("jobs")["items"].as_array().unwrap().iter().all(has_ended));
    assert_eq!((all.map(runs), &status_of(&served, "sweep")["failed"]), ([[1, 1, 1]; 3], &json!(1)));
}

/// It is here because it serves every namespace.
#[test]
fn the_controller_works_from_its_image_under_its_own_rights_and_the_restricted_level() {
    let _lab = shared();
    let manifests = process::run(landfall(&["controller", "manifests", "--image", &IMAGE]), "").exits(0).stdout;
    let anywhere = |args: &[&str], input: &str| {
        let mut command = landfall(args);
        command.env("KUBECONFIG", kubeconfig());
        process::run(command, input)
    };
    anywhere(&["apply", "-f", "-"], &manifests).exits(0).never_says("PodSecurity");

    let namespace = Namespace::new();
    let script = counting(&namespace, "echo at $NODE_NAME; [ $NODE_NAME != node2 ]");
    namespace.apply(&daemon_job("sweep", &script, |_| {}), &[]).exits(1).says("│ at node2");
    let unpullable =
        daemon_job("sweep", &script, |spec| spec["template"]["spec"]["containers"][0]["image"] = "busybox:nope".into());
    namespace.apply(&unpullable, &[]).exits(1).says("was not found");
    namespace
        .put(&daemon_job("sweep", &counting(&namespace, "true"), |spec| spec["ttlSecondsAfterFinished"] = 0.into()));
    eventually("the DaemonJob to end and go", || !namespace.has("daemonjobs.landfall.dev/sweep"));
    assert_eq!(runs(&namespace), [2, 2, 2]);
    assert!(namespace.kubectl(&["get", "events"]).contains("3 of 3 nodes succeeded"));
    let log = || anywhere(&["logs", "-n", "landfall-system", "deployment/landfall-controller"], "").exits(0);
    eventually("the deletion to be logged", || log().stdout.contains("is deleted"));
    log().says("waiting for the lead").never_says("forbidden").never_says("cannot");
    anywhere(&["delete", "-f", "-", "--yes", "--delete-data"], manifests.split_once("\n---\n").unwrap().1).exits(0);
}

#[test]
fn the_server_works_from_its_image_under_its_own_rights() {
    let _lab = shared();
    let mut site = Site::with_sqlite("templates: {t: {file: t.yaml.j2}}");
    site.write(
        "t.yaml.j2",
        &(config_map("{{ workload.name }}", json!({})) + &job("{{ workload.name }}", "echo $((6*7))")),
    );
    for object in
        ["pv/$NS", "pv/$NS-files", "clusterrole/landfall-server.$NS", "clusterrolebinding/landfall-server.$NS"]
    {
        site.namespace.also_delete(object);
    }
    let namespace = &site.namespace;
    // The lab has no provisioner, and only a pod can make a folder that the server's user may write.
    on_each_node(namespace, &["--host", "--node", "node1"], &format!("mkdir -m 777 /tmp/{}", namespace.name)).exits(0);
    let volume = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS%}, spec: {capacity: {storage: 10Gi}, \
        accessModes: [ReadWriteOnce], claimRef: {namespace: $NS, name: landfall-server%}, hostPath: {path: /tmp/$NS}, nodeAffinity: \
        {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}}}";
    ["", "-files"].into_iter().for_each(|suffix| namespace.put(&volume.replace('%', suffix)));
    namespace.kubectl(&["label", "namespace", &namespace.name, "pod-security.kubernetes.io/enforce=baseline"]);
    let manifests =
        namespace.landfall(&["serve", "manifests", "--image", &IMAGE, "--config", &site.config()]).exits(0).stdout;
    namespace.apply(&manifests, &[]).exits(0);

    let token = namespace.kubectl(&["exec", "deploy/landfall-server", "--", "landfall", "token", "create", "ann"]);
    let mut forward = Running::start(
        kubectl(&["-n", &namespace.name, "port-forward", "--address=127.0.0.1", "deploy/landfall-server", ":8080"]),
        "",
    );
    let address = forward.wait_for(" -> ").output().split(' ').nth(2).unwrap().to_owned();
    let ann = User { address: format!("http://{address}"), token: token.trim().to_owned() };
    let failing = ann.launch(&server::with(server::job("echo $K; exit 3"), json!({"env": {"K": "v"}})));
    let service = ann.launch(&server::with(server::job(SERVE), json!({"kind": "service", "port": 8080})));
    let template = ann.launch(&json!({"kind": "template", "template": "t"}));
    let upload = ann.send("POST", "/v1/uploads?path=in", &[], "42").is(201).json()["id"].clone();
    let copy = ann.launch(&server::with(server::job("cp in out"), json!({"upload": upload, "download": ["out"]})));
    assert_eq!(ann.visit(ann.running(&service)["url"].as_str().unwrap(), &[]).is(200).text(), "ok\n");
    ann.ends_as(&copy, "succeeded");
    assert_eq!(ann.get(&format!("/v1/workloads/{copy}/files?path=out")).is(200).text(), "42");
    ann.stop(&service);
    for (id, phase, log) in [(failing, "failed", "v\n"), (template, "succeeded", "42\n"), (service, "stopped", "")] {
        ann.ends_as(&id, phase);
        assert_eq!(ann.log(&id), log);
    }
    let kinds = "jobs,deployments,networkpolicies,secrets,configmaps";
    eventually("the objects to go", || {
        namespace.kubectl(&["get", kinds, "-l", "landfall.dev/workload", "-o", "name"]).is_empty()
    });
    namespace
        .landfall(&["logs", "deployment/landfall-server"])
        .exits(0)
        .says("listening on")
        .never_says("forbidden")
        .never_says("held up");
}

/// The image of the binary under test, in the lab's registry.
static IMAGE: LazyLock<String> = LazyLock::new(|| {
    let image = format!("{}/landfall:test", harness::needed("LAB_REGISTRY"));
    let mut build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/image"));
    build.args(["--binary", env!("CARGO_BIN_EXE_landfall"), "--push", &image]);
    process::run(build, "").exits(0).stdout.trim().replace(' ', "@")
});

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn real_applications_apply_without_drift_and_fail_only_for_their_images() {
        let _lab = alone();
        let corpus = harness::corpus();
        for app in ["microservices-demo", "argo-cd-install", "ingress-nginx"] {
            let (namespace, file) = (Namespace::new(), corpus.join(format!("apps/{app}.yaml")));
            let file = file.to_str().unwrap();
            // ingress-nginx names a namespace of its own.
            let scope = if app == "ingress-nginx" { "ingress-nginx" } else { &namespace.name };
            let run = |args: &[&str]| {
                let mut command = landfall(&[args, &["-f", file, "-n", scope, "-o", "json"]].concat());
                command.env("KUBECONFIG", kubeconfig());
                process::run(command, "")
            };
            let (ended, difference) = (run(&["apply"]), run(&["diff"]));
            process::run(kubectl(&["delete", "-n", scope, "-f", file, "--wait=false", "--ignore-not-found"]), "");
            assert_eq!(difference.exits(0).lines()[0]["changes"], json!([]), "{app}");
            let verdict = ended.exits(1).verdict();
            assert_eq!(verdict["causes"][0]["code"], "image-not-found", "{app}: {}", verdict["causes"]);
            assert!(verdict["objects"].as_array().unwrap().iter().all(|object| object["action"] == "created"), "{app}");
        }
    }
}
