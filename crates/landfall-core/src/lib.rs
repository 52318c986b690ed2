//! Landfall's pure logic. Nothing here touches the network, a file, the clock or the environment: they are passed in.
//!
//! ```text
//! bytes ─▶ input ─▶ manifests ─▶ check, plan ─▶ (the runtime writes and watches) ─▶ track ─▶ verdict
//!                                                                                    └─ judge
//! ```
//!
//! This crate is internal. Programs should use `landfall-engine`, which re-exports the types that are stable.

pub mod app;
pub mod archive;
pub mod check;
pub mod container;
pub mod duration;
pub mod fault;
pub mod field;
pub mod gate;
pub mod helm;
pub mod input;
pub mod installation;
pub mod job;
pub mod judge;
pub mod logs;
pub mod name;
pub mod nodes;
pub mod object;
pub mod plan;
mod quantity;
pub mod references;
pub mod release;
pub mod rendered;
pub mod resource;
pub mod rules;
pub mod run;
pub mod secrets;
mod selector;
pub mod serialized;
pub mod size;
pub mod smoke_test;
pub mod status;
pub mod track;
pub mod wording;
