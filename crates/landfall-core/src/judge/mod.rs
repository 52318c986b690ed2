//! The judge: computes a state and findings from an object, what it owns, their events and the time.
//!
//! `kinds` has a file for each kind. `pod` examines one pod for whatever owns it, and `replicas` a set of them. The
//! judge only reports problems: how long they are tolerated is decided in [`crate::track`].

mod answer;
mod assessment;
mod cache;
mod case;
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

pub use self::cache::Cache;
pub(crate) use self::cache::is_newer;
pub(crate) use self::case::{Case, Context, Judgement, Outage, Write};
pub use self::completion::{STOPPED, why_stopped};
pub use self::finding::LogSource;
pub(crate) use self::finding::{Finding, Weight};
pub use self::kinds::has_rule;
pub(crate) use self::memory::Memory;
pub use self::pod::{CommandState, has_ended as pod_has_ended, never_began};
pub(crate) use self::pod::{examine_node, pinned_to};
pub use self::running::MainPod;
use crate::status::{CauseCode, State};
use crate::wording::listed;

pub(crate) fn judge(mut case: Case<'_>) -> Judgement {
    let assessment = kinds::rule(&mut case);
    pod::share_scale_up(&mut case);
    // A finished Job keeps its result while the TTL controller deletes it.
    let has_ended = matches!(assessment.state, State::Succeeded | State::Failed);
    if has_ended || !(case.is_gone || case.object.is_terminating()) {
        let assessment = running::soak_custom(&mut case, assessment);
        let assessment = running::examine(&mut case, assessment);
        case.judgement.has_started |= assessment.state.has_landed();
        return case.conclude(assessment);
    }
    let assessment =
        if case.is_gone { State::Missing.with("deleted") } else { State::Terminating.with("being deleted") };
    if !case.judgement.is_result_lost {
        let finalizers: Vec<&str> = case.object.at("metadata.finalizers").items().map(|name| name.text()).collect();
        let finding = match finalizers.as_slice() {
            _ if case.is_gone => Finding::new(CauseCode::Deleted, "it was deleted"),
            [] => Finding::new(CauseCode::Deleted, "it is being deleted"),
            names => Finding::new(CauseCode::Deleted, "it is being deleted").fact(format!("held by {}", listed(names))),
        };
        case.replace_findings(finding.cli_hint("find out what deletes it; once it is gone, apply again"));
    }
    case.conclude(assessment)
}
