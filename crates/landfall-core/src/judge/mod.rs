//! The judge: an object, what it owns, their events and the time go in; a state and what is wrong come out.
//!
//! `kinds` has a file for each kind. `pod` examines one pod for whatever owns it, and `replicas` a set of them. The
//! judge only reports trouble: how long trouble is put up with is decided in [`crate::follow`].

mod answer;
mod case;
mod cause;
mod completion;
mod creation;
mod event;
mod finding;
mod kinds;
mod load_balancer;
mod memory;
mod pod;
mod replicas;
mod running;
mod scene;
mod state;

pub(crate) use self::case::{Case, Circumstances, Judgement, Outage, Write};
pub use self::cause::{Cause, CauseCode, Outlook, rejection};
pub use self::completion::{STOPPED, why_stopped};
pub use self::finding::LogSource;
pub(crate) use self::finding::{Finding, Weight};
pub use self::kinds::{has_rule, is_custom_group};
pub(crate) use self::memory::Memory;
pub(crate) use self::pod::{ExecError, examine_node, has_ended as pod_has_ended};
pub use self::running::MainPod;
pub(crate) use self::scene::{Scene, is_newer};
pub use self::state::{Explanation, Replicas, State};
use crate::wording::listed;

/// Judges the object of `case`.
pub(crate) fn judge(mut case: Case<'_>) -> Judgement {
    let standing = kinds::rule(&mut case);
    pod::share_scale_up(&mut case);
    // A Job that has ended keeps its result while its time to live removes it.
    let has_ended = matches!(standing.state, State::Succeeded | State::Failed);
    if has_ended || !(case.is_gone || case.object.is_terminating()) {
        let standing = running::soak_custom(&mut case, standing);
        let standing = running::consider(&mut case, standing);
        case.judgement.has_started |= standing.state.has_landed();
        return case.conclude(standing);
    }
    let standing = if case.is_gone { State::Missing.with("deleted") } else { State::Terminating.with("being deleted") };
    if !case.has_lost_its_result() {
        let finalizers: Vec<&str> = case.object.at("metadata.finalizers").items().map(|name| name.text()).collect();
        let finding = match finalizers.as_slice() {
            _ if case.is_gone => Finding::new(CauseCode::Deleted, "it was deleted"),
            [] => Finding::new(CauseCode::Deleted, "it is being deleted"),
            names => Finding::new(CauseCode::Deleted, "it is being deleted").fact(format!("held by {}", listed(names))),
        };
        case.replace_findings(finding.hint("find out what deletes it; once it is gone, apply again"));
    }
    case.conclude(standing)
}
