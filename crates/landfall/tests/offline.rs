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
    for (file, name) in
        [("c.JSON.J2", "{{ 'c' }}"), ("a.yml", "a"), ("below/b.yaml", "b"), ("d.json", "d"), ("notes.txt", "never")]
    {
        fs::write(folder.path().join(file), config_map(name, json!({}))).unwrap();
    }
    let render = |flags: &[&str]| {
        let command =
            landfall(&[&["-o", "json", "render", "-f", folder.path().to_str().unwrap(), "-f", "-"], flags].concat());
        names(&run(command, config_map("piped", json!({}))).exits(0))
    };
    assert_eq!(render(&[]), ["a", "c", "d", "piped"]);
    assert_eq!(render(&["-R"]), ["a", "b", "c", "d", "piped"]);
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
        (["--timeout", "0"], "none waits forever"),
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
fn a_habit_from_kubectl_or_helm_is_answered_with_what_to_type() {
    for (line, advice) in [
        ("get pods", "`status [KIND/NAME]`"),
        ("upgrade --install blog chart", "--chart"),
        ("apply --server-side -f -", "every apply is server-side"),
        ("apply --wait=true -f -", "unless it gets --no-wait"),
        ("aply", "'app', 'apply'"),
    ] {
        run(landfall(&Vec::from_iter(line.split(' '))), "").exits(2).says(advice);
    }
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

/// A kubeconfig with this user, whose cluster is never reached.
fn kubeconfig_of(user: serde_json::Value, proxy: Option<String>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cluster = json!({"server": "https://127.0.0.1:1", "proxy-url": proxy});
    let config = json!({"current-context": "a", "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}], "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]});
    fs::write(&file, config.to_string()).unwrap();
    file
}

#[test]
fn a_release_name_or_a_context_that_cannot_be_used_is_refused() {
    let file = kubeconfig_of(json!({}), None);
    let apply = |flag, value| {
        let command = landfall(&["apply", "-f", "-", "--kubeconfig", file.path().to_str().unwrap(), flag, value]);
        run(command, config_map("a", json!({}))).exits(2)
    };
    apply("--release", "Not Valid").says("not a valid release name");
    apply("--context", "absent").says("no context \"absent\"");
}

#[test]
fn a_plugin_that_fails_or_is_missing_is_named_and_its_output_is_not_shown() {
    let status = |command: &str, script: &str| {
        let file = kubeconfig_of(
            json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": command, "args": ["-c", script], "env": [{"name": "TOKEN", "value": "secret-token"}],
            "interactiveMode": "IfAvailable", "installHint": "install the cloud's tools"}}),
            None,
        );
        run(landfall(&["status", "--kubeconfig", file.path().to_str().unwrap()]), "")
            .exits(4)
            .never_says("secret-token")
    };
    status("sh", "echo $TOKEN; echo log in $((6*7)) times >&2; exit 1").says("log in 42 times");
    status("sh", "echo $TOKEN").says("ExecCredential");
    status("no-such-cloud-plugin", "").says("no-such-cloud-plugin").says("install the cloud's tools");
}

#[test]
fn credentials_that_cannot_be_used_are_not_quoted() {
    let plugin = |output: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [output]}});
    let provider = |name: &str, config| json!({"auth-provider": {"name": name, "config": config}});
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (user, proxy, words) in [
        (plugin(r#"{"status": "hunter2"}"#), None, "not an ExecCredential"),
        (plugin(r#"{"status": {"token": "a", "expirationTimestamp": "hunter2"}}"#), None, "expiry is not a time"),
        (provider("gcp", json!({"cmd-path": "echo", "cmd-args": "hunter2", "token-key": "a"})), None, "not JSON"),
        // Its middle part is {"exp":"hunter2"}.
        (provider("oidc", json!({"id-token": "a.eyJleHAiOiJodW50ZXIyIn0.b"})), None, "ID token is not valid"),
        (json!({}), Some(format!("ftp://ann:hunter2@{closed}")), "has the scheme ftp"),
        (json!({}), Some(format!("ann:hunter2@{closed}")), "has no scheme"),
    ] {
        let file = kubeconfig_of(user, proxy);
        let ended = run(landfall(&["status", "--kubeconfig", file.path().to_str().unwrap()]), "");
        ended.exits(4).says(words).never_says("hunter2");
    }
}

#[test]
fn a_flag_that_is_given_twice_is_refused_unless_kubectl_lets_the_last_count() {
    let render = |before: &[&str], after: &[&str], input: &str| {
        run(landfall(&[before, &["render", "-f", "-"], after].concat()), input)
    };
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: two}}";
    render(&["-n", "one"], &["-n", "two"], object).exits(0).says("warning: --namespace is given twice");
    render(&["--report", "/dev/null"], &["--report", "/dev/full"], object).exits(2).says("--report is given twice");
    assert_eq!(render(&["-ojson"], &["-o", "json"], object).exits(0).stderr, "");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, object).unwrap();
    render(&[], &["-f", file.path().to_str().unwrap()], "").exits(2).says("stdin: the input is empty");
    render(&[], &["-f", "/dev/null"], object).exits(2).says("/dev/null: the input is empty");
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

#[test]
fn a_template_gets_its_values_in_order_and_no_other_part_of_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write(
        "app.yaml.j2",
        "apiVersion: v1\nkind: Thing\nmetadata: {name: {{ kernel_id | dns_name }} }\n{% include 'part.j2' %}",
    );
    write("part.j2", "image: {{ image }}\nn: {{ count }}\nhome: {{ home | default('unset') }}{{ HOME | default('') }}");
    write("values.txt", "image: {name: shop, tag: v1}\ncount: 1");
    let render = |flags: &[&str]| {
        let mut command = landfall(&[&["render", "-ojson", "-f", "."], flags].concat());
        command.current_dir(&folder).env("KERNEL_ID", "abc").env("HOME", "/home/a");
        run(command, "")
    };
    let object = render(&["--set=image.tag=1e3", "--set-json=count=2", "--values=values.txt", "--env-prefix=KERNEL_"])
        .exits(0)
        .lines()
        .remove(0);
    assert_eq!(
        [&object["metadata"]["name"], &object["image"], &object["home"]],
        [&json!("abc"), &json!({"name": "shop", "tag": "1e3"}), &json!("unset")]
    );
    assert_eq!(object["n"], 2);
    render(&[]).exits(2).says("app.yaml.j2:3: ").says("kernel_id");
    render(&["--set-json=a=hunter2"]).exits(2).says("the value of a is not JSON").never_says("hunter2");
    render(&["--set=hunter2"]).exits(2).never_says("hunter2");
    run(landfall(&["render", "-f", "-", "--set=a=b"]), config_map("a", json!({}))).exits(2).says("no template");
}

#[test]
fn a_template_reads_no_file_outside_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (inside, secret) = (folder.path().join("inside"), folder.path().join("secret"));
    fs::create_dir(&inside).unwrap();
    fs::write(&secret, config_map("hunter2", json!({}))).unwrap();
    std::os::unix::fs::symlink(&secret, inside.join("link")).unwrap();
    fs::write(inside.join("a.yaml.j2"), "{% include name %}").unwrap();
    for name in ["../secret", "link", secret.to_str().unwrap()] {
        let command = landfall(&["render", "-f", inside.to_str().unwrap(), "--set", &format!("name={name}")]);
        run(command, "").exits(2).says("outside the template's folder").never_says("hunter2");
    }
}

/// A saved Job that has failed with words that a CI system, or its reports, would take for their own.
fn hostile_failure() -> String {
    let condition = json!({"type": "Failed", "status": "True", "message": "50%\n\u{200b}::add-mask::a\nb ##[error]c\n```\n<x & \"\u{1}\u{ffff}"});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "task"}, "status": {"conditions": [condition]}}).to_string()
}

#[test]
fn in_github_actions_a_fault_is_an_annotation_and_no_other_text_is_a_command() {
    let folder = tempfile::tempdir().unwrap();
    let in_actions = |args: &[&str], input: &str| {
        let mut command = landfall(args);
        command
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", folder.path().join("summary"))
            .current_dir(folder.path());
        run(command, input)
    };
    for format in ["text", "json"] {
        let ended = in_actions(&["judge", "-f", "-", "-o", format], &hostile_failure())
            .exits(0)
            .says("add-mask")
            .never_says("##[");
        assert!(
            !ended.output().lines().any(|line| line.trim_start_matches([' ', '\u{200b}']).starts_with("::")),
            "{}",
            ended.output()
        );
        assert!(format == "text" || ended.lines()[0]["causes"][0]["message"].as_str().unwrap().contains("##[error]"));
    }
    fs::write(folder.path().join("a,b.yaml"), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 50%}").unwrap();
    let refused = in_actions(&["apply", "-f", "a,b.yaml"], "").exits(2);
    let annotations: Vec<&str> = refused.stderr.lines().filter(|line| line.starts_with("::")).collect();
    assert!(
        matches!(annotations[..], [one] if one.starts_with("::error file=a%2Cb.yaml,line=3::") && one.contains("\"50%25\" is not valid%0A")),
        "{annotations:?}"
    );
    let summary = fs::read_to_string(folder.path().join("summary")).unwrap();
    assert!(summary.starts_with("### Landfall: failed\n\n    error: a,b.yaml:3"), "{summary}");
}

#[test]
fn a_junit_report_is_well_formed_whatever_the_text_and_fails_with_the_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.xml").display().to_string();
    let failures = |args: &[&str], input: &str| {
        run(landfall(&[args, &["-f", "-", "--junit", &report]].concat()), input);
        let mut parse = std::process::Command::new("python3");
        let script = "import sys, xml.dom.minidom as x\nfor f in x.parse(sys.argv[1]).getElementsByTagName('failure'):\n  \
            print(f.parentNode.getAttribute('name'), f.getAttribute('type'), '<x & \"' in f.firstChild.data)";
        parse.args(["-c", script, &report]);
        run(parse, "").exits(0).stdout
    };
    assert_eq!(failures(&["judge"], &hostile_failure()), "job/task job-failed True\n");
    assert_eq!(failures(&["apply"], &config_map("a", json!({}))), "verdict unknown False\n");
    assert_eq!(failures(&["render"], "kind: 1"), "verdict failed False\n");
    assert_eq!(failures(&["render"], &config_map("a", json!({}))), "");
}

#[test]
fn it_has_completions_and_man_pages_and_knows_itself_as_a_plugin_of_kubectl() {
    let folder = tempfile::tempdir().unwrap();
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", "eval \"$(cat)\"; COMP_WORDS=(landfall apply --no-r); COMP_CWORD=2; _landfall landfall --no-r apply; echo $COMPREPLY"]);
    assert_eq!(run(bash, run(landfall(&["completions", "bash"]), "").exits(0).stdout).stdout, "--no-rollback\n");
    run(landfall(&["man", folder.path().to_str().unwrap()]), "").exits(0);
    assert!(fs::read_to_string(folder.path().join("landfall-app-deploy.1")).unwrap().contains("procfile"));

    let plugin = folder.path().join("kubectl-landfall");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_landfall"), &plugin).unwrap();
    let mut help = std::process::Command::new(plugin);
    help.args(["wait", "--help"]);
    run(help, "").exits(0).says("Usage: kubectl landfall wait");
}

#[test]
fn output_that_cannot_be_written_is_no_success() {
    let folder = tempfile::tempdir().unwrap();
    let database = format!("sqlite:{}", folder.path().join("server.db").display());
    for words in
        [&["controller", "manifests", "--image=a"], &["serve", "manifests", "--image=a"], &["token", "create", "ann"]]
    {
        let mut command = landfall(words);
        command.env("LANDFALL_DATABASE", &database);
        assert!(command.output().unwrap().status.success());
        assert!(
            !command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap().status.success(),
            "{words:?}"
        );
    }
}

#[test]
fn a_report_overwrites_no_manifest_and_output_that_cannot_be_written_is_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    let (file, manifest) = (folder.path().join("a.yaml").display().to_string(), config_map("a", json!({})));
    fs::write(&file, &manifest).unwrap();
    run(landfall(&["render", "-f", &file, "--report", &file]), "").exits(2).says("would overwrite");
    assert_eq!(fs::read_to_string(&file).unwrap(), manifest);
    let values = folder.path().join("values.json").display().to_string();
    fs::write(&values, "{}").unwrap();
    run(landfall(&["render", "-f", &file, &format!("--values={values}"), "--junit", &values]), "").exits(2);
    assert_eq!(fs::read_to_string(&values).unwrap(), "{}");
    run(landfall(&["render", "-f", &file, "--report", &values]), "").exits(0);
    let in_json = folder.path().join("b.json").display().to_string();
    for text in [manifest.trim_end_matches("---\n"), "{\n  \"kind\": mistake\n}"] {
        fs::write(&in_json, text).unwrap();
        run(landfall(&["render", "-f", folder.path().to_str().unwrap(), "--report", &in_json]), "").exits(2);
        assert_eq!(fs::read_to_string(&in_json).unwrap(), text);
    }
    for _ in ["first", "over the first"] {
        run(landfall(&["judge", "-f", &file, "--report", &values]), "").exits(0);
    }
    #[cfg(target_os = "linux")]
    for command in ["render", "judge"] {
        let full = landfall(&[command, "-f", &file]).stdout(fs::File::create("/dev/full").unwrap()).output();
        assert_eq!(full.unwrap().status.code(), Some(2));
    }
}

#[test]
fn a_newcomers_slips_are_named() {
    let chart = tempfile::TempDir::new().unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "name: shop").unwrap();
    for (line, message) in [
        (format!("render -f {}", chart.path().display()), "--chart"),
        ("app config set shop A=hunter2".to_owned(), "the app's name goes first"),
        ("app releases shop".to_owned(), "an app is a release"),
    ] {
        run(landfall(&Vec::from_iter(line.split(' '))), "").exits(2).says(message).never_says("hunter2");
    }
    let flags = |help| {
        run(landfall(&["app", "scale", help]), "")
            .exits(0)
            .stdout
            .lines()
            .filter(|it| it.trim_start().starts_with('-'))
            .count()
    };
    assert!(flags("-h") <= 10 && flags("--help") > 24);
}
