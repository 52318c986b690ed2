//! Making a workload's objects, and finding them again.

use std::sync::PoisonError;

use landfall_core::check::Resource;
use landfall_core::hosting::{HELD, WORKLOAD};
use landfall_core::input::Manifest;
use landfall_core::judge::{Cause, Outlook, is_custom_group, rejection};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::is_job;

use super::{Fleet, Hindrance};
use crate::api::{Discovery, Error, Request};
use crate::run::jobs;

/// Why a workload's objects are not all made.
#[derive(Debug)]
pub enum Unmade {
    /// The cluster refuses one for good.
    Refused(Vec<Cause>),
    /// It refuses one for now, as for a full quota.
    Postponed(Vec<Cause>),
    /// The workload is no longer the caller's to launch.
    Disowned,
    /// There is no answer, so the object may have been made.
    Hindered(Hindrance),
}

impl From<Hindrance> for Unmade {
    fn from(hindrance: Hindrance) -> Self {
        Self::Hindered(hindrance)
    }
}

/// Whether the object may run something as soon as it is stored, so that a second request could run that twice.
pub fn is_sent_once(object: &Object) -> bool {
    let runs = object.is_workload() || object.group() == "batch" || is_custom_group(object.group());
    runs && object.annotation(HELD).is_none()
}

impl Fleet {
    /// Makes an object, and answers with its UID. `may_send` is asked at the last moment before that.
    ///
    /// An object without the label of a workload is one that workloads share, and is made if it is missing.
    pub async fn create(
        &self,
        object: &Object,
        is_main: bool,
        may_send: impl Future<Output = bool>,
    ) -> Result<String, Unmade> {
        let resource = self.kind_to_make(object).await?;
        // What could not be followed must not be started. Jobs are watched from the start.
        if is_main && !is_job(object) {
            let list = Request::collection(&resource, object.namespace()).with("limit", 1).metadata_list();
            self.0.session.call(list).await.map_err(|error| unmade(object, error))?;
        }
        if !may_send.await {
            return Err(Unmade::Disowned);
        }
        Ok(self.create_one(object, &resource).await?.uid().to_owned())
    }

    /// The UID of an object that may have been made, if it is there.
    pub async fn find_made(&self, object: &Object) -> Result<Option<String>, Hindrance> {
        let Some(resource) = self.kind_of(&object.reference()).await? else { return Ok(None) };
        let found = self.0.session.find(Request::object(&resource, object.namespace(), object.name())).await?;
        Ok(found.filter(|found| found.label(WORKLOAD) == object.label(WORKLOAD)).map(|found| found.uid().to_owned()))
    }

    pub(super) async fn find_again(
        &self,
        main: &ObjectRef,
        uid: &str,
        starts: bool,
    ) -> Result<Option<(Object, Resource)>, Hindrance> {
        let session = &self.0.session;
        let Some(resource) = self.kind_of(main).await? else { return Ok(None) };
        let found = session.find(Request::object(&resource, main.namespace.as_deref(), &main.name)).await?;
        let found = match found.filter(|object| object.uid() == uid) {
            Some(held) if starts && held.annotation(HELD).is_some() => jobs::resume(session, &held).await?,
            other => other,
        };
        Ok(found.map(|object| (object, resource)))
    }

    async fn kind_to_make(&self, object: &Object) -> Result<Resource, Unmade> {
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

    async fn create_one(&self, object: &Object, resource: &Resource) -> Result<Object, Unmade> {
        let (session, owner) = (&self.0.session, object.label(WORKLOAD));
        let find = || session.find(Request::object(resource, object.namespace(), object.name()));
        let is_not_repeated = |error: &Error| is_sent_once(object) && may_have_been_stored(error);
        let made = async {
            if owner.is_none()
                && let Some(found) = find().await?
            {
                return Ok(found);
            }
            let request = Request::create(resource, object).with("fieldValidation", "Strict");
            match session.call_unless(request, is_not_repeated).await {
                Err(error) if is_not_repeated(&error) => Err(Error::Unreachable(error.to_string())),
                Err(error) if error.code() == Some(409) => find().await?.ok_or(error),
                // Admission comes before the check of the name, and an earlier attempt may be what has filled the quota.
                Err(error @ Error::Refused(..)) => find().await.ok().flatten().ok_or(error),
                reply => reply?.object(),
            }
        };
        let stored = made.await.map_err(|error| unmade(object, error))?;
        if stored.label(WORKLOAD) == owner {
            Ok(stored)
        } else {
            Err(refused(object, "metadata.name", "another object has this name"))
        }
    }

    /// Only built-in kinds are remembered: a definition can change, or go.
    pub(super) async fn kind_of(&self, object: &ObjectRef) -> Result<Option<Resource>, Hindrance> {
        let kinds = || self.0.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (object.api_version.clone(), object.kind.clone());
        let known = kinds().get(&key).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let resource = Discovery::new(&self.0.session).kind_of(object).await?;
        kinds().extend(resource.clone().filter(|_| !is_custom_group(object.group())).map(|resource| (key, resource)));
        Ok(resource)
    }
}

/// Whether a request that has failed so may have had its effect all the same.
fn may_have_been_stored(error: &Error) -> bool {
    matches!(error, Error::Unreachable(_))
        || error.refusal().is_some_and(|refusal| refusal.is_transient() && refusal.code != 429)
}

fn refused(object: &Object, field: &str, why: &str) -> Unmade {
    Unmade::Refused(Vec::from_iter(rejection(&Manifest::generated(object.clone()).fault(field, why))))
}

fn unmade(object: &Object, error: Error) -> Unmade {
    let Error::Refused(refusal, _) = error else { return Hindrance::from(error).into() };
    let mut causes: Vec<Cause> =
        refusal.faults(&Manifest::generated(object.clone())).iter().filter_map(rejection).collect();
    if refusal.is_webhook_down() || refusal.is_over_quota() {
        causes.iter_mut().for_each(|cause| cause.patience = Outlook::Unlimited);
        return Unmade::Postponed(causes);
    }
    Unmade::Refused(causes)
}
