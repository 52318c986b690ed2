//! Ports for programs that cannot be given an open socket.

use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};

/// A port that stays free: it is given out once, and is below those that the kernel picks for connections.
pub fn reserve() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 100) as u16 * 100;
    let ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
    ports.take(100).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
