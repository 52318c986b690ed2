//! `app`: counts, config, limits and placement.

use serde_json::json;

use crate::apps::{WORKER, app, deploy_with, summaries, web};
use crate::harness::manifests::idle_deployment;
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Ended, Running};
use crate::harness::registry::Registry;

/// A namespace with the app, which has one `web` and no `worker`.
fn with_an_app() -> (Namespace, String) {
    let (image, namespace) = (format!("{}/library/busybox:1.36", Registry::of_the_lab().address()), Namespace::new());
    let web = format!("web: [ -z \"$BROKEN\" ] || exit 9; {WORKER}");
    deploy_with(&namespace, &image, &format!("{web}\nworker: {WORKER}"), &[]).exits(0);
    (namespace, image)
}

fn change(namespace: &Namespace, verb: &str, args: &[&str]) -> Ended {
    app(namespace, verb, &[args, &["--soak", "0s"]].concat())
}

fn counts(namespace: &Namespace) -> String {
    let deployments = namespace.get("deployments")["items"].take();
    Vec::from_iter(deployments.as_array().unwrap().iter().map(|it| it["spec"]["replicas"].to_string())).join(" ")
}

#[test]
#[ignore = "needs the lab"]
fn counts_outlast_deploys_rollbacks_and_a_stop() {
    let (namespace, image) = with_an_app();
    change(&namespace, "scale", &["web=0", "worker=1"]).exits(0);
    namespace.kubectl(&["scale", "deploy/shop-worker", "--replicas=2"]);
    change(&namespace, "deploy", &["--image", &image.replace("1.36", "latest")]).exits(0);
    namespace.landfall(&["rollback", "shop", "1", "--soak", "0s"]).exits(0);
    assert_eq!(counts(&namespace), "0 2");
    for _ in 0..2 {
        change(&namespace, "stop", &[]).exits(0);
    }
    namespace.landfall(&["rollback", "shop", "3"]).exits(0);
    assert_eq!(counts(&namespace), "0 0");
    app(&namespace, "ps", &[]).exits(0).says("worker is stopped");
    change(&namespace, "start", &[]).exits(0);
    assert_eq!(counts(&namespace), "0 2");
    let summaries = summaries(&namespace);
    assert_eq!([&summaries[1], &summaries[4], &summaries[6]], ["scale: web=0, worker=1", "stop", "start"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_scale_that_fails_is_undone() {
    let (namespace, _) = with_an_app();
    namespace.limit("few", "pods", 1);
    change(&namespace, "scale", &["worker=1", "--patience", "pod-rejected=1s"]).exits(1).says("rolled back");
    assert_eq!(counts(&namespace), "1 0");
}

#[test]
#[ignore = "needs the lab"]
fn config_is_any_text_merges_restarts_and_is_hidden_unless_asked_for() {
    let (namespace, _) = with_an_app();
    let odd = "a \"b\" $(HOME) $$ 'é'\n#=\\";
    change(&namespace, "config", &["set", &format!("ODD={odd}"), "TOKEN=hunter22", "EMPTY="])
        .exits(0)
        .never_says("hunter22");
    let import = namespace.command(&["app", "config", "shop", "import", "-", "--soak", "0s"]);
    process::run(import, "\u{feff}export HOME_IS=$HOME # no\r\nKEY=\"a\r\nb\"\r\n").exits(0);
    change(&namespace, "config", &["unset", "TOKEN"]).exits(0);
    let seen = "printf '[%s]' \"$ODD\" \"${EMPTY-unset}\" \"$HOME_IS\" \"$KEY\" \"${TOKEN-unset}\"";
    let expected = format!("[{odd}][][$HOME][a\nb][unset]");
    assert_eq!(namespace.landfall(&["run", "--from", "shop", "--", "sh", "-c", seen]).exits(0).stdout, expected);
    let newest =
        app(&namespace, "ps", &["-o", "json"]).lines().into_iter().find(|process| process["revision"] == 4).unwrap();
    assert_eq!(namespace.kubectl(&["exec", newest["pod"].as_str().unwrap(), "--", "sh", "-c", seen]), expected);

    assert_eq!(app(&namespace, "config", &["list"]).exits(0).stdout, "EMPTY=***\nHOME_IS=***\nKEY=***\nODD=***\n");
    app(&namespace, "config", &["list", "-o", "json"]).exits(0).never_says("value");
    let shown = app(&namespace, "config", &["list", "--show-values"]).exits(0).stdout;
    process::run(namespace.command(&["app", "config", "shop", "import", "-"]), shown).exits(0);
    assert_eq!(
        summaries(&namespace)[1..],
        ["config: set ODD, TOKEN, EMPTY", "config: set HOME_IS, KEY", "config: unset TOKEN"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn config_that_breaks_the_app_is_undone() {
    let (namespace, _) = with_an_app();
    let flags = ["set", "BROKEN=1", "--patience", "crash-loop=1s"];
    let undone = app(&namespace, "config", &[&flags[..], &["--soak=15s"]].concat());
    undone.exits(1).says("exit code 9").says("rolled back to revision 1");
    assert_eq!(namespace.get("secret/shop-config")["data"], json!(null));
    app(&namespace, "config", &[&flags[..], &["--soak=3m", "--no-rollback"]].concat()).exits(1);
    let processes = app(&namespace, "ps", &["-o", "json"]).exits(0).lines();
    let crashing = processes.iter().find(|process| process["revision"] == 4).unwrap();
    assert_eq!([&crashing["type"], &crashing["causes"][0]["code"]], ["web", "crash-loop"]);
    app(&namespace, "ps", &[]).exits(0).says("RESTARTS").says("crash-loop: container \"web\"");
}

#[test]
#[ignore = "needs the lab"]
fn changes_at_the_same_time_both_hold() {
    let (namespace, _) = with_an_app();
    let set =
        |variable| Running::start(namespace.command(&["app", "config", "shop", "set", variable, "--soak", "0s"]), "");
    for mut running in ["A=1", "B=2"].map(set) {
        running.end().exits(0);
    }
    assert_eq!(app(&namespace, "config", &["list", "--show-values"]).stdout, "A=1\nB=2\n");
}

#[test]
#[ignore = "needs the lab"]
fn limits_placement_and_a_restart_reach_the_pods() {
    let (namespace, _) = with_an_app();
    change(&namespace, "limits", &["web=64m", "--cpu", "web=0.5"]).exits(0);
    change(&namespace, "limits", &["web=64MB"]).exits(0);
    assert_eq!(web(&namespace)["resources"]["limits"], json!({"memory": "64Mi", "cpu": "500m"}));
    change(&namespace, "placement", &["kubernetes.io/hostname=node2"]).exits(0);
    change(&namespace, "restart", &["web"]).exits(0);
    let processes = app(&namespace, "ps", &["-o", "json"]).exits(0).lines();
    let present: Vec<_> = processes.iter().filter(|process| process["revision"] == 4).collect();
    assert_eq!((present.len(), &present[0]["node"], &present[0]["restarts"]), (1, &json!("node2"), &json!(0)));
    change(&namespace, "placement", &["disk=none", "--patience", "unschedulable=1s"]).exits(1).says("rolled back");
    assert_eq!(app(&namespace, "placement", &[]).exits(0).stdout, "kubernetes.io/hostname=node2\n");
    change(&namespace, "limits", &["web=none"]).exits(0);
    app(&namespace, "limits", &[]).exits(0).says("500m").never_says("64Mi");
}

#[test]
#[ignore = "needs the lab"]
fn bad_input_says_what_is_valid_and_changes_nothing() {
    let (namespace, image) = with_an_app();
    namespace.apply(&idle_deployment("plain", |_| {}), &["--release", "plain"]).exits(0);
    for (args, advice) in [
        (&["scale", "shpo", "web=1"][..], "its apps are shop"),
        (&["ps", "shpo"], "its apps are shop"),
        (&["scale", "shop", "web=2", "wroker=1"], "its types are web, worker"),
        (&["scale", "shop", "web=-1"], "from 0 up"),
        (&["restart", "shop", "clock"], "its types are web, worker"),
        (&["limits", "shop", "web=512"], "like 512MB"),
        (&["placement", "shop", "a b=c"], "like disk=ssd"),
        (&["config", "shop", "set", "hunter22"], "KEY=VALUE"),
        (&["config", "shop", "set", "A=1", "1A=hunter22"], "starts with a letter"),
        (&["config", "shop", "import", "/nonexistent"], "check the path"),
        (&["deploy", "Shop", "--image", &image], "lower-case"),
        (&["deploy", "1shop", "--image", &image], "start with a letter"),
        (&["deploy", "shop", "--image", "127.0.0.1:1/Shop::"], "like registry.example/shop:v2"),
        (&["deploy", "shop", "--host", "https://shop"], "like shop.example.com"),
        (&["deploy", "shop", "--host", "shop.example.com"], "pass --port"),
        (&["deploy", "shop", "--host", "none", "--host", "shop.example.com"], "cannot go with another --host"),
        (&["deploy", "new"], "pass --image"),
        (&["deploy", "plain", "--image", &image], "is not an app"),
    ] {
        namespace.landfall(&[&["app"], args].concat()).exits(2).says(advice).never_says("hunter22");
    }
    deploy_with(&namespace, &image, "web: a\nserve\n", &[]).exits(2).says("stdin:2").says("TYPE: COMMAND");
    assert_eq!(namespace.landfall(&["list", "-o", "json"]).lines().len(), 2);
    assert_eq!((namespace.history().len(), counts(&namespace).as_str()), (1, "0 1 0"));
}
