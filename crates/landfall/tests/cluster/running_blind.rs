//! `run`, when the way to the cluster or Landfall itself fails.

use crate::harness::manifests::{GATE, open_gate};
use crate::harness::namespace::Namespace;
use crate::harness::process::{self, Running, eventually};
use crate::harness::proxy::{Answer, Proxy};
use crate::harness::terminal::Terminal;
use crate::running::{in_busybox, leftovers};

fn pod(namespace: &Namespace) -> String {
    leftovers(namespace).lines().find(|name| name.starts_with("pod/")).unwrap().to_owned()
}

fn has_ended(namespace: &Namespace, pod: &str) -> bool {
    namespace.get(pod)["status"]["containerStatuses"][0]["state"]["terminated"].is_object()
}

#[test]
fn output_that_came_while_the_connection_was_lost_is_there_once() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let script = format!(
        "echo same; echo warning >&2; echo same; printf begun; echo up >&2; {GATE}; echo ' and done'; echo same; exit 5"
    );
    let mut running = Running::start(in_busybox(&namespace, &[], &["sh", "-c", &script]), "");
    running.wait_for("up\n").wait_for("same\nsame\n");
    proxy.answer(|_| Answer::Drop);
    proxy.close_connections();
    let pod = pod(&namespace);
    open_gate(&namespace, &pod);
    eventually("the command to end", || has_ended(&namespace, &pod));
    proxy.answer(|_| Answer::Pass);
    let ended = running.end().exits(5).says("the attachment was lost").never_says("gap:");
    assert_eq!((ended.stdout.as_str(), leftovers(&namespace).as_str()), ("same\nsame\nbegun and done\nsame\n", ""));
}

#[test]
fn a_connection_that_goes_silent_is_noticed_and_resumed() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut running =
        Running::start(in_busybox(&namespace, &[], &["sh", "-c", &format!("echo 1; {GATE}; echo 2")]), "");
    running.wait_for("1\n");
    proxy.mute_connections();
    open_gate(&namespace, &pod(&namespace));
    assert_eq!(running.end().exits(0).stdout, "1\n2\n");
}

#[test]
fn an_end_that_cannot_be_learned_is_never_success() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut running = Running::start(in_busybox(&namespace, &[], &["sh", "-c", "echo up; sleep 600"]), "");
    running.wait_for("up\n");
    proxy.answer(|_| Answer::Drop);
    proxy.close_connections();
    namespace.kubectl(&["delete", "jobs", "--all", "--cascade=foreground"]);
    proxy.answer(|_| Answer::Pass);
    running.end().exits(125).says("gap:").says("is gone");
}

#[test]
fn input_that_was_cut_short_is_never_success() {
    let mut namespace = Namespace::new();
    let proxy = Proxy::before(&mut namespace);
    let mut command = in_busybox(&namespace, &["-i"], &["sh", "-c", "echo up; cat"]);
    let piped = std::process::Stdio::piped;
    let mut child = command.stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    let _open_input = child.stdin.take();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 3]).unwrap();
    proxy.close_connections();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(125) && said.contains("before the end of the input"), "{said}");
}

#[test]
fn a_create_whose_answer_is_lost_runs_the_command_once() {
    let mut namespace = Namespace::new();
    let (proxy, mut is_first) = (Proxy::before(&mut namespace), true);
    proxy.answer(move |request| {
        if request.starts_with("POST") && std::mem::take(&mut is_first) { Answer::Lose } else { Answer::Pass }
    });
    assert_eq!(process::run(in_busybox(&namespace, &["--keep"], &["echo", "hi"]), "").exits(0).stdout, "hi\n");
    assert_eq!(leftovers(&namespace).lines().count(), 2);
}

#[test]
fn without_the_right_to_attach_the_log_is_read() {
    let namespace = Namespace::new();
    namespace.grant(
        "runner",
        "[{apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, delete]}, \
          {apiGroups: [''], resources: [pods, pods/log, configmaps], verbs: [get, list, watch]}]",
    );
    let ended = process::run(in_busybox(&namespace, &["--as", "runner"], &["echo", "hi"]), "").exits(0);
    assert_eq!((ended.says("cannot be attached to").stdout.as_str(), leftovers(&namespace).as_str()), ("hi\n", ""));
    process::run(in_busybox(&namespace, &["--as", "runner", "-i"], &["cat"]), "in").exits(125).says("pods/attach");
    let refused = process::run(in_busybox(&namespace, &["--as", "runner", "-e", "A=hunter22"], &["true"]), "");
    refused.exits(125).says("permission to create Secrets").never_says("hunter22");
    assert_eq!(leftovers(&namespace), "");
}

/// All in one, since each case takes as long as the heartbeat's timeout.
#[test]
fn the_cluster_cleans_up_after_a_landfall_that_was_killed_and_leaves_a_live_one_alone() {
    let (namespace, doomed, alive) = (Namespace::new(), Namespace::new(), Namespace::new());
    let shell = |namespace| in_busybox(namespace, &["-it"], &["sh", "-c", "echo up; exec sh"]);
    let mut live = Terminal::start(&shell(&alive), 80, 24);
    live.wait_for("up");
    Terminal::start(&shell(&doomed), 80, 24).wait_for("up");
    for flags in [&[][..], &["--detach"], &["--each-node"]] {
        let jobs = || doomed.names("jobs").lines().count();
        let (before, too_big) = (jobs(), [flags, &["--cpu", "999"]].concat());
        let mut running = Running::start(in_busybox(&doomed, &too_big, &["true"]), "");
        eventually("its Job", || jobs() > before);
        running.signal("KILL").end();
    }

    let script = format!("echo up; {GATE}; seq 100000");
    let command = in_busybox(&namespace, &["-e", "A=1"], &["sh", "-c", &script]);
    Running::start(command, "").wait_for("up\n").signal("KILL").end();
    assert!(namespace.get("jobs")["items"][0]["spec"]["activeDeadlineSeconds"].is_null());
    open_gate(&namespace, &pod(&namespace));
    eventually("the Job, its pod and its Secret to go", || namespace.names("jobs,pods,secrets").is_empty());

    doomed.kubectl(&["wait", "--for=condition=Failed", "--timeout=3m", "jobs", "--all"]);
    assert_eq!(live.type_in("exit 7\r").end(), Some(7));
}
