//! One attachment to a command: its input goes one way and its output the other, until the end or a loss.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::future::OptionFuture;
use landfall_core::logs::{LogState, Transcript};
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Console;
use super::output::OutputEmitter;
use crate::api::{Frame, Incoming, Outgoing};

/// Pings keep proxies from closing a quiet connection, and show one that has gone silent.
const PING_PAUSE: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
const AFTER_THE_INPUT: &[u8] = b"input";
const END_OF_TYPING: &[u8] = b"\x04";
/// Output that looks like the start of a seal may be all that the other side of a dialogue is waiting for.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
const FIRST_SIZE: Duration = Duration::from_millis(100);

pub(super) struct Attachment<'a> {
    pub(super) console: &'a mut Console,
    pub(super) state: &'a watch::Receiver<LogState>,
    /// What is sent before the input.
    pub(super) key: &'static [u8],
}

pub(super) struct AttachResult {
    /// Why the attachment ended, unless the gate or the server said that the output had.
    pub(super) loss: Option<String>,
    /// Why the input was cut short, which a command takes for its end.
    pub(super) doubt: Option<&'static str>,
}

/// Whether the container has ended, or its pod is gone.
pub(super) fn has_ended(state: &watch::Receiver<LogState>) -> bool {
    state.has_changed().is_err() || state.borrow().is_final
}

impl Attachment<'_> {
    /// Without a listener, it lasts as long as the input.
    pub(super) async fn run(
        self,
        (mut outgoing, mut incoming): (Outgoing, Incoming),
        mut listener: Option<(&mut OutputEmitter, &mut Transcript)>,
    ) -> AttachResult {
        let (is_dialogue, has_terminal) = (self.console.input.is_some(), self.console.sizes.is_some());
        let is_gated = listener.as_ref().is_some_and(|(output, _)| output.expects_seals());
        let (is_input_open, is_unreadable) = (AtomicBool::new(is_dialogue && !has_terminal), AtomicBool::new(false));
        let receive = async {
            loop {
                let is_holding = listener.as_ref().is_some_and(|(output, _)| output.is_holding());
                let is_awaited = is_holding && is_dialogue;
                match timeout(if is_awaited { LONGEST_HOLD } else { PING_TIMEOUT }, incoming.next()).await {
                    Ok(Frame::Output(channel, bytes)) => {
                        if let Some((output, transcript)) = &mut listener {
                            transcript.record(channel, &bytes);
                            output.say(channel, bytes.into()).await;
                            if output.exit().is_some() {
                                is_input_open.store(false, Ordering::Relaxed);
                                return None;
                            }
                        }
                    }
                    Ok(Frame::Pong(payload)) if payload == AFTER_THE_INPUT => {
                        is_input_open.store(false, Ordering::Relaxed)
                    }
                    Ok(Frame::Pong(_)) => {}
                    // The API server also says this when it has lost the node. Only a seal is proof.
                    Ok(Frame::End) => return is_gated.then(|| "it ended before the output did".to_owned()),
                    Ok(Frame::Lost(why)) => return Some(why),
                    Err(_) if is_awaited => {
                        OptionFuture::from(listener.as_mut().map(|(output, _)| output.release())).await;
                    }
                    // A ping waits behind the input that the command has not read yet.
                    Err(_) if is_input_open.load(Ordering::Relaxed) && !has_ended(self.state) => {}
                    Err(_) => return Some(format!("no answer for {} s", PING_TIMEOUT.as_secs())),
                }
            }
        };
        let loss = tokio::select! {
            loss = receive => loss,
            () = send(&mut outgoing, self.console, self.key, self.state, &is_unreadable) => None,
        };
        if !is_dialogue && !has_terminal && listener.as_ref().is_some_and(|(output, _)| output.exit().is_some()) {
            let let_it_end = async {
                outgoing.input(self.key).await;
                incoming.next().await
            };
            let _ = timeout(LONGEST_HOLD, let_it_end).await;
        }
        let doubt = match is_input_open.into_inner() && loss.is_some() {
            _ if is_unreadable.into_inner() => Some("its input could not be read to the end"),
            true => Some("the attachment was lost before the end of the input, so it may not have read all of that"),
            false => None,
        };
        AttachResult { loss, doubt }
    }
}

async fn send(
    outgoing: &mut Outgoing,
    console: &mut Console,
    key: &[u8],
    state: &watch::Receiver<LogState>,
    is_unreadable: &AtomicBool,
) {
    let Console { input, sizes, .. } = console;
    if let Some(sizes) = sizes
        && let Ok(Some((columns, rows))) = timeout(FIRST_SIZE, sizes.next()).await
    {
        outgoing.resize(columns, rows).await;
    }
    if !key.is_empty() {
        outgoing.input(key).await;
    }
    let (mut buffer, mut is_in_a_line) = (vec![0; 32 << 10], false);
    loop {
        tokio::select! {
            Some(read) = OptionFuture::from(input.as_mut().map(|input| input.read(&mut buffer))) => match read {
                Ok(length @ 1..) => {
                    is_in_a_line = !matches!(buffer[length - 1], b'\n' | b'\r');
                    outgoing.input(&buffer[..length]).await;
                }
                _ if sizes.is_some() => {
                    *input = None;
                    // In the middle of a line, the first only passes that line on.
                    outgoing.input(&END_OF_TYPING.repeat(1 + usize::from(is_in_a_line))).await;
                }
                read => {
                    *input = None;
                    is_unreadable.store(read.is_err(), Ordering::Relaxed);
                    outgoing.end_input().await;
                    outgoing.ping(AFTER_THE_INPUT).await;
                }
            },
            Some(Some((columns, rows))) = OptionFuture::from(sizes.as_mut().map(StreamExt::next)) => {
                outgoing.resize(columns, rows).await;
            }
            // Once the command has ended, only output may keep the attachment open.
            () = sleep(PING_PAUSE) => if !has_ended(state) {
                outgoing.ping(b"").await;
            },
        }
    }
}
