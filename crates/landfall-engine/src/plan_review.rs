//! Showing a plan, and asking for confirmation before it is executed.

use landfall_core::fault::Fault;
use landfall_core::plan::Plan;
use landfall_runtime::event::Event;
use landfall_runtime::session::{Session, Stop};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PlanReview {
    pub(crate) is_dry_run: bool,
    pub(crate) asks: bool,
    /// It is compared with a saved plan.
    pub(crate) compares: bool,
}

impl PlanReview {
    pub(crate) fn needs_diffs(self) -> bool {
        self.shows_plan() || self.compares
    }

    pub(crate) fn shows_plan(self) -> bool {
        self.is_dry_run || self.asks
    }

    /// Returns whether to execute the plan.
    pub(crate) async fn confirm(self, session: &Session, plan: &Plan) -> Result<bool, Stop> {
        if self.shows_plan() {
            session.events.emit(Event::Plan(plan.clone()));
        }
        if self.asks && !self.is_dry_run && !plan.is_empty() && !session.ask_untimed().await? {
            return Err(Fault::new("the plan was not confirmed").into());
        }
        Ok(!self.is_dry_run)
    }
}
