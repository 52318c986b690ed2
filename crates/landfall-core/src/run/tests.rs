use std::io::Write;
use std::process::Stdio;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::gate::{self, Exit, ExitMarkers, StdioMode};
use crate::judge::CommandState;
use crate::logs::Channel;
use crate::object::Object;

fn deployment() -> Object {
    let probe = json!({"tcpSocket": {"port": 80}});
    Object::new(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web", "tier": "front", "db-access": "yes"}},
            "spec": {"affinity": {"podAntiAffinity": {}, "nodeAffinity": {}}, "containers": [
                {"name": "proxy", "livenessProbe": probe, "ports": [{"hostPort": 80}]},
                {"name": "app", "args": ["serve"], "readinessProbe": probe,
                 "env": [{"name": "A", "valueFrom": {}}, {"name": "B", "value": "$(A)"}]},
            ]},
        },
    }}))
}

#[test]
fn a_borrowed_pod_keeps_only_the_labels_that_nothing_selects_it_by() {
    let service = |selector: Value| Object::new(json!({"spec": {"selector": selector}}));
    let services = [service(json!({"tier": "front"})), service(json!({"db-access": "no"})), service(json!({}))];
    let labels = |services| template_from(&deployment(), None, services).unwrap().pod.at("metadata.labels").0.clone();
    assert_eq!(labels(Some(&services)), json!({"db-access": "yes"}));
    assert_eq!(labels(None), Value::Null);
}

#[test]
fn the_other_containers_become_sidecars_and_nothing_is_probed() {
    let command = Command { words: vec!["echo".into(), "$(A) $$".into()], ..Command::default() };
    let pod = command.pod(&template_from(&deployment(), Some("app"), None).unwrap(), StdioMode::default());
    assert_eq!(pod.at("spec.initContainers").0, &json!([{"name": "proxy", "restartPolicy": "Always"}]));
    assert_eq!(pod.at("spec.affinity").0, &json!({"nodeAffinity": {}}));
    let main = &pod.json()["spec"]["containers"][0];
    assert_eq!(main["command"], json!(["echo", "$$(A) $$$$"]));
    assert_eq!([&main["args"], &main["readinessProbe"]], [&Value::Null; 2]);
}

#[test]
fn variables_stand_only_in_a_secret_that_the_job_owns_and_take_the_place_of_the_workloads() {
    let pairs = |pairs: &[(&str, &str)]| pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    let command = Command {
        variables: pairs(&[("A", "first"), ("A", "$1"), ("PATH", "")]),
        plain_variables: pairs(&[("TERM", "$x"), ("PATH", "/bin")]),
        ..Command::default()
    };
    let pod = command.pod(&template_from(&deployment(), Some("app"), None).unwrap(), StdioMode::default());
    let mut job = job("shop", "run-1", pod, Lifetime::default());
    let own = |key: &str| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "run-1", "key": key}}});
    assert_eq!(
        job.pod_spec().0["containers"][0]["env"],
        json!([own("A"), {"name": "B", "value": "$(A)"}, {"name": "TERM", "value": "$$x"}, own("PATH")])
    );
    job.set(&["metadata", "uid"], "u");
    let secret = command.secret(&job).unwrap();
    assert_eq!((secret.name(), secret.at("data").0), ("run-1", &json!({"A": "JDE=", "PATH": ""})));
    assert_eq!(secret.json()["metadata"]["ownerReferences"][0]["uid"], "u");
    assert!(Command { variables: Vec::new(), ..command }.secret(&job).is_none());
}

#[test]
fn a_heartbeat_never_moves_a_deadline_past_the_users_own() {
    let seconds = std::time::Duration::from_secs;
    let armed = |deadline: Option<u64>| {
        let lifetime = Lifetime { deadline: deadline.map(seconds), ttl: None };
        let mut job = job("shop", "run-1", Command::default().pod(&Template::bare(), GATED), lifetime);
        (heartbeat::Deadline::arm(&mut job), job.at("spec.activeDeadlineSeconds").count())
    };
    assert!(matches!(armed(Some(30)), (None, 30)));
    let ((Some(open), 90), (Some(limited), 90)) = (armed(None), armed(Some(200))) else { panic!() };
    let value = |patch: Value| patch[1]["value"].clone();
    assert_eq!([open, limited].map(|deadline| value(deadline.renewal(seconds(150)))), [240, 200]);
    assert_eq!([open, limited].map(|deadline| value(deadline.release())), [json!(null), json!(200)]);
}

#[test]
fn an_exit_code_is_the_commands_only_if_the_command_ran() {
    let state_of = |reason: &str, code: i32, message: &str| {
        let state = json!({"terminated": {"reason": reason, "exitCode": code, "message": message}});
        CommandState::of(
            &Object::new(json!({"status": {"containerStatuses": [{"name": "run", "state": state}]}})),
            "run",
        )
    };
    assert_eq!(state_of("Error", 127, ""), CommandState::Exited(127));
    assert_eq!(state_of("ContainerStatusUnknown", 137, ""), CommandState::Lost);
    assert_eq!(state_of("StartError", 128, r#"exec: "/bin/sh": stat /bin/sh: no such file"#), CommandState::NoShell);
    assert_eq!(state_of("Error", 125, "landfall-gate: never opened"), CommandState::GateClosed);
    assert_eq!(
        state_of("StartError", 128, r#"exec: "x": executable file not found"#),
        CommandState::CannotStart(Some(127))
    );
    assert_eq!(state_of("StartError", 128, r#"exec: "/etc": permission denied"#), CommandState::CannotStart(Some(126)));
    assert_eq!(state_of("StartError", 128, "error mounting a volume"), CommandState::CannotStart(None));
}

const GATED: StdioMode = StdioMode { gate: Some(42), has_input: false, has_terminal: false };

/// Runs the gate under a local shell, since the cluster tests only have busybox's. Returns the exit code from its
/// markers, stdout and stderr.
#[cfg(target_os = "linux")]
fn through_the_gate(shell: &str, stdio: StdioMode, input: &[u8], command: &[&str]) -> (Option<i32>, String, String) {
    let for_this_machine = |word: &String| {
        word.replace("/dev/termination-log", "/dev/stdout").replace("sleep 10 &", ": &").replace("sleep 2 &", ": &")
    };
    let mut child = std::process::Command::new(shell)
        .args(gate::words(stdio)[1..].iter().map(for_this_machine))
        .args(command)
        .env("spring.profile", "it's $a\nb")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let (output, mut markers) = (child.wait_with_output().unwrap(), ExitMarkers::of(stdio).unwrap());
    let [stdout, stderr] = [(Channel::Stdout, output.stdout), (Channel::Stderr, output.stderr)]
        .map(|(channel, bytes)| String::from_utf8(markers.sift(channel, bytes)).unwrap());
    let code = markers.exit().map(|exit| exit.code);
    assert_eq!(output.status.code(), code.or(Some(125)));
    (code, stdout, stderr)
}

#[test]
#[cfg(target_os = "linux")]
fn the_gate_leaves_no_trace_under_any_shell() {
    let (with_input, only) =
        (StdioMode { has_input: true, ..GATED }, |text: &str| (Some(0), text.to_owned(), String::new()));
    for shell in ["sh", "bash"] {
        let run = |command: &[&str]| through_the_gate(shell, GATED, b"\n\n", command);
        assert_eq!(through_the_gate(shell, with_input, b"\n\nrest", &["cat"]), only("\nrest"), "{shell}");
        assert_eq!(run(&["cat"]), only(""), "{shell}");
        assert_eq!(run(&["printenv", "spring.profile"]), only("it's $a\nb\n"), "{shell}");
        assert_eq!(
            run(&["sh", "-c", "printf e >&2; kill -s KILL $$"]),
            (Some(137), String::new(), "e".into()),
            "{shell}"
        );
        assert!(!run(&["env"]).1.lines().any(|line| line.starts_with("landfall_")), "{shell}");
        assert_eq!(
            through_the_gate(shell, with_input, b"", &["echo", "ran"]).1,
            "landfall-gate: never opened",
            "{shell}"
        );
        let (code, said, _) = run(&["no-such-program"]);
        assert!(code == Some(127) && said.starts_with("landfall-gate: exec: \"no-such-program\""), "{shell}: {said}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_is_stopped_keeps_its_own_code_however_fast_it_ends() {
    for (shell, code) in [("sh", 0), ("sh", 7), ("bash", 0), ("bash", 143)].repeat(15) {
        let script = format!("trap 'exit {code}' TERM; kill -s TERM $PPID; while :; do :; done");
        assert_eq!(through_the_gate(shell, GATED, b"\n\n", &["sh", "-c", &script]).0, Some(code), "{shell}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn only_a_runs_own_exit_markers_are_stripped_however_the_bytes_are_split(
        output in "(a|\n|\x1b|\x1b]landfall-end;|42;|\x1b]landfall-end;7;0\x07\n){0,8}",
        size in 1..40_usize,
    ) {
        let (mut markers, marker) = (ExitMarkers::of(GATED).unwrap(), "\x1b]landfall-end;42;3!\x07\n");
        let marked = format!("{output}{marker}");
        let sifted: Vec<u8> =
            marked.as_bytes().chunks(size).flat_map(|piece| markers.sift(Channel::Stdout, piece.into())).collect();
        prop_assert_eq!((sifted.as_slice(), markers.exit()), (output.as_bytes(), None));
        prop_assert!(markers.sift(Channel::Stderr, marker.into()).is_empty());
        prop_assert_eq!(markers.exit(), Some(Exit { code: 3, was_stopped: true }));
    }
}
