//! `run`: a command in the cluster behaves as a local one does.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Ended, Running, eventually};
use crate::harness::terminal::Terminal;

pub fn in_busybox(namespace: &Namespace, flags: &[&str], command: &[&str]) -> Command {
    namespace.command(&[&["run", "--image", "busybox:1.36"], flags, &["--"], command].concat())
}

fn script(namespace: &Namespace, flags: &[&str], script: &str) -> Ended {
    process::run(in_busybox(namespace, flags, &["sh", "-c", script]), "")
}

pub fn leftovers(namespace: &Namespace) -> String {
    namespace.names("jobs,pods landfall.dev/run")
}

/// A slow start is worth a line, and the lab is slow while the tests run.
pub fn own_stderr(ended: &Ended) -> String {
    ended.stderr.split_inclusive('\n').filter(|line| !line.contains("has not started yet")).collect()
}

#[test]
fn the_streams_stay_apart_the_code_is_the_commands_and_nothing_is_left() {
    let namespace = Namespace::new();
    for code in [0, 7, 125] {
        let ended = script(&namespace, &[], &format!(r"printf 'a\r\nb'; printf err >&2; exit {code}")).exits(code);
        assert_eq!((ended.stdout.as_str(), own_stderr(&ended).as_str()), ("a\r\nb", "err"));
        assert_eq!(leftovers(&namespace), "");
    }
}

#[test]
fn a_hundred_thousand_lines_come_once_each() {
    let (namespace, numbers) =
        (Namespace::new(), (1..=100_000).map(|number| format!("{number}\n")).collect::<String>());
    for flags in [&[][..], &["-i"]] {
        let ended = script(&namespace, flags, "seq 100000 >&2 & seq 100000; wait").exits(0);
        assert!(ended.stdout == numbers && own_stderr(&ended) == numbers, "{} bytes", ended.output().len());
    }
}

#[test]
fn a_reader_that_takes_nothing_until_the_pod_is_gone_misses_nothing() {
    let namespace = Namespace::new();
    let mut command = in_busybox(&namespace, &[], &["head", "-c", "30000000", "/dev/zero"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    eventually("the pod to go", || leftovers(&namespace).is_empty());
    assert_eq!(std::io::copy(&mut stdout, &mut std::io::sink()).unwrap(), 29_999_999);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_reader_that_leaves_stops_the_command() {
    let namespace = Namespace::new();
    let mut child = in_busybox(&namespace, &[], &["sh", "-c", "while echo y; do sleep 0.1; done"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!((child.wait().unwrap().code(), leftovers(&namespace).as_str()), (Some(141), ""));
}

#[test]
fn arguments_and_variables_arrive_as_typed() {
    let (namespace, words) = (Namespace::new(), ["", "a  b", "$(A)", "$$", "$$(A)", "'\"\\\n*", "--rm"]);
    let print = [&["sh", "-c", r#"printf '[%s]' "$@" "$B" "${C-unset}""#, "sh"], &words[..]].concat();
    let ended =
        process::run(in_busybox(&namespace, &["-e", "A=1", "-e", "B=$(A) $$=", "-e", "C="], &print), "").exits(0);
    assert_eq!(ended.stdout, format!("[{}][$(A) $$=][]", words.join("][")));
    let odd =
        process::run(in_busybox(&namespace, &["-e", "a.b=it's\n$x", "-e", "IFS=zz", "-e", "PWD=/x"], &["env"]), "")
            .exits(0);
    assert!(odd.stdout.contains("IFS=zz\n") && odd.stdout.contains("PWD=/x\n"), "{}", odd.stdout);
    assert!(odd.stdout.contains("a.b=it's\n$x\n") && !odd.stdout.contains("landfall_"), "{}", odd.stdout);
}

#[test]
fn variables_are_only_in_a_secret_that_goes_with_its_job_and_are_masked_in_causes() {
    let namespace = Namespace::new();
    let fail = r#"[ "$TOKEN" ] && echo "bad $TOKEN" >/dev/termination-log; exit 3"#;
    for flags in [&["--keep"][..], &["--keep", "--each-node"]] {
        let flags = [flags, &["-e", "TOKEN=hunter22", "-o", "json"]].concat();
        script(&namespace, &flags, fail).says("bad ***").never_says("hunter22");
    }
    let job = script(&namespace, &["--detach", "-e", "TOKEN=hunter22"], fail).exits(0).stdout;
    namespace.landfall(&["wait", job.trim()]).exits(1).says("bad ***").never_says("hunter22");
    assert!(!namespace.kubectl(&["get", "jobs,pods", "-o", "jsonpath={..spec}"]).contains("hunter22"));
    let names = |kind| namespace.kubectl(&["get", kind, "-o", "jsonpath={.items[*].metadata.name}"]);
    assert_eq!(names("secrets"), names("jobs"));
    namespace.delete("jobs");
    eventually("the Secrets to go", || names("secrets").is_empty());
}

#[test]
fn binary_input_of_megabytes_arrives_with_its_end() {
    let (namespace, mut file) = (Namespace::new(), tempfile::NamedTempFile::new().unwrap());
    let bytes: Vec<u8> = (0..5_000_000_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    std::io::Write::write_all(&mut file, &bytes).unwrap();
    let output = in_busybox(&namespace, &["-i"], &["cat"]).stdin(file.reopen().unwrap()).output().unwrap();
    assert!(output.status.success() && output.stdout == bytes, "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(process::run(in_busybox(&namespace, &["-i"], &["wc", "-c"]), "").exits(0).stdout, "0\n");
    assert_eq!(process::run(in_busybox(&namespace, &[], &["wc", "-c"]), "unasked").exits(0).stdout, "0\n");
    assert_eq!(
        process::run(in_busybox(&namespace, &["-i"], &["head", "-c", "1"]), vec![b'y'; 9_000_000]).exits(0).stdout,
        "y"
    );
}

#[test]
fn a_terminal_has_the_early_output_resizes_and_is_restored() {
    let namespace = Namespace::new();
    let session = "printf 'early %s> ' \"$(stty size)\"; read -r word; echo got $word; trap 'exit 9' INT; \
        until [ \"$(stty size)\" = '50 132' ]; do sleep 0.1; done; echo resized; while :; do sleep 0.1; done";
    let mut terminal = Terminal::start(&in_busybox(&namespace, &["-it"], &["sh", "-c", session]), 100, 30);
    assert!(terminal.wait_for("early 30 100> ").is_raw());
    terminal.type_in("hello\r").wait_for("got hello").resize(132, 50).wait_for("resized").type_in("\x03");
    assert_eq!((terminal.end(), terminal.is_raw(), leftovers(&namespace).as_str()), (Some(9), false, ""));
}

#[test]
fn what_cannot_be_launched_has_dockers_codes_and_a_cause() {
    let namespace = Namespace::new();
    for (image, program, code, cause) in [
        ("busybox:1.36", "no-such-program", 127, "cannot-start"),
        ("busybox:1.36", "/etc", 126, "cannot-start"),
        ("busybox:0.0-none", "true", 125, "image-not-found"),
    ] {
        let ended = namespace.landfall(&["run", "--image", image, "--", program]).exits(code).says(cause);
        assert_eq!((ended.stdout.as_str(), leftovers(&namespace).as_str()), ("", ""));
    }
    let flags = ["--node-selector", "disk=none", "--patience", "unschedulable=1s"];
    script(&namespace, &flags, "true").exits(125).says("unschedulable");
    namespace.landfall(&["run", "--from", "deployment/none", "--", "true"]).exits(125).says("was not found");
    script(&namespace, &["--memory", "512"], "true").exits(2).says("like 512MB");
    script(&namespace, &["-e", "a b=hunter22"], "true").exits(2).never_says("hunter22");
    assert_eq!(leftovers(&namespace), "");
}

#[test]
#[ignore = "needs the lab"]
fn an_image_without_a_shell_runs_the_command_once_and_says_what_it_lacks() {
    let (_, namespace) = (crate::harness::registry::Registry::of_the_lab(), Namespace::new());
    let run = |flags: &[&str], command: &[&str], input| {
        process::run(namespace.command(&[&["run", "--image", "shell-less:1"], flags, &["--"], command].concat()), input)
    };
    assert_eq!(run(&[], &["printf", "a\nb"], "").exits(0).says("has no /bin/sh").stdout, "a\nb");
    assert_eq!(run(&["-i"], &["cat"], "in\n").exits(0).stdout, "in\n");
    run(&[], &["no-such-program"], "").exits(127).says("cannot-start");
    assert_eq!(leftovers(&namespace), "");
}

#[test]
fn a_command_that_is_killed_for_its_memory_is_explained() {
    let flags = ["--memory", "16m", "--cpu", "0.5"];
    let ended = script(&Namespace::new(), &flags, "sleep 1; head -c 200m /dev/zero | tail").exits(137);
    assert!(ended.stderr.contains("out of memory") && ended.stderr.contains("16Mi"), "{}", ended.stderr);
}

#[test]
fn an_interrupt_stops_the_command_and_shows_its_last_words() {
    let namespace = Namespace::new();
    let command = in_busybox(&namespace, &[], &["sh", "-c", "trap 'echo bye; exit 0' TERM; echo up; sleep 600 & wait"]);
    let ended = Running::start(command, "").wait_for("up\n").signal("INT").end().exits(130);
    assert_eq!((ended.stdout.as_str(), leftovers(&namespace).as_str()), ("up\nbye\n", ""));
}

#[test]
fn a_timeout_stops_the_command_even_where_it_is_kept() {
    let namespace = Namespace::new();
    script(&namespace, &["--timeout", "6s"], "sleep 600").exits(124).says("timed out");
    assert_eq!(leftovers(&namespace), "");
    let command = in_busybox(&namespace, &["--keep"], &["sh", "-c", "echo up; sleep 600"]);
    Running::start(command, "").wait_for("up\n").signal("TERM").end().exits(143).says("is kept");
    let job = leftovers(&namespace).lines().next().unwrap().to_owned();
    namespace.landfall(&["wait", &job]).exits(1);
    assert_eq!(namespace.landfall(&["logs", &job]).exits(0).stdout, "up\n");
}

#[test]
fn a_command_whose_pod_is_deleted_is_not_retried_and_never_succeeds() {
    let namespace = Namespace::new();
    let command = in_busybox(&namespace, &[], &["sh", "-c", "trap 'exit 0' TERM; echo up; sleep 600 & wait"]);
    let mut running = Running::start(command, "");
    running.wait_for("up\n");
    namespace.delete("pods");
    assert_eq!((running.end().exits(125).stdout.as_str(), leftovers(&namespace).as_str()), ("up\n", ""));
}

#[test]
fn a_detached_command_is_found_by_the_name_that_it_prints() {
    let namespace = Namespace::new();
    let name = script(&namespace, &["--detach"], "echo late; exit 4").exits(0).stdout;
    assert_eq!(namespace.landfall(&["logs", "--follow", name.trim()]).exits(0).stdout, "late\n");
    namespace.landfall(&["wait", name.trim()]).exits(1).says("exit code 4");
    namespace.landfall(&["run", "-d", "--image", "busybox:0.0-none", "--", "true"]).exits(125);
}

#[test]
fn json_wraps_the_output_and_ends_with_the_code() {
    let ended =
        script(&Namespace::new(), &["-o", "json"], r"printf '\303'; sleep 1; printf '\251'; printf '\377' >&2; exit 3")
            .exits(3);
    let mut output: Vec<_> = ended.lines().into_iter().filter(|line| line["event"] == "output").collect();
    output.sort_by_key(|line| line["stream"].to_string());
    let expected = [
        json!({"event": "output", "stream": "stderr", "base64": "/w=="}),
        json!({"event": "output", "stream": "stdout", "text": "é"}),
    ];
    assert_eq!(output, expected);
    let verdict = ended.verdict();
    assert_eq!(
        [&verdict["verdict"], &verdict["exitCode"], &verdict["causes"][0]["code"]],
        [&json!("failed"), &json!(3), &json!("job-failed")]
    );
}

#[test]
fn a_workload_lends_all_but_its_probes_and_its_traffic() {
    let namespace = Namespace::new();
    let workload = deployment_with("web", SERVE, |object| {
        object["spec"]["replicas"] = 0.into();
        object["spec"]["template"]["metadata"]["labels"] = json!({"app": "web", "tier": "front", "team": "a"});
        let main = container(object);
        main["env"] = json!([{"name": "MODE", "value": "live"}, {"name": "KEPT", "value": "$(MODE)!"}]);
        main["volumeMounts"] = json!([{"name": "files", "mountPath": "/files"}]);
        main["livenessProbe"] = json!({"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1});
        let sidecar = json!({"name": "proxy", "image": "busybox:1.36", "command": ["sh", "-c", "trap '' TERM; echo side >/tmp/index.html; httpd -f -p 81 -h /tmp"]});
        let spec = &mut object["spec"]["template"]["spec"];
        spec["containers"].as_array_mut().unwrap().push(sidecar);
        (spec["serviceAccountName"], spec["terminationGracePeriodSeconds"]) = ("worker".into(), 600.into());
        spec["volumes"] = json!([{"name": "files", "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}}]);
    });
    let others = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {tier: front}, ports: [{port: 80}]}}";
    namespace.release(&format!("{workload}{others}"), &[]).exits(0);
    let look = "until wget -qO- localhost:81 2>/dev/null; do sleep 0.1; done; sleep 3; echo $KEPT; grep -E '^(app|tier|team)=' /files/labels";
    let ended = namespace.landfall(&["run", "--from", "shop", "-e", "MODE=test", "--", "sh", "-c", look]).exits(0);
    assert_eq!((ended.stdout.as_str(), leftovers(&namespace).as_str()), ("side\ntest!\nteam=\"a\"\n", ""));
    namespace.landfall(&["run", "--from", "deploy/web", "-c", "none", "--", "true"]).exits(125).says("app, proxy");
}

#[test]
fn input_that_cannot_be_read_is_no_success() {
    let namespace = Namespace::new();
    let mut command = namespace.command(&["run", "--image", "busybox:1.36", "-i", "--", "wc", "-c"]);
    let ended = command.stdin(std::fs::File::open("/").unwrap()).output().unwrap();
    assert_eq!(ended.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("its input could not be read"));
}

#[test]
#[ignore = "needs the lab"]
fn runcs_messages_are_understood_too() {
    let namespace = Namespace::with_runc();
    namespace.put(&idle_deployment("lender", |object| {
        container(object)["image"] = "shell-less:1".into();
        object["spec"]["template"]["spec"]["runtimeClassName"] = "$NS".into();
    }));
    let ended = namespace.landfall(&["run", "--from", "deployment/lender", "--", "no-such-program"]);
    ended.exits(127).says("cannot-start").says("executable file not found in $PATH");
}
