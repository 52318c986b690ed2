//! Running a script in a helper, with its input and output streamed.
//!
//! A runtime may drop the end of an exec's output, and the API server reports a lost node as a normal end. So the
//! script's output ends in a trailer, and its process lives on until that has arrived.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use landfall_core::logs::Channel;
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, Frame, Incoming, Outgoing, REQUEST_TIMEOUT, Request};
use landfall_runtime::session::random_id;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::Cluster;
use crate::workload::helper::Helper;

const PING_INTERVAL: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The trailer has a marker, the exit code in three digits, and this much of the script's standard error.
const MESSAGE_BYTES: usize = 500;

pub(crate) struct Exit {
    pub(crate) has_succeeded: bool,
    pub(crate) message: String,
    /// Of the output.
    pub(crate) size: u64,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExecError {
    #[error("{0}")]
    Cluster(#[from] Error),
    #[error("the server's storage: {0}")]
    Storage(#[from] io::Error),
    #[error("they are larger than the limit of {} MB", .0 >> 20)]
    TooLarge(u64),
}

type Input = BoxStream<'static, io::Result<Bytes>>;

impl Cluster {
    /// `words` are the script and then its arguments. The output may have up to `limit` bytes.
    pub(crate) async fn exec(
        &self,
        helper: &Helper,
        words: &[&str],
        input: Option<Input>,
        (output, limit): (impl AsyncWrite + Unpin, u64),
    ) -> Result<Exit, ExecError> {
        let marker = random_id() + &random_id();
        let script = format!(
            r#"exec 3>&1; s=$1; shift; e=$(sh -c "$s" sh "$@" 2>&1 >&3); printf '{marker}%03d%-{MESSAGE_BYTES}.{MESSAGE_BYTES}s' $? "$e"; sleep 60"#
        );
        let request = Request::object(&Resource::pods(), Some(&helper.namespace), &helper.pod).below("exec");
        let request = request.with("container", helper.container()).with("stdout", true).with("stdin", input.is_some());
        let request = ["sh", "-c", &script, "sh"]
            .iter()
            .chain(words)
            .fold(request, |request, word| request.with("command", word));
        let (outgoing, incoming) = self.session.api.attach(&request, REQUEST_TIMEOUT).await?;
        tokio::select! {
            exit = receive(incoming, marker.as_bytes(), output, limit) => exit,
            error = send(outgoing, input) => Err(error.into()),
        }
    }
}

/// Returns only if the input cannot be read.
async fn send(mut outgoing: Outgoing, mut input: Option<Input>) -> io::Error {
    let mut pings = tokio::time::interval(PING_INTERVAL);
    loop {
        tokio::select! {
            _ = pings.tick() => outgoing.ping(b"").await,
            Some(piece) = futures::future::OptionFuture::from(input.as_mut().map(StreamExt::next)) => match piece {
                Some(Ok(bytes)) => outgoing.input(&bytes).await,
                Some(Err(error)) => return error,
                None => {
                    input = None;
                    outgoing.end_input().await;
                }
            },
        }
    }
}

async fn receive(
    mut incoming: Incoming,
    marker: &[u8],
    mut output: impl AsyncWrite + Unpin,
    limit: u64,
) -> Result<Exit, ExecError> {
    let (mut held, mut size, trailer_bytes) = (Vec::new(), 0, marker.len() + 3 + MESSAGE_BYTES);
    loop {
        match tokio::time::timeout(STALL_TIMEOUT, incoming.next()).await {
            Ok(Frame::Output(Channel::Stdout, bytes)) => held.extend_from_slice(&bytes),
            Ok(Frame::Output(..) | Frame::Pong(_)) => continue,
            Ok(Frame::Lost(why)) => return Err(Error::Unreachable(why).into()),
            Ok(Frame::End) | Err(_) => {
                return Err(Error::Unreachable("the connection to its pod broke".to_owned()).into());
            }
        }
        let Some(length) = held.len().checked_sub(trailer_bytes) else { continue };
        size += length as u64;
        if size > limit {
            return Err(ExecError::TooLarge(limit));
        }
        output.write_all(&held[..length]).await?;
        held.drain(..length);
        if let Some((code, message)) = held.strip_prefix(marker).map(|rest| rest.split_at(3)) {
            return Ok(Exit {
                has_succeeded: code == b"000",
                message: String::from_utf8_lossy(message).trim().to_owned(),
                size,
            });
        }
    }
}
