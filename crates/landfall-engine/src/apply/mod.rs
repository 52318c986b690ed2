//! One pass over the cluster, which makes it match a set of manifests. [`crate::deploy`] says where those come from.
//!
//! ```text
//! plan ─▶ watch ─▶ lock ─▶ record the intent ─▶ write, wave by wave ─▶ verdict ─▶ prune ─▶ record the verdict
//! ```

mod decide;
mod dry_run;
mod execution;
mod item;
mod merging;
mod planning;
mod prune;
mod recording;
mod restarts;
mod stopped_jobs;
mod survey;
mod waves;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::plan::ReleaseName;
use landfall_core::release::Record;
use landfall_runtime::session::Session;

pub(crate) use self::execution::{Effects, Execution};
use self::item::Item;
pub(crate) use self::planning::{Planned, plan};
use crate::options::ApplyOptions;
use crate::release::Release;

/// What the steps of one pass share.
pub(crate) struct Pass<'a> {
    pub(crate) session: &'a Arc<Session>,
    pub(crate) options: &'a ApplyOptions,
    pub(crate) release: Option<Release>,
    pub(crate) strategy: Strategy,
}

/// How a pass treats its manifests. The default is for files.
#[derive(Default)]
pub(crate) struct Strategy {
    /// The revision's line in the history, in place of the plan's summary.
    pub(crate) summary: Option<String>,
    /// The earlier revision that the manifests are from.
    pub(crate) restores: Option<u32>,
    /// Whether a pass has just failed. All is then written in one stage, and pruned before it is judged.
    pub(crate) follows_a_failure: bool,
    /// The namespaces that the failed pass created, which are no data.
    pub(crate) own_namespaces: HashSet<String>,
    /// Whether replica counts are set even where an autoscaler has changed them.
    pub(crate) overrides_autoscalers: bool,
    /// Whether an object that exists and has no owner is refused, since the user has not chosen its name.
    pub(crate) refuses_unowned: bool,
}

impl Strategy {
    /// Whether the manifests have been applied before, so that their Jobs must not run again.
    pub(crate) fn is_restore(&self) -> bool {
        self.restores.is_some() || self.follows_a_failure
    }

    /// Whether the manifests are only those of objects that existed before a failed first revision.
    fn only_amends(&self) -> bool {
        self.follows_a_failure && self.restores.is_none()
    }
}

impl Pass<'_> {
    pub(crate) fn latest(&self) -> Option<&Record> {
        self.release.as_ref()?.latest.as_ref()
    }

    pub(crate) fn last_good(&self) -> Option<u32> {
        self.release.as_ref()?.history.last_good()
    }

    fn release_name(&self) -> Option<&ReleaseName> {
        self.release.as_ref().map(|release| &release.history.release)
    }
}
