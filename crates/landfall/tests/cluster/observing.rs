//! `wait`, `status` and `judge`, on what another tool has applied.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Running, eventually};
use crate::harness::proxy::Proxy;

fn states(lines: &[Value]) -> Vec<String> {
    let line = |line: &Value| {
        format!("{} {} {}", line["object"]["name"], line["state"], line["causes"][0]["code"]).replace('"', "")
    };
    let mut states: Vec<String> = lines.iter().map(line).collect();
    states.sort();
    states
}

#[test]
fn wait_takes_short_names_files_labels_and_releases() {
    let namespace = Namespace::new();
    let input = deployment("web", SERVE) + &job("task", "true");
    namespace.apply(&input, &["--no-wait", "--release", "shop"]).exits(0);
    namespace.landfall(&["wait", "deploy/web", "jobs.batch/task"]).exits(0).says("2 objects landed");
    namespace.landfall(&["wait", "-l", "app=web"]).exits(0).says("deployment/web").says("1 object landed");
    namespace.landfall(&["wait", "shop"]).exits(0).says("2 objects landed");
    namespace.start("wait", &input, &[]).end().exits(0).says("2 objects landed");
}

#[test]
fn waiting_for_what_is_not_there_is_refused() {
    let namespace = Namespace::new();
    namespace.landfall(&["wait", "deploy/web"]).exits(2).says("deployment/web was not found");
    namespace.landfall(&["wait", "deploymnet/web"]).exits(2).says("did you mean deployment?");
    namespace.landfall(&["wait", "-l", "app=web"]).exits(2).says("nothing matches");
    namespace.landfall(&["wait", "-l", "a b c"]).exits(2).says("not a label selector");
    namespace.landfall(&["wait", "web"]).exits(2).says("KIND/NAME");
    assert_eq!(
        states(&namespace.landfall(&["status", "deploy/web", "-o", "json"]).exits(0).lines()),
        ["web missing null"]
    );
}

#[test]
fn old_restarts_prove_nothing() {
    let namespace = Namespace::new();
    let script = format!("echo x >>/scratch/starts; [ $(wc -l </scratch/starts) -gt 3 ] || exit 1; {GATE}; {SERVE}");
    namespace.put(&deployment_with("web", &script, |object| {
        object["spec"]["template"]["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        container(object)["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/scratch"}]);
    }));
    eventually("the fourth run", || {
        namespace.get("pods")["items"][0]["status"]["containerStatuses"][0]["restartCount"] == 3
    });
    let mut wait = Running::start(namespace.command(&["wait", "deploy/web"]), "");
    wait.wait_for("deployment/web degraded");
    open_gate(&namespace, "deploy/web");
    wait.end().exits(0);
}

#[test]
fn status_and_judge_agree_on_a_namespace() {
    let namespace = Namespace::new();
    let wrong_tag = deployment_with("typo", SERVE, |object| container(object)["image"] = "busybox:1.366".into());
    let too_big =
        deployment_with("huge", SERVE, |object| container(object)["resources"] = json!({"requests": {"cpu": 999}}));
    namespace.put(
        &[deployment("web", SERVE), wrong_tag, too_big, job("done", "true"), job("broken", "echo oops; exit 7")]
            .concat(),
    );
    let expected = [
        "broken failed job-failed",
        "done succeeded null",
        "huge degraded unschedulable",
        "typo failed image-not-found",
        "web ready null",
    ];
    eventually("every state", || states(&namespace.landfall(&["status", "-o", "json"]).exits(0).lines()) == expected);
    namespace.landfall(&["status", "job/broken"]).exits(0).says("│ oops");
    let saved = namespace.kubectl(&["get", "all,events", "-o", "yaml"]);
    assert_eq!(
        states(&process::run(process::landfall(&["judge", "-f", "-", "-o", "json"]), saved).exits(0).lines()),
        expected
    );
}

#[test]
fn status_watch_shows_objects_come_change_and_go() {
    let namespace = Namespace::new();
    let mut watch = Running::start(namespace.command(&["status", "--watch"]), "");
    namespace.put(&job("task", GATE));
    watch.wait_for("job/task progressing");
    open_gate(&namespace, "job/task");
    watch.wait_for("job/task succeeded");
    namespace.put(&idle_deployment("web", |_| {}));
    watch.wait_for("deployment/web ready");
    namespace.delete("deployment/web");
    watch.wait_for("deployment/web missing").signal("INT").end().exits(130);
}

#[test]
fn a_namespace_that_does_not_exist_is_refused() {
    let namespace = Namespace::not_yet_made();
    for command in
        ["status", "status --watch", "status -l a=b", "status deploy/web", "wait shop", "logs -l a=b", "list"]
    {
        let words: Vec<&str> = command.split(' ').collect();
        namespace.landfall(&words).exits(2).says(&format!("the namespace {:?} does not exist", namespace.name));
    }
    namespace.landfall(&["status", "namespace/default"]).exits(0);
    let own = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: $NS}}}}\n---\n{}", job("task", "true"));
    namespace.start("status", &own, &[]).end().exits(0).says("missing");
}

#[test]
fn a_secret_that_is_not_in_the_input_is_masked_and_is_read_only_for_a_cause_or_a_log() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    namespace.put(&secret("db", json!({"URL": "hunter22", "PIN": "4711"})));
    let with_secret =
        |name, script| job_with(name, script, |job| container(job)["envFrom"] = json!([{"secretRef": {"name": "db"}}]));
    namespace.apply(&with_secret("good", "echo $URL"), &[]).exits(0);
    assert_eq!(proxy.count("/secrets/db"), 0);
    let bad = with_secret("bad", "echo using $URL $PIN; echo bad $URL >/dev/termination-log; exit 1");
    let applied = namespace.release(&bad, &["--logs", "--no-rollback"]).exits(1);
    let asked = ["status", "wait job/bad", "history shop -o json"];
    let asked = asked.map(|command| namespace.landfall(&command.split(' ').collect::<Vec<_>>()));
    for ended in asked.into_iter().chain([applied]) {
        ended.says("using *** ***").says("bad ***").never_says("hunter22");
    }
}
