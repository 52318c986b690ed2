//! The local terminal during `run --tty`.

use crossterm::terminal;
use futures::{Stream, StreamExt, stream};

/// Restores the terminal when dropped.
pub(crate) struct RawMode(());

impl RawMode {
    pub(crate) fn enter() -> Option<Self> {
        terminal::enable_raw_mode().ok().map(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // This only fails if the terminal has been closed.
        let _ = terminal::disable_raw_mode();
    }
}

/// The size as (columns, rows): first the current one, then one per resize.
pub(crate) fn sizes() -> impl Stream<Item = (u16, u16)> + Send {
    let size = || terminal::window_size().ok().filter(|size| size.columns > 0).map(|size| (size.columns, size.rows));
    stream::iter([()]).chain(changes()).map(move |()| size().unwrap_or((80, 24)))
}

#[cfg(unix)]
fn changes() -> impl Stream<Item = ()> + Send {
    use tokio::signal::unix::{SignalKind, signal};
    stream::iter(signal(SignalKind::window_change()))
        .flat_map(|mut signals| stream::poll_fn(move |context| signals.poll_recv(context)))
        // Linux sends the signal before it stores the new size.
        .then(|()| tokio::time::sleep(std::time::Duration::from_millis(20)))
}

#[cfg(not(unix))]
fn changes() -> impl Stream<Item = ()> + Send {
    stream::empty()
}

/// Returns when the terminal is closed.
pub(crate) async fn hangup() {
    #[cfg(unix)]
    if let Ok(mut signals) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()) {
        signals.recv().await;
        return;
    }
    std::future::pending().await
}
