//! Kubeconfigs as clouds and companies write them. A pod's own credentials are tried in `disruptive.rs`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::manifests::*;
use crate::harness::namespace::{Namespace, kubectl};
use crate::harness::process::{self, eventually};

/// The test cluster's kubeconfig with all in it, and a folder for files.
struct Setting {
    config: Value,
    folder: TempDir,
}

impl Setting {
    fn new() -> Self {
        let mut view = kubectl(&["config", "view", "--raw", "--flatten", "--minify", "-o", "json"]);
        // The lab's default user has a token, and this one a client certificate.
        view.args(std::env::var_os("LAB").map(|_| "--context=measured"));
        let view = process::run(view, "");
        Self { config: serde_json::from_str(&view.exits(0).stdout).unwrap(), folder: TempDir::new().unwrap() }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.folder.path().join("draft"), self.folder.path().join(name));
        std::fs::write(&draft, content).unwrap();
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o700)).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    fn save(&self) -> PathBuf {
        self.write("config", self.config.to_string())
    }

    /// The user's credentials become whatever this script prints.
    fn use_a_plugin(&mut self, script: &str) {
        let plugin = self.write("plugin", script);
        self.config["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh", "args": [plugin],
            "env": [{"name": "FOLDER", "value": self.folder.path()}], "interactiveMode": "IfAvailable",
        }});
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_client_certificate_may_be_in_files() {
    let namespace = crate::harness::nodes::on_the_lab();
    namespace.release(&empty_config_maps(&["a"]), &["--context=measured"]).exits(0);
    namespace.landfall(&["history", "shop"]).exits(0).says("measured");
}

#[test]
fn several_files_are_merged_and_the_first_to_name_something_wins() {
    let (mut namespace, setting) = (Namespace::new(), Setting::new());
    let part = |key: &str| json!({"apiVersion": "v1", "kind": "Config", key: setting.config[key]}).to_string();
    let mut stale = setting.config.clone();
    (stale["clusters"][0]["cluster"], stale["current-context"]) =
        (json!({"server": "https://127.0.0.1:1"}), json!("old"));
    let utf16: Vec<u8> = format!("\u{feff}{}\r\n", part("users")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        setting.write("empty", ""),
        setting.folder.path().join("missing"),
        setting.write("current", part("current-context")),
        setting.write("clusters", format!("\u{feff}{}", part("clusters"))),
        setting.write("users", utf16),
        setting.write("stale", stale.to_string()),
    ];
    namespace.kubeconfig = std::env::join_paths(files).unwrap().into();
    namespace.apply(&empty_config_maps(&["a"]), &[]).exits(0);
    assert_eq!(namespace.config_maps(), ["a"]);
}

/// The plugin's first token stops working while a Job is waited for.
fn a_wait_outlives_its_token(states_expiry: bool) {
    let (mut namespace, mut setting) = (Namespace::new(), Setting::new());
    // Counted from here, since a new namespace may wait for CPU.
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(70);
    let expiry = if states_expiry { format!(r#""expirationTimestamp": "{soon:.0}","#) } else { String::new() };
    let account = format!("--serviceaccount={}:default", namespace.name);
    namespace.kubectl(&["create", "rolebinding", "deployer", "--clusterrole=cluster-admin", &account]);
    // A token lasts ten minutes at least, or as long as the Secret that it is bound to.
    let [first, second] = ["first", "second"].map(|name| {
        namespace.put(&secret(name, json!({})));
        let bound = ["create", "token", "default", "--bound-object-kind=Secret", "--bound-object-name", name];
        namespace.kubectl(&bound).trim().to_owned()
    });
    setting.write("token", &first);
    setting.use_a_plugin(&format!(
        r#"echo '{{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",
            "status": {{{expiry} "token": "'$(cat $FOLDER/token)'"}}}}'"#
    ));
    namespace.kubeconfig = setting.save();
    let is_accepted = || {
        let mut probe = kubectl(&["-n", &namespace.name, "--token", &first, "get", "jobs"]);
        probe.env("KUBECONFIG", &namespace.kubeconfig);
        process::run(probe, "").code == Some(0)
    };
    eventually("the rights to take effect", is_accepted);

    let mut apply =
        namespace.start("apply", &job("task", &format!("{GATE}; echo $((6*7)); exit 3")), &["--release", "shop"]);
    apply.wait_for("(running)");
    setting.write("token", &second);
    namespace.delete("secret/first");
    eventually("the token to be refused", || !is_accepted());
    open_gate(&namespace, "job/task");
    apply.end().exits(1).says("│ 42").never_says(&first).never_says(&second);
    assert_eq!(namespace.history(), ["1 failed"]);
}

#[test]
fn a_plugins_token_may_expire_in_mid_wait() {
    a_wait_outlives_its_token(true);
}

#[test]
fn a_plugins_token_may_be_revoked_in_mid_wait() {
    a_wait_outlives_its_token(false);
}

#[test]
fn a_plugin_is_asked_once_for_a_token() {
    let (mut namespace, mut setting) = (Namespace::new(), Setting::new());
    let account = format!("--serviceaccount={}:default", namespace.name);
    namespace.kubectl(&["create", "rolebinding", "viewer", "--clusterrole=view", &account]);
    let status = json!({"token": namespace.kubectl(&["create", "token", "default"]).trim()});
    setting.use_a_plugin(&format!("echo >>$FOLDER/runs; echo '{}'", credential(status)));
    namespace.kubeconfig = setting.save();
    let runs = setting.folder.path().join("runs");
    eventually("the rights to take effect", || {
        std::fs::write(&runs, "").unwrap();
        namespace.landfall(&["status"]).code == Some(0)
    });
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n");
}

#[test]
fn a_plugin_may_give_a_certificate() {
    let (mut namespace, mut setting) = (Namespace::new(), Setting::new());
    let pem = |key: &str| {
        let encoded = setting.config["users"][0]["user"][key].as_str().unwrap();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    };
    let status =
        json!({"clientCertificateData": pem("client-certificate-data"), "clientKeyData": pem("client-key-data")});
    setting.write("credential", credential(status).to_string());
    setting.use_a_plugin("cat $FOLDER/credential");
    namespace.kubeconfig = setting.save();
    namespace.apply(&empty_config_maps(&["a"]), &[]).exits(0);
}

fn credential(status: Value) -> Value {
    json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": status})
}

#[test]
fn a_plugin_that_fails_at_a_refresh_ends_the_wait_and_its_output_is_not_shown() {
    let (mut namespace, mut setting) = (Namespace::new(), Setting::new());
    let account = format!("--serviceaccount={}:default", namespace.name);
    namespace.kubectl(&["create", "rolebinding", "viewer", "--clusterrole=view", &account]);
    namespace.kubectl(&["create", "job", "task", "--image=busybox:1.36", "--", "sh", "-c", GATE]);
    let token = namespace.kubectl(&["create", "token", "default"]);
    // kube asks again for a token that expires within a minute.
    let status = json!({"token": token.trim(), "expirationTimestamp": format!("{:.0}", jiff::Timestamp::now())});
    setting.write("credential", credential(status).to_string());
    setting.use_a_plugin(
        "if [ -e $FOLDER/expired ]; then echo >>$FOLDER/runs; . $FOLDER/expired; else cat $FOLDER/credential; fi",
    );
    namespace.kubeconfig = setting.save();
    eventually("the rights to take effect", || namespace.landfall(&["status", "job/task"]).code == Some(0));

    let mut wait = process::Running::start(namespace.command(&["wait", "job/task", "--timeout", "none"]), "");
    wait.wait_for("job/task");
    setting.write("expired", "echo secret-token; exit 1");
    let ended = wait.end().exits(4).says("the credential plugin failed");
    // The second is how Rust prints the bytes of "sec".
    ended.never_says("secret-token").never_says("115, 101, 99");
    let runs = std::fs::read(setting.folder.path().join("runs")).unwrap().len();
    assert!((3..20).contains(&runs), "{runs}");
}

/// An HTTP proxy that takes every tunnel to `upstream`. Returns its address, and how many it has opened.
fn tunnels_to(upstream: String) -> (String, Arc<AtomicUsize>) {
    let (listener, opened) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, count) = (format!("http://{}", listener.local_addr().unwrap()), opened.clone());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            count.fetch_add(
                usize::from(head.first().is_some_and(|line| line.starts_with("CONNECT "))),
                Ordering::SeqCst,
            );
            let server = TcpStream::connect(&upstream).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    (address, opened)
}

#[test]
fn a_proxy_comes_from_the_kubeconfig_or_the_environment() {
    let (mut namespace, mut setting) = (Namespace::new(), Setting::new());
    let cluster = setting.config["clusters"][0]["cluster"].clone();
    let (proxy, opened) = tunnels_to(cluster["server"].as_str().unwrap().replace("https://", ""));
    let mut goes_through_it = |changes: Value, variables: &[(&str, &str)]| {
        setting.config["clusters"][0]["cluster"] = crate::harness::server::with(cluster.clone(), changes);
        namespace.kubeconfig = setting.save();
        let mut run = namespace.command(&["run", "--image", "busybox:1.36", "--", "echo", "hi"]);
        run.env_remove("NO_PROXY").env_remove("no_proxy").envs(variables.iter().copied());
        assert_eq!(process::run(run, "").exits(0).stdout, "hi\n");
        opened.swap(0, Ordering::SeqCst) > 0
    };
    let variable = [("HTTPS_PROXY", proxy.as_str())];
    assert!(!goes_through_it(json!({}), &variable), "as with kubectl, the variable is not for loopback");
    assert!(goes_through_it(json!({"proxy-url": proxy}), &[]));
    let hidden = json!({"server": "https://cluster.invalid", "tls-server-name": "kubernetes.default.svc"});
    assert!(goes_through_it(hidden, &variable));
}
