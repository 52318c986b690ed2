//! Removing a workload's objects, as far as the guard allows. It is safe to repeat.

use landfall_core::check::Resource;
use landfall_core::hosting::{Placement, WORKLOAD};
use landfall_core::judge::{Cause, CauseCode};
use landfall_core::object::Object;
use landfall_core::plan::{Guard, Occasion};
use serde_json::{Value, json};

use super::{Fleet, Hindrance};
use crate::api::{Error, Request};
use crate::removal;

/// A main object that the guard has kept.
#[derive(Debug)]
pub struct Leftover {
    /// What to tell the user.
    pub cause: Cause,
    /// Whether its pods have been told to stop.
    pub is_halted: bool,
}

impl Fleet {
    /// Deletes the objects of the workload `id`. One that the guard keeps is halted, where that loses no data.
    pub async fn remove(&self, id: &str, placement: &Placement) -> Result<Option<Leftover>, Hindrance> {
        let (session, mut leftover) = (&self.0.session, None);
        for reference in placement.objects.iter().rev() {
            let Some(resource) = self.kind_of(reference).await? else { continue };
            let request = Request::object(&resource, reference.namespace.as_deref(), &reference.name);
            let found = match session.find(request).await {
                // What may not be read was not made either.
                Err(error) if error.code() == Some(403) => {
                    session.announce(format!("{reference} cannot be removed: {error}"));
                    continue;
                }
                found => found?.filter(|object| object.label(WORKLOAD) == Some(id) && !object.is_terminating()),
            };
            let Some(object) = found else { continue };
            let objects = vec![(object.clone(), resource.clone())];
            let (doomed, kept) = removal::sift(session, Guard::new(Occasion::Deletion), objects).await?;
            removal::delete_all(session, &doomed, false).await.into_iter().collect::<Result<Vec<_>, _>>()?;
            let Some(kept) = kept.first() else { continue };
            // The rest of the reason names a flag, which a server has not.
            let why = kept.reason.split(';').next().unwrap_or_default();
            session.announce(format!("{reference} is kept, since {why}"));
            let is_halted = self.halt(&object, &resource).await?;
            if *reference == placement.main {
                let state = if is_halted { "its pods are stopped" } else { "it may still be running" };
                let message = format!("{reference} is kept, since {why}; {state}");
                let hint = "an administrator can delete it, with its data";
                let cause = Cause::new(CauseCode::ResourceDegraded, reference.clone(), message, Some(hint));
                leftover = Some(Leftover { cause, is_halted });
            }
        }
        Ok(leftover)
    }

    /// Answers whether the object's pods will stop.
    async fn halt(&self, object: &Object, resource: &Resource) -> Result<bool, Hindrance> {
        let Some(spec) = halting(object) else { return Ok(false) };
        let patch = json!({"metadata": {"uid": object.uid()}, "spec": spec});
        match self.0.session.find(Request::merge(resource, object, &patch)).await {
            Err(error @ Error::Refused(..)) => {
                self.0.session.announce(format!("{} cannot be stopped: {error}", object.reference()));
                Ok(false)
            }
            patched => Ok(patched.map(|_| true)?),
        }
    }
}

/// The change that stops an object's pods and deletes no claim, if there is one.
fn halting(object: &Object) -> Option<Value> {
    let claims_go_with_pods = object.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled").text() == "Delete"
        || object.pod_spec().key("volumes").items().any(|volume| volume.key("ephemeral").exists());
    match object.group_kind() {
        ("", "Pod") => Some(json!({"activeDeadlineSeconds": 1})),
        _ if claims_go_with_pods => None,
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
