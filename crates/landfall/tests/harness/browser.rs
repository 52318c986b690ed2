//! Headless Chromium, through WebDriver.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::process::{Running, eventually};
use super::server::User;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
/// Chromium without its user interface, which needs half the CPU. Its script in `/usr/bin` would leave it running.
const HEADLESS_SHELL: &str = "/usr/lib/chromium/chromium-headless-shell";

pub struct Browser {
    session: User,
    pub downloads: tempfile::TempDir,
    _driver: Running,
}

impl Browser {
    pub fn open(address: &str) -> Self {
        // With port 0 it picks one for IPv6, and exits if that is taken for IPv4.
        let (mut command, port) = (Command::new("chromedriver"), super::ports::reserve());
        command.arg(format!("--port={port}"));
        let mut driver = Running::start(command, "");
        driver.wait_for("successfully on port ");
        let mut session = User { address: format!("http://127.0.0.1:{port}/session"), token: String::new() };
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--no-proxy-server",
        ];
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE *.localhost");
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let downloads = tempfile::TempDir::new().unwrap();
        let mut wanted = json!({"capabilities": {"alwaysMatch": {"acceptInsecureCerts": true, "goog:chromeOptions": {"args": args, "prefs": {"download.default_directory": downloads.path()}}, "goog:loggingPrefs": {"browser": "SEVERE"}}}});
        if Path::new(HEADLESS_SHELL).exists() {
            wanted["capabilities"]["alwaysMatch"]["goog:chromeOptions"]["binary"] = HEADLESS_SHELL.into();
        }
        let made = session.send("POST", "", &[], &wanted.to_string()).is(200).json();
        session.address = format!("{}/{}", session.address, made["value"]["sessionId"].as_str().unwrap());
        let browser = Self { session, downloads, _driver: driver };
        browser.look(1180, 760, "light");
        browser.go(address);
        browser
    }

    #[track_caller]
    pub fn call(&self, path: &str, body: Value) -> Value {
        self.session.send("POST", path, &[], &body.to_string()).is(200).json()["value"].take()
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn look(&self, width: u32, height: u32, scheme: &str) {
        let emulate = |what: &str, params: Value| {
            self.call("/goog/cdp/execute", json!({"cmd": format!("Emulation.{what}"), "params": params}))
        };
        emulate(
            "setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}),
        );
        emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) {
        let texts = format!("[...document.querySelectorAll({selector:?})].map((element) => element.innerText).join()");
        self.until(&format!("{texts}.includes({})", json!(text)));
    }

    /// A script fails while the page is being replaced, which only means "not yet".
    #[track_caller]
    pub fn until(&self, expression: &str) {
        let script = json!({"script": format!("return Boolean({expression})"), "args": []}).to_string();
        eventually(expression, || self.session.send("POST", "/execute/sync", &[], &script).json()["value"] == true);
    }

    pub fn go(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    pub fn sign_in(&self, token: &str) {
        self.shows("h1", "Sign in");
        self.tab_to("[name=token]").press(&format!("{token}{ENTER}"));
        self.shows("nav", "Sign out");
    }

    /// Tries again if the page replaces the element in between.
    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: &Value) {
        let query = json!({"using": "css selector", "value": selector}).to_string();
        eventually(selector, || {
            self.until(&format!("document.querySelector({selector:?})?.checkVisibility()"));
            let found = self.session.send("POST", "/element", &[], &query).json()["value"].take();
            let Some(id) = found["element-6066-11e4-a52e-4f735466cecf"].as_str() else { return false };
            let answer = self.session.send("POST", &format!("/element/{id}/{action}"), &[], &body.to_string()).json();
            let error = &answer["value"]["error"];
            assert!(error.is_null() || error == "stale element reference", "{selector}: {answer}");
            error.is_null()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", &json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", &json!({"text": text}));
    }

    /// Opens a tab, and switches to it.
    pub fn new_tab(&self, url: &str) {
        self.call("/window", json!({"handle": self.call("/window/new", json!({"type": "window"}))["handle"]}));
        self.go(url);
    }

    pub fn press(&self, keys: &str) {
        let strokes: Vec<Value> =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}))).collect();
        self.call("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// Gets to an element by the keyboard alone.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) -> &Self {
        let has_arrived = (0..40).any(|_| {
            self.evaluate(&format!("document.activeElement.matches({selector:?})")) == true || {
                self.press(TAB);
                false
            }
        });
        assert!(has_arrived, "the keyboard does not reach {selector}");
        self
    }

    /// Checks that the view fits a desk and a phone. `LANDFALL_TEST_SCREENSHOTS` names a folder for pictures of it.
    pub fn fits(&self, name: &str) {
        for (width, height, scheme) in
            [(390, 844, "dark"), (390, 844, "light"), (1180, 760, "dark"), (1180, 760, "light")]
        {
            self.look(width, height, scheme);
            assert_eq!(
                self.evaluate("document.documentElement.scrollWidth <= innerWidth && innerWidth"),
                width,
                "{name}"
            );
            if let Some(folder) = std::env::var_os("LANDFALL_TEST_SCREENSHOTS") {
                let picture = self.session.get("/screenshot").is(200).json();
                let picture = base64::Engine::decode(
                    &base64::engine::general_purpose::STANDARD,
                    picture["value"].as_str().unwrap(),
                );
                std::fs::write(Path::new(&folder).join(format!("{name}-{width}-{scheme}.png")), picture.unwrap())
                    .unwrap();
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({"script": "return [location.href, document.body.innerText]", "args": []});
            for (path, body) in [("/execute/sync", script), ("/se/log", json!({"type": "browser"}))] {
                eprintln!("the browser: {}", self.session.send("POST", path, &[], &body.to_string()).json());
            }
        }
        self.session.send("DELETE", "", &[], "");
    }
}
