//! One pass that makes the cluster match a set of manifests, which [`crate::deploy`] supplies.
//!
//! ```text
//! plan ─▶ watch ─▶ lock ─▶ record the intent ─▶ write, wave by wave ─▶ verdict ─▶ prune ─▶ record the verdict
//! ```

mod check_plan;
mod checks;
mod decide;
mod dry_run;
mod execution;
mod hook_plan;
mod item;
mod planning;
mod prune;
mod recording;
mod references;
mod related;
mod restarts;
mod stopped_jobs;
mod takeover;
mod waves;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::helm::HelmRelease;
use landfall_core::object::ObjectRef;
use landfall_core::plan::ReleaseName;
use landfall_core::release::Record;
use landfall_core::rules::Rulebook;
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

/// How a pass treats its manifests. The default is for a plain apply.
#[derive(Default)]
pub(crate) struct Strategy {
    /// The revision's description in the history, instead of the plan's summary.
    pub(crate) summary: Option<String>,
    /// For a chart, the revision as Helm would record it.
    pub(crate) helm: Option<HelmRelease>,
    /// What a chart has as hooks or in `crds/`. If an earlier revision owned one of these, it is not pruned.
    pub(crate) provided: Vec<ObjectRef>,
    /// The earlier revision that the manifests are from.
    pub(crate) restores: Option<u32>,
    /// The rollback after a failed pass. It writes everything in one stage, and prunes before it waits.
    pub(crate) is_auto_rollback: bool,
    /// The namespaces that the failed pass created, which may be deleted without `--delete-data`.
    pub(crate) own_namespaces: HashSet<String>,
    /// Whether replica counts are set even where an autoscaler has changed them.
    pub(crate) overrides_autoscalers: bool,
    /// Whether to refuse an existing object that has no owner, because its name is not the user's choice.
    pub(crate) refuses_unowned: bool,
}

impl Strategy {
    /// Whether the manifests have been applied before, so that their Jobs must not run again.
    pub(crate) fn is_restore(&self) -> bool {
        self.restores.is_some() || self.is_auto_rollback
    }

    /// Whether the pass only restores the objects that existed before a failed first revision.
    fn only_amends(&self) -> bool {
        self.is_auto_rollback && self.restores.is_none()
    }
}

impl Pass<'_> {
    pub(crate) fn note(&self, text: String) {
        self.session.events.note(text);
    }

    pub(crate) fn warn(&self, text: String) {
        self.session.events.warn(text);
    }

    pub(crate) fn rules(&self) -> &Rulebook {
        &self.options.wait.policy.rules
    }

    pub(crate) fn latest(&self) -> Option<&Record> {
        self.release.as_ref()?.latest.as_ref()
    }

    /// Whether the release's latest revision was not seen to land, so that an unchanged object has proved nothing.
    fn follows_a_failure(&self) -> bool {
        self.latest().is_some_and(|latest| !latest.revision.is_good())
    }

    pub(crate) fn last_good(&self) -> Option<u32> {
        self.release.as_ref()?.history.last_good()
    }

    fn release_name(&self) -> Option<&ReleaseName> {
        self.release.as_ref().map(|release| &release.history.release)
    }
}
