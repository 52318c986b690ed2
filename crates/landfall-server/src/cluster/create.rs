//! Creating a workload's objects, and looking them up after a lost response.

use landfall_core::input::Manifest;
use landfall_core::job::is_job;
use landfall_core::object::{Object, is_custom_group};
use landfall_core::resource::Resource;
use landfall_core::status::{Cause, Outlook, rejection};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::jobs;
use landfall_runtime::write::{self, CreateOptions};

use super::Cluster;
use crate::workload::WORKLOAD;

#[derive(Debug)]
pub(crate) enum CreateError {
    /// Rejected permanently.
    Refused(Vec<Cause>),
    /// Rejected temporarily, by a full quota or an unreachable webhook.
    Postponed(Vec<Cause>),
    /// The caller no longer owns the workload.
    LeaseLost,
    /// There was no response, so the object may have been created.
    NoResponse(Error),
}

impl From<Error> for CreateError {
    fn from(error: Error) -> Self {
        Self::NoResponse(error)
    }
}

/// Whether the object may run pods as soon as it is stored, so that a retried create could run them twice.
pub(crate) fn is_sent_once(object: &Object) -> bool {
    let runs = object.is_workload() || object.group() == "batch" || is_custom_group(object.group());
    runs && !jobs::is_held(object)
}

impl Cluster {
    /// Creates an object and returns its UID. `may_send` is awaited just before the request.
    ///
    /// An object without the workload label is shared between workloads, and is created only if it is missing.
    pub(crate) async fn create(
        &self,
        object: &Object,
        is_main: bool,
        may_send: impl Future<Output = bool>,
    ) -> Result<String, CreateError> {
        let resource = self.resource_to_create(object).await?;
        // Do not start what could not be followed. The permission to watch Jobs is checked at startup.
        if is_main && !is_job(object) {
            let list = Request::collection(&resource, object.namespace()).with("limit", 1).metadata_list();
            self.session.client.call(list).await.map_err(|error| not_created(object, error))?;
        }
        if !may_send.await {
            return Err(CreateError::LeaseLost);
        }
        Ok(self.create_one(object, &resource).await?.uid().to_owned())
    }

    /// The UID of an object whose create got no response, if it exists.
    pub(crate) async fn find_created(&self, object: &Object) -> Result<Option<String>, Error> {
        let Some(resource) = self.kind_of(&object.reference()).await? else { return Ok(None) };
        let found = self.session.client.get(&resource, object).await?;
        Ok(found.filter(|found| found.label(WORKLOAD) == object.label(WORKLOAD)).map(|found| found.uid().to_owned()))
    }

    async fn resource_to_create(&self, object: &Object) -> Result<Resource, CreateError> {
        match self.kind_of(&object.reference()).await? {
            Some(resource) if resource.is_namespaced || object.label(WORKLOAD).is_none() => Ok(resource),
            Some(_) => Err(refused(object, "kind", "a workload's objects must be in a namespace")),
            None => Err(refused(
                object,
                "kind",
                "the cluster does not serve this kind: its operator seems not to be installed",
            )),
        }
    }

    async fn create_one(&self, object: &Object, resource: &Resource) -> Result<Object, CreateError> {
        let (client, owner) = (&self.session.client, object.label(WORKLOAD));
        let options =
            CreateOptions { is_strict: true, is_sent_once: is_sent_once(object), fails_if_webhook_down: true };
        let failed = |error| not_created(object, error);
        let shared = if owner.is_none() { client.get(resource, object).await.map_err(failed)? } else { None };
        let stored = match shared {
            Some(shared) => shared,
            None => write::create(client, resource, object, options).await.map_err(failed)?,
        };
        if stored.label(WORKLOAD) == owner {
            Ok(stored)
        } else {
            Err(refused(object, "metadata.name", "another object has this name"))
        }
    }
}

fn refused(object: &Object, field: &str, why: &str) -> CreateError {
    CreateError::Refused(Vec::from_iter(rejection(&Manifest::generated(object.clone()).fault(field, why))))
}

fn not_created(object: &Object, error: Error) -> CreateError {
    let Error::Refused(refusal, _) = error else { return error.into() };
    let mut causes: Vec<Cause> =
        refusal.faults(&Manifest::generated(object.clone())).iter().filter_map(rejection).collect();
    if refusal.may_clear_up() {
        causes.iter_mut().for_each(|cause| cause.patience = Outlook::Unlimited);
        return CreateError::Postponed(causes);
    }
    CreateError::Refused(causes)
}
