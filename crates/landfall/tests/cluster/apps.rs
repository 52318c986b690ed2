//! `app`: deploying an image, and what follows from it.

use serde_json::{Value, json};

use crate::harness::manifests::open_gate;
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Ended, Running};
use crate::harness::registry::Registry;

/// It ends at once when it is told to, so that no test waits for a grace period.
pub const WORKER: &str = "trap 'exit 0' TERM; sleep 3600 & wait";

pub fn app(namespace: &Namespace, verb: &str, args: &[&str]) -> Ended {
    namespace.landfall(&[&["app", verb, "shop"], args].concat())
}

pub fn deploy_with(namespace: &Namespace, image: &str, procfile: &str, flags: &[&str]) -> Ended {
    let args = [&["app", "deploy", "shop", "--soak", "0s", "--image", image, "--procfile", "-"], flags].concat();
    process::run(namespace.command(&args), procfile)
}

pub fn summaries(namespace: &Namespace) -> Vec<String> {
    let lines = namespace.landfall(&["history", "shop", "-o", "json"]).exits(0).lines();
    lines.iter().map(|line| line["summary"].as_str().unwrap().to_owned()).collect()
}

pub fn web(namespace: &Namespace) -> Value {
    namespace.get("deploy/shop-web")["spec"]["template"]["spec"]["containers"][0].clone()
}

/// What the Service answers, once it does.
fn page(namespace: &Namespace) -> String {
    let ask = "until timeout 3 wget -qO- shop 2>/dev/null; do sleep 0.2; done";
    namespace.landfall(&["run", "--from", "shop", "--timeout", "2m", "--", "sh", "-c", ask]).exits(0).stdout
}

#[test]
#[ignore = "needs the lab"]
fn no_request_fails_through_a_deploy_a_failed_deploy_and_a_rollback() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    app(&namespace, "deploy", &["--image", &registry.web("v1")]).exits(0);
    assert_eq!(page(&namespace), "v1\n");
    let ask =
        "ip=$SHOP_SERVICE_HOST; until [ -e /tmp/open ]; do timeout 20 wget -qO- $ip || echo FAILED; sleep 0.05; done";
    let mut client = Running::start(namespace.command(&["run", "--image", "busybox:1.36", "--", "sh", "-c", ask]), "");
    client.wait_for("v1\n");
    app(&namespace, "deploy", &["--image", &registry.web("v3")]).exits(0);
    assert_eq!(web(&namespace)["env"], json!([{"name": "PORT", "value": "9090"}]));
    client.wait_for("v3\n");
    let failed = app(&namespace, "deploy", &["--image", &registry.web("v9")]).exits(1);
    failed.says("does not have").says("the port stays 9090").says("was not found").says("rolled back to revision 2");
    namespace.landfall(&["rollback", "shop"]).exits(0);
    process::eventually("the first version to be back", || client.output().ends_with(&"v1\n".repeat(20)));
    open_gate(&namespace, namespace.names("jobs").trim());
    client.end().exits(0).never_says("FAILED");
    assert_eq!(namespace.history(), ["1 succeeded", "2 succeeded", "3 failed", "4 succeeded", "5 succeeded"]);
    namespace.landfall(&["logs", "shop"]).exits(0).says("serving v1");
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(namespace.kubectl(&["get", "all,secrets", "-o", "name"]), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_tag_that_has_moved_rolls_out_and_a_rollback_gets_the_earlier_image() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let (tag, image) = (&namespace.name, registry.web(&namespace.name));
    registry.tag("v1", tag);
    app(&namespace, "deploy", &["--image", &image]).exits(0);
    app(&namespace, "deploy", &["--image", &image]).exits(0);
    assert_eq!(namespace.history().len(), 1);
    registry.tag("v2", tag);
    app(&namespace, "deploy", &[]).exits(0);
    let pinned = format!("{image}@{}", registry.digest("v2"));
    assert_eq!(web(&namespace)["image"], pinned);
    namespace.landfall(&["logs", "shop"]).says("serving v2");
    registry.tag("broken", tag);
    app(&namespace, "scale", &["web=2"]).exits(0);
    app(&namespace, "deploy", &["--patience", "crash-loop=1s"]).exits(1).says("this build is broken");
    assert_eq!(web(&namespace)["image"], pinned);
    assert_eq!(page(&namespace), "v2\n");
}

#[test]
#[ignore = "needs the lab"]
fn an_index_is_pinned_and_the_port_comes_from_the_nodes_platform_in_it() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let own = namespace.get("node/node1")["status"]["nodeInfo"]["architecture"].as_str().unwrap().to_owned();
    let index = registry.index(&namespace.name, &[("v1", "s390x"), ("v3", &own)]);
    app(&namespace, "deploy", &["--image", &registry.web(&namespace.name), "--health-path", "/"]).exits(0);
    assert_eq!(web(&namespace)["readinessProbe"]["httpGet"]["port"], 9090);
    assert_eq!(web(&namespace)["image"], format!("{}@{index}", registry.web(&namespace.name)));
}

#[test]
#[ignore = "needs the lab"]
fn a_registry_is_read_with_dockers_login_a_helper_or_the_pull_secret() {
    use std::os::unix::fs::PermissionsExt;
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let (registry, home) = (registry.behind("bWU6aHVudGVyMjI="), tempfile::tempdir().unwrap());
    let helper = home.path().join("docker-credential-test");
    std::fs::write(&helper, "#!/bin/sh\ncat >/dev/null; echo '{\"Username\": \"me\", \"Secret\": \"hunter22\"}'")
        .unwrap();
    std::fs::set_permissions(&helper, std::fs::Permissions::from_mode(0o755)).unwrap();
    let plan = |config: Value, flags: &[&str]| {
        std::fs::write(home.path().join("config.json"), config.to_string()).unwrap();
        let mut command = namespace.command(&["app", "deploy", "shop", "--dry-run", "--image", &registry.web("v3")]);
        let path = format!("{}:{}", home.path().display(), std::env::var("PATH").unwrap());
        command.args(flags).env("DOCKER_CONFIG", home.path()).env("PATH", path);
        process::run(command, "").exits(0).never_says("hunter22")
    };
    plan(json!({}), &[]).says("is denied").never_says("9090");
    plan(json!({"auths": {registry.address(): {"auth": "bWU6aHVudGVyMjI="}}}), &[]).says("9090");
    plan(json!({"credsStore": "test"}), &[]).says("9090");
    let elsewhere = json!({"auths": {format!("https://{}/other", registry.address()): {"auth": "bWU6aHVudGVyMjI="}}});
    plan(elsewhere, &[]).says("is denied");
    let server = format!("{}/web", registry.address().replacen("127", "*", 1));
    let login = ["--docker-server", &server, "--docker-username=me", "--docker-password=hunter22"];
    namespace.kubectl(&[&["create", "secret", "docker-registry", "login"], &login[..]].concat());
    let stale = json!({"auths": {registry.address(): {"auth": "bWU6b2xk"}}});
    plan(stale, &["--pull-secret", "login"]).says("9090").says("imagePullSecrets");
}

#[test]
#[ignore = "needs the lab"]
fn a_release_line_runs_before_the_rollout_and_only_for_a_deploy() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let (image, procfile) = (format!("{}/library/busybox:1.36", registry.address()), |release: &str| {
        format!("web: {WORKER}\nrelease: {release}")
    });
    let migrate = procfile(r#"[ -n "$DATABASE_URL" ] || { echo no database; exit 1; }"#);
    deploy_with(&namespace, &image, &migrate, &[]).exits(1).says("no database").says("there is no Service");
    assert!(!namespace.has("deploy/shop-web"));
    app(&namespace, "config", &["set", "DATABASE_URL=db", "--soak", "0s"]).exits(0);
    assert!(namespace.has("deploy/shop-web") && !namespace.has("service/shop"));
    let generation = namespace.get("deploy/shop-web")["metadata"]["generation"].clone();
    deploy_with(&namespace, &registry.web("v1"), &procfile("exit 4"), &[]).exits(1).says("exit code 4");
    assert_eq!(namespace.get("deploy/shop-web")["metadata"]["generation"], generation);
    let job = namespace.uid("job/shop-release");
    for _ in 0..2 {
        app(&namespace, "scale", &["web=2", "--soak", "0s"]).exits(0);
    }
    assert_eq!((namespace.uid("job/shop-release"), namespace.history().len()), (job, 4));
}

#[test]
#[ignore = "needs the lab"]
fn a_type_that_leaves_the_procfile_is_removed_and_nothing_else_with_it() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let serve = "web: httpd -f -p $PORT -h /etc\n";
    deploy_with(
        &namespace,
        &registry.web("v1"),
        &format!("{serve}web_worker: {WORKER}"),
        &["--host", "shop.example.com", "--host", "www.example.com", "--no-wait"],
    )
    .exits(0);
    assert_eq!(namespace.get("deploy/shop-web-worker")["spec"]["replicas"], 0);
    let hosts = namespace.kubectl(&["get", "ingress/shop", "-o", "jsonpath={.spec.rules[*].host}"]);
    assert_eq!(hosts, "shop.example.com www.example.com");
    let kept = ["deploy/shop-web", "service/shop", "ingress/shop", "secret/shop-config"];
    let before = kept.map(|object| namespace.uid(object));
    app(&namespace, "deploy", &["--image", &registry.web("v2"), "--no-wait"]).exits(0);
    assert!(namespace.has("deploy/shop-web-worker"));
    deploy_with(&namespace, &registry.web("v2"), serve, &[]).exits(0).says("deleted deployment/shop-web-worker");
    assert_eq!((kept.map(|object| namespace.uid(object)), namespace.has("deploy/shop-web-worker")), (before, false));
}

#[test]
#[ignore = "needs the lab"]
fn an_export_makes_the_same_app_with_kubectl_in_another_namespace() {
    let (registry, namespace, other) = (Registry::of_the_lab(), Namespace::new(), Namespace::new());
    app(&namespace, "deploy", &["--image", &registry.web("v2"), "-e", "TOKEN=hunter22"])
        .exits(0)
        .never_says("hunter22");
    other.kubectl_apply(&app(&namespace, "export", &[]).exits(0).never_says("landfall.dev/release").stdout);
    other.landfall(&["wait", "deploy/shop-web"]).exits(0);
    assert_eq!(other.kubectl(&["exec", "deploy/shop-web", "--", "sh", "-c", "echo $TOKEN $PORT"]), "hunter22 8080\n");
    app(&other, "deploy", &["--image", &registry.web("v1")]).exits(2).says("is not the app's").says("--adopt");
}

#[test]
#[ignore = "needs the lab"]
fn a_release_command_runs_for_each_new_build_and_never_after_its_rollback() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let procfile = format!("web: {WORKER}\nrelease: true");
    let deploy = |tag: &str, flags: &[&str]| {
        deploy_with(&namespace, &registry.web(tag), &procfile, &[&["--no-wait"], flags].concat())
    };
    deploy("v1", &[]).exits(0);
    deploy("v2", &[]).exits(0);
    let mut last = namespace.uid("job/shop-release");
    let mut has_run_again = || std::mem::replace(&mut last, namespace.uid("job/shop-release")) != last;

    app(&namespace, "scale", &["web=0"]).exits(0);
    namespace.landfall(&["rollback", "shop"]).exits(0).says("back to 1");
    deploy("v2", &[]).exits(0);
    assert!(has_run_again());
    deploy("v2", &["-e", "A=1"]).exits(0);
    assert!(has_run_again());
    app(&namespace, "placement", &["disk=none"]).exits(0);
    app(&namespace, "scale", &["web=1", "--no-rollback", "--patience", "unschedulable=0s"]).exits(1);
    app(&namespace, "placement", &["disk-", "--no-wait"]).exits(0);
    assert!(!has_run_again());

    deploy("v9", &[]).exits(1).says("job/shop-release had not started, and is deleted");
    assert!(!namespace.has("job/shop-release"));
}

#[test]
#[ignore = "needs the lab"]
fn the_retry_of_a_deploy_that_was_rolled_back_does_not_repeat_a_release_command_that_succeeded() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    deploy_with(&namespace, &registry.web("v1"), "web: httpd -f -p $PORT\nrelease: true", &[]).exits(0);
    let attempt = || {
        let failed = deploy_with(&namespace, &registry.web("v2"), "web: no-such-program\nrelease: true", &[]);
        failed.exits(1).says("rolled back");
        namespace.uid("job/shop-release")
    };
    assert_eq!(attempt(), attempt());
}

#[test]
#[ignore = "needs the lab"]
fn config_is_what_the_secret_holds_and_any_value_comes_back_from_its_listing() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    app(&namespace, "deploy", &["--image", &registry.web("v1"), "--no-wait", "-e", "TOKEN=old"]).exits(0);
    namespace.kubectl(&["patch", "secret/shop-config", "-p", r#"{"stringData": {"TOKEN": "rotated", "EXTRA": "e"}}"#]);
    app(&namespace, "config", &["set", "ODD=\u{1b}[31m\u{c}\\u{41}", "--no-wait"]).exits(0);
    let listing =
        app(&namespace, "config", &["list", "--show-values"]).exits(0).says("EXTRA=e\n").says("TOKEN=rotated\n").stdout;
    let import = namespace.command(&["app", "config", "shop", "import", "-", "--dry-run", "-o", "json"]);
    assert_eq!(process::run(import, listing).exits(0).lines()[0]["changes"], json!([]));
    app(&namespace, "config", &["TOKEN=supersecret"]).exits(2).says("set, unset").never_says("supersecret");
}
