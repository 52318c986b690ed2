//! Reading the last lines of a log.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::logs::{Decoder, Entry};
use tokio::time::Instant;

use super::{ContainerRef, LogRange};
use crate::api::{Error, REQUEST_TIMEOUT, Request};
use crate::retry::RequestKind;
use crate::session::Session;

const MAX_LINE_BYTES: usize = 4096;
const FIRST_TIMEOUT: Duration = Duration::from_secs(3);
const RETRIES: u32 = 4;

/// The last `count` lines with their timestamps. It retries only briefly: a verdict must not wait for a node that is
/// down.
pub async fn tail(
    session: &Session,
    container: &ContainerRef,
    is_previous: bool,
    count: usize,
) -> Result<Vec<(Timestamp, String)>, Error> {
    let tail = Some(u32::try_from(count).unwrap_or(u32::MAX));
    let (request, started) = (container.log(LogRange { is_previous, tail, ..LogRange::default() }), Instant::now());
    let gives_up = |_: &Error, failures| (failures >= RETRIES || started.elapsed() >= REQUEST_TIMEOUT).then_some(false);
    let timeout = || if started.elapsed() < FIRST_TIMEOUT { FIRST_TIMEOUT } else { REQUEST_TIMEOUT };
    session.client.retry.run(RequestKind::ToKubelet, gives_up, |_| read_once(session, &request, count, timeout())).await
}

async fn read_once(
    session: &Session,
    request: &Request,
    count: usize,
    timeout: Duration,
) -> Result<Vec<(Timestamp, String)>, Error> {
    let mut response = session.api.open(request, timeout).await?;
    let (mut decoder, mut lines, mut is_line_start) = (Decoder::default(), VecDeque::new(), true);
    let mut take = |entry: Entry| {
        if std::mem::replace(&mut is_line_start, entry.bytes.ends_with(b"\n"))
            && let Some(mut text) = entry.text()
        {
            if text.len() > MAX_LINE_BYTES {
                text.replace_range(text.floor_char_boundary(MAX_LINE_BYTES).., "…");
            }
            lines.push_back((entry.time, text));
            lines.drain(..lines.len().saturating_sub(count));
        }
    };
    while let Some(chunk) = session.api.read(&mut response, timeout).await? {
        decoder.push(&chunk).into_iter().for_each(&mut take);
    }
    decoder.rest().into_iter().flatten().for_each(take);
    Ok(lines.into())
}
