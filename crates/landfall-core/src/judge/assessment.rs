//! What the rule for a kind returns.

use crate::status::State;

pub(crate) struct Assessment {
    pub(crate) state: State,
    pub(crate) summary: String,
}

impl State {
    pub(crate) fn with(self, summary: impl Into<String>) -> Assessment {
        Assessment { state: self, summary: summary.into() }
    }
}
