//! Keeping users apart, and within their limits.

use serde_json::{Value, json};

use crate::harness::process::eventually;
use crate::harness::server::*;

const STAYS: &str = "trap 'exit 0' TERM; echo up; sleep 1000 & wait";

#[test]
fn no_route_of_the_document_shows_or_touches_another_users_workload_or_serves_a_stranger() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let [ann, bob, root] = [&["ann"][..], &["bob"], &["root", "--admin"]].map(|args| site.user(&server, args));
    let [active, ended] = [STAYS, "echo done"].map(|script| ann.launch(&job(script)));
    let before = [ann.running(&active), ann.ends_as(&ended, "succeeded")];
    let own = bob.launch(&with(job(""), json!({"image": "busybox:nope"})));

    let document = server.anyone().get("/openapi.json").is(200).json();
    let routes: Vec<(String, &String)> = (document["paths"].as_object().unwrap().iter())
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path))
        })
        .collect();
    assert_eq!(routes.len(), 15);
    let schemas = document["components"]["schemas"].as_object().unwrap();
    let closed = schemas.keys().filter(|name| schemas[*name]["additionalProperties"] == false);
    assert_eq!(
        Vec::from_iter(closed),
        ["Request", "TokenRequest"],
        "an answer may have more fields than one of its schemas names"
    );
    for (method, path) in routes {
        let stranger = User { token: "lf_guess".to_owned(), ..server.anyone() };
        for user in [server.anyone(), stranger] {
            user.send(&method, &path.replace("{id}", &ended), &[], "").problem(401);
        }
        if path.contains("{id}") {
            let [none, others @ ..] = ["0123456789abcdef", &active, &ended, "%00", "%ff"]
                .map(|id| bob.send(&method, &path.replace("{id}", id), &[], "").problem(404));
            assert!(others.iter().all(|answer| *answer == none));
        } else if path == "/v1/events" {
            assert_eq!(bob.get("/v1/events?after=0").is(200).event().unwrap().2["id"], own);
        } else {
            let text = bob.send(&method, path, &[], "").text();
            assert!(
                !text.contains(&active) && !text.contains(&ended) && !text.contains("ann"),
                "{method} {path}: {text}"
            );
        }
    }
    for path in ["/v1/workloads?all=true", "/v1/workloads?user=ann", "/v1/events?all=true"] {
        bob.get(path).problem(403);
    }
    ann.send("POST", &format!("/v1/workloads/{active}/stop"), &[("sec-fetch-site", "cross-site")], "").problem(403);
    assert_eq!([ann.record(&active), ann.record(&ended)], before);

    let count =
        |query: &str| root.get(&format!("/v1/workloads{query}")).is(200).json()["items"].as_array().unwrap().len();
    assert_eq!(["", "?all=true", "?user=ann"].map(count), [0, 3, 2]);
    assert_eq!(root.stop(&active)["stoppedBy"], "root");

    let references = document
        .to_string()
        .split("\"#/components/schemas/")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().to_owned())
        .collect::<Vec<_>>();
    assert_eq!(references.iter().find(|name| document["components"]["schemas"][name].is_null()), None);
}

#[test]
fn a_pod_has_no_credentials_or_privilege_and_its_variables_are_nowhere_else() {
    let site = Site::with_sqlite("");
    site.namespace.mount_tokens(true);
    let mut server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let script = format!(
        "echo \"$K\"; ls /var/run/secrets 2>/dev/null; grep -E 'NoNewPrivs|Seccomp:' /proc/1/status | cut -f2; {}; exit 1",
        crate::harness::manifests::GATE
    );
    let id = ann.launch(&with(job(&script), json!({"env": {"K": "hunter2 $(HOME)"}})));
    ann.running(&id);
    assert!(!site.namespace.kubectl(&["get", "jobs,pods,events", "-o", "json"]).contains("hunter2"));
    crate::harness::manifests::open_gate(&site.namespace, &format!("job/lf-{id}"));
    let record = ann.ends_as(&id, "failed");
    assert_eq!((ann.log(&id).as_str(), &record["causes"][0]["log"][0]), ("hunter2 $(HOME)\n1\n2\n", &json!("***")));
    assert!(!record.to_string().contains("hunter2") && record["envNames"] == json!(["K"]));
    server.process.signal("TERM").end().never_says("hunter2").never_says(&ann.token);
    assert!(
        !String::from_utf8_lossy(&std::fs::read(site.folder.path().join("data/server.db")).unwrap())
            .contains(&ann.token[3..])
    );
}

#[test]
fn a_token_that_is_revoked_or_expires_stops_working_on_open_streams_too() {
    for site in [Site::with_sqlite(""), Site::with_postgres("")] {
        let server = site.serve();
        let [ann, second] = ["ann", "ann"].map(|name| site.user(&server, &[name]));
        let id = ann.launch(&job(STAYS));
        let [mut events, mut log] = ["/v1/events".to_owned(), format!("/v1/workloads/{id}/logs?follow=true")]
            .map(|path| ann.get(&path).is(200));
        assert_eq!(log.line().unwrap(), "up");
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| ann.get(&format!("/v1/workloads/{id}?wait=5m")).status);
            eventually("the wait", || server.metric("http_streams") == 3);
            let tokens = site.token(&["list", "ann", "-o", "json"]).exits(0).never_says(&ann.token).lines();
            site.token(&["revoke", "ann", "--id", tokens[0]["id"].as_str().unwrap()]).exits(0);
            ann.get("/v1/workloads").problem(401);
            assert_eq!(waiting.join().unwrap(), 401);
        });
        second.stop(&id);
        assert!(std::iter::from_fn(|| events.event()).all(|(.., record)| record["stoppedBy"].is_null()));
        assert_eq!(log.line(), None);

        let brief = site.user(&server, &["bob", "--expires", "3s"]);
        let mut events = brief.get("/v1/events");
        assert!(events.event().is_none());
        brief.get("/v1/me").problem(401);
        site.token(&["revoke", "nobody"]).exits(2).says("has no token");
    }
}

#[test]
fn bad_input_and_too_much_of_it_get_a_problem_that_names_the_field() {
    let site = Site::with_sqlite("limits: {streamsPerUser: 1, requestsPerSecond: 4}");
    let server = site.serve();
    let [ann, bob, eve] = ["ann", "bob", "eve"].map(|name| site.user(&server, &[name]));
    let (deep, long) = ("[".repeat(100_000), format!("\"{}\"", "a".repeat(520 << 10)));
    for (body, status, field) in [
        ("", 400, "body"),
        ("[1]", 400, "body"),
        (&deep, 400, "body"),
        (&long, 413, "body"),
        ("{\"kind\":\"job\"}", 422, "image"),
    ] {
        assert_eq!(ann.send("POST", "/v1/workloads", &[], body).problem(status)["field"], field);
    }
    for (path, field) in [
        ("?phase=done", "phase"),
        ("?limit=-1", "limit"),
        ("?cursor=x", "cursor"),
        ("?name=%00", "name"),
        ("?phas=failed", "phas"),
        ("/a?wait=soon", "wait"),
    ] {
        assert_eq!(ann.get(&format!("/v1/workloads{path}")).problem(400)["field"], field);
    }
    ann.get("/v2").problem(404);
    ann.send("PUT", "/v1/workloads", &[], "").problem(405);
    assert_eq!(ann.get("/v1/workloads").is(200).json()["items"], Value::Array(Vec::new()));

    let stream = bob.get("/v1/events").is(200);
    bob.get("/v1/events").problem(429);
    drop(stream);
    eventually("the stream to be given back", || server.metric("http_streams") == 0);
    assert!((0..2000).any(|_| eve.get("/v1/me").status == 429));
    bob.get("/v1/events").is(200);
    let (mut stranger, sign_in) = (server.anyone(), || server.anyone().send("POST", "/session/oidc", &[], "").status);
    stranger.token = "expired".to_owned();
    assert!((0..2000).any(|_| stranger.get("/v1/me").status == 429));
    assert_eq!([sign_in(), sign_in(), sign_in()], [404; 3]);

    site.write("serve.yaml", "limits:\n  running: many");
    let serve = |database: &str, config: &str| {
        site.namespace.landfall(&["serve", "--listen", "127.0.0.1:0", "--database", database, "--config", config])
    };
    serve(&site.database, &site.config()).exits(2).says("serve.yaml:2: limits.running");
    serve(&site.database, "/dev/null").exits(2).says("another server is using");
    serve("mysql://a:hunter2@b/c", "/dev/null").exits(2).never_says("hunter2");
}
