//! Hooks: their order and delete policies, their verdicts, and tests.

use serde_json::json;

use super::{SETTINGS, hook};
use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::{Namespace, kubectl};
use crate::harness::process::{Running, eventually};

const EVENTS: [&str; 9] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
    "test",
];

fn chart_with_every_hook() -> Chart {
    let policies =
        [None, Some("hook-succeeded"), Some("hook-failed,before-hook-creation"), Some("hook-succeeded,hook-failed")];
    let weighed = |manifest: &str, event: &str, weight: &str, policy: Option<&str>| {
        let manifest = annotated(&hook(manifest, event), "helm.sh/hook-weight", weight);
        policy.map_or(manifest.clone(), |policy| annotated(&manifest, "helm.sh/hook-delete-policy", policy))
    };
    let mut hooks = String::new();
    for event in EVENTS {
        for ((name, weight), policy) in [("d", "-5"), ("c", "10"), ("b", "9"), ("a", "10")].into_iter().zip(policies) {
            hooks += &weighed(&empty_config_maps(&[&format!("{event}-{name}")]), event, weight, policy);
        }
    }
    let failing = weighed(&job("post-upgrade-bb", "exit 1"), "post-upgrade", "10", Some("hook-failed"));
    Chart::new(&[SETTINGS, &hooks, &format!("{{{{ if .Values.fails }}}}\n{failing}{{{{ end }}}}")])
}

/// For each step, the ConfigMaps in the order of their creation, and then what is left.
fn trace(major: u8, is_landfall: bool) -> Vec<(String, Vec<String>, String)> {
    let (namespace, chart) = (Namespace::new(), chart_with_every_hook());
    let helm = Helm::new(major, &namespace);
    let format = r#"jsonpath={.type} {.object.metadata.name}{"\n"}"#;
    let mut watch = Running::start(
        kubectl(&["-n", &namespace.name, "get", "configmaps", "-w", "--output-watch-events", "-o", format]),
        "",
    );
    watch.wait_for("kube-root-ca.crt");
    let steps = ["a=1", "a=2", "rollback", "test", "a=3,fails=true", "delete"];
    let mut seen = watch.output().len();
    let take = |(index, step): (usize, &str)| {
        let ended = match (step.contains('='), is_landfall) {
            (true, true) => helm.apply(&chart, &["--set", step, "--no-rollback"]),
            (true, false) => helm.upgrade(&chart, &["--set", step]),
            (false, true) if step == "delete" => namespace.landfall(&[step, "shop", "--yes"]),
            (false, true) => namespace.landfall(&[step, "shop"]),
            (false, false) => helm.helm(&[step, "shop"]),
        };
        ended.exits(step.contains("fails").into());
        let mark = format!("mark-{index}");
        namespace.create("configmaps", json!({"metadata": {"name": mark}}));
        let output = watch.wait_for(&mark).output();
        let created =
            output[std::mem::replace(&mut seen, output.len())..].lines().filter_map(|line| line.strip_prefix("ADDED "));
        (step.to_owned(), created.map(str::to_owned).collect(), namespace.names("configmaps,jobs"))
    };
    steps.into_iter().enumerate().map(take).collect()
}

#[test]
#[ignore = "needs the lab"]
fn hooks_run_in_the_same_order_and_leave_the_same_as_under_helm_3_and_4() {
    let [own, three, four] = std::thread::scope(|scope| {
        [(4, true), (3, false), (4, false)]
            .map(|(major, own)| scope.spawn(move || trace(major, own)))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(own[0].1[..5], ["pre-install-d", "pre-install-b", "pre-install-a", "pre-install-c", "settings"]);
    for (own, helms) in own.iter().zip(&three).chain(own.iter().zip(&four)) {
        assert_eq!(own, helms);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_hook_is_judged_its_log_outlives_it_and_a_failed_install_is_installed_again() {
    let namespace = Namespace::new();
    let helm = Helm::new(4, &namespace);
    let migration = job_with("migrate", "echo no such table; exit {{ .Values.code }}", |job| {
        container(job)["image"] = "{{ .Values.image }}".into()
    });
    let chart = Chart::new(&[
        SETTINGS,
        &annotated(&hook(&migration, "pre-install"), "helm.sh/hook-delete-policy", "hook-failed"),
    ]);
    let apply = |values: &str| helm.apply(&chart, &["--set", values, "-o", "json"]);
    assert_eq!(apply("image=busybox:1.366").exits(1).verdict()["causes"][0]["code"], "image-not-found");
    assert_eq!(apply("image=busybox:1.36,code=3").exits(1).verdict()["causes"][0]["log"], json!(["no such table"]));
    assert!(!namespace.has("job/migrate") && !namespace.has("configmap/settings"));
    apply("image=busybox:1.36,code=0").exits(0);
    assert_eq!(namespace.get("job/migrate")["status"]["succeeded"], 1);
}

#[test]
#[ignore = "needs the lab"]
fn tests_show_their_logs_and_exit_codes_and_a_failed_one_rolls_back() {
    let namespace = Namespace::new();
    let helm = Helm::new(4, &namespace);
    let chart =
        Chart::new(&[SETTINGS, &hook(&job("probe", "echo probed {{ .Values.a }}; exit {{ .Values.a }}"), "test")]);
    helm.apply(&chart, &["--set", "a=0"]).exits(0).never_says("probed");
    let report = format!("{}/junit.xml", chart.path());
    namespace.landfall(&["test", "shop", "--junit", &report]).exits(0).says("probed 0");
    assert!(std::fs::read_to_string(report).unwrap().contains("job/probe"));
    helm.apply(&chart, &["--set", "a=7", "--test"]).exits(1).says("probed 7").says("exit code 7").says("rolled back");
    assert_eq!(helm.history(), ["1 superseded", "2 failed", "3 deployed"]);
    assert_eq!(namespace.get("configmap/settings")["data"]["a"], "0");
}

#[test]
fn piped_hooks_run_on_their_own_occasions() {
    for flags in [&[][..], &["--release", "shop"]] {
        let namespace = Namespace::new();
        let hooks = ["pre-install", "post-upgrade", "test", "pre-delete"]
            .map(|event| hook(&empty_config_maps(&[event]), event));
        let apply =
            |value: &str| namespace.apply(&(hooks.concat() + &config_map("main", json!({"a": value}))), flags).exits(0);
        apply("1");
        assert_eq!(namespace.config_maps(), ["main", "pre-install"]);
        let installed = namespace.uid("configmap/pre-install");
        apply("2");
        assert_eq!(namespace.config_maps(), ["main", "post-upgrade", "pre-install"]);
        assert_eq!(namespace.uid("configmap/pre-install"), installed);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_diff_shows_no_secret_of_a_hook_and_leaves_a_pending_revision_alone() {
    let namespace = Namespace::new();
    let hook = |manifest: &str| annotated(manifest, "helm.sh/hook", "pre-upgrade");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pin"}, "stringData": {"pin": "{{ .Values.pin }}"}});
    let chart = Chart::new(&[&hook(&document(&secret)), &hook(&job("wait", "sleep 3600")), &empty_config_maps(&["a"])]);
    let helm = Helm::new(4, &namespace);
    helm.upgrade(&chart, &["--set", "pin=hunter22"]).exits(0);
    helm.diff(&chart, &["--set", "pin=hunter33"]).exits(1).says("secret/pin").never_says("hunter");

    let mut upgrading = helm.start_upgrade(&chart, &["--set", "pin=a"]);
    eventually("the hook", || namespace.has("job/wait"));
    upgrading.signal("KILL").end();
    helm.diff(&chart, &["--set", "pin=a", "--helm-pending-timeout=0s"]).exits(2).says("revision 2 pending-upgrade");
    assert_eq!(helm.history(), ["1 deployed", "2 pending-upgrade"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_reader_is_told_how_to_close_a_revision_that_a_killed_landfall_left_pending() {
    let namespace = Namespace::new();
    namespace.grant("reader", "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]");
    let spec = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    let balancer = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec});
    let chart = Chart::new(&[&document(&balancer)]);
    let helm = Helm::new(4, &namespace);
    helm.start_landfall("apply", chart.path(), &[]).wait_for("waiting for an address").signal("KILL").end();
    namespace.delete("leases");
    let refused = helm.diff(&chart, &["--as", "reader"]).exits(2);
    refused.says("left revision 1 pending-install").says("landfall history shop");
    assert_eq!(namespace.history(), ["1 interrupted"]);
    assert_eq!(helm.history(), ["1 failed"]);
}
