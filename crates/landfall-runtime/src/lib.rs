//! Cluster access for the engine, the controller and the server. Each module imports only those below it:
//!
//! ```text
//! jobs                              create a Job, follow it, relay its output, clean up
//! follow                            drive the tracker with watches and logs
//! watch, logs, write, delete, lock  the building blocks of operations
//! session, operation                one operation: its timeout, interrupts and verdict
//! client, discovery, retry, lease   requests that are retried
//! events, masking, event            the event stream, where Secrets are masked
//! api                               single requests
//! ```
//!
//! This crate is internal. Programs should use `landfall-engine`, which re-exports the types that are stable.

pub mod api;
pub mod client;
pub mod delete;
pub mod discovery;
pub mod event;
pub mod events;
pub mod files;
pub mod follow;
pub mod jobs;
mod lease;
pub mod lock;
pub mod logs;
pub mod masking;
pub mod operation;
pub mod read_proxy;
pub mod references;
pub mod retry;
pub mod session;
#[cfg(test)]
mod tests;
mod watch;
pub mod write;
