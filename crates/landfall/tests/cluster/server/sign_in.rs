//! OpenID Connect with a real provider, groups, and users' own tokens.

use serde_json::json;

use crate::harness::browser::{Browser, ENTER};
use crate::harness::process::{self, Running, landfall};
use crate::harness::server::*;
use crate::harness::team::oidc_provider;

#[test]
#[ignore = "needs the lab"]
fn groups_decide_who_signs_in_administers_and_uses_a_profile_and_tokens_follow_them() {
    let (mut site, url) = (Site::with_sqlite(""), format!("http://{}", free_address()));
    let (_provider, issuer) = oidc_provider(&mut site, &url);
    let oidc =
        json!({"issuer": issuer, "clientId": "landfall", "allowedGroups": ["science"], "adminGroups": ["platform"]});
    site.write(
        "serve.yaml",
        &json!({"oidc": oidc, "profiles": {"default": {}, "gpu": {"groups": ["gpu"]}}}).to_string(),
    );
    let server = site.serve_at(&url);
    let browser = Browser::open(&format!("{url}/callback?code=stolen&state=guessed"));
    browser.shows(".notice", "not begun in this tab");
    browser.sign_in_as("unverified+science");
    browser.shows(".notice", "has not verified");
    browser.fits("oidc");

    let remote = |args: &[&str]| {
        let mut command = landfall(&[&["remote"], args].concat());
        command.env("XDG_CONFIG_HOME", site.folder.path());
        command
    };
    let mut login = Running::start(remote(&["login", &url]), "");
    let output = login.wait_for("#/approve").output();
    browser.go(output.split_whitespace().last().unwrap());
    browser.sign_in_as("ann+science+gpu");
    browser.shows(".large", &output.split_once("the code ").unwrap().1[..8]);
    browser.fits("approve");
    browser.click("#approve");
    login.end().exits(0).says("as ann@lab.test").never_says("lf_");
    process::run(remote(&["list"]), "").exits(0);

    browser.click("a[href='#/tokens']");
    browser.type_in("[name=name]", &format!("nightly{ENTER}"));
    browser.shows(".rows", "nightly");
    browser.fits("tokens");
    let script = User {
        token: browser.evaluate("document.forms[0].secret.value").as_str().unwrap().to_owned(),
        ..server.anyone()
    };
    let rights = || {
        (
            script.get("/v1/me").is(200).json()["admin"] == true,
            script.get("/v1/profiles").text().contains(r#""name":"gpu""#),
        )
    };
    assert_eq!(rights(), (false, true));
    browser.click("[aria-label='Revoke landfall remote login']");
    browser.call("/alert/accept", json!({}));
    browser.until("document.querySelectorAll('.token').length === 1");
    process::run(remote(&["list"]), "").exits(2).says("revoked");

    for (login, wanted) in [("ann+science", (false, false)), ("ann+platform", (true, true))] {
        browser.click("nav button");
        browser.sign_in_as(login);
        browser.shows("nav", "ann@lab.test");
        assert_eq!(rights(), wanted);
    }
    browser.click("nav button");
    browser.sign_in_as("ann+sales");
    browser.shows(".notice", "in none of the groups");
    script.get("/v1/me").problem(401);
}
