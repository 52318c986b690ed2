//! Relaying a command's output: from an attach connection while there is one, and otherwise from the log.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, OptionFuture};
use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::gate::{self, Exit, StdioMode};
use landfall_core::logs::{Channel, Continuation, Entry, LogState, Transcript};
use tokio::sync::watch;

use super::Console;
use super::attachment::{AttachResult, Attachment, has_ended};
use super::heartbeat::Heartbeat;
use super::output::OutputEmitter;
use crate::api::{Error, Incoming, Outgoing, REQUEST_TIMEOUT};
use crate::logs::{ContainerRef, LogEvent, LogRange, reader};
use crate::retry::RequestKind;
use crate::session::Session;

/// By default the kubelet rotates a log at this size, and a slow reader then loses lines without any error.
const ROTATED_SIZE: usize = 10 << 20;
/// The approximate bytes that a node stores with each line.
const LINE_OVERHEAD: usize = 40;
/// How long after the end of its output a container may take to be reported as ended.
const STATUS_LAG: Duration = Duration::from_secs(2);
const ATTACH_RETRIES: u32 = 8;
const CLOCK_SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct RelayResult {
    /// From the gate's exit markers.
    pub exit: Option<Exit>,
    /// Why exit code 0 cannot be trusted.
    pub doubt: Option<String>,
    /// Why attaching failed.
    pub refusal: Option<String>,
    /// If true, a gated command may have run.
    pub has_attached: bool,
}

pub struct Relay {
    session: Arc<Session>,
    source: ContainerRef,
    stdio: StdioMode,
    console: Console,
    state: watch::Receiver<LogState>,
    output: OutputEmitter,
    doubt: Option<String>,
    has_attached: bool,
}

impl Relay {
    pub fn new(
        session: &Arc<Session>,
        source: ContainerRef,
        stdio: StdioMode,
        console: Console,
        state: watch::Receiver<LogState>,
    ) -> Self {
        let output = OutputEmitter::new(session, source.clone(), stdio, console.keeps_characters_whole);
        Self { session: session.clone(), source, stdio, console, state, output, doubt: None, has_attached: false }
    }

    /// Releases the heartbeat once the command would end without Landfall. A command on a terminal never would.
    pub async fn run(mut self, heartbeat: Option<Heartbeat>) -> (RelayResult, Console) {
        let release = async {
            OptionFuture::from(heartbeat.as_ref().map(Heartbeat::release)).await;
        };
        let attached = match self.stdio {
            StdioMode { has_terminal: true, .. } => self.terminal().await,
            StdioMode { gate: Some(_), .. } => self.gated(release).await,
            StdioMode { has_input: true, .. } => self.input_with_log(release).await,
            _ => {
                with_background(self.log(None), release).await;
                Ok(())
            }
        };
        self.output.finish().await;
        let (exit, refusal) = (self.output.exit(), attached.err());
        (RelayResult { exit, doubt: self.doubt, refusal, has_attached: self.has_attached }, self.console)
    }

    /// The gate opens only after the release, so that the heartbeat's deadline never stops a command that has begun.
    async fn gated(&mut self, release: impl Future<Output = ()>) -> Result<(), String> {
        let (mut state, mut release) = (self.state.clone(), std::pin::pin!(release.fuse()));
        let Some(sockets) = with_background(self.attach(true), release.as_mut()).await? else { return Ok(()) };
        if !release.is_terminated() {
            tokio::select! {
                () = release => {}
                _ = state.wait_for(|now| now.is_final) => return Ok(()),
            }
        }
        let (mut transcript, key) = (Transcript::default(), gate::key(self.stdio));
        let attachment = Attachment { console: &mut self.console, state: &self.state, key };
        let result = attachment.run(sockets, Some((&mut self.output, &mut transcript))).await;
        self.record_doubt(&result);
        let Some(why) = &result.loss else { return Ok(()) };
        let lost = self.session.now();
        if !self.was_killed_by(lost).await {
            let how = "the rest of the output is read from the log, where both streams are one and CRLF is LF";
            self.session.events.note(format!("the attachment was lost ({why}), so {how}"));
            self.log(Some(transcript.resume(lost))).await;
        }
        Ok(())
    }

    async fn input_with_log(&mut self, release: impl Future<Output = ()>) -> Result<(), String> {
        let sockets = self.attach(false).await?;
        let (mut console, state) = (std::mem::take(&mut self.console), self.state.clone());
        let attachment = Attachment { console: &mut console, state: &state, key: b"" };
        let input = OptionFuture::from(sockets.map(|sockets| attachment.run(sockets, None)));
        // Once attached, the container runtime closes stdin if the connection is lost.
        let (result, ()) = with_background(async { tokio::join!(input, self.log(None)) }, release).await;
        result.iter().for_each(|result| self.record_doubt(result));
        Ok(())
    }

    async fn terminal(&mut self) -> Result<(), String> {
        let mut key = if self.stdio.gate.is_some() { gate::key(self.stdio) } else { b"" };
        let Some(mut sockets) = self.attach(true).await? else {
            self.log(None).await;
            return Ok(());
        };
        if self.stdio.gate.is_none() {
            self.replay_log().await;
        }
        loop {
            let attachment = Attachment { console: &mut self.console, state: &self.state, key };
            let result = attachment.run(sockets, Some((&mut self.output, &mut Transcript::default()))).await;
            let Some(why) = result.loss else { return Ok(()) };
            if self.was_killed_by(self.session.now()).await {
                return Ok(());
            }
            self.output.gap(format!("the attachment was lost ({why}), and with it what was typed or shown meanwhile"));
            match self.attach(true).await? {
                Some(next) => (sockets, key) = (next, b""),
                None => return Ok(()),
            }
        }
    }

    fn record_doubt(&mut self, result: &AttachResult) {
        self.doubt = self.doubt.take().or(result.doubt.map(str::to_owned));
    }

    /// Attaches, unless the container ends first.
    async fn attach(&mut self, has_output: bool) -> Result<Option<(Outgoing, Incoming)>, String> {
        let has_terminal = self.stdio.has_terminal;
        let request = self.source.request("attach").with("stdin", true).with("tty", has_terminal);
        let request = request.with("stdout", has_output).with("stderr", has_output && !has_terminal);
        let (session, state) = (&self.session, &self.state);
        // The kubelet briefly rejects an attach while the container starts or ends.
        let should_retry = |error: &Error, failures: u32| match error.code() {
            _ if has_ended(state) => Some(false),
            Some(403) | None => None,
            Some(_) => Some(failures < ATTACH_RETRIES || session.client.retry.is_warming_up()),
        };
        let attach = |_| async {
            if has_ended(state) { Ok(None) } else { session.api.attach(&request, REQUEST_TIMEOUT).await.map(Some) }
        };
        match session.client.retry.run(RequestKind::ToKubelet, should_retry, attach).await {
            Ok(Some((outgoing, _))) if self.stdio.has_input && !has_terminal && !outgoing.can_end_input => {
                Err("the API server, or a proxy in front of it, does not support closing stdin".to_owned())
            }
            Ok(sockets) => {
                self.has_attached |= sockets.is_some();
                Ok(sockets)
            }
            Err(_) if has_ended(state) => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Whether the attachment ended because the whole container was killed, with its gate.
    async fn was_killed_by(&mut self, time: Timestamp) -> bool {
        let ended = tokio::time::timeout(STATUS_LAG, self.state.wait_for(|now| now.is_final)).await;
        ended.is_ok_and(|now| {
            now.is_ok_and(|now| now.was_killed && now.ended <= Some(duration::after(time, CLOCK_SLACK)))
        })
    }

    async fn replay_log(&mut self) {
        let (reader, mut events) =
            reader::open(&self.session, self.source.clone(), LogRange::default(), self.state.clone());
        let show = async {
            while let Some(LogEvent::Lines(lines)) = events.recv().await {
                let text: String = lines.iter().filter_map(Entry::text).map(|line| line + "\r\n").collect();
                self.output.write(Channel::Stdout, text.into_bytes()).await;
            }
        };
        tokio::join!(reader, show);
    }

    async fn log(&mut self, mut continuation: Option<Continuation>) {
        let range = LogRange { follows: true, ..LogRange::default() };
        let (reader, mut events) = reader::open(&self.session, self.source.clone(), range, self.state.clone());
        let (output, doubt) = (&mut self.output, &mut self.doubt);
        let check = |continuation: &mut Option<Continuation>, output: &OutputEmitter| {
            if continuation.as_mut().is_some_and(Continuation::take_gap) {
                output.gap("the place where the attachment was lost is not in the log".to_owned());
            }
        };
        let show = async {
            let mut size = 0;
            while output.exit().is_none()
                && let Some(event) = events.recv().await
            {
                let lines = match event {
                    LogEvent::Following => continue,
                    LogEvent::Lines(lines) => lines,
                    LogEvent::Gap(why) | LogEvent::Removed(why) | LogEvent::Lost(why) => {
                        output.gap(why);
                        continue;
                    }
                    LogEvent::Forbidden(why) => {
                        *doubt = Some(format!("reading its output is forbidden: {why}"));
                        output.gap(why);
                        continue;
                    }
                };
                let (mut bytes, before) = (Vec::new(), size);
                for line in &lines {
                    size += line.bytes.len() + LINE_OVERHEAD;
                    bytes.extend(
                        continuation.as_mut().map_or(line.bytes.as_slice(), |continuation| continuation.sift(line)),
                    );
                }
                check(&mut continuation, output);
                output.write(Channel::Stdout, bytes).await;
                if (before..size).contains(&ROTATED_SIZE) {
                    output.gap("the log has grown so large that the node may rotate it before it is read".to_owned());
                }
            }
            continuation.iter_mut().for_each(Continuation::give_up);
            check(&mut continuation, output);
        };
        let read = async {
            reader.await;
            std::future::pending().await
        };
        tokio::select! {
            () = read => {}
            () = show => {}
        }
        if self.state.borrow().run.is_none() {
            self.output.gap("the pod was deleted before its log could be read".to_owned());
        }
    }
}

/// Runs `work` to completion, and `background` for at most as long.
async fn with_background<T>(work: impl Future<Output = T>, background: impl Future<Output = ()>) -> T {
    tokio::select! {
        result = work => result,
        never = background.then(|()| std::future::pending()) => never,
    }
}
