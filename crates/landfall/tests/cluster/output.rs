//! What is printed, and where.

use serde_json::{Value, json};

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;

#[test]
fn the_last_line_of_json_is_the_verdict_with_all_the_evidence() {
    let namespace = Namespace::new();
    let crashing = deployment_with("web", "seq 30; exit 3", |object| object["spec"]["replicas"] = 2.into());
    // While this one is coming up, it excuses the crashes, so that neither pod can end the wait before the other has run.
    let slow = deployment("slow", &format!("{GATE}; {SERVE}"));
    let input = crashing + &slow + &config_map("a", json!({}));
    let mut apply = namespace.start("apply", &input, &["-o", "json", "--log-lines", "2"]);
    apply.wait_for("2 of 2 pods");
    open_gate(&namespace, "deployment/slow");
    let ended = apply.end().exits(1);
    let verdict = ended.verdict();
    assert_eq!((&verdict["verdict"], &verdict["rollback"]), (&json!("failed"), &json!("none")));
    let [cause] = verdict["causes"].as_array().unwrap().as_slice() else { panic!("two pods are one cause: {verdict}") };
    assert_eq!(
        cause["object"],
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace.name, "name": "web"})
    );
    let evidence = json!([cause["code"], cause["container"], cause["exitCode"], cause["log"], cause["count"]]);
    assert_eq!(evidence, json!(["crash-loop", "app", 3, ["29", "30"], 2]));
    assert!(["message", "pod", "node"].iter().all(|key| cause[key].is_string()), "{cause}");
    assert!(cause["hint"].is_null(), "the log says all that there is to say: {cause}");
    assert!(ended.lines().iter().any(|line| line["state"] == "degraded"), "the cause is shown before it ends the wait");
    assert_eq!(verdict["objects"][0]["state"], "ready");
}

#[test]
fn a_report_is_written_beside_the_readable_output() {
    let (namespace, report) = (Namespace::new(), tempfile::NamedTempFile::new().unwrap());
    let flags = ["--report", report.path().to_str().unwrap(), "--log-lines", "0"];
    let ended = namespace.apply(&job("task", "echo $((6*7))00; exit 1"), &flags).exits(1).never_says("4200");
    assert!(ended.stdout.contains("job/task failed after") && ended.stderr.contains("job/task created"), "{ended:?}");
    let verdict: Value =
        serde_json::from_str(std::fs::read_to_string(report).unwrap().lines().last().unwrap()).unwrap();
    assert_eq!((&verdict["causes"][0]["code"], &verdict["causes"][0]["log"]), (&json!("job-failed"), &json!([])));
}

#[test]
fn a_log_can_neither_drive_the_terminal_nor_show_a_secret() {
    let namespace = Namespace::new();
    let script = r"printf 'a\033[2Jb\033]0;title\007c\rd\n'; echo login $PASSWORD; exit 1";
    let task = job_with("task", script, |object| container(object)["envFrom"] = json!([{"secretRef": {"name": "db"}}]));
    let ended = namespace.apply(&(task + &secret("db", json!({"PASSWORD": "correct-horse"}))), &[]).exits(1);
    let output = ended.says(r"a\u{1b}[2Jb").says("login ***").never_says("correct-horse").output();
    assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
}

#[test]
fn a_value_that_the_runtime_quotes_is_cut_off() {
    // runc refuses such a value, where crun cuts it short.
    let namespace = Namespace::with_runc();
    let web = deployment_with("web", SERVE, |object| {
        container(object)["envFrom"] = json!([{"secretRef": {"name": "db"}}]);
        object["spec"]["template"]["spec"]["runtimeClassName"] = "$NS".into();
    });
    let input = web + &secret("db", json!({"KEY": "correct\u{0}horse"}));
    namespace.apply(&input, &["--patience", "invalid-container=0s"]).exits(1).says("KEY").never_says("correct");
}

#[test]
fn a_quiet_wait_has_a_heartbeat_and_an_interrupt_says_what_was_written() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let namespace = Namespace::new();
        let mut apply = namespace.start("apply", &(job("task", "sleep 600") + &config_map("a", json!({}))), &[]);
        apply.wait_for(if signal == "INT" { "still waiting for job/task" } else { "job/task created" });
        let ended = apply.signal(signal).end().exits(code);
        assert!(
            ended.stdout.contains("configmap/a") && ended.stdout.contains("2 objects had been written"),
            "{ended:?}"
        );
        assert!(namespace.has("job/task"));
    }
}

#[test]
fn in_github_actions_a_cause_is_one_annotation_with_its_log() {
    let namespace = Namespace::new();
    let mut command = namespace.command(&["apply", "-f", "-", "--logs"]);
    command.env("GITHUB_ACTIONS", "true").env_remove("GITHUB_STEP_SUMMARY");
    let output =
        crate::harness::process::run(command, job("task", "echo ::warning::$((6*7)); exit 1")).exits(1).output();
    let commands: Vec<&str> = output.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert!(
        matches!(commands[..], [one] if one.starts_with("::error title=job/task%3A job-failed::") && one.contains("42")),
        "{output}"
    );
}

#[test]
fn a_secret_that_a_long_line_is_cut_in_is_masked() {
    let namespace = Namespace::new();
    let script = "printf '%4085s' ''; echo $PASSWORD and so on; exit 1";
    let task = job_with("task", script, |object| container(object)["envFrom"] = json!([{"secretRef": {"name": "db"}}]));
    let input = task + &secret("db", json!({"PASSWORD": "correct-horse-battery"}));
    namespace.apply(&input, &["-o", "json"]).exits(1).says("***").never_says("correct");
}

#[test]
fn what_a_command_prints_gives_githubs_runner_no_command_and_reaches_a_pipe_whole() {
    let (namespace, folder) = (Namespace::new(), tempfile::tempdir().unwrap());
    let printed = "::error::a\nb ##[error]c\r::error::d";
    // A step: a shell that the runner starts, and whose two streams it reads.
    let step = |rest: &str| {
        let run = namespace.command(&[
            "run",
            "--image",
            "busybox:1.36",
            "--",
            "sh",
            "-c",
            "printf %s \"$0\"; printf %s \"$0\" >&2",
            printed,
        ]);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("\"$@\" {rest}; exit $?"), "step"]).arg(run.get_program()).args(run.get_args());
        shell.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("GITHUB_ACTIONS", "true").env("GITHUB_OUTPUT", folder.path().join("output"));
        crate::harness::process::run(shell, "").exits(0)
    };
    let escaped = "\\::error::a\nb ##\\[error]c\r\\::error::d";
    let direct = step("");
    assert!(direct.stderr.contains(escaped) && !direct.stderr.contains("stop-commands"), "{}", direct.stderr);
    assert_eq!(direct.stdout, escaped);

    let piped = step("| cat");
    assert_eq!(piped.stdout, printed);
    let token = piped.stderr.lines().find_map(|line| line.strip_prefix("::stop-commands::")).unwrap();
    assert!(piped.stderr.contains(escaped) && piped.stderr.contains(&format!("\n::{token}::\n")), "{}", piped.stderr);
}
