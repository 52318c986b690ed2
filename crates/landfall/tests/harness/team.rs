//! What a team puts around the server: an OpenID Connect provider, S3, and an ingress controller with TLS.

use std::process::Command;

use tempfile::TempDir;

use super::browser::{Browser, ENTER};
use super::controllers::{Traefik, add, lab};
use super::namespace::Namespace;
use super::process::{self, Running, eventually};
use super::server::{Site, free_address};

/// Starts the provider for the page at `url`, and gives the site its client secret. Returns the issuer too.
pub fn oidc_provider(site: &mut Site, url: &str) -> (Running, String) {
    let folder = lab(&["tool", "oidc"]);
    let mut node = Command::new(format!("{folder}/bin/node"));
    node.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/oidc-provider.mjs"),
        &folder,
        &format!("{url}/callback"),
    ]);
    let mut provider = Running::start(node, "");
    site.variables.push(("LANDFALL_OIDC_CLIENT_SECRET", "lab-secret".to_owned()));
    let issuer = super::http::address_of(&mut provider);
    (provider, issuer)
}

impl Browser {
    /// See `lab/oidc-provider.mjs` for the logins.
    pub fn sign_in_as(&self, login: &str) {
        self.call("/goog/cdp/execute", serde_json::json!({"cmd": "Network.clearBrowserCookies", "params": {}}));
        self.click("#oidc");
        self.type_in("[name=login]", login);
        self.type_in("[name=password]", &format!("any{ENTER}"));
        self.click("[value=consent] + button");
    }
}

/// Starts SeaweedFS with the bucket `files`, and gives the site its address and credentials.
pub fn s3(site: &mut Site) -> Running {
    let (address, folder) = (free_address(), site.folder.path().join("s3"));
    let host = address.split(':').next().unwrap();
    std::fs::create_dir(&folder).unwrap();
    site.variables.extend(
        [
            ("AWS_ACCESS_KEY_ID", "lab"),
            ("AWS_SECRET_ACCESS_KEY", "lab-secret"),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ENDPOINT", &format!("http://{host}:8333")),
            ("NO_PROXY", host),
        ]
        .map(|(name, value)| (name, value.to_owned())),
    );
    let mut weed = Command::new(format!("{}/bin/weed", lab(&["tool", "seaweedfs"])));
    weed.args([
        "server",
        "-s3",
        "-dir=.",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=100",
        "-volume.max=0",
        "-master.raftHashicorp",
    ]);
    weed.args([format!("-ip={host}"), format!("-ip.bind={host}")]).current_dir(folder).envs(site.variables.clone());
    let weed = Running::start(weed, "");
    eventually("the bucket", || {
        let mut curl = Command::new("curl");
        curl.args([
            "-fs",
            "--noproxy",
            "*",
            "-X",
            "PUT",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "lab:lab-secret",
        ]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &format!("http://{host}:8333/files")]);
        process::run(curl, "").code == Some(0)
    });
    weed
}

/// The lab's Traefik, with a certificate for `landfall.localhost` and the hosts below it.
pub struct Edge {
    pub url: String,
    pub folder: TempDir,
    relays: Vec<Running>,
}

impl Edge {
    pub fn new(namespace: &Namespace) -> Self {
        let port = super::ports::reserve();
        let (folder, traefik) = (TempDir::new().unwrap(), Traefik::serving(namespace));
        let mut openssl = Command::new("openssl");
        openssl.args(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key -out crt"
                .split(' '),
        );
        openssl.args([
            "-addext",
            "subjectAltName=DNS:landfall.localhost,DNS:*.landfall.localhost",
            "-addext",
            "basicConstraints=CA:FALSE",
        ]);
        openssl.current_dir(folder.path());
        process::run(openssl, "").exits(0);
        let files = folder.path().display();
        namespace.kubectl(&[
            "create",
            "secret",
            "tls",
            "edge",
            &format!("--cert={files}/crt"),
            &format!("--key={files}/key"),
        ]);
        let relay = socat(
            &format!("TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=64"),
            &format!("UNIX:{}", traefik.https_socket()),
        );
        Self { url: format!("https://landfall.localhost:{port}"), folder, relays: vec![relay] }
    }

    /// Spreads the requests over servers outside the cluster.
    pub fn route_to(&mut self, namespace: &Namespace, addresses: [&str; 2]) {
        let sockets = [0, 1].map(|index| format!("{}/{index}.sock", self.folder.path().display()));
        for (socket, address) in sockets.iter().zip(addresses) {
            self.relays.push(socat(
                &format!("UNIX-LISTEN:{socket},fork,backlog=64"),
                &format!("TCP:{},nodelay", address.trim_start_matches("http://")),
            ));
        }
        add("relay", namespace, &[&sockets[0], &sockets[1]]);
        let rules =
            ["landfall.localhost", "*.landfall.localhost"].map(|host| format!("--rule={host}/*=relay:80,tls=edge"));
        namespace.kubectl(&["create", "ingress", "edge", &rules[0], &rules[1]]);
        eventually("the route", || {
            let mut curl = Command::new("curl");
            curl.args(["-fs", "--noproxy", "*", "--cacert", "crt", &format!("{}/readyz", self.url)])
                .current_dir(self.folder.path());
            process::run(curl, "").code == Some(0)
        });
    }
}

/// Its forks would hold a `Running`'s pipes open.
fn socat(from: &str, to: &str) -> Running {
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec socat \"$@\" >/dev/null 2>&1", "sh", from, to]);
    Running::start(shell, "")
}
