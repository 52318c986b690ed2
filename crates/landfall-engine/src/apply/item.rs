//! One object on its way to the cluster.

use std::sync::Arc;

use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::restart::Restart;
use landfall_core::plan::{ForeignField, Stage, Step, Wave, would_change_replicas};
use landfall_core::resource::Resource;
use landfall_core::track::Target;
use landfall_runtime::delete::Deletion;

use crate::WaitOptions;
use crate::lookup::Resolved;

pub(super) struct Item {
    pub(super) manifest: Manifest,
    pub(super) resource: Resource,
    /// Whether the cluster serves the kind already. If not, a definition in the input does.
    pub(super) is_served: bool,
    /// Whether the operation changes the kind's definition.
    pub(super) is_redefined: bool,
    /// What has the object's name in the cluster.
    pub(super) live: Option<Arc<Object>>,
    pub(super) stage: Stage,
    /// Whether it is one of a release's objects.
    pub(super) is_recorded: bool,
    /// What is done to it; nothing, if it is as it should be.
    pub(super) step: Option<Step>,
    /// Whether it is written though nothing changes, because its fields are to become Landfall's.
    pub(super) is_claimed: bool,
    /// Whether fields must become Landfall's before the write, and if so, which foreign ones are among them.
    pub(super) takeover: Option<Vec<ForeignField>>,
    /// The restart that is recorded on it as owed, before the config of this stage is written.
    pub(super) restart: Option<(Restart, Stage)>,
    /// Services that leave the release, and must give up a node port or an address before this one can have it.
    pub(super) predecessors: Vec<Deletion>,
    /// What puts it back as it was, where no earlier revision would.
    pub(super) original: Option<Object>,
    /// The values that others had set, in fields that this revision is the first to set.
    pub(super) displaced: Option<Object>,
}

impl Item {
    pub(super) fn new(Resolved { manifest, resource, is_served, live }: Resolved) -> Self {
        let stage = Stage::Main(0);
        Self {
            manifest,
            resource,
            is_served,
            is_redefined: false,
            live,
            stage,
            is_recorded: false,
            step: None,
            is_claimed: false,
            takeover: None,
            restart: None,
            predecessors: Vec::new(),
            original: None,
            displaced: None,
        }
    }

    pub(super) fn object(&self) -> &Object {
        &self.manifest.object
    }

    /// The stored object, unless it is on its way out.
    pub(super) fn surviving(&self) -> Option<&Arc<Object>> {
        self.live.as_ref().filter(|live| !live.is_terminating())
    }

    /// The stored object, if it must be gone before this one is written.
    pub(super) fn in_the_way(&self) -> Option<&Object> {
        self.live.as_deref().filter(|live| self.step.is_some_and(|step| step.recreates() || live.is_terminating()))
    }

    /// They are most of a stored object's memory, and once the step is known only some writes need them.
    pub(super) fn drop_managed_fields(&mut self) {
        let desired = &self.manifest.object;
        let is_spare = |live: &&mut Arc<Object>| self.takeover.is_none() && !would_change_replicas(desired, live);
        if let Some(live) = self.live.as_mut().filter(is_spare) {
            Arc::make_mut(live).remove(&["metadata", "managedFields"]);
        }
    }

    pub(super) fn is_written(&self) -> bool {
        self.step.is_some() || self.is_claimed
    }

    pub(super) fn wave(&self) -> Wave {
        Wave::of(self.object())
    }

    /// `is_skipped` says that the operation does not wait for this stage.
    pub(super) fn target(&self, options: &WaitOptions, is_skipped: bool) -> Target {
        let mut target = Target::new(Arc::new(self.object().clone()), self.resource.clone(), &options.policy);
        // Nothing can be written into a definition before it is established.
        target.is_waited_for = target.is_waited_for && !is_skipped || self.wave() == Wave::Foundations;
        target.is_always_watched = self.in_the_way().is_some();
        target
    }
}
