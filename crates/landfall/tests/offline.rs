//! The command, where it needs no cluster or has none.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod harness;

use std::fs;
use std::net::TcpListener;

use harness::manifests::*;
use harness::process::{Ended, landfall, run};
use harness::proxy::kubeconfig_for;
use serde_json::json;

fn names(ended: &Ended) -> Vec<String> {
    ended.lines().iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn folders_are_read_in_order_and_below_only_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("below")).unwrap();
    for (file, name) in [("c.json", "c"), ("a.yml", "a"), ("below/b.yaml", "b"), ("notes.txt", "never")] {
        fs::write(folder.path().join(file), config_map(name, json!({}))).unwrap();
    }
    let render = |flags: &[&str]| {
        let command =
            landfall(&[&["-o", "json", "render", "-f", folder.path().to_str().unwrap(), "-f", "-"], flags].concat());
        names(&run(command, config_map("piped", json!({}))).exits(0))
    };
    assert_eq!(render(&[]), ["a", "c", "piped"]);
    assert_eq!(render(&["-R"]), ["a", "b", "c", "piped"]);
}

#[test]
fn input_that_cannot_be_read_exits_2_and_prints_no_object() {
    let folder = tempfile::tempdir().unwrap();
    for (path, input, message) in [
        ("absent.yaml", String::new(), "absent.yaml: there is no such file"),
        (folder.path().to_str().unwrap(), String::new(), "-R reads the folders below"),
        ("https://example.com/a.yaml", String::new(), "does not fetch URLs"),
        ("-", String::new(), "the input is empty"),
        ("-", config_map("a", json!({})) + "a:\n\tb: 1", "stdin:4"),
        ("/dev/zero", String::new(), "size limit of 64 MiB"),
    ] {
        for verb in ["render", "judge", "apply"] {
            assert_eq!(run(landfall(&[verb, "-f", path]), &input).exits(2).says(message).stdout, "");
        }
    }
}

#[test]
fn bad_flags_exit_2_and_say_what_is_valid() {
    for (flags, message) in [
        (["--timeout", "soon"], "like 30s"),
        (["--timeout", "0"], "none waits for ever"),
        (["--patience", "crash-loop"], "CODE=DURATION"),
        (["--patience", "bad-luck=5s"], "the codes are rejected, invalid-image"),
        (["-n", "No/Such"], "not a valid namespace name"),
        (["--kubeconfig", "absent"], "cannot read the kubeconfig absent"),
        (["--report", "/absent/report"], "cannot write the report"),
    ] {
        run(landfall(&[&["apply", "-f", "-"], &flags[..]].concat()), config_map("a", json!({}))).exits(2).says(message);
    }
    run(landfall(&["apply"]), "").exits(2).says("--filename");
    run(landfall(&["wait"]), "").exits(2).says("TARGET");
}

#[test]
fn a_cluster_that_is_not_there_exits_4() {
    let (silent, closed) = (TcpListener::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let configs = [kubeconfig_for(&silent), kubeconfig_for(&closed)];
    drop(closed);
    for config in configs {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, config).unwrap();
        let args =
            ["apply", "-f", "-", "--timeout", "none", "-o", "json", "--kubeconfig", file.path().to_str().unwrap()];
        let ended = run(landfall(&args), config_map("a", json!({})))
            .exits(4)
            .says("cannot reach the cluster at http://127.0.0.1");
        assert_eq!(ended.verdict()["verdict"], "unknown");
    }
    run(landfall(&["status"]), "").exits(4).says("no cluster is configured");
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "users: [{name: a, user: {token: hunter22\n").unwrap();
    run(landfall(&["status", "--kubeconfig", file.path().to_str().unwrap()]), "")
        .exits(2)
        .says("not a valid kubeconfig")
        .never_says("hunter22");
}

#[test]
fn colour_can_be_forced_and_no_color_wins() {
    let judge = |variables: &[&str]| {
        let mut command = landfall(&["judge", "-f", "-"]);
        command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        run(command, config_map("a", json!({}))).exits(0).stdout
    };
    assert_eq!(judge(&[]), "✓ configmap/a  ready\n");
    assert!(judge(&["CLICOLOR_FORCE"]).contains("\x1b[32m"));
    assert_eq!(judge(&["CLICOLOR_FORCE", "NO_COLOR"]), judge(&[]));
}
