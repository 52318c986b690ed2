//! Running one command as if it were a local one.
//!
//! ```text
//! template ─▶ Job ─▶ its container starts ─▶ relay: attach, open the gate, pass bytes on ─▶ exit code ─▶ delete
//! ```

mod attachment;
pub(crate) mod heartbeat;
pub(crate) mod jobs;
mod launch;
pub(crate) mod maker;
mod options;
pub(crate) mod relay;
mod speaker;
pub(crate) mod template;

use std::sync::Arc;
use std::time::Duration;

use landfall_core::run::{self, Lifetime, Wiring};

use self::launch::{Ending, Launch, Obstacle};
pub use self::options::{Console, Run};
use crate::Verdict;
use crate::session::Session;

/// Long enough to learn the end after a lost connection, and short enough that a killed Landfall leaves little behind.
const AFTERLIFE: Duration = Duration::from_secs(60);
/// Long enough to come back for the log on the next day.
pub(crate) const DETACHED_AFTERLIFE: Duration = Duration::from_secs(24 * 3600);
/// The cluster's own deadline is only for a Landfall that is killed.
const DEADLINE_SLACK: Duration = Duration::from_secs(15);

/// Without a console, the command is left to itself once it has started.
pub(crate) async fn run(session: Arc<Session>, run: Run, mut console: Option<Console>) -> Verdict {
    session.set_timeout(run.timeout);
    let (template, workload) = match session.bounded(template::find(&session, &run)).await {
        Ok(found) => found,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let mut wiring = console.as_ref().map_or_else(Wiring::default, |console| Wiring {
        gate: template.may_have_a_shell().then(crate::random::random),
        has_input: console.input.is_some(),
        has_terminal: console.sizes.is_some(),
    });
    let lifetime = lifetime(&run, console.is_none());
    let mut has_been_locked = false;
    loop {
        let name = run::name(workload.as_deref(), &crate::random::operation_id());
        let job = run::job(session.api.default_namespace(), &name, run.command.pod(&template, wiring), lifetime);
        match Launch::new(&session, &run, job, template.container(), wiring, console).carry_out().await {
            Ending::Verdict(verdict) => return *verdict,
            Ending::NotRun(unused, Obstacle::Lapsed) => {
                session.announce(format!("{}, so the command gets another", heartbeat::LAPSED));
                console = Some(unused);
            }
            Ending::NotRun(unused, Obstacle::Passing) if !std::mem::replace(&mut has_been_locked, true) => {
                session.note("the attachment was lost before the command began, so it gets another pod".to_owned());
                console = Some(unused);
            }
            Ending::NotRun(unused, obstacle) => {
                let why = if let Obstacle::Lasting(why) = obstacle { why } else { "no attachment lasts".to_owned() };
                let loss = if wiring.has_terminal {
                    "early output may be repeated"
                } else {
                    "both streams come as one, with LF for CRLF"
                };
                session.note(format!("{why}, so the output is read from the log, and {loss}"));
                (console, wiring.gate) = (Some(unused), None);
            }
        }
    }
}

pub(crate) fn lifetime(run: &Run, is_detached: bool) -> Lifetime {
    let (slack, afterlife) =
        if is_detached { (Duration::ZERO, DETACHED_AFTERLIFE) } else { (DEADLINE_SLACK, AFTERLIFE) };
    let deadline = run.timeout.map(|timeout| timeout.saturating_add(slack));
    Lifetime { deadline, afterlife: (!run.keeps).then_some(afterlife) }
}
