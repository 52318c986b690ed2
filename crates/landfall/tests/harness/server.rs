//! `landfall serve`, and its users.

use std::io::{BufRead, BufReader, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::namespace::Namespace;
use super::process::{self, Running, eventually, landfall};

/// A namespace, a database and a configuration, on which servers can be started.
pub struct Site {
    pub namespace: Namespace,
    pub database: String,
    pub folder: TempDir,
    /// For its servers.
    pub variables: Vec<(&'static str, String)>,
}

pub struct Server {
    pub process: Running,
    pub address: String,
}

#[derive(Clone)]
pub struct User {
    pub address: String,
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    body: BufReader<ureq::BodyReader<'static>>,
}

impl Site {
    pub fn with_sqlite(config: &str) -> Self {
        let (namespace, folder) = (Namespace::new(), TempDir::new().unwrap());
        std::fs::write(folder.path().join("serve.yaml"), config.replace("$NS", &namespace.name)).unwrap();
        Self {
            namespace,
            database: format!("sqlite:{}", folder.path().join("data/server.db").display()),
            folder,
            variables: Vec::new(),
        }
    }

    pub fn with_postgres(config: &str) -> Self {
        let site = Self::with_sqlite(config);
        let server = super::needed("LANDFALL_TEST_POSTGRES");
        let (mut create, name) = (Command::new("psql"), site.namespace.name.replace('-', "_"));
        create.args([&format!("{server}/postgres"), "-c", &format!("CREATE DATABASE {name}")]);
        process::run(create, "").exits(0);
        Self { database: format!("{server}/{name}"), ..site }
    }

    pub fn write(&self, file: &str, content: &str) {
        std::fs::write(self.folder.path().join(file), content).unwrap();
    }

    pub fn config(&self) -> String {
        self.folder.path().join("serve.yaml").display().to_string()
    }

    pub fn serve(&self) -> Server {
        self.serve_at("http://127.0.0.1:0")
    }

    pub fn serve_at(&self, address: &str) -> Server {
        let listen = address.trim_start_matches("http://");
        let mut command = self.namespace.command(&[
            "serve",
            "--listen",
            listen,
            "--database",
            &self.database,
            "--config",
            &self.config(),
        ]);
        command.env("XDG_DATA_HOME", self.folder.path()).envs(self.variables.clone());
        Server::start(command)
    }

    pub fn token(&self, args: &[&str]) -> process::Ended {
        process::run(landfall(&[&["token"], args, &["--database", &self.database]].concat()), "")
    }

    pub fn user(&self, server: &Server, args: &[&str]) -> User {
        let token = self.token(&[&["create"], args].concat()).exits(0).stdout;
        User { address: server.address.clone(), token: token.strip_suffix('\n').unwrap().to_owned() }
    }

    pub fn pods_made(&self, id: &str) -> usize {
        let (events, job) = (self.namespace.get("events"), format!("lf-{id}"));
        let is_creation =
            |event: &&Value| event["reason"] == "SuccessfulCreate" && event["involvedObject"]["name"] == job;
        events["items"].as_array().unwrap().iter().filter(is_creation).count()
    }

    pub fn awaits_no_objects(&self) {
        let kinds = "jobs,deployments,pods,services,secrets,networkpolicies";
        eventually("the objects to go", || self.namespace.names(kinds).is_empty());
    }

    /// Puts a relay before PostgreSQL. While the switch is off, it has no connections and takes none.
    pub fn relay_the_database(&mut self) -> impl Fn(bool) + use<> {
        let upstream = self.database.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        self.database = self.database.replace(&upstream, &listener.local_addr().unwrap().to_string());
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = open.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = shared.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let server = TcpStream::connect(&upstream).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(client);
            }
        });
        move |is_on| {
            let before = std::mem::replace(&mut *open.lock().unwrap(), is_on.then(Vec::new));
            before.into_iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
        }
    }
}

impl Server {
    pub fn start(command: Command) -> Self {
        let mut process = Running::start(command, "");
        let output = process.wait_for("listening on http://").output();
        let address = output.split_once("listening on ").unwrap().1.split('"').next().unwrap().to_owned();
        Self { process, address }
    }

    pub fn kill(mut self) {
        self.process.signal("KILL").end();
    }

    pub fn anyone(&self) -> User {
        User { address: self.address.clone(), token: String::new() }
    }

    pub fn metric(&self, name: &str) -> u32 {
        let text = self.anyone().get("/metrics").text();
        text.lines()
            .find_map(|line| line.strip_prefix(&format!("landfall_{name} ")))
            .map_or(0, |value| value.parse().unwrap())
    }
}

/// An address that stays free: other tests and outgoing connections take their ports on 127.0.0.1.
pub fn free_address() -> String {
    format!("127.{}.{}.{}:8080", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

pub fn job(script: &str) -> Value {
    json!({"kind": "job", "image": "busybox:1.36", "command": ["sh", "-c", script]})
}

pub fn with(mut request: Value, fields: Value) -> Value {
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}

impl User {
    pub fn at(&self, server: &Server) -> Self {
        Self { address: server.address.clone(), ..self.clone() }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs(180)));
        let bearer = format!("Bearer {}", self.token);
        let headers =
            headers.iter().copied().chain((!self.token.is_empty()).then_some(("authorization", bearer.as_str())));
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.address));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let agent = config.build().new_agent();
        let reply =
            if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
        let (head, body) = reply.unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: BufReader::new(body.into_reader()) }
    }

    /// A GET of a service's URL.
    pub fn visit(&self, url: &str, headers: &[(&str, &str)]) -> Reply {
        let (host, path) = url.split_once("://").unwrap().1.split_once('/').unwrap();
        self.send("GET", &format!("/{path}"), &[&[("host", host)], headers].concat(), "")
    }

    /// `landfall remote`, in this folder.
    pub fn remote(&self, folder: &std::path::Path, args: &[&str]) -> Running {
        let mut command = landfall(&[&["remote"], args].concat());
        command.current_dir(folder).env("LANDFALL_SERVER", &self.address).env("LANDFALL_TOKEN", &self.token);
        Running::start(command, "")
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    pub fn launch(&self, request: &Value) -> String {
        self.send("POST", "/v1/workloads", &[], &request.to_string()).is(201).json()["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn stop(&self, id: &str) -> Value {
        self.send("POST", &format!("/v1/workloads/{id}/stop"), &[], "").is(200).json()
    }

    #[track_caller]
    pub fn record(&self, id: &str) -> Value {
        self.get(&format!("/v1/workloads/{id}")).is(200).json()
    }

    #[track_caller]
    pub fn log(&self, id: &str) -> String {
        self.get(&format!("/v1/workloads/{id}/logs")).is(200).text()
    }

    /// The record, once `holds`. It is a failure if it ends first.
    #[track_caller]
    pub fn once(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut record = Value::Null;
        eventually("the record", || {
            record = self.record(id);
            holds(&record) || !record["finishedAt"].is_null()
        });
        assert!(holds(&record), "{record}");
        record
    }

    #[track_caller]
    pub fn running(&self, id: &str) -> Value {
        self.once(id, |record| record["phase"] == "running")
    }

    #[track_caller]
    pub fn ends_as(&self, id: &str, phase: &str) -> Value {
        let record = self.get(&format!("/v1/workloads/{id}?wait=170s")).is(200).json();
        assert_eq!(record["phase"], phase, "{record}");
        record
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        if self.status != status {
            let given = self.status;
            panic!("{given} and not {status}: {}", self.text());
        }
        self
    }

    #[track_caller]
    pub fn problem(self, status: u16) -> Value {
        let reply = self.is(status);
        assert_eq!(reply.headers["content-type"], "application/problem+json");
        reply.json()
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Nothing, once the stream has ended or broken.
    pub fn line(&mut self) -> Option<String> {
        let line = (&mut self.body).lines().next()?;
        assert!(!line.as_ref().is_err_and(|error| error.to_string().contains("timeout")), "the stream is silent");
        line.ok()
    }

    /// The id, the name and the data of the next server-sent event.
    pub fn event(&mut self) -> Option<(String, String, Value)> {
        let mut field =
            |name: &str| std::iter::from_fn(|| self.line()).find_map(|line| Some(line.strip_prefix(name)?.to_owned()));
        Some((field("id: ")?, field("event: ")?, serde_json::from_str(&field("data: ")?).unwrap()))
    }
}
