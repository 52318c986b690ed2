//! The page, in a browser and by the keyboard alone.

use serde_json::json;

use crate::harness::browser::{Browser, ENTER};
use crate::harness::process::eventually;
use crate::harness::server::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[test]
fn a_user_signs_in_launches_watches_and_stops_and_all_text_stays_text() {
    let site = Site::with_sqlite(
        "profiles: {default: {cpu: 50m, memory: 64MB}}\ntemplates: {t: {file: t.yaml.j2, parameters: {count: {type: integer, default: 2}}}}",
    );
    site.write(
        "t.yaml.j2",
        "{apiVersion: v1, kind: Pod, metadata: {name: {{ workload.name }}}, \
        spec: {restartPolicy: Never, containers: [{name: a, image: 'busybox:1.36', command: [seq, '{{ count }}']}]}}",
    );
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    assert!(
        server.anyone().get("/").headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'")
    );
    let browser = Browser::open(&server.address);
    browser.shows("h1", "Sign in");
    browser.press(&format!("wrong{ENTER}"));
    browser.shows(".error", "The token is unknown");
    browser.fits("sign-in");
    browser.press(&format!("{}{}{ENTER}", "\u{e003}".repeat(5), ann.token));
    browser.shows("main", "Nothing has been launched yet");

    let script = "echo reading orders for 2026-03-14; for n in $(seq 5); do echo batch $n: 5000 rows loaded; done; echo 'FATAL: column \"discount\" does not exist'; exit 3";
    let failed = ann.launch(&with(job("eval \"$STEPS\""), json!({"name": "nightly-import", "env": {"STEPS": script}})));
    ann.launch(&with(job("true"), json!({"name": "train-model", "image": "busybox:nope"})));
    for text in ["exit 3", "was not found"] {
        browser.shows(".rows", text);
    }

    browser.tab_to("a[href='#/launch']").press(ENTER);
    browser.shows("h1", "Launch a workload");
    browser.tab_to("[name=image]").press("busybox:1.36");
    browser.tab_to("[name=command]").press("sh -c 'trap \"exit 0\" TERM; echo \"$K\"; sleep 1000 & wait'");
    browser.tab_to("[name=env]").press(&format!("K={MARKUP}"));
    browser.tab_to("[name=name]").press(MARKUP);
    browser.tab_to("[name=timeLimit]").press(&format!("x{ENTER}"));
    browser.shows(".field:has([name=timeLimit][aria-invalid]) .error", "is not a duration");
    let described = "document.getElementById(document.activeElement.getAttribute('aria-describedby').split(' ')[0])";
    browser.until(&format!("{described}.innerText && {described}.getBoundingClientRect().bottom <= innerHeight + 1"));
    browser.fits("launch");
    browser.press(&format!("\u{e003}{ENTER}"));
    for (place, text) in [("h1", MARKUP), (".log", MARKUP), (".badge", "running")] {
        browser.shows(place, text);
    }
    browser.tab_to("#stop").press(ENTER);
    browser.shows(".timeline", "stopped");
    assert_eq!(browser.evaluate("document.activeElement.id"), "again");
    browser.press(ENTER);
    browser.shows("h1", "again");
    browser.tab_to("[name=kind]").press("S");
    let values = "['image', 'env', 'port'].map((name) => document.forms[0].elements[name].value)";
    assert_eq!(browser.evaluate(values), json!(["busybox:1.36", "K", ""]));
    browser.call("/back", json!({}));
    browser.shows(".timeline", "stopped");

    browser.tab_to(".back").press(ENTER);
    browser.shows(".rows", MARKUP);
    assert_eq!(browser.evaluate("document.querySelectorAll('main img').length + document.cookie.length"), 0);
    browser.tab_to("a[href='#/launch']").press(ENTER);
    browser.shows("h1", "Launch a workload");
    browser.tab_to("[name=kind]").press("T");
    browser.tab_to("[name='parameters.count']").press(&format!("3{ENTER}"));
    browser.shows(".log", "1\n2\n3");
    browser.shows(".badge", "succeeded");
    browser.tab_to(".back").press(ENTER);
    browser.shows(".rows", "succeeded");
    browser.fits("list");
    assert_eq!(browser.evaluate("document.querySelector('h1').getClientRects().length"), 1);
    browser.tab_to("[name=search]").press("LY-im");
    browser.until("document.querySelectorAll('.row').length === 1");
    browser.tab_to(&format!("#row-{failed}")).press(ENTER);
    browser.shows(".cause", "the program exited with code 3");
    browser.tab_to(".back").press(ENTER);
    browser.until(&format!(
        "document.activeElement.id === 'row-{failed}' && document.querySelector('[name=search]').value === 'LY-im'"
    ));
    browser.press(ENTER);
    browser.shows(".cause", "job-failed");
    browser.shows(".log", "FATAL");
    browser.fits("workload");

    browser.tab_to("#delete").press(ENTER);
    browser.call("/alert/accept", json!({}));
    browser.shows("h1", "Workloads");
    eventually("the record to go", || ann.get(&format!("/v1/workloads/{failed}")).status == 404);
    site.token(&["revoke", "ann"]).exits(0);
    browser.shows(".notice", "its token was revoked");
    let console = browser.call("/se/log", json!({"type": "browser"}));
    assert_eq!(console.as_array().unwrap().iter().find(|entry| entry["source"] != "network"), None);
}

#[test]
fn the_page_runs_the_words_that_a_shell_would_and_shows_them_so_that_they_can_be_typed_again() {
    let site = Site::with_sqlite("profiles: {default: {cpu: 50m, memory: 64MB}}");
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let browser = Browser::open(&server.address);
    browser.sign_in(&ann.token);
    browser.shows("main", "Nothing has been launched yet");
    // As a paste does it, since a typed line break launches.
    let submit = |command: &str, variables: &str| {
        browser.evaluate("location.hash = '#/launch'");
        browser.shows("h1", "Launch a workload");
        for (name, text) in [("image", "busybox:1.36"), ("env", variables), ("command", command)] {
            browser.evaluate(&format!(
                "(field => (field.focus(), field.select(), document.execCommand('insertText', false, {})))\
                 (document.querySelector('[name={name}]'))",
                json!(text)
            ));
        }
        browser.press(ENTER);
    };
    for (command, variables, why) in [
        ("echo \"a\\\"", "", "A quote is not closed"),
        ("echo a && echo b", "", "There is no shell"),
        ("echo a\necho b", "", "a second command"),
        ("echo\u{a0}a", "", "non-breaking"),
        ("sh -c “echo a”", "", "curly quote"),
        ("env", "A=1\nA=2", "A is given twice"),
    ] {
        submit(command, variables);
        browser.shows(".error", why);
    }

    let mut command = r#"sh -c "printf '[%s]' \"a  b\" \"\$@\"" \
        - c\ d '' "\n\\" 'it'\''s $(A) $$' 'two
  lines' é"#
        .to_owned();
    let words = json!([
        "sh",
        "-c",
        "printf '[%s]' \"a  b\" \"$@\"",
        "-",
        "c d",
        "",
        "\\n\\",
        "it's $(A) $$",
        "two\n  lines",
        "é"
    ]);
    for _ in ["as it was typed", "as it was copied"] {
        submit(&command, "");
        browser.shows(".log", "[a  b][c d][][\\n\\][it's $(A) $$][two\n  lines][é]");
        let id = browser.evaluate("location.hash.split('/').pop()");
        assert_eq!(ann.get(&format!("/v1/workloads/{}", id.as_str().unwrap())).json()["command"], words);
        let copied = "(getSelection().selectAllChildren(document.querySelector('dd code')), getSelection().toString())";
        command = browser.evaluate(copied).as_str().unwrap().to_owned();
    }
}

#[test]
fn any_number_of_tabs_work_and_an_outage_a_new_line_and_a_cancel_leave_no_trace() {
    let site = Site::with_sqlite("");
    let mut server = site.serve_at(&free_address());
    let (ann, address) = (site.user(&server, &["ann"]), server.address.clone());
    let id = ann.launch(&job("trap 'exit 0' TERM; echo first; while sleep 0.3; do echo more; done"));
    let page = format!("{address}/#/workloads/{id}");
    let browser = Browser::open(&page);
    browser.sign_in(&ann.token);
    for _ in 0..6 {
        browser.new_tab(&page);
        browser.shows(".log", "first");
    }
    let length = browser.evaluate("(text => (getSelection().setBaseAndExtent(text, 0, text, 5), text.length))(document.querySelector('.log').firstChild)");
    browser.until(&format!("document.querySelector('.log').textContent.length > {length}"));
    assert_eq!(browser.evaluate("getSelection().toString()"), "first");

    server.kill();
    // The banner moves the button, so a click that is aimed before it appears would miss.
    browser.shows("#connection", "The server cannot be reached");
    browser.click("#stop");
    browser.shows(".error", "The server cannot be reached");
    server = site.serve_at(&address);
    browser.shows(".error", "the server is back");
    browser.click("#stop");
    browser.shows(".badge", "stopped");

    browser.click("#again");
    browser.shows("h1", "again");
    server.process.signal("STOP");
    browser.click("form .primary");
    browser.shows("form .primary", "Launching");
    browser.click("#cancel");
    server.process.signal("CONT");
    eventually("the launch to be stopped", || {
        ann.get("/v1/workloads?phase=stopped").json()["items"].as_array().unwrap().len() == 2
    });
}
