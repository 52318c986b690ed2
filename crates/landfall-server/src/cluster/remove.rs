//! Deleting a workload's objects, as far as the guard allows. It is idempotent.

use landfall_core::object::Object;
use landfall_core::plan::{DeleteReason, Guard, Kept};
use landfall_core::resource::Resource;
use landfall_core::status::{Cause, CauseCode};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::delete;
use serde_json::{Value, json};

use super::Cluster;
use crate::workload::{Inventory, WORKLOAD};

/// A main object that was not deleted.
#[derive(Debug)]
pub(crate) struct Leftover {
    pub(crate) cause: Cause,
    /// Whether its pods have been told to stop.
    pub(crate) is_stopped: bool,
}

impl Cluster {
    /// Deletes the objects of the workload `id`. If the guard keeps one, its pods are stopped unless that loses data.
    pub(crate) async fn remove(&self, id: &str, inventory: &Inventory) -> Result<Option<Leftover>, Error> {
        let (session, mut leftover) = (&self.session, None);
        for reference in inventory.objects.iter().rev() {
            let Some(resource) = self.kind_of(reference).await? else { continue };
            let request = Request::object(&resource, reference.namespace.as_deref(), &reference.name);
            let found = match session.client.find(request).await {
                // Its create may have been refused too, so a retry could go on forever.
                Err(error) if error.code() == Some(403) => {
                    let message = format!("{reference} cannot be removed, and may still be running: {error}");
                    session.events.announce(message.clone());
                    if *reference == inventory.main {
                        let hint = "an administrator can delete it, and must restore the server's permissions";
                        let cause = Cause::new(CauseCode::Rejected, reference.clone(), message, Some(hint));
                        leftover = Some(Leftover { cause, is_stopped: false });
                    }
                    continue;
                }
                found => found?.filter(|object| object.label(WORKLOAD) == Some(id) && !object.is_terminating()),
            };
            let Some(object) = found else { continue };
            let objects = vec![(object.clone(), resource.clone())];
            let (deletions, kept) =
                delete::check(session, Guard { has_cli: false, ..Guard::new(DeleteReason::Deletion) }, objects).await?;
            delete::all(session, &deletions).await?;
            let Some(Kept { reason: why, .. }) = kept.first() else { continue };
            session.events.announce(format!("{reference} is kept, since {why}"));
            let is_stopped = self.stop(&object, &resource).await?;
            if *reference == inventory.main {
                let state = if is_stopped { "its pods are stopped" } else { "it may still be running" };
                let message = format!("{reference} is kept, since {why}; {state}");
                let hint = "an administrator can delete it, with its data";
                let cause = Cause::new(CauseCode::ResourceDegraded, reference.clone(), message, Some(hint));
                leftover = Some(Leftover { cause, is_stopped });
            }
        }
        Ok(leftover)
    }

    /// Returns whether the object's pods will stop.
    async fn stop(&self, object: &Object, resource: &Resource) -> Result<bool, Error> {
        let Some(spec) = stop_patch(object) else { return Ok(false) };
        let patch = json!({"metadata": {"uid": object.uid()}, "spec": spec});
        match self.session.client.find(Request::merge(resource, object, &patch)).await {
            Err(error @ Error::Refused(..)) => {
                self.session.events.announce(format!("{} cannot be stopped: {error}", object.reference()));
                Ok(false)
            }
            patched => patched.map(|_| true),
        }
    }
}

/// The `spec` patch that stops an object's pods without deleting a PVC, if there is one.
fn stop_patch(object: &Object) -> Option<Value> {
    let pvcs_go_with_pods = object.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled").text() == "Delete"
        || object.pod_spec().key("volumes").items().any(|volume| volume.key("ephemeral").exists());
    match object.group_kind() {
        ("", "Pod") => Some(json!({"activeDeadlineSeconds": 1})),
        _ if pvcs_go_with_pods => None,
        ("apps", "DaemonSet") => {
            Some(json!({"template": {"spec": {"nodeSelector": {"landfall.dev/stopped": "true"}}}}))
        }
        ("batch", "Job" | "CronJob") => Some(json!({"suspend": true})),
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
            Some(json!({"replicas": 0}))
        }
        _ => None,
    }
}
