//! Faults between objects. Which are faults is tested in the core, and the plain cases in the gauntlet.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

const AT_ONCE: [&str; 4] = ["--patience", "no-endpoints=0s", "--patience", "missing-config=0s"];

fn codes(lines: &[Value]) -> Vec<String> {
    let causes = lines.iter().flat_map(|line| line["causes"].as_array().into_iter().flatten());
    causes.map(|cause| format!("{} {}", cause["object"]["name"], cause["code"]).replace('"', "")).collect()
}

#[test]
fn a_relabelled_workload_that_empties_another_teams_service_is_rolled_back_and_diff_and_status_see_it() {
    let namespace = Namespace::new();
    let web = |tier: &str| {
        deployment_with("web", SERVE, |it| it["spec"]["template"]["metadata"]["labels"]["tier"] = tier.into())
    };
    namespace.put(&service("public", json!({"tier": "front"}), json!(8080)));
    namespace.release(&web("front"), &[]).exits(0);
    let fault = "service/public reaches no pod: it selects tier=front; deployment/web has tier=fornt";
    namespace.diff(&web("fornt"), &["--release", "shop"]).exits(1).says(fault);
    namespace.release(&web("fornt"), &AT_ONCE).exits(1).says(fault).says("+        tier: fornt").says("rolled back");

    namespace.put(&service("public", json!({"tier": "fronte"}), json!(8080)));
    namespace.put(&service("deaf", json!({"app": "web"}), json!(8081)));
    namespace.put(&cron_job("true", reading("absent")));
    let status = namespace.landfall(&["status", "-o", "json"]).exits(0);
    let mut found = codes(&status.lines());
    found.sort();
    assert_eq!(found, ["deaf no-endpoints", "public no-endpoints", "report broken-reference"], "{}", status.stdout);
    namespace
        .landfall(&[&["wait", "service/public"][..], &AT_ONCE].concat())
        .exits(1)
        .says("deployment/web has tier=front");
}

#[test]
fn an_undeclared_port_is_tried_and_without_permission_that_is_said_once() {
    let namespace = Namespace::new();
    let web = deployment("web", &format!("httpd -p 9000 -h /tmp; {SERVE}"));
    let to = |port| {
        web.clone()
            + &service("a", json!({"app": "web"}), json!(port))
            + &service("b", json!({"app": "web"}), json!(port))
    };
    namespace.apply(&to(9000), &AT_ONCE).exits(0);
    namespace.grant(
        "dev",
        "[{apiGroups: ['', apps], resources: [configmaps, pods, services, deployments, replicasets, events], verbs: ['*']}]",
    );
    let ended = namespace.apply(&to(9001), &[&AT_ONCE[..], &["--as", "dev"]].concat()).exits(0);
    let mentions = [&ended.stderr, &ended.stdout].map(|text| text.matches("pods/proxy is forbidden").count());
    assert_eq!(mentions, [1, 1], "once in the progress, and once in the summary: {}", ended.output());
    namespace.apply(&to(9001), &AT_ONCE).exits(1).says("to 9001, where deployment/web refuses connections");
}

#[test]
fn a_reference_that_appears_in_time_heals() {
    let namespace = Namespace::new();
    let mut applying =
        namespace.start("apply", &cron_job("true", reading("late")), &["--patience", "broken-reference=never"]);
    applying.wait_for("its next run needs configmap/late");
    namespace.put(&empty_config_maps(&["late"]));
    applying.end().exits(0);
}

#[test]
fn a_release_cannot_drop_config_that_it_still_names_unless_that_is_kept() {
    let namespace = Namespace::new();
    let web = idle_deployment("web", reading("settings"));
    namespace.release(&(empty_config_maps(&["settings"]) + &web), &[]).exits(0);
    let refused = namespace.release(&web, &["-o", "json"]).exits(2).says("it names configmap/settings");
    assert_eq!((codes(&refused.lines()), namespace.history().len()), (vec!["web broken-reference".to_owned()], 1));
    namespace.kubectl(&["annotate", "configmap/settings", "landfall.dev/keep=true"]);
    namespace.release(&web, &[]).exits(0).says("kept configmap/settings");
}

#[test]
fn the_status_of_a_release_has_the_cause_of_a_cron_jobs_latest_run() {
    let namespace = Namespace::new();
    let report = cron_job("echo $((6*7)); exit 3", |_| {});
    namespace.release(&report, &[]).exits(0);
    namespace.kubectl(&["create", "job", "tonight", "--from=cronjob/report"]);
    eventually("the run to fail", || namespace.get("job/tonight")["status"]["failed"] == 1);
    namespace.landfall(&["status", "shop"]).exits(0).says("its latest run, job/tonight").says("│ 42");
    namespace.release(&report, &[]).exits(0);
}
