//! The lab's real controllers. Each serves one test's namespace, and ends with it.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};

use super::namespace::Namespace;
use super::process::eventually;

/// What the lab's script prints. It has no time limit here, since the first use on a machine downloads a program.
pub fn lab(args: &[&str]) -> String {
    let output = Command::new(super::needed("LAB")).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn add(controller: &str, namespace: &Namespace, args: &[&str]) -> String {
    namespace.has_controller.store(true, Ordering::Relaxed);
    lab(&[&["add", controller, &namespace.name], args].concat())
}

pub fn provision_volumes(namespace: &Namespace) {
    add("volumes", namespace, &[]);
}

pub struct Traefik {
    socket: String,
}

impl Traefik {
    pub fn serving(namespace: &Namespace) -> Self {
        Self { socket: add("traefik", namespace, &[]) }
    }

    /// It also serves the GatewayClass that has the namespace's name, on port 80.
    pub fn with_gateways(namespace: &Namespace) -> Self {
        let definitions = super::corpus().join("crds/gateway-api-crds.yaml");
        Self { socket: add("traefik", namespace, &[definitions.to_str().unwrap()]) }
    }

    pub fn https_socket(&self) -> String {
        self.socket.replace("http.sock", "https.sock")
    }

    /// The status and the body, like `200 v1`, or else what went wrong.
    pub fn ask(&self, host: &str) -> String {
        let request = || -> io::Result<String> {
            let mut stream = UnixStream::connect(&self.socket)?;
            stream.set_read_timeout(Some(Duration::from_secs(60)))?;
            write!(stream, "GET / HTTP/1.0\r\nhost: {host}\r\n\r\n")?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer)?;
            let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
            Ok(format!("{} {}", &head[9..12], body.trim()))
        };
        request().unwrap_or_else(|error| error.to_string())
    }

    /// Traefik writes an object's status up to 2 s before it routes to it.
    #[track_caller]
    pub fn wait_for(&self, host: &str, answer: &str) {
        eventually(&format!("{host} to answer {answer:?}"), || self.ask(host) == answer);
    }
}

pub struct Dask {
    /// The Python environment on the nodes.
    pub folder: String,
}

impl Dask {
    pub fn serving(namespace: &Namespace) -> Self {
        Self { folder: add("dask", namespace, &[]) }
    }

    /// The spec of a pod that runs Python, with Dask installed.
    pub fn python(&self, args: &[&str]) -> Value {
        let folder = self.folder.as_str();
        json!({
            "terminationGracePeriodSeconds": 1,
            "volumes": [{"name": "dask", "hostPath": {"path": folder}}, {"name": "lib", "hostPath": {"path": "/usr/lib"}}],
            "containers": [{
                "name": "app", "image": "busybox:1.36", "command": [format!("{folder}/bin/python")], "args": args,
                "volumeMounts": [
                    {"name": "dask", "mountPath": folder, "readOnly": true},
                    {"name": "lib", "mountPath": "/usr/lib", "readOnly": true},
                ],
            }],
        })
    }

    pub fn scheduler(&self) -> Value {
        let mut pod = self.python(&["-m", "distributed.cli.dask_scheduler", "--no-dashboard"]);
        // Dask's definitions refuse a probe's port as a number.
        pod["containers"][0]["ports"] = json!([{"name": "tcp-comm", "containerPort": 8786}]);
        pod["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": "tcp-comm"}, "periodSeconds": 1});
        pod
    }

    pub fn worker(&self) -> Value {
        self.python(&["-m", "distributed.cli.dask_worker", "--no-nanny", "--no-dashboard", "--nthreads=1"])
    }
}
