//! One attach connection to a command, which carries its input and output until it ends or is lost.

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

/// Pings keep proxies from closing an idle connection, and detect a stalled one.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
const END_OF_INPUT_PING: &[u8] = b"input";
const CTRL_D: &[u8] = b"\x04";
/// Output that looks like the start of an exit marker may be a prompt that an interactive caller is waiting for.
const MAX_HOLD: Duration = Duration::from_millis(500);
const FIRST_SIZE_TIMEOUT: Duration = Duration::from_millis(100);

pub(super) struct Attachment<'a> {
    pub(super) console: &'a mut Console,
    pub(super) state: &'a watch::Receiver<LogState>,
    /// Sent before the input, to open the gate.
    pub(super) key: &'static [u8],
}

pub(super) struct AttachResult {
    /// Why the connection was lost; `None` if the output ended normally.
    pub(super) loss: Option<String>,
    /// Why the input was cut short. The command cannot tell that from a normal end of input.
    pub(super) doubt: Option<&'static str>,
}

/// Whether the container has ended, or its pod is gone.
pub(super) fn has_ended(state: &watch::Receiver<LogState>) -> bool {
    state.has_changed().is_err() || state.borrow().is_final
}

impl Attachment<'_> {
    /// Without a `listener`, only input is sent.
    pub(super) async fn run(
        self,
        (mut outgoing, mut incoming): (Outgoing, Incoming),
        mut listener: Option<(&mut OutputEmitter, &mut Transcript)>,
    ) -> AttachResult {
        let (has_input, has_terminal) = (self.console.input.is_some(), self.console.sizes.is_some());
        let is_gated = listener.as_ref().is_some_and(|(output, _)| output.expects_exit_markers());
        let (is_input_open, is_unreadable) = (AtomicBool::new(has_input && !has_terminal), AtomicBool::new(false));
        let receive = async {
            loop {
                let is_holding = listener.as_ref().is_some_and(|(output, _)| output.is_holding());
                let is_awaited = is_holding && has_input;
                match timeout(if is_awaited { MAX_HOLD } else { PING_TIMEOUT }, incoming.next()).await {
                    Ok(Frame::Output(channel, bytes)) => {
                        if let Some((output, transcript)) = &mut listener {
                            transcript.record(channel, &bytes);
                            output.write(channel, bytes.into()).await;
                            if output.exit().is_some() {
                                is_input_open.store(false, Ordering::Relaxed);
                                return None;
                            }
                        }
                    }
                    Ok(Frame::Pong(payload)) if payload == END_OF_INPUT_PING => {
                        is_input_open.store(false, Ordering::Relaxed)
                    }
                    Ok(Frame::Pong(_)) => {}
                    // The API server also sends this when it loses the node, so only an exit marker proves the end.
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
        if !has_input && !has_terminal && listener.as_ref().is_some_and(|(output, _)| output.exit().is_some()) {
            let let_gate_exit = async {
                outgoing.input(self.key).await;
                incoming.next().await
            };
            let _ = timeout(MAX_HOLD, let_gate_exit).await;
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
        && let Ok(Some((columns, rows))) = timeout(FIRST_SIZE_TIMEOUT, sizes.next()).await
    {
        outgoing.resize(columns, rows).await;
    }
    if !key.is_empty() {
        outgoing.input(key).await;
    }
    let (mut buffer, mut is_mid_line) = (vec![0; 32 << 10], false);
    loop {
        tokio::select! {
            Some(read) = OptionFuture::from(input.as_mut().map(|input| input.read(&mut buffer))) => match read {
                Ok(length @ 1..) => {
                    is_mid_line = !matches!(buffer[length - 1], b'\n' | b'\r');
                    outgoing.input(&buffer[..length]).await;
                }
                _ if sizes.is_some() => {
                    *input = None;
                    // In the middle of a line, the first Ctrl-D only flushes that line.
                    outgoing.input(&CTRL_D.repeat(1 + usize::from(is_mid_line))).await;
                }
                read => {
                    *input = None;
                    is_unreadable.store(read.is_err(), Ordering::Relaxed);
                    outgoing.end_input().await;
                    outgoing.ping(END_OF_INPUT_PING).await;
                }
            },
            Some(Some((columns, rows))) = OptionFuture::from(sizes.as_mut().map(StreamExt::next)) => {
                outgoing.resize(columns, rows).await;
            }
            // Once the command has ended, only output may keep the attachment open.
            () = sleep(PING_INTERVAL) => if !has_ended(state) {
                outgoing.ping(b"").await;
            },
        }
    }
}
