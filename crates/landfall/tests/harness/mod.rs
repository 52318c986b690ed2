//! What the tests of the command share: running it, a namespace of one's own, and manifests to fill it with.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod api;
pub mod browser;
pub mod controllers;
pub mod helm;
pub mod http;
pub mod manifests;
pub mod namespace;
pub mod nodes;
pub mod parity;
pub mod ports;
pub mod process;
pub mod proxy;
pub mod registry;
pub mod server;
pub mod spark;
pub mod storm;
pub mod team;
pub mod terminal;

use std::path::PathBuf;

/// Other people's files, which are not part of the project. The tests that need them are in modules called `corpus`.
pub fn corpus() -> PathBuf {
    needed("LANDFALL_CORPUS").into()
}

/// A variable that names something which the test needs.
#[track_caller]
pub fn needed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}: run scripts/test"))
}
