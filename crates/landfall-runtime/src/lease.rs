//! A held Lease, renewed in the background. [`crate::lock`] acquires and releases it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::api::{Api, Error, Request, Stopwatch};

pub const DURATION: Duration = Duration::from_secs(15);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// A write starts only within this time of a renewal, which leaves it the rest of the lease's duration to arrive.
const RENEW_DEADLINE: Duration = Duration::from_secs(5);

pub struct Lease {
    api: Arc<Api>,
    holder: String,
    /// The last stored version, and the time since the request that stored it.
    held: Mutex<(Object, Stopwatch)>,
    successor: OnceLock<String>,
    is_lost: CancellationToken,
}

pub fn holder_of(lease: &Object) -> &str {
    lease.at("spec.holderIdentity").text()
}

/// The API takes exactly six decimals.
pub fn micro_time(time: Timestamp) -> Value {
    format!("{time:.6}").into()
}

impl Lease {
    /// Renews `stored` until the result is dropped.
    pub fn hold(api: Arc<Api>, stored: Object, requested: Stopwatch) -> Arc<Self> {
        let (holder, (successor, is_lost)) = (holder_of(&stored).to_owned(), Default::default());
        let lease = Arc::new(Self { api, holder, held: Mutex::new((stored, requested)), successor, is_lost });
        let weak = Arc::downgrade(&lease);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                let Some(lease) = weak.upgrade().filter(|lease| !lease.is_lost.is_cancelled()) else { return };
                // The next renewal, or the next write, tries again.
                let _ = lease.renew_if_older(Duration::ZERO).await;
            }
        });
        lease
    }

    /// Returns once it is safe to start a write. Never returns if the lease has been lost.
    pub async fn ensure(&self) -> Result<(), Error> {
        self.renew_if_older(RENEW_DEADLINE).await?;
        if self.is_lost.is_cancelled() {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Waits until the lease is lost, and returns the new holder.
    pub async fn lost(&self) -> String {
        self.is_lost.cancelled().await;
        self.successor.get().cloned().unwrap_or_default()
    }

    /// Renews even an expired lease, as long as it still names this holder.
    pub async fn renew_if_older(&self, age: Duration) -> Result<(), Error> {
        let mut held = self.held.lock().await;
        let asked = Stopwatch::start();
        if self.is_lost.is_cancelled() || held.1.elapsed() < age {
            return Ok(());
        }
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
            {"op": "add", "path": "/spec/renewTime", "value": micro_time(self.api.clock.now())},
        ]);
        match self.api.call(&Request::patch(&Resource::leases(), &held.0, &patch), RENEW_DEADLINE).await {
            Ok(reply) => *held = (reply.object()?, asked),
            Err(error) if matches!(error.code(), Some(404 | 422)) => {
                let get = Request::object(&Resource::leases(), held.0.namespace(), held.0.name());
                let current = self.api.call(&get, RENEW_DEADLINE).await.and_then(|reply| reply.object());
                let _ = self.successor.set(current.as_ref().map_or("another operation", holder_of).to_owned());
                self.is_lost.cancel();
            }
            // The waiting write must not mistake this error for its own response.
            Err(error) => return Err(Error::Unreachable(format!("the lease cannot be renewed: {error}"))),
        }
        Ok(())
    }

    /// Deletes the lease, if it is still this holder's.
    pub async fn delete(&self) -> Result<(), Error> {
        while !self.is_lost.is_cancelled() {
            let held = self.held.lock().await;
            let unchanged = json!({"preconditions": {"resourceVersion": held.0.resource_version()}});
            match self.api.call(&Request::delete(&Resource::leases(), &held.0, unchanged), RENEWAL_INTERVAL).await {
                Err(error) if error.code() == Some(409) => drop(held),
                deleted => return deleted.map(drop),
            }
            self.renew_if_older(Duration::ZERO).await?;
        }
        Ok(())
    }
}
