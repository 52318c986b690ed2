//! One object of an apply, with what the plan has decided for it.

use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::restart::Restart;
use landfall_core::plan::{ForeignField, Stage, Step, Wave, runs_once, would_change_replicas};
use landfall_core::resource::Resource;
use landfall_core::rules::Rulebook;
use landfall_core::track::{Target, trim_managed_fields};
use landfall_runtime::delete::Deletion;

use crate::WaitOptions;
use crate::lookup::Resolved;

pub(super) struct Item {
    pub(super) manifest: Manifest,
    pub(super) resource: Resource,
    /// Whether the cluster serves the kind already. If not, a CRD in the input defines it.
    pub(super) is_served: bool,
    /// Whether the operation changes the CRD of this kind.
    pub(super) has_changed_crd: bool,
    pub(super) live: Option<Object>,
    pub(super) stage: Stage,
    /// Whether it belongs to the release.
    pub(super) is_recorded: bool,
    /// `None` if it is unchanged.
    pub(super) step: Option<Step>,
    /// Whether its pod template changes.
    pub(super) changes_template: bool,
    /// Whether it is written even if unchanged, to make Landfall the manager of its fields.
    pub(super) takes_ownership: bool,
    /// Set if field ownership must be transferred before the write. Lists the other managers' fields to include.
    pub(super) takeover: Option<Vec<ForeignField>>,
    /// The restart to mark on it as pending, before the config of the given stage is written.
    pub(super) restart: Option<(Restart, Stage)>,
    /// Services to be pruned that must release a node port or an IP address before this one can take it.
    pub(super) predecessors: Vec<Deletion>,
    /// The manifest that restores it, if no earlier revision has one.
    pub(super) original: Option<Object>,
    /// Other managers' values in the fields that this revision is the first to set.
    pub(super) overwritten: Option<Object>,
}

impl Item {
    pub(super) fn new(Resolved { manifest, resource, is_served, live }: Resolved) -> Self {
        Self {
            manifest,
            resource,
            is_served,
            has_changed_crd: false,
            live,
            stage: Stage::Main(0),
            is_recorded: false,
            step: None,
            changes_template: false,
            takes_ownership: false,
            takeover: None,
            restart: None,
            predecessors: Vec::new(),
            original: None,
            overwritten: None,
        }
    }

    pub(super) fn object(&self) -> &Object {
        &self.manifest.object
    }

    /// The live object, unless it is terminating.
    pub(super) fn existing(&self) -> Option<&Object> {
        self.live.as_ref().filter(|live| !live.is_terminating())
    }

    /// The live object, if it must be gone before this one is written.
    pub(super) fn live_to_replace(&self) -> Option<&Object> {
        self.live.as_ref().filter(|live| self.step.is_some_and(|step| step.recreates() || live.is_terminating()))
    }

    /// Managed fields are most of a live object's memory, and once the step is known only some writes need them.
    pub(super) fn trim_managed_fields(&mut self) {
        let desired = &self.manifest.object;
        let is_unneeded = |live: &&mut Object| self.takeover.is_none() && !would_change_replicas(desired, live);
        self.live.iter_mut().filter(is_unneeded).for_each(trim_managed_fields);
    }

    /// Whether writing `manifest`, which is a version of this object, would run it again.
    pub(super) fn runs_once(&self, rules: &Rulebook, manifest: &Object) -> bool {
        let rule = rules.find(manifest.group_kind(), self.resource.rule.as_ref()).ok().flatten();
        rule.map_or_else(|| runs_once(manifest), |rule| rule.runs_once(manifest))
    }

    pub(super) fn is_written(&self) -> bool {
        self.step.is_some() || self.takes_ownership
    }

    pub(super) fn is_recreated(&self) -> bool {
        self.step.is_some_and(Step::recreates)
    }

    pub(super) fn gets_new_uid(&self) -> bool {
        self.step == Some(Step::Create) || self.is_recreated()
    }

    pub(super) fn wave(&self) -> Wave {
        Wave::of(self.object())
    }

    /// `is_skipped` says that the operation does not wait for this stage.
    pub(super) fn target(&self, options: &WaitOptions, is_skipped: bool) -> Target {
        let mut target = Target::new(self.object().clone(), self.resource.clone(), &options.policy);
        // A custom resource cannot be created before its CRD is established.
        target.is_waited_for = target.is_waited_for && !is_skipped || self.wave() == Wave::Foundations;
        target.is_always_watched = self.live_to_replace().is_some();
        target
    }
}
