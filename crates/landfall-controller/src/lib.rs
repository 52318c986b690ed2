//! The DaemonJob controller. It runs the same node plan on the same Job runner as `run --each-node`.
//!
//! ```text
//! run: leader election ─▶ a reconciler for each DaemonJob ─▶ events ─▶ Probes: /healthz, /readyz, /metrics
//! Installation ─▶ the CRD, RBAC and the Deployment
//! serve_hook: Metacontroller's request ─▶ a status and a DaemonSet, with no cluster
//! ```
//!
//! This crate is internal to the `landfall controller` commands.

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

/// Reconciles the DaemonJobs of `group` whenever this replica is the leader, until the operation is interrupted.
///
/// It covers all namespaces, unless the user has named one.
pub fn run(api: &Arc<Api>, group: &str, probes: Probes) -> Operation {
    operation::start(api, |session| leader::run(session, group.to_owned(), probes))
}

/// Returns the name if it is a valid API group for a CRD.
pub fn check_group(name: &str) -> Result<String, InvalidValue> {
    let is_valid =
        name.contains('.') && name.len() <= 200 && name.split('.').all(|part| dns_label("", part, 63).is_ok());
    let refusal = || InvalidValue::new(format!("{name:?} is not an API group; write it like ctl.example.com"));
    is_valid.then(|| name.to_owned()).ok_or_else(refusal)
}
