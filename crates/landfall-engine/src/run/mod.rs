//! Running a command as if it were a local one: in one pod, or on every node.

pub(crate) mod each_node;
mod node_options;
pub(crate) mod one_pod;
mod options;
mod template;

use std::time::Duration;

use landfall_core::run::Lifetime;

pub use self::node_options::EachNode;
pub use self::options::Run;

/// Long enough to read the result after a lost connection, and short enough to clean up soon if Landfall is killed.
const TTL: Duration = Duration::from_secs(60);
/// Long enough to read the log on the next day.
const DETACHED_TTL: Duration = Duration::from_secs(24 * 3600);
/// `activeDeadlineSeconds` only matters if Landfall is killed, so it is this much later than the timeout.
const DEADLINE_SLACK: Duration = Duration::from_secs(15);

fn lifetime(run: &Run, is_detached: bool) -> Lifetime {
    let (slack, ttl) = if is_detached { (Duration::ZERO, DETACHED_TTL) } else { (DEADLINE_SLACK, TTL) };
    Lifetime { deadline: run.timeout.map(|timeout| timeout.saturating_add(slack)), ttl: (!run.keeps).then_some(ttl) }
}

/// The note for a command that is retried without the attach gate.
fn log_fallback_note(why: impl std::fmt::Display, has_terminal: bool) -> String {
    let loss =
        if has_terminal { "early output may be repeated" } else { "stdout and stderr are merged, with LF for CRLF" };
    format!("{why}, so the output is read from the log, and {loss}")
}
