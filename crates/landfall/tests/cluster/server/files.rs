//! `landfall remote run`, with uploads and results.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::manifests::{GATE, open_gate};
use crate::harness::process::{eventually, landfall};
use crate::harness::server::*;

const RUN: [&str; 3] = ["run", "--image", "busybox:1.36"];

fn latest(user: &User) -> String {
    user.get("/v1/workloads").json()["items"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the lab"]
fn a_folder_goes_in_and_results_come_out_of_an_image_without_a_shell_and_only_to_their_owner() {
    let site = Site::with_sqlite("profiles: {default: {runAsUser: 1000}}\nfiles: {maxSize: 20MB}");
    let server = site.serve();
    let ([ann, bob], home) = (["ann", "bob"].map(|name| site.user(&server, &[name])), TempDir::new().unwrap());
    let (home, noise) = (home.path(), Vec::from_iter((0..9_000_001).map(|_| fastrand::u8(..))));
    fs::create_dir(home.join("in $(put)")).unwrap();
    for (name, content) in [("in $(put)/data", &noise[..]), ("in $(put)/.env", b"secret"), (".gitignore", b".env")] {
        fs::write(home.join(name), content).unwrap();
    }
    let files = ["--upload", ".", "--download", "-o ut", "--download=none", "--to", "back"]
        .map(|it| it.replace("-o ut", "./-o ut"));
    let args = [
        &["run", "--image", "shell-less:1"][..],
        &files.each_ref().map(String::as_str),
        &["--", "cp", "-r", "in $(put)", "./-o ut"],
    ];
    ann.remote(home, &args.concat()).end().exits(0).says("it has not made none");
    assert!(fs::read(home.join("back/-o ut/data")).unwrap() == noise && !home.join("back/-o ut/.env").exists());

    let (id, anyone) = (latest(&ann), server.anyone());
    let path = format!("/v1/workloads/{id}/files");
    site.awaits_no_objects();
    assert_eq!([&ann, &bob, &anyone].map(|user| user.get(&path).status), [200, 404, 401]);
    let borrowed = with(job(""), json!({"upload": ann.record(&id)["upload"]}));
    assert_eq!(bob.send("POST", "/v1/workloads", &[], &borrowed.to_string()).problem(422)["field"], "upload");
    ann.send("POST", "/v1/uploads", &[], &"no archive".repeat(99)).problem(400);
    ann.send("POST", "/v1/uploads?path=../a", &[], "a").problem(400);

    let large = [&RUN[..], &["--download", "a", "--", "dd", "if=/dev/zero", "of=a", "bs=1M", "count=21"]].concat();
    ann.remote(home, &large).end().exits(125).says("larger than the limit of 20 MB");
    ann.remote(home, &[&RUN[..], &["--download", "/etc", "true"]].concat())
        .end()
        .exits(125)
        .says("--download: must be relative");
    site.token(&["revoke", "ann"]).exits(0);
    ann.remote(home, &["download", &id]).end().exits(2).says("revoked");
}

#[test]
fn a_run_has_its_place_in_the_queue_and_its_output_code_and_result_through_a_kill_of_the_server() {
    let site = Site::with_sqlite("limits: {cpuPerUser: 60m}\nprofiles: {default: {cpu: 50m}}\nkeep: {files: 1h}");
    let server = site.serve_at(&free_address());
    let (ann, address, home) = (site.user(&server, &["ann"]), server.address.clone(), TempDir::new().unwrap());
    let first = ann
        .remote(
            home.path(),
            &[&RUN[..], &["--name", "first", "-d", "sh", "-c", "trap exit TERM; sleep 1000 & wait"]].concat(),
        )
        .end();
    ann.running(first.exits(0).stdout.trim());
    let script = format!("echo one; {GATE}; echo two; echo 42 >answer; exit 3");
    let mut run = ann.remote(home.path(), &[&RUN[..], &["--download", "answer", "--", "sh", "-c", &script]].concat());
    run.wait_for("number 1 in your queue: it needs 0.05 of your 0.06 CPUs");
    ann.remote(home.path(), &["stop", "first"]).end().exits(0).says("stopped");
    run.wait_for("one\n");
    let id = latest(&ann);
    server.kill();
    open_gate(&site.namespace, &format!("job/lf-{id}"));
    run.wait_for("trying again");
    let _server = site.serve_at(&address);
    assert_eq!(run.end().exits(3).stdout, "one\ntwo\n");
    assert_eq!(fs::read_to_string(home.path().join("answer")).unwrap(), "42\n");
    ann.remote(home.path(), &["list"]).end().exits(0).says("the program exited with code 3");
    ann.remote(home.path(), &["logs", &id]).end().exits(0).says("two");
}

#[test]
fn a_job_that_is_interrupted_or_out_of_time_keeps_its_results_until_they_expire() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let (ann, home) = (site.user(&server, &["ann"]), TempDir::new().unwrap());
    let start = |file: &str, flag: &str| {
        let script =
            format!("trap 'sleep 1; echo half >{file}; exit 0' TERM; echo >{file}; echo saved; sleep 1000 & wait");
        ann.remote(home.path(), &[&RUN[..], &["--download", file, flag, "--", "sh", "-c", &script]].concat())
    };
    let (mut interrupted, mut late) = (start("a", "--name=a"), start("b", "--timeout=5s"));
    let mut missing = ann.remote(home.path(), &["run", "--image", "busybox:nope", "--download", "c"]);
    interrupted.wait_for("saved").signal("INT").end().exits(130);
    late.end().exits(124).says("time limit of 5");
    missing.end().exits(125).says("was not found");
    assert_eq!(["a", "b"].map(|file| fs::read_to_string(home.path().join(file)).unwrap()), ["half\n"; 2]);

    server.kill();
    site.write("serve.yaml", "keep: {files: 1s}");
    let server = site.serve();
    eventually("the files to go", || {
        fs::read_dir(site.folder.path().join("data/server.db.files")).unwrap().count() == 0
    });
    ann.at(&server).remote(home.path(), &["download", "a"]).end().exits(2).says("expired");
}

#[test]
fn links_and_overlapping_paths_come_back_and_each_attempt_has_the_time_limit() {
    let site = Site::with_sqlite("files: {maxSize: 4MB}\nprofiles: {default: {}, strict: {nonRoot: true}}");
    let server = site.serve();
    let (ann, home) = (site.user(&server, &["ann"]), TempDir::new().unwrap());
    let run = |flags: &str, script: &str| {
        ann.remote(home.path(), &[&RUN[..], &Vec::from_iter(flags.split(' ')), &["--", "sh", "-c", script]].concat())
    };
    let script = "mkdir -p runs/1 out; echo 1 >runs/1/a; ln -s runs/1 latest; ln -s runs/1/a best; echo 2 >out/x; ln out/x out/y";
    let mut linked = run("--download latest --download best --download out --download out/y", script);
    // The Job's backoff alone takes 10 s.
    let mut retried = run("--download a --retries 1 --timeout 9s", "echo tried; exit 3");
    let mut large = run("--download a", "dd if=/dev/zero of=a bs=1M count=5; exit 3");
    linked.end().exits(0);
    let read = |file| fs::read_to_string(home.path().join(file)).unwrap();
    assert_eq!(["latest/a", "best", "out/x", "out/y"].map(read), ["1\n", "1\n", "2\n", "2\n"]);
    assert_eq!(retried.end().exits(3).never_says("earlier attempt").stdout.matches("tried").count(), 2);
    large.end().exits(125).says("larger than the limit");
    run("--download a --profile strict", "true").end().exits(125).says("runAsUser");
}

#[test]
fn a_job_that_is_deleted_says_so_if_its_result_is_lost_too() {
    let site = Site::with_sqlite("files: {maxSize: 4MB}");
    let server = site.serve();
    let (ann, home) = (site.user(&server, &["ann"]), TempDir::new().unwrap());
    let script = "trap exit TERM; dd if=/dev/zero of=a bs=1M count=5; echo saved; sleep 1000 & wait";
    let mut run = ann.remote(home.path(), &[&RUN[..], &["--download", "a", "--", "sh", "-c", script]].concat());
    run.wait_for("saved");
    let id = latest(&ann);
    ann.running(&id);
    site.namespace.kubectl(&["delete", "job", &format!("lf-{id}"), "--cascade=foreground", "--wait=false"]);
    run.end().exits(125).says("deleted").says("its results cannot be kept");
}

#[test]
fn a_job_that_is_out_of_time_has_failed_even_if_it_goes_while_no_server_runs() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let id = ann.launch(&with(job("trap '' TERM; sleep 1000"), json!({"download": ["a"], "timeLimit": "1s"})));
    ann.once(&id, |record| record["phase"] == "stopping" || record["phase"] == "failed");
    server.kill();
    site.namespace.kubectl(&["delete", "job", &format!("lf-{id}"), "--ignore-not-found"]);
    let server = site.serve();
    assert_eq!(ann.at(&server).ends_as(&id, "failed")["causes"][0]["code"], "deadline-exceeded");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_no_success() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    for flag in ["--detach", "--name=attached"] {
        let mut command = landfall(&[&["remote"], &RUN[..], &[flag, "--", "echo", "hi"]].concat());
        command.env("LANDFALL_SERVER", &ann.address).env("LANDFALL_TOKEN", &ann.token);
        let ended = command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(ended.status.code(), Some(125), "{ended:?}");
    }
}
