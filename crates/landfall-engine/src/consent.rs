//! Showing a plan, and asking before it is carried out.

use landfall_core::fault::Fault;
use landfall_core::plan::Plan;
use landfall_runtime::event::Event;
use landfall_runtime::session::{Session, Stop};

/// What an operation needs before it acts on its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consent {
    Given,
    Asked,
    /// It only shows the plan.
    Withheld,
}

impl Consent {
    /// Returns whether to go on.
    pub(crate) async fn obtain(self, session: &Session, plan: &Plan) -> Result<bool, Stop> {
        if self != Self::Given {
            session.events.emit(Event::Plan(plan.clone()));
        }
        if self == Self::Asked && !plan.is_empty() && !session.ask_untimed().await? {
            return Err(Fault::new("the plan was not confirmed").into());
        }
        Ok(self != Self::Withheld)
    }
}
