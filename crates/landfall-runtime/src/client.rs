//! One operation's requests, with retries. If it has a lease, writes are sent only while that is held.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use landfall_core::fault::Fault;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::resource::Resource;

use crate::api::{self, Api, Error, Reply, Request};
use crate::events::Events;
use crate::lease::Lease;
use crate::masking::{Masker, SecretRefs};
use crate::retry::{RequestKind, Retry};

/// The most concurrent requests per operation.
pub const CONCURRENCY: usize = 32;

pub struct Client {
    pub api: Arc<Api>,
    pub retry: Retry,
    lease: Mutex<Option<Arc<Lease>>>,
}

impl Client {
    pub(crate) fn new(api: Arc<Api>, events: Arc<Events>) -> Self {
        Self { retry: Retry::new(api.clone(), events), api, lease: Mutex::default() }
    }

    /// Sends a request that is safe to repeat.
    pub async fn call(&self, request: Request) -> Result<Reply, Error> {
        self.call_unless(request, |_| false).await
    }

    /// Like [`Self::call`], but an error that `is_final` is not retried.
    pub async fn call_unless(&self, request: Request, is_final: impl Fn(&Error) -> bool) -> Result<Reply, Error> {
        let kind = if request.waits_for_webhooks() { RequestKind::Admission } else { RequestKind::Plain };
        let should_retry = |error: &Error, _| is_final(error).then_some(false);
        self.retry.run(kind, should_retry, |timeout| self.attempt(&request, timeout)).await
    }

    /// Like [`Self::call`], but parses the object, and returns `None` for a 404.
    pub async fn find(&self, request: Request) -> Result<Option<Object>, Error> {
        match self.call(request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.object().map(Some),
        }
    }

    /// The live object with the same namespace and name.
    pub async fn get(&self, resource: &Resource, object: &Object) -> Result<Option<Object>, Error> {
        self.find(Request::object(resource, object.namespace(), object.name())).await
    }

    /// `keep` filters and trims the objects page by page.
    pub async fn list(
        &self,
        resource: &Resource,
        request: Request,
        keep: impl Fn(Object) -> Option<Object>,
    ) -> Result<Vec<Object>, Error> {
        Ok(api::list(resource, request, |page| self.call(page), keep).await?.objects)
    }

    /// Like [`Self::list`], but returns `None` for a 403.
    pub async fn list_if_allowed(
        &self,
        resource: &Resource,
        request: Request,
        keep: impl Fn(Object) -> Option<Object>,
    ) -> Result<Option<Vec<Object>>, Error> {
        match self.list(resource, request, keep).await {
            Err(error) if error.code() == Some(403) => Ok(None),
            listed => listed.map(Some),
        }
    }

    /// Fails only on a 404: a namespace that cannot be read is assumed to exist.
    pub async fn check_namespace(&self, name: &str) -> Result<(), Fault> {
        match self.find(Request::object(&Resource::namespaces(), None, name).metadata_only()).await {
            Ok(None) => Err(Fault::new(format!("the namespace {name:?} does not exist"))
                .with_hint("check -n and --context; kubectl get namespaces lists them")),
            _ => Ok(()),
        }
    }

    /// Loads the `secrets` that `masker` has not read within `max_age`. It is cancel-safe.
    pub async fn read_secrets(&self, masker: &Masker, secrets: &SecretRefs, max_age: Duration) {
        let get =
            |secret: ObjectRef| async move { (self.get(&Resource::secrets(), &Object::named(&secret)).await, secret) };
        masker
            .refresh(secrets, max_age, |due| futures::stream::iter(due).map(get).buffered(CONCURRENCY).collect())
            .await;
    }

    pub(crate) fn lease(&self) -> Option<Arc<Lease>> {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn replace_lease(&self, lease: Option<Arc<Lease>>) -> Option<Arc<Lease>> {
        std::mem::replace(&mut self.lease.lock().unwrap_or_else(PoisonError::into_inner), lease)
    }

    /// The lease is checked before each attempt, because it may have expired during an outage.
    async fn attempt(&self, request: &Request, timeout: Duration) -> Result<Reply, Error> {
        if let Some(lease) = self.lease().filter(|_| request.is_write()) {
            lease.ensure().await?;
        }
        self.api.call(request, timeout).await
    }
}
