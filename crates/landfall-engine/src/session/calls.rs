//! Requests that are tried again until they have an answer.

use std::time::Duration;

use landfall_core::check::Resource;
use landfall_core::fault::Fault;
use landfall_core::object::Object;
use tokio::time::Instant;

use super::Session;
use crate::api::{self, Error, Reply, Request};

/// How long a request may be met with silence. It doubles with each silence, since a webhook may take 30 s.
pub(crate) const SILENCE: Duration = Duration::from_secs(8);
/// For how long a cluster that has never answered is tried again, and how long the first attempt may take.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
/// How long its later attempts may take. Together they stay under 10 s.
const FIRST_SILENCE: Duration = Duration::from_secs(6);
/// An API server that has just started denies what it will allow once it has read its roles.
const WARM_UP: Duration = Duration::from_secs(10);

impl Session {
    /// Makes a request that is safe to repeat, until it has an answer that is worth keeping.
    pub(crate) async fn call(&self, request: Request) -> Result<Reply, Error> {
        self.call_unless(request, |_| false).await
    }

    /// As [`Self::call`], but an error that `is_final` is not retried.
    pub(crate) async fn call_unless(
        &self,
        request: Request,
        is_final: impl Fn(&Error) -> bool,
    ) -> Result<Reply, Error> {
        let (mut failures, mut silences) = (0, 0);
        loop {
            let patience = match failures {
                _ if self.api.has_answered() => SILENCE * (1 << silences.min(2)),
                0 => FIRST_CONTACT,
                _ => FIRST_SILENCE,
            };
            let sent = Instant::now();
            let error = match self.attempt(&request, patience).await {
                Err(error) if self.is_worth_retrying(&error, failures) && !is_final(&error) => error,
                Err(Error::Untrusted(why)) => return Err(Error::Untrusted(self.out_of_reach(&why))),
                answered => {
                    self.state().trouble = None;
                    return answered;
                }
            };
            if !self.api.has_answered() && failures > 0 && self.started.elapsed() >= FIRST_CONTACT {
                return Err(Error::Unreachable(self.out_of_reach(&error.to_string())));
            }
            failures += 1;
            silences += u32::from(sent.elapsed() >= patience);
            if failures == 3 && self.api.has_answered() {
                self.note(format!("the cluster is not answering properly, so Landfall keeps trying: {error}"));
            }
            self.record_trouble(&error);
            self.state().trouble = Some(error.to_string());
            tokio::time::sleep(error.back_off(failures)).await;
        }
    }

    /// The object at `request`, if there is one.
    pub(crate) async fn find(&self, request: Request) -> Result<Option<Object>, Error> {
        match self.call(request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.object().map(Some),
        }
    }

    /// Makes an object whose name no other operation chooses. One that has the name is from an attempt whose answer
    /// was lost.
    pub(crate) async fn create(&self, resource: &Resource, object: &Object) -> Result<Object, Error> {
        self.create_by(Request::create(resource, object), resource, object).await
    }

    /// As [`Self::create`], by a request with parameters of its own.
    pub(crate) async fn create_by(
        &self,
        request: Request,
        resource: &Resource,
        object: &Object,
    ) -> Result<Object, Error> {
        match self.call(request).await {
            Err(error) if error.code() == Some(409) => {
                self.find(Request::object(resource, object.namespace(), object.name())).await?.ok_or(error)
            }
            reply => reply?.object(),
        }
    }

    /// Refuses a namespace that is known not to exist. A user who may not read namespaces is given the benefit of the doubt.
    pub(crate) async fn check_namespace(&self, name: &str) -> Result<(), Fault> {
        let request = Request::object(&Resource::built_in("v1", "Namespace", "namespaces", false), None, name);
        match self.find(request.metadata_only()).await {
            Ok(None) => Err(Fault::new(format!("the namespace {name:?} does not exist"))
                .with_hint("check -n and --context; kubectl get namespaces lists them")),
            _ => Ok(()),
        }
    }

    /// The objects of a kind that `keep` lets through.
    pub(crate) async fn list(
        &self,
        resource: &Resource,
        request: Request,
        keep: impl Fn(Object) -> Option<Object>,
    ) -> Result<Vec<Object>, Error> {
        Ok(api::list(resource, request, |page| self.call(page), keep).await?.objects)
    }

    /// The lease is checked before each attempt, since an outage may have outlasted it.
    async fn attempt(&self, request: &Request, patience: Duration) -> Result<Reply, Error> {
        if let Some(lease) = self.lease().filter(|_| request.is_write()) {
            lease.ensure().await?;
        }
        self.api.call(request, patience).await
    }

    pub(crate) fn record_trouble(&self, error: &Error) {
        if matches!(error, Error::Unreachable(_)) {
            self.state().last_unreachable = Some(Instant::now());
        }
    }

    /// Whether a refusal may be that of an API server which has just started.
    pub(crate) fn is_warming_up(&self) -> bool {
        self.state().last_unreachable.is_some_and(|time| time.elapsed() < WARM_UP)
    }

    fn is_worth_retrying(&self, error: &Error, failures: u32) -> bool {
        let is_warming_up = self.is_warming_up();
        match error {
            Error::Unauthenticated => failures == 0 || is_warming_up,
            Error::Refused(refusal, _) => refusal.is_transient() || refusal.is_missing_right() && is_warming_up,
            Error::Unreachable(_) => true,
            Error::Untrusted(_) => false,
        }
    }
}
