//! Objects that must not outlive Landfall, even if it is killed.
//!
//! They belong to a Job that has no pods. When its heartbeat lapses, the cluster deletes it and them.

use std::sync::Arc;

use landfall_core::object::Object;
use landfall_core::plan::DeleteReason;
use landfall_core::resource::Resource;
use serde_json::json;

use super::heartbeat::Heartbeat;
use crate::api::Error;
use crate::session::Session;
use crate::write::{self, CreateOptions};

pub struct TemporaryObjects {
    session: Arc<Session>,
    owner: Object,
    _heartbeat: Option<Heartbeat>,
}

impl TemporaryObjects {
    /// `job` becomes the owner. Its pod template is never used, but has to pass admission.
    pub async fn new(session: &Arc<Session>, mut job: Object) -> Result<Self, Error> {
        job.set(&["spec", "parallelism"], 0);
        job.set(&["spec", "ttlSecondsAfterFinished"], 0);
        let heartbeat = Heartbeat::start(session, &mut job);
        let owner = write::create(&session.client, &Resource::jobs(), &job, CreateOptions::default()).await?;
        Ok(Self { session: session.clone(), owner, _heartbeat: heartbeat })
    }

    pub async fn create(&self, resource: &Resource, mut object: Object) -> Result<Object, Error> {
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.owner.name(), "uid": self.owner.uid()});
        object.set(&["metadata", "ownerReferences"], json!([owner]));
        write::create(&self.session.client, resource, &object, CreateOptions::default()).await
    }

    /// Deletes them all in the background. The pods among `killed` get no grace period.
    pub async fn delete(&self, killed: Vec<Object>) -> Result<(), Error> {
        super::cleanup::delete_for(&self.session, DeleteReason::Prune, self.owner.clone(), killed).await
    }
}
