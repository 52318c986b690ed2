//! Running programs, and waiting for what they say.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Only there so that a broken test ends.
const LONGEST_WAIT: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        if holds() {
            return;
        }
        assert!(started.elapsed() < LONGEST_WAIT, "gave up waiting for {what}");
        // A costly check or a long wait is polled less often, or the waiting tests would starve the cluster.
        let pause = (asked.elapsed() * 12).max(started.elapsed().min(Duration::from_secs(4)) / 16);
        thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_secs(1)));
    }
}

/// The cluster's timestamps are in whole seconds, so only this shows that what follows came later.
pub fn await_next_second() {
    let second = jiff::Timestamp::now().as_second();
    eventually("a later second", || jiff::Timestamp::now().as_second() > second);
}

/// The command, with no way to any cluster.
pub fn landfall(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_landfall"));
    command
        .args(args)
        .env("KUBECONFIG", "/nonexistent")
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("GITHUB_ACTIONS")
        .env_remove("CLICOLOR_FORCE");
    command
}

/// A program that is running. It is killed when this is dropped.
pub struct Running {
    child: Child,
    stdout: Arc<Mutex<String>>,
    stderr: Arc<Mutex<String>>,
    readers: Vec<JoinHandle<()>>,
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: Command, input: impl AsRef<[u8]>) -> Ended {
    Running::start(command, input).end()
}

impl Running {
    pub fn start(mut command: Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        thread::spawn(move || stdin.write_all(&input));
        let (stdout, first) = collect(child.stdout.take().unwrap());
        let (stderr, second) = collect(child.stderr.take().unwrap());
        Self { child, stdout, stderr, readers: vec![first, second] }
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stderr.lock().unwrap(), self.stdout.lock().unwrap())
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some() && self.readers.iter().all(JoinHandle::is_finished)
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        eventually(text, || self.has_ended() || self.output().contains(text));
        assert!(self.output().contains(text), "it ended without saying {text:?}:\n{}", self.output());
        self
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
        self
    }

    #[track_caller]
    pub fn end(&mut self) -> Ended {
        eventually("the program to end", || self.has_ended());
        let text = |output: &Mutex<String>| output.lock().unwrap().clone();
        Ended { code: self.child.wait().unwrap().code(), stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("a program had said:\n{}", self.output());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn collect(source: impl Read + Send + 'static) -> (Arc<Mutex<String>>, JoinHandle<()>) {
    let text = Arc::new(Mutex::new(String::new()));
    let shared = text.clone();
    let reader = thread::spawn(move || {
        let (mut source, mut line) = (BufReader::new(source), Vec::new());
        while source.read_until(b'\n', &mut line).unwrap_or(0) > 0 {
            shared.lock().unwrap().push_str(&String::from_utf8_lossy(&line));
            line.clear();
        }
    });
    (text, reader)
}

impl Ended {
    pub fn output(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "{text:?} is not in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "{text:?} is in:\n{}", self.output());
        self
    }

    /// Standard output, as JSON Lines.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn verdict(&self) -> Value {
        let verdict = self.lines().pop().unwrap();
        assert_eq!(verdict["event"], "verdict", "{}", self.output());
        verdict
    }
}
