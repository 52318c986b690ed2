//! A proxy on loopback, in front of the real API server, that misbehaves when it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::TempDir;

use super::api;
use super::namespace::Namespace;

/// What to do with one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Pass,
    /// Answers with this status, and `Retry-After: 1`.
    Status(u16),
    /// Opens a watch, and ends it with the event that says that its version is too old.
    Expired,
    /// Refuses a field, as an API server does that has not taken up a new schema yet.
    OldSchema,
    /// Closes the connection.
    Drop,
    /// Keeps the connection open, and says nothing.
    Silence,
    /// Passes the request on, and closes the connection in place of the answer.
    Lose,
    /// Passes the request on, and closes the connection after this many bytes of the answer.
    CutAfter(usize),
    /// The same, but keeps the connection open.
    SilenceAfter(usize),
}

type Rule = Box<dyn FnMut(&str) -> Answer + Send>;

struct Connection {
    client: TcpStream,
    is_muted: Arc<AtomicBool>,
    is_watching: Arc<AtomicBool>,
}

struct Shared {
    rule: Mutex<Rule>,
    requests: Mutex<Vec<String>>,
    connections: Mutex<Vec<Connection>>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    _folder: TempDir,
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.close_connections();
    }
}

impl Proxy {
    /// Starts a proxy, and makes Landfall use it in this namespace.
    pub fn before(namespace: &mut Namespace) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let folder = TempDir::new().unwrap();
        namespace.kubeconfig = folder.path().join("kubeconfig");
        std::fs::write(&namespace.kubeconfig, kubeconfig_for(&listener)).unwrap();
        let rule: Rule = Box::new(|_| Answer::Pass);
        let shared = Arc::new(Shared { rule: rule.into(), requests: Mutex::default(), connections: Mutex::default() });
        let serving = shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = serving.clone();
                thread::spawn(move || {
                    let _ = serve(&client, &shared);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        Self { shared, _folder: folder }
    }

    /// Sets what is done with each request from now on, by its first line.
    pub fn answer(&self, rule: impl FnMut(&str) -> Answer + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn close_connections(&self) {
        self.shared
            .connections
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|connection| drop(connection.client.shutdown(Shutdown::Both)));
    }

    /// Makes the open connections deliver nothing more, as a lost route does.
    pub fn mute_connections(&self) {
        self.shared
            .connections
            .lock()
            .unwrap()
            .iter()
            .for_each(|connection| connection.is_muted.store(true, Ordering::SeqCst));
    }

    /// As [`Self::mute_connections`], for those that carry a watch.
    pub fn mute_watches(&self) {
        let connections = self.shared.connections.lock().unwrap();
        let watching = connections.iter().filter(|connection| connection.is_watching.load(Ordering::SeqCst));
        watching.for_each(|connection| connection.is_muted.store(true, Ordering::SeqCst));
    }

    /// The first line of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    pub fn count(&self, part: &str) -> usize {
        self.shared.requests.lock().unwrap().iter().filter(|request| request.contains(part)).count()
    }
}

pub fn kubeconfig_for(listener: &TcpListener) -> String {
    let server = format!("http://{}", listener.local_addr().unwrap());
    let config = serde_json::json!({"apiVersion": "v1", "kind": "Config", "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": server}}], "contexts": [{"name": "a", "context": {"cluster": "a"}}]});
    config.to_string()
}

pub fn is_write(request: &str) -> bool {
    !request.starts_with("GET ") && !request.contains("dryRun=All")
}

fn serve(mut client: &TcpStream, shared: &Shared) -> io::Result<()> {
    let mut server = TcpStream::connect(api::address())?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (is_muted, fate) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Answer::Pass)));
    let is_watching = Arc::new(AtomicBool::new(false));
    let connection =
        Connection { client: client.try_clone()?, is_muted: is_muted.clone(), is_watching: is_watching.clone() };
    shared.connections.lock().unwrap().push(connection);
    let (from, to, muted, its_fate) = (server.try_clone()?, client.try_clone()?, is_muted.clone(), fate.clone());
    thread::spawn(move || relay(from, to, &muted, &its_fate));
    let mut reader = BufReader::new(client);
    let outcome = loop {
        let Ok((first_line, bytes)) = read_request(&mut reader) else { break Ok(()) };
        is_watching.store(first_line.contains("watch=true"), Ordering::SeqCst);
        shared.requests.lock().unwrap().push(first_line.clone());
        let answer = (shared.rule.lock().unwrap())(&first_line);
        let status =
            |code: u16| format!(r#"{{"kind":"Status","apiVersion":"v1","message":"injected {code}","code":{code}}}"#);
        let mut respond = |code: u16, body: String| {
            write!(client, "HTTP/1.1 {code} X\r\nRetry-After: 1\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        match answer {
            Answer::Pass | Answer::Lose | Answer::CutAfter(_) | Answer::SilenceAfter(_) => {
                *fate.lock().unwrap() = if answer == Answer::Lose { Answer::CutAfter(0) } else { answer };
                server.write_all(&bytes)?;
                if first_line.contains("/attach?") {
                    break io::copy(&mut reader, &mut server).map(drop);
                }
            }
            Answer::Status(code) => respond(code, status(code))?,
            Answer::Expired => respond(200, format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status(410)))?,
            Answer::OldSchema => {
                let message = "failed to create typed patch object (a): .size: field not declared in schema";
                respond(500, serde_json::json!({"kind": "Status", "message": message}).to_string())?;
            }
            Answer::Drop => break Ok(()),
            Answer::Silence => is_muted.store(true, Ordering::SeqCst),
        }
    };
    server.shutdown(Shutdown::Both).and(outcome)
}

fn relay(mut server: TcpStream, mut client: TcpStream, is_muted: &AtomicBool, fate: &Mutex<Answer>) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = server.read(&mut buffer) {
        let (passed, is_silenced) = match &mut *fate.lock().unwrap() {
            Answer::CutAfter(left) => (spend(left, length), false),
            Answer::SilenceAfter(left) => (spend(left, length), true),
            _ => (length, false),
        };
        let is_broken = !is_muted.load(Ordering::SeqCst) && client.write_all(&buffer[..passed]).is_err();
        if is_broken || passed < length {
            is_muted.fetch_or(is_silenced, Ordering::SeqCst);
            break;
        }
    }
    if !is_muted.load(Ordering::SeqCst) {
        let _ = client.shutdown(Shutdown::Both);
    }
}

fn spend(left: &mut usize, wanted: usize) -> usize {
    let spent = wanted.min(*left);
    *left -= spent;
    spent
}

fn read_request(reader: &mut impl BufRead) -> io::Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok((head.lines().next().unwrap().to_owned(), [head.as_bytes(), &body].concat()))
}
