//! The command against a real cluster. The tests run side by side, each in a namespace of its own.
//!
//! Trouble that one manifest can show is in `gauntlet/scenarios` instead.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod app_production;
mod app_settings;
mod applying;
mod apps;
mod charts;
mod checks;
mod corpus;
mod daemon_jobs;
mod dask;
mod deleting;
mod diffs;
mod each_node;
mod faults;
mod file_wins;
mod guard;
#[path = "../harness/mod.rs"]
mod harness;
mod history;
mod interruptions;
mod jobs;
mod kubeconfigs;
mod launching;
mod library;
mod logs;
mod observing;
mod operators;
mod output;
mod ownership;
mod pruning;
mod records;
mod references;
mod refusals;
mod releases;
mod restarts;
mod rights;
mod rollbacks;
mod running;
mod running_blind;
mod saved_plans;
mod server;
mod spark;
mod stages;
mod traefik;
mod yaml;
