//! Passing a command's output on: from an attachment for as long as there is one, and else from the log.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, OptionFuture};
use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::logs::{Channel, Entry, Sequel, Standing, Transcript};
use landfall_core::run::{Exit, Wiring, gate};
use tokio::sync::watch;

use super::Console;
use super::attachment::{Attachment, Parting, has_ended};
use super::heartbeat::Heartbeat;
use super::speaker::Speaker;
use crate::api::{Error, Incoming, Outgoing};
use crate::logs::container::{self, Find};
use crate::logs::request::{Extent, Origin};
use crate::session::{SILENCE, Session};

/// By default a node rotates a log of this size, and a reader that is behind then loses lines without a sign.
const ROTATED_SIZE: usize = 10 << 20;
/// About what a node stores with each line.
const LINE_OVERHEAD: usize = 40;
/// How long after the end of its output a container may take to be reported as ended.
const STATUS_LAG: Duration = Duration::from_secs(2);
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// How a relay ended.
#[derive(Default)]
pub(crate) struct Relayed {
    /// What the gate's seals said.
    pub(crate) exit: Option<Exit>,
    /// Why success is not to be believed.
    pub(crate) doubt: Option<String>,
    /// Why there was no attaching.
    pub(crate) refusal: Option<String>,
    /// Whether there was an attachment, so that a gated command may have run.
    pub(crate) has_opened_the_gate: bool,
}

pub(crate) struct Relay {
    session: Arc<Session>,
    origin: Origin,
    wiring: Wiring,
    console: Console,
    standing: watch::Receiver<Standing>,
    speaker: Speaker,
    doubt: Option<String>,
    has_attached: bool,
}

impl Relay {
    pub(crate) fn new(
        session: &Arc<Session>,
        origin: Origin,
        wiring: Wiring,
        console: Console,
        standing: watch::Receiver<Standing>,
    ) -> Self {
        let speaker = Speaker::new(session, origin.clone(), wiring, console.keeps_characters_whole);
        Self { session: session.clone(), origin, wiring, console, standing, speaker, doubt: None, has_attached: false }
    }

    /// The heartbeat is released once the command would end without Landfall. One on a terminal never would.
    pub(crate) async fn run(mut self, heartbeat: Option<Heartbeat>) -> (Relayed, Console) {
        let release = async {
            OptionFuture::from(heartbeat.as_ref().map(Heartbeat::release)).await;
        };
        let attached = match self.wiring {
            Wiring { has_terminal: true, .. } => self.terminal().await,
            Wiring { gate: Some(_), .. } => self.gated(release).await,
            Wiring { has_input: true, .. } => self.input_beside_the_log(release).await,
            _ => {
                beside(self.log(None), release).await;
                Ok(())
            }
        };
        self.speaker.finish().await;
        let (exit, refusal) = (self.speaker.exit(), attached.err());
        (Relayed { exit, doubt: self.doubt, refusal, has_opened_the_gate: self.has_attached }, self.console)
    }

    /// The gate opens only after the release, so that the heartbeat's deadline never stops a command that has begun.
    async fn gated(&mut self, release: impl Future<Output = ()>) -> Result<(), String> {
        let (mut standing, mut release) = (self.standing.clone(), std::pin::pin!(release.fuse()));
        let Some(sockets) = beside(self.attach(true), release.as_mut()).await? else { return Ok(()) };
        if !release.is_terminated() {
            tokio::select! {
                () = release => {}
                _ = standing.wait_for(|now| now.is_final) => return Ok(()),
            }
        }
        let (mut transcript, key) = (Transcript::default(), gate::key(self.wiring));
        let attachment = Attachment { console: &mut self.console, standing: &self.standing, key };
        let parting = attachment.run(sockets, Some((&mut self.speaker, &mut transcript))).await;
        self.weigh(&parting);
        let Some(why) = &parting.loss else { return Ok(()) };
        let lost = self.session.api.clock.now();
        if !self.was_killed_by(lost).await {
            let how = "the rest of the output is read from the log, where both streams are one and CRLF is LF";
            self.session.note(format!("the attachment was lost ({why}), so {how}"));
            self.log(Some(transcript.resume(lost))).await;
        }
        Ok(())
    }

    async fn input_beside_the_log(&mut self, release: impl Future<Output = ()>) -> Result<(), String> {
        let sockets = self.attach(false).await?;
        let (mut console, standing) = (std::mem::take(&mut self.console), self.standing.clone());
        let attachment = Attachment { console: &mut console, standing: &standing, key: b"" };
        let input = OptionFuture::from(sockets.map(|sockets| attachment.run(sockets, None)));
        // From here on, the runtime ends the input when the attachment goes.
        let (parting, ()) = beside(async { tokio::join!(input, self.log(None)) }, release).await;
        parting.iter().for_each(|parting| self.weigh(parting));
        Ok(())
    }

    async fn terminal(&mut self) -> Result<(), String> {
        let mut key = if self.wiring.gate.is_some() { gate::key(self.wiring) } else { b"" };
        let Some(mut sockets) = self.attach(true).await? else {
            self.log(None).await;
            return Ok(());
        };
        if self.wiring.gate.is_none() {
            self.show_the_log_so_far().await;
        }
        loop {
            let attachment = Attachment { console: &mut self.console, standing: &self.standing, key };
            let parting = attachment.run(sockets, Some((&mut self.speaker, &mut Transcript::default()))).await;
            let Some(why) = parting.loss else { return Ok(()) };
            if self.was_killed_by(self.session.api.clock.now()).await {
                return Ok(());
            }
            self.speaker.gap(format!("the attachment was lost ({why}), and with it what was typed or shown meanwhile"));
            match self.attach(true).await? {
                Some(next) => (sockets, key) = (next, b""),
                None => return Ok(()),
            }
        }
    }

    fn weigh(&mut self, parting: &Parting) {
        self.doubt = self.doubt.take().or(parting.doubt.map(str::to_owned));
    }

    /// Attaches, unless the container ends first.
    async fn attach(&mut self, has_output: bool) -> Result<Option<(Outgoing, Incoming)>, String> {
        let has_terminal = self.wiring.has_terminal;
        let request = self.origin.request("attach").with("stdin", true).with("tty", has_terminal);
        let request = request.with("stdout", has_output).with("stderr", has_output && !has_terminal);
        let mut failures = 0;
        while !has_ended(&self.standing) {
            failures += 1;
            match self.session.api.attach(&request, SILENCE).await {
                Ok((outgoing, _)) if self.wiring.has_input && !has_terminal && !outgoing.can_end_input => {
                    return Err(
                        "the API server cannot pass on the end of input, which needs Kubernetes 1.30".to_owned()
                    );
                }
                Ok(sockets) => {
                    self.has_attached = true;
                    return Ok(Some(sockets));
                }
                Err(error) => {
                    self.session.record_trouble(&error);
                    let is_lasting = matches!(error, Error::Untrusted(_)) || error.code() == Some(403) || failures > 8;
                    if is_lasting && !self.session.is_warming_up() {
                        return Err(error.to_string());
                    }
                    tokio::time::sleep(error.back_off(failures)).await;
                }
            }
        }
        Ok(None)
    }

    /// Whether the attachment ended because the whole container was killed, with its gate.
    async fn was_killed_by(&mut self, time: Timestamp) -> bool {
        let ended = tokio::time::timeout(STATUS_LAG, self.standing.wait_for(|now| now.is_final)).await;
        ended.is_ok_and(|now| {
            now.is_ok_and(|now| now.was_killed && now.ended <= Some(duration::after(time, CLOCK_SLACK)))
        })
    }

    async fn show_the_log_so_far(&mut self) {
        let (reader, mut found) =
            container::open(&self.session, self.origin.clone(), Extent::default(), self.standing.clone());
        let show = async {
            while let Some(Find::Lines(lines)) = found.recv().await {
                let text: String = lines.iter().filter_map(Entry::text).map(|line| line + "\r\n").collect();
                self.speaker.say(Channel::Stdout, text.into_bytes()).await;
            }
        };
        tokio::join!(reader, show);
    }

    async fn log(&mut self, mut sequel: Option<Sequel>) {
        let extent = Extent { follows: true, ..Extent::default() };
        let (reader, mut found) = container::open(&self.session, self.origin.clone(), extent, self.standing.clone());
        let (speaker, doubt) = (&mut self.speaker, &mut self.doubt);
        let check = |sequel: &mut Option<Sequel>, speaker: &Speaker| {
            if sequel.as_mut().is_some_and(Sequel::take_gap) {
                speaker.gap("the place where the attachment was lost is not in the log".to_owned());
            }
        };
        let show = async {
            let mut size = 0;
            while speaker.exit().is_none()
                && let Some(find) = found.recv().await
            {
                let lines = match find {
                    Find::Lines(lines) => lines,
                    Find::Gap(why) | Find::Removed(why) | Find::Lost(why) => {
                        speaker.gap(why);
                        continue;
                    }
                    Find::Forbidden(why) => {
                        *doubt = Some(format!("its output may not be read: {why}"));
                        speaker.gap(why);
                        continue;
                    }
                };
                let (mut bytes, before) = (Vec::new(), size);
                for line in &lines {
                    size += line.bytes.len() + LINE_OVERHEAD;
                    bytes.extend(sequel.as_mut().map_or(line.bytes.as_slice(), |sequel| sequel.sift(line)));
                }
                check(&mut sequel, speaker);
                speaker.say(Channel::Stdout, bytes).await;
                if (before..size).contains(&ROTATED_SIZE) {
                    speaker.gap("the log has grown so large that the node may rotate it before it is read".to_owned());
                }
            }
            sequel.iter_mut().for_each(Sequel::give_up);
            check(&mut sequel, speaker);
        };
        let read = async {
            reader.await;
            std::future::pending().await
        };
        tokio::select! {
            () = read => {}
            () = show => {}
        }
        if self.standing.borrow().run.is_none() {
            self.speaker.gap("the pod went before its log could be read".to_owned());
        }
    }
}

/// Runs `work` to its end, and `aside` for no longer than that.
async fn beside<T>(work: impl Future<Output = T>, aside: impl Future<Output = ()>) -> T {
    tokio::select! {
        result = work => result,
        never = aside.then(|()| std::future::pending()) => never,
    }
}
