//! Apply workloads to Kubernetes, and follow them to a true verdict: they landed, or they failed and this is why.
//!
//! ```text
//! Manifests ─▶ Cluster::apply ─▶ check ─▶ write ─▶ watch ─▶ judge ─▶ Operation: Event, Event, …, Event::Verdict
//! ```
//!
//! ```no_run
//! use landfall_engine::{ApplyOptions, Cluster, Connection, Manifests};
//!
//! # async fn deploy() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = Cluster::connect(Connection::default().namespace("shop")).await?;
//! let manifests = Manifests::default().path("deploy/");
//! let verdict = cluster.apply(manifests, ApplyOptions::default()).verdict().await;
//! for cause in &verdict.causes {
//!     println!("{}: {}", cause.object, cause.message);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! An [`Operation`] is also a stream of [`Event`]s, for progress. It runs on the caller's Tokio runtime, and never
//! touches the terminal. Text from the cluster is passed on unchanged, so escape it before showing it.
//!
//! # Stability
//!
//! A program that is written against this documentation works with every later release, unless the changelog gives an
//! upgrade step. The wording of messages and the order of enum variants may change. The only other crates in the API
//! are serde, futures (for `Stream`) and Tokio.
//!
//! # Using it with kube
//!
//! `k8s-openapi` takes exactly one version feature in a program, and the default feature `standalone` sets one.
//! A program that sets its own passes `default-features = false`. Landfall does not use those types, so any will do.

#![deny(missing_docs)]

mod app;
mod apply;
mod chart;
mod cluster;
mod delete;
mod deploy;
mod hooks;
mod logs;
mod lookup;
mod manifests;
mod message;
mod observe;
mod offline;
mod options;
mod plan_review;
mod release;
mod remover;
mod rollback;
mod rules;
mod run;
mod select;

pub use landfall_core::app::view::{AppView, Process, ProcessType};
pub use landfall_core::app::{Autoscaling, Disk, Limit, Procfile, Scale, Schedule, Tls};
pub use landfall_core::fault::{Fault, Faults, InvalidValue};
pub use landfall_core::input::Values;
pub use landfall_core::judge::MainPod;
pub use landfall_core::logs::Channel;
pub use landfall_core::nodes::{OnFailure, Parallelism, Toleration};
pub use landfall_core::object::ObjectRef;
pub use landfall_core::plan::{Change, Kept, Plan, Step, Warning};
pub use landfall_core::release::{Outcome, Revision, RevisionContent, SavedPlan};
pub use landfall_core::rendered::Rendered;
pub use landfall_core::size::{Cpu, Memory};
pub use landfall_core::status::{Cause, CauseCode, Explanation, NodeResult, NodeState, Outlook, Replicas, State};
pub use landfall_core::track::{Action, PatienceRule, Report};
pub use landfall_runtime::api::{ConnectError, Connection};
pub use landfall_runtime::event::{Event, LogLine, Output, Verdict};
pub use landfall_runtime::jobs::Console;
pub use landfall_runtime::operation::Operation;
pub use landfall_runtime::session::Interrupter;

pub use self::app::{AppChange, AppDeploy};
pub use self::chart::Chart;
pub use self::cluster::Cluster;
pub use self::logs::LogOptions;
pub use self::manifests::Manifests;
pub use self::options::{ApplyOptions, DeleteOptions, WaitOptions};
pub use self::rules::Rules;
pub use self::run::{EachNode, Run};
pub use self::select::Selection;
