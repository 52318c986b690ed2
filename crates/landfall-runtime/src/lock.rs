//! Acquiring a Lease, to serialize operations on a release and to elect the controller's leader.

use std::time::Duration;

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::version_precondition;
use landfall_core::resource::Resource;
use serde_json::json;

use crate::api::{Error, REQUEST_TIMEOUT, Request, Stopwatch};
use crate::lease::{self, Lease, holder_of, micro_time};
use crate::retry::RequestKind;
use crate::session::Session;

/// The lease expires by itself if releasing it times out.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(15);
/// After an interrupt, or during an outage.
const SHORT_RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Lock {
    lease: Object,
    /// What messages call the lock.
    title: String,
}

impl Lock {
    pub fn new(namespace: &str, name: &str, title: String) -> Self {
        let name = ObjectRef::new("coordination.k8s.io/v1", "Lease", Some(namespace), &format!("landfall.{name}"));
        Self { lease: Object::named(&name), title }
    }

    /// Waits until nobody else holds the lease, with a note that names the holder. Returns whether it had to wait.
    pub async fn wait_until_free(&self, session: &Session) -> Result<bool, Error> {
        let mut has_waited = false;
        while !is_held(session)
            && let Some(lease) = session.client.get(&Resource::leases(), &self.lease).await?
            && let Some(left) = time_left(&lease, session.now())
        {
            session.events.note(format!("waiting for {}, which is held by {}", self.title, holder_of(&lease)));
            let watch = Request::collection(&Resource::leases(), lease.namespace()).named(Some(lease.name()));
            let watch = watch.with("watch", true).with("resourceVersion", lease.resource_version());
            let change = async {
                let mut response = session.api.open(&watch, REQUEST_TIMEOUT).await?;
                session.api.read(&mut response, left + REQUEST_TIMEOUT).await
            };
            // Whatever ends the watch, the lease is read again. The pause is for a watch that fails at once.
            let pause = tokio::time::sleep(Duration::from_millis(200));
            let _ = tokio::time::timeout(left, change).await;
            pause.await;
            has_waited = true;
        }
        Ok(has_waited)
    }

    pub async fn is_free(&self, session: &Session) -> Result<bool, Error> {
        let lease = session.client.get(&Resource::leases(), &self.lease).await?;
        Ok(lease.is_none_or(|lease| time_left(&lease, session.now()).is_none()))
    }

    /// Returns false if someone else holds the lease. Otherwise the session's writes require the lease from here on.
    pub async fn acquire(&self, session: &Session, holder: &str) -> Result<bool, Error> {
        let (client, leases, mut wanted) = (&session.client, Resource::leases(), self.lease.clone());
        loop {
            let (now, requested) = (session.now(), Stopwatch::start());
            let spec = json!({
                "holderIdentity": holder,
                "leaseDurationSeconds": lease::DURATION.as_secs(),
                "acquireTime": micro_time(now),
                "renewTime": micro_time(now),
            });
            wanted.set(&["spec"], spec.clone());
            let reply = match client.call(Request::create(&leases, &wanted)).await {
                Err(error) if error.code() == Some(409) => {
                    let Some(lease) = client.get(&leases, &wanted).await? else { continue };
                    // It may be our own, from a request whose response was lost.
                    if time_left(&lease, now).is_some() && holder_of(&lease) != holder {
                        return Ok(false);
                    }
                    let patch = json!([version_precondition(lease.resource_version()), {"op": "add", "path": "/spec", "value": spec}]);
                    match client.call(Request::patch(&leases, &lease, &patch)).await {
                        Err(error) if matches!(error.code(), Some(404 | 409)) => continue,
                        reply => reply?,
                    }
                }
                reply => reply?,
            };
            client.replace_lease(Some(Lease::hold(session.api.clone(), reply.object()?, requested)));
            return Ok(true);
        }
    }
}

pub fn is_held(session: &Session) -> bool {
    session.client.lease().is_some()
}

/// Renews the lease, to find out after a long wait whether it has been lost.
pub async fn check(session: &Session) {
    if let Some(lease) = session.client.lease() {
        // The next write retries a failed renewal.
        let _ = lease.renew_if_older(Duration::ZERO).await;
    }
}

pub async fn release(session: &Session) {
    if let Some(lease) = session.client.replace_lease(None) {
        let is_hurried = session.is_interrupted() || session.client.retry.outage().is_some();
        let delete = session.client.retry.run(RequestKind::Plain, |_, _| None, |_| lease.delete());
        let _ = tokio::time::timeout(if is_hurried { SHORT_RELEASE_TIMEOUT } else { RELEASE_TIMEOUT }, delete).await;
    }
}

/// How long the lease has left, if anybody holds it.
fn time_left(lease: &Object, now: Timestamp) -> Option<Duration> {
    let renewed = lease.at("spec.renewTime").time().or(lease.at("spec.acquireTime").time())?;
    let end = duration::after(renewed, Duration::from_secs(lease.at("spec.leaseDurationSeconds").count().into()));
    (now < end && !holder_of(lease).is_empty()).then(|| duration::between(now, end))
}
