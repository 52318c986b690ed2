//! The DaemonJob controller. It runs the same node plan on the same Job runner as `run --each-node`.
//!
//! ```text
//! run: leader election ─▶ a reconciler for each DaemonJob ─▶ events ─▶ Probes: /healthz, /readyz, /metrics
//! Installation ─▶ the definition, the rights and the Deployment
//! serve_hook: Metacontroller's request ─▶ a status and a DaemonSet, with no cluster
//! ```
//!
//! This crate is the inside of the `landfall controller` commands, and changes with them.

mod hook;
mod installation;
mod leader;
mod probes;
mod reconciler;

use std::sync::Arc;

pub use landfall_core::job::GROUP;
use landfall_core::name::dns_label;
use landfall_engine::{InvalidValue, Operation};
use landfall_runtime::api::Api;
use landfall_runtime::operation;

pub use self::hook::serve_hook;
pub use self::installation::Installation;
pub use self::probes::Probes;

/// Reconciles the DaemonJobs of `group` whenever this replica leads, until the operation is interrupted.
///
/// They are those of the namespace that the user has named, or else all.
pub fn run(api: &Arc<Api>, group: &str, probes: Probes) -> Operation {
    operation::start(api, |session| leader::run(session, group.to_owned(), probes))
}

/// The name, if a custom kind's API group can have it.
pub fn check_group(name: &str) -> Result<String, InvalidValue> {
    let is_valid =
        name.contains('.') && name.len() <= 200 && name.split('.').all(|part| dns_label("", part, 63).is_ok());
    let refusal = || InvalidValue::new(format!("{name:?} is not an API group; write it like ctl.example.com"));
    is_valid.then(|| name.to_owned()).ok_or_else(refusal)
}
