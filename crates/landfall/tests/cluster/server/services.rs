//! The proxy: who gets through, what a program sees, and when a service is idle.

use serde_json::json;

use crate::harness::browser::Browser;
use crate::harness::process::eventually;
use crate::harness::server::*;

/// `/cgi-bin/env` prints the request's headers, and `/cgi-bin/stream` never ends.
const WEB: &str = r#"mkdir -p /tmp/cgi-bin; cd /tmp; echo hello >index.html
printf '#!/bin/sh\necho "Set-Cookie: a=b; Domain=localhost"; echo; env\n' >cgi-bin/env
printf '#!/bin/sh\necho; while echo tick; do sleep 0.2; done\n' >cgi-bin/stream
chmod +x cgi-bin/*; trap 'exit 0' TERM; httpd -f -p $PORT -h /tmp & wait"#;

fn start(user: &User) -> String {
    user.launch(&with(job(WEB), json!({"kind": "service", "port": 8080})))
}

fn url_of(user: &User, id: &str) -> String {
    user.running(id)["url"].as_str().unwrap().to_owned()
}

#[test]
fn only_its_owner_and_an_administrator_reach_a_service_and_it_sees_none_of_their_secrets() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let [ann, bob, root] = [&["ann"][..], &["bob"], &["root", "--admin"]].map(|args| site.user(&server, args));
    let (id, anyone) = (start(&ann), server.anyone());
    let url = url_of(&ann, &id);
    assert_eq!(url, format!("http://{id}.localhost:{}/", server.address.rsplit(':').next().unwrap()));
    assert_eq!([&ann, &root, &bob, &anyone].map(|user| user.visit(&url, &[]).status), [200, 200, 404, 401]);
    assert_eq!(ann.visit(&format!("{url}v1/me"), &[]).status, 404);
    bob.send("POST", &format!("/session/tickets/{id}"), &[], "").problem(404);

    let ticket =
        ann.send("POST", &format!("/session/tickets/{id}"), &[], "").is(200).json()["url"].as_str().unwrap().to_owned();
    let cookie = anyone.visit(&ticket, &[]).is(200).headers["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned();
    let secret = cookie.split_once('=').unwrap().1;
    anyone.visit(&ticket, &[]).problem(401);
    User { token: secret.to_owned(), ..anyone.clone() }.get("/v1/me").problem(401);
    for user in [&ann, &anyone] {
        let reply = user.visit(&format!("{url}cgi-bin/env"), &[("cookie", &format!("own=1; {cookie}"))]).is(200);
        assert_eq!(reply.headers["set-cookie"], "a=b");
        let seen = reply.text();
        assert!(seen.contains("HTTP_COOKIE=own=1\n") && !seen.contains(secret) && !seen.contains(&ann.token), "{seen}");
    }
    for foreign in [("sec-fetch-site", "same-site"), ("origin", "http://0123456789abcdef.localhost")] {
        anyone.visit(&url, &[("cookie", &cookie), foreign]).problem(401);
    }

    let mut streams = [
        ann.visit(&format!("{url}cgi-bin/stream"), &[]),
        anyone.visit(&format!("{url}cgi-bin/stream"), &[("cookie", &cookie)]),
    ];
    assert!(streams.iter_mut().all(|stream| stream.line().unwrap() == "tick"));
    site.token(&["revoke", "ann"]).exits(0);
    streams.iter_mut().for_each(|stream| eventually("the stream to end", || stream.line().is_none()));
    assert_eq!([ann.visit(&url, &[]).status, anyone.visit(&url, &[("cookie", &cookie)]).status], [401; 2]);
}

#[test]
fn a_url_opens_in_a_browser_and_another_services_script_cannot_use_it() {
    let site = Site::with_sqlite("");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let [own, other] = [start(&ann), start(&ann)].map(|id| url_of(&ann, &id));
    let browser = Browser::open(&own);
    browser.shows("h1", "Sign in");
    browser.press(&format!("{}\u{e007}", ann.token));
    browser.shows("body", "hello");
    browser.go(&other);
    browser.until(&format!("location.href === '{other}' && document.body.innerText.includes('hello')"));
    assert_eq!(browser.evaluate("document.cookie + localStorage.length"), "0");
    let served = || server.metric(r#"http_requests_total{route="service",status="200"}"#);
    let before = served();
    browser.evaluate(&format!(
        "fetch('{own}cgi-bin/env', {{credentials: 'include', mode: 'no-cors'}}).then(() => 0, () => 0)"
    ));
    browser.evaluate(&format!("location.href = '{own}cgi-bin/env'"));
    browser.shows("h1", "Open this in");
    assert_eq!(served(), before);
    browser.click(".primary");
    browser.until(&format!("location.href === '{own}cgi-bin/env'"));
}

#[test]
fn a_service_that_nobody_uses_is_stopped_and_causes_speak_of_what_the_user_has_set() {
    let site = Site::with_sqlite("services: {idleTimeout: 10s}");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let used = start(&ann);
    let url = url_of(&ann, &used);
    let deaf = ann.launch(&with(job("sleep 1000"), json!({"kind": "service", "port": 9999})));
    let late = ann.launch(&with(job("trap 'exit 1' TERM; sleep 1000 & wait"), json!({"timeLimit": "8s"})));
    let unused = start(&ann);
    eventually("the unused one to stop", || {
        ann.visit(&url, &[]).is(200).status == 200 && ann.record(&unused)["phase"] == "stopped"
    });
    assert_eq!(ann.record(&unused)["causes"][0]["message"], "nobody has used it for 10 s");
    assert_eq!(ann.ends_as(&used, "stopped")["causes"][0]["code"], "idle");
    assert_eq!(ann.ends_as(&late, "failed")["causes"][0]["message"], "it has reached its time limit of 8 s");
    ann.once(&deaf, |record| record["causes"][0]["message"] == "nothing accepts connections on port 9999");
}
