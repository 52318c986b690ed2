//! DaemonJobs, with the controller as a process beside the cluster. It serves only the test's namespace.

use serde_json::{Value, json};

use crate::harness::http::{address_of, ask};
use crate::harness::manifests::secret;
use crate::harness::namespace::Namespace;
use crate::harness::nodes::*;
use crate::harness::process::{self, eventually};

fn jobs(namespace: &Namespace) -> usize {
    namespace.names("jobs").lines().count()
}

fn patch(namespace: &Namespace, name: &str, spec: Value) {
    namespace.patch(&format!("daemonjob/{name}"), json!({"spec": spec}));
}

fn only_on_node1(spec: &mut Value) {
    spec["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "node1"});
}

#[test]
#[ignore = "needs the lab"]
fn a_failure_is_explained_node_by_node_and_outlives_its_pod() {
    let namespace = on_the_lab();
    let mut controller = start_controller(&namespace, &["--listen", "127.0.0.1:0"]);
    let script = counting(&namespace, "echo at $NODE_NAME; [ $NODE_NAME != node2 ] || exit 3");
    let manifest = daemon_job("sweep", &script, |_| {});
    let verdict = namespace.apply(&manifest, &["-o", "json"]).exits(1).verdict();
    assert_eq!(results(&verdict["objects"][0]), ["node1 succeeded", "node2 failed job-failed", "node3 succeeded"]);
    let cause = &verdict["causes"][0];
    assert_eq!([&cause["node"], &cause["exitCode"], &cause["log"]], [&json!("node2"), &json!(3), &json!(["at node2"])]);
    namespace.landfall(&["logs", "daemonjobs.landfall.dev/sweep", "-f"]).exits(0).says("node3 │ at node3");
    namespace.landfall(&["status"]).exits(0).never_says(" job/");

    namespace.kubectl(&["delete", "jobs", "--all", "--cascade=foreground"]);
    namespace.landfall(&["status", "daemonjobs.landfall.dev/sweep"]).exits(0).says("node2  failed").says("│ at node2");
    let status = status_of(&namespace, "sweep");
    assert_eq!(
        [&status["conditions"][0]["type"], &status["conditions"][0]["status"], &status["conditions"][1]["status"]],
        ["Complete", "False", "True"]
    );
    assert_eq!([&status["desired"], &status["succeeded"], &status["failed"]], [3, 2, 1]);
    assert_eq!((&status["nodes"][0]["node"], &status["nodes"][1]["log"]), (&json!("node2"), &json!(["at node1"])));
    let is_the_failure =
        |event: &Value| event["involvedObject"]["kind"] == "DaemonJob" && event["reason"] == "NodeFailed";
    eventually("the event", || namespace.get("events")["items"].as_array().unwrap().iter().any(is_the_failure));

    let address = address_of(&mut controller);
    assert_eq!(["GET /healthz", "GET /readyz"].map(|probe| ask(&address, probe, "").0), [200, 200]);
    let metrics = ask(&address, "GET /metrics", "").1;
    assert!(
        metrics.contains("landfall_controller_leader 1")
            && metrics.contains("node_results_total{state=\"succeeded\"} 2"),
        "{metrics}"
    );

    // Neither a new controller, nor another setting, nor the same manifest starts a finished run again.
    controller.signal("TERM").end().exits(0);
    assert!(!namespace.has("lease/landfall.controller.landfall.dev"));
    let _next = start_controller(&namespace, &[]);
    patch(&namespace, "sweep", json!({"retries": 1}));
    namespace.apply(&manifest, &[]).exits(1).says("on node2");
    assert_eq!((runs(&namespace), jobs(&namespace)), ([1, 1, 1], 0));
    namespace.apply(&manifest, &["--rerun"]).exits(1);
    assert_eq!(runs(&namespace), [2, 2, 2]);
}

#[test]
#[ignore = "needs the lab"]
fn a_changed_template_is_a_new_run_and_a_rollback_runs_nothing() {
    let namespace = on_the_lab();
    let _controller = start_controller(&namespace, &[]);
    let version = |end: &str| {
        daemon_job("sweep", &counting(&namespace, end), |spec| {
            let mut first = spec["template"]["spec"]["containers"][0].clone();
            (first["name"], first["command"][2]) = ("first".into(), "echo prepared".into());
            spec["template"]["spec"]["initContainers"] = json!([first]);
        })
    };
    namespace.release(&version("true"), &["--logs"]).exits(0).says("3/3").says("node1/first │ prepared");
    namespace.release(&version("true"), &[]).exits(0);
    assert_eq!(runs(&namespace), [1, 1, 1]);
    namespace.release(&version("false"), &[]).exits(1).says("on node1, node2, node3");
    assert_eq!(
        (runs(&namespace), jobs(&namespace), &status_of(&namespace, "sweep")["observedGeneration"]),
        ([2, 2, 2], 3, &json!(2))
    );
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(namespace.names("jobs,pods"), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_is_killed_in_mid_run_is_followed_by_the_other_and_no_node_runs_twice() {
    let namespace = on_the_lab();
    let mut first = start_controller(&namespace, &[]);
    first.wait_for("leading");
    let mut second = start_controller(&namespace, &[]);
    second.wait_for("waiting for the lead");
    let manifest = daemon_job("sweep", &counting(&namespace, &held(&namespace)), |spec| spec["parallelism"] = 1.into());
    let mut applying = namespace.start("apply", &manifest, &[]);
    release(&namespace, &[1]);
    eventually("the second node to run", || runs(&namespace) == [1, 1, 0]);
    assert!(!second.output().contains("leading"));
    first.signal("KILL").end();
    release(&namespace, &[2, 3]);
    applying.end().exits(0).says("3/3");
    second.wait_for("leading");
    assert_eq!(runs(&namespace), [1, 1, 1]);
}

#[test]
#[ignore = "needs the lab"]
fn a_leader_that_wakes_up_after_it_was_replaced_stands_by() {
    let namespace = on_the_lab();
    let mut first = start_controller(&namespace, &[]);
    let manifest = daemon_job("sweep", &counting(&namespace, &held(&namespace)), |spec| spec["parallelism"] = 1.into());
    let mut applying = namespace.start("apply", &manifest, &[]);
    eventually("the first node to run", || runs(&namespace) == [1, 0, 0]);
    first.signal("STOP");
    let _second = start_controller(&namespace, &[]);
    release(&namespace, &[1]);
    eventually("the second node to run", || runs(&namespace) == [1, 1, 0]);
    first.signal("CONT").wait_for("has taken the lead");
    assert_eq!(runs(&namespace), [1, 1, 0]);
    release(&namespace, &[2, 3]);
    applying.end().exits(0);
    assert_eq!(runs(&namespace), [1, 1, 1]);
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_object_says_why_and_two_with_the_same_labels_go_their_own_ways() {
    let namespace = on_the_lab();
    let _controller = start_controller(&namespace, &[]);
    let typo = daemon_job("typo", "true", |spec| spec["template"]["spec"]["containers"][0]["comand"] = json!(["a"]));
    let nowhere = daemon_job("nowhere", "true", |spec| spec["template"]["spec"]["nodeSelector"] = json!({"a": "b"}));
    namespace.put(
        &[
            typo,
            nowhere,
            daemon_job("slow", &held(&namespace), only_on_node1),
            daemon_job("quick", "true", only_on_node1),
        ]
        .concat(),
    );
    let wait = |name: &str| namespace.landfall(&["wait", &format!("daemonjobs.landfall.dev/{name}")]);
    wait("quick").exits(0).says("1/1");
    wait("typo").exits(1).says("comand");
    wait("nowhere").exits(1).says("no node matches").says("it lacks the label a=b");
    namespace.landfall(&["delete", "daemonjobs.landfall.dev/quick", "--yes"]).exits(0);
    release(&namespace, &[1]);
    wait("slow").exits(0);
    assert_eq!(jobs(&namespace), 1);

    for (key, value) in
        [("parallelism", json!("0%")), ("parallelism", json!(0)), ("onFailure", json!("Halt")), ("retries", json!(-1))]
    {
        namespace.apply(&daemon_job("wrong", "true", |spec| spec[key] = value), &[]).exits(2).says(key);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_suspended_run_starts_nothing_and_a_finished_one_goes_when_its_time_is_up() {
    let namespace = on_the_lab();
    let _controller = start_controller(&namespace, &[]);
    let manifest = daemon_job("sweep", &counting(&namespace, "true"), |spec| {
        only_on_node1(spec);
        spec["suspend"] = true.into();
    });
    namespace.apply(&manifest, &[]).exits(0).says("suspended");
    assert_eq!(jobs(&namespace), 0);
    patch(&namespace, "sweep", json!({"suspend": false, "ttlSecondsAfterFinished": 0}));
    eventually("the DaemonJob and its Jobs to go", || {
        !namespace.has("daemonjobs.landfall.dev/sweep") && jobs(&namespace) == 0
    });
    assert_eq!(runs(&namespace), [1, 0, 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_is_given_up_starts_nothing_later() {
    let namespace = on_the_lab();
    let _controller = start_controller(&namespace, &[]);
    let manifest = daemon_job("sweep", "true", |spec| {
        only_on_node1(spec);
        spec["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "late"}}]);
    });
    let manifest = crate::harness::manifests::annotated(&manifest, "landfall.dev/patience", "missing-config=0s");
    let verdict = namespace.apply(&manifest, &["-o", "json"]).exits(1).verdict();
    assert_eq!(verdict["causes"][0]["code"], "missing-config");
    namespace.kubectl(&["wait", "jobs", "--all", "--for=condition=Failed", "--timeout=3m"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_hooks_daemon_set_is_one_that_the_cluster_runs_to_completion() {
    let namespace = on_the_lab();
    let mut hook = process::Running::start(process::landfall(&["controller", "hook", "--listen", "127.0.0.1:0"]), "");
    let address = address_of(&mut hook);
    let manifest = daemon_job("pull", &counting(&namespace, "true"), |spec| {
        spec["pauseImage"] = "registry.lab/pause:1".into();
        spec["template"]["metadata"].take();
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
        spec["template"]["spec"]["activeDeadlineSeconds"] = 600.into();
        spec["template"]["spec"]["containers"][0]["livenessProbe"] = json!({"exec": {"command": ["true"]}});
    });
    let parent: Value = serde_json::from_str(manifest.trim_end_matches("---\n")).unwrap();
    let sync = |children: Value| -> Value {
        let (status, body) = ask(
            &address,
            "POST /any/path",
            &json!({"parent": parent, "children": {"DaemonSet.apps/v1": children}}).to_string(),
        );
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    };
    namespace.apply(&sync(json!({}))["children"][0].to_string(), &["--soak=0s"]).exits(0);
    assert_eq!(
        sync(json!({"pull-dj": namespace.get("daemonset/pull-dj")}))["status"]["conditions"][0]["status"],
        "True"
    );
    assert_eq!(runs(&namespace), [1, 1, 1]);

    let refusal = |body: &str| ask(&address, "POST /", body);
    assert!(matches!(refusal("{"), (400, why) if why.contains("not JSON")));
    assert!(matches!(refusal(&" ".repeat((8 << 20) + 1)), (413, why) if why.contains("8 MiB")));
    assert_eq!(ask(&address, "GET /sync", "").0, 405);
    hook.signal("TERM").end().exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_may_not_make_jobs_says_so_and_fails_no_node() {
    let namespace = on_the_lab();
    let _controller = start_controller(&namespace, &[]);
    namespace.limit("none", "count/jobs.batch", 0);
    let manifest = daemon_job("sweep", &counting(&namespace, "true"), only_on_node1);
    let mut applying = namespace.start("apply", &manifest, &[]);
    applying.wait_for("its controller cannot go on").wait_for("quota");
    namespace.delete("quota/none");
    applying.end().exits(0);
    namespace.landfall(&["status", "dj/sweep"]).exits(0).says("1/1");
    assert_eq!(runs(&namespace), [1, 0, 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_status_has_no_value_of_a_secret_and_no_output_where_that_may_not_be_read() {
    let mut namespace = on_the_lab();
    namespace.also_delete("clusterrole/$NS");
    namespace.also_delete("clusterrolebinding/$NS");
    let user = namespace.name.as_str();
    namespace.kubectl(&["create", "clusterrole", user, "--verb=list,watch", "--resource=nodes"]);
    namespace.kubectl(&["create", "clusterrolebinding", user, "--clusterrole", user, "--user", user]);
    for name in ["open", "closed"] {
        namespace.put(&secret(name, json!({"TOKEN": "hunter22"})));
    }
    namespace.grant(
        user,
        "[{apiGroups: [landfall.dev, batch, coordination.k8s.io], resources: ['*'], verbs: ['*']}, \
          {apiGroups: [''], resources: [pods, pods/log, events, configmaps], verbs: ['*']}, \
          {apiGroups: [''], resources: [secrets], resourceNames: [open], verbs: [get]}]",
    );
    let _controller = start_controller(&namespace, &["--as", user]);
    let script = "echo using $TOKEN; [ $NODE_NAME != node2 ] || { echo bad $TOKEN >/dev/termination-log; exit 3; }";
    let manifests = ["open", "closed"].map(|name| {
        daemon_job(name, script, |spec| {
            spec["template"]["spec"]["containers"][0]["envFrom"] = json!([{"secretRef": {"name": name}}]);
        })
    });
    namespace.put(&manifests.concat());
    namespace.kubectl(&["wait", "--for=condition=Failed", "--timeout=3m", "daemonjobs.landfall.dev", "--all"]);
    let [open, closed] = ["open", "closed"].map(|name| status_of(&namespace, name).to_string());
    assert!(open.matches("using ***").count() == 3 && open.contains("bad ***"), "{open}");
    assert!(!closed.contains("using") && closed.matches("may not read secret/closed").count() == 3, "{closed}");
    assert!(!namespace.kubectl(&["get", "daemonjobs.landfall.dev,events", "-o", "yaml"]).contains("hunter22"));
}
