//! Real JupyterLab and papermill, behind Traefik with TLS, on two replicas with PostgreSQL and S3.

use serde_json::{Value, json};

use crate::harness::browser::{Browser, ENTER};
use crate::harness::controllers::{lab, provision_volumes};
use crate::harness::process::eventually;
use crate::harness::server::*;
use crate::harness::team::{Edge, oidc_provider, s3};

const SHIFT_ENTER: &str = "\u{e008}\u{e007}\u{e000}";

/// One node, so that the image is pulled once.
fn profiles() -> Value {
    json!({"default": {"nodeSelector": {"kubernetes.io/hostname": "node1"}}})
}

fn notebook(cells: &[&str]) -> String {
    let cell = |(index, source): (usize, &&str)| {
        let tags = Vec::from_iter((index == 0).then_some("parameters"));
        json!({"cell_type": "code", "id": format!("c{index}"), "source": source, "metadata": {"tags": tags}, "outputs": [], "execution_count": null})
    };
    let metadata = json!({"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}});
    json!({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells.iter().enumerate().map(cell).collect::<Value>()}).to_string()
}

#[test]
#[ignore = "needs the lab"]
fn a_user_signs_in_works_in_jupyterlab_finds_the_file_again_and_runs_a_notebook_in_the_background() {
    let (mut site, image) = (Site::with_postgres(""), lab(&["image", "jupyter"]));
    let mut edge = Edge::new(&site.namespace);
    let (_s3, (_provider, issuer)) = (s3(&mut site), oidc_provider(&mut site, &edge.url));
    provision_volumes(&site.namespace);
    let config = json!({
        "url": edge.url,
        "oidc": {"issuer": issuer, "clientId": "landfall", "allowedGroups": ["*"]},
        "services": {"url": edge.url.replace("://", "://*."), "disk": {"size": "1GB", "path": "/home"}},
        "files": {"storage": "s3://files/team"},
        "profiles": profiles(),
    });
    site.write("serve.yaml", &config.to_string());
    let servers = [site.serve(), site.serve()];
    edge.route_to(&site.namespace, servers.each_ref().map(|server| server.address.as_str()));

    let browser = Browser::open(&edge.url);
    browser.sign_in_as("ann");
    browser.click("a[href='#/launch']");
    browser.type_in("[name=kind]", "S");
    for (field, text) in [("image", image.as_str()), ("port", "8888"), ("name", &format!("lab{ENTER}"))] {
        browser.type_in(&format!("[name={field}]"), text);
    }
    let open = || {
        browser.shows(".badge", "running");
        browser.fits("service");
        let page = browser.evaluate("location.href");
        browser.go(browser.evaluate("document.querySelector('#open').href").as_str().unwrap());
        page.as_str().unwrap().to_owned()
    };
    let page = open();
    browser.click(".jp-LauncherCard[data-category=Notebook]");
    browser.shows("#jp-main-statusbar", "(ipykernel) | Idle");
    browser.type_in(".jp-Notebook .cm-content", &format!("%sx echo > answer.txt; expr 40 + 2{SHIFT_ENTER}"));
    browser.shows(".jp-OutputArea-output", "42");
    browser.evaluate("onbeforeunload = null");
    browser.new_tab(&page);
    browser.click("#stop");
    browser.click("#again");
    browser.click("form .primary");
    open();
    browser.shows(".jp-DirListing-content", "answer.txt");

    site.write(
        "report.ipynb",
        &notebook(&["n = 1", "print('rate', n * 2)", "raise KeyError('no \"such\" day')", "print('late')"]),
    );
    browser.new_tab(&format!("{}/#/launch", edge.url));
    browser.type_in("[name=kind]", "N");
    browser.type_in("[name=upload]", site.folder.path().join("report.ipynb").to_str().unwrap());
    browser.type_in("[name=parameters]", "n=1e-7");
    browser.fits("notebook-form");
    browser.type_in("[name=image]", &format!("{image}{ENTER}"));
    browser.shows(".cause", "KeyError: 'no \"such\" day'");
    browser.fits("notebook");
    browser.click("#notebook");
    let executed = browser.downloads.path().join("report.out.ipynb");
    eventually("the download", || executed.exists());
    assert!(std::fs::read_to_string(executed).unwrap().contains("rate 2e-07"));
}

/// Runs `code` in a new kernel, over a WebSocket that stays open as `window.socket`.
fn execute(browser: &Browser, code: &str) {
    let content = json!({"code": code, "silent": false});
    let message = json!({"header": {"msg_id": "1", "msg_type": "execute_request", "session": "s", "username": "", "version": "5.3"},
        "parent_header": {}, "metadata": {}, "channel": "shell", "content": content});
    browser.evaluate(&format!(
        "void fetch('/api/kernels', {{method: 'POST'}}).then((answer) => answer.json()).then(({{id}}) => {{
            window.socket = new WebSocket(`ws://${{location.host}}/api/kernels/${{id}}/channels`);
            socket.onopen = () => socket.send(JSON.stringify({message}));
            socket.onmessage = ({{data}}) => (window.hasBegun ||= data.includes('execute_input'));
        }})"
    ));
    browser.until("window.hasBegun");
}

#[test]
#[ignore = "needs the lab"]
fn a_busy_kernel_is_use_and_a_revoked_token_loses_its_websocket() {
    let image = lab(&["image", "jupyter"]);
    let site = Site::with_sqlite(&json!({"profiles": profiles()}).to_string());
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    let url =
        ann.remote(site.folder.path(), &["start", "lab", "--image", &image, "--port", "8888"]).end().exits(0).stdout;
    let id = &url["http://".len()..][..16];
    // Jupyter's lightest page that may run a script.
    let browser = Browser::open(&format!("{}missing", url.trim()));
    browser.sign_in(&ann.token);
    browser.click(".primary");
    browser.shows("body", "404");
    execute(&browser, "import os, time\nwhile not os.path.exists('/tmp/open'): time.sleep(0.2)");
    site.token(&["revoke", "ann"]).exits(0);
    browser.until("socket.readyState === WebSocket.CLOSED");

    server.kill();
    site.write("serve.yaml", &json!({"profiles": profiles(), "services": {"idleTimeout": "2s"}}).to_string());
    let server = site.serve();
    let ann = site.user(&server, &["ann"]);
    // A service that starts later, and is stopped, shows that the timeout has passed.
    ann.ends_as(&ann.launch(&with(job("trap exit TERM; sleep 1000 & wait"), json!({"kind": "service"}))), "stopped");
    assert_eq!(ann.record(id)["phase"], "running");
    crate::harness::manifests::open_gate(&site.namespace, &format!("deployment/lf-lab-{id}"));
    assert_eq!(ann.ends_as(id, "stopped")["causes"][0]["code"], "idle");
}
