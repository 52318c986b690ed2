//! Creating, following and deleting the server's workloads in the cluster.
//!
//! An [`Error`] from here is never a workload's result: the call can be retried.

mod create;
mod dial;
mod exec;
mod log;
mod remove;
mod shared_watch;
mod status;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Target, WatchSpec};
use landfall_runtime::api::Error;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::follow::{FollowOptions, Follower};
use landfall_runtime::jobs;
use landfall_runtime::masking::{MAX_AGE, Masker, SecretRefs};
use landfall_runtime::session::{Session, Stop};

pub(crate) use self::create::{CreateError, is_sent_once};
pub(crate) use self::dial::DialError;
pub(crate) use self::exec::{ExecError, Exit};
pub(crate) use self::log::LogRelay;
pub(crate) use self::remove::Leftover;
use self::shared_watch::SharedWatches;
pub(crate) use self::status::StatusWatch;
use crate::workload::{Inventory, LogCheckpoint};

pub(crate) struct Cluster {
    session: Arc<Session>,
    options: FollowOptions,
    /// Whether pods are reached at their IPs, rather than by a port-forward.
    dials_pods: bool,
    is_reachable: AtomicBool,
    watches: SharedWatches,
    kinds: Mutex<HashMap<(String, String), Resource>>,
}

impl Cluster {
    pub(crate) fn new(session: Arc<Session>, options: FollowOptions, dials_pods: bool) -> Self {
        let (is_reachable, watches, kinds) = Default::default();
        Self { session, options, dials_pods, is_reachable, watches, kinds }
    }

    pub(crate) fn is_reachable(&self) -> bool {
        self.is_reachable.load(Ordering::Relaxed)
    }

    /// Keeps [`Self::is_reachable`] current. Returns only if watching Jobs is forbidden.
    pub(crate) async fn watch_health(&self) -> Result<Infallible, Stop> {
        let mut follower = Follower::new(&self.session, &self.options, ObjectFilter::default());
        let namespace = self.session.api.namespace();
        follower.watch(vec![WatchSpec::of_all(Resource::jobs(), Some(namespace), Importance::Required)]);
        follower.sync(Importance::Required).await?;
        loop {
            self.is_reachable.store(!follower.is_in_outage(), Ordering::Relaxed);
            follower.step().await;
            follower.check_permissions()?;
        }
    }

    /// Follows the object with this UID, or returns `None` if it is gone. With `resumes`, a Job that was created
    /// suspended is resumed.
    ///
    /// Secret values are masked in its causes, and with `masks_log` in its log too.
    pub(crate) async fn follow(
        &self,
        Inventory { main, objects, .. }: &Inventory,
        uid: &str,
        checkpoint: LogCheckpoint,
        resumes: bool,
        masks_log: bool,
    ) -> Result<Option<(StatusWatch, LogRelay)>, Error> {
        let (session, client) = (&self.session, &self.session.client);
        let Some(resource) = self.kind_of(main).await? else { return Ok(None) };
        let found = match client.get(&resource, &Object::named(main)).await?.filter(|object| object.uid() == uid) {
            Some(job) if resumes && jobs::is_held(&job) => jobs::resume(client, &job).await?,
            other => other,
        };
        let Some(object) = found else { return Ok(None) };
        // Its own Secrets are read up front, since a stop deletes them before the pod's last lines arrive.
        let is_secret = |object: &&ObjectRef| (object.group(), &*object.kind) == ("", "Secret");
        let (masker, secrets): (Arc<Masker>, SecretRefs) =
            (Arc::default(), objects.iter().filter(is_secret).cloned().collect());
        client.read_secrets(&masker, &secrets, MAX_AGE).await;
        let target = Target { is_waited_for: true, ..Target::new(object, resource, &self.options.policy) };
        let log = LogRelay::new(session, main, checkpoint, masks_log.then(|| masker.clone()));
        Ok(Some((StatusWatch::new(session, self.watches.add(session, &self.options, target), masker, secrets), log)))
    }

    /// Only built-in kinds are cached: a CRD can be changed or deleted.
    async fn kind_of(&self, object: &ObjectRef) -> Result<Option<Resource>, Error> {
        let kinds = || self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (object.api_version.clone(), object.kind.clone());
        let known = kinds().get(&key).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let resource = Discovery::new(&self.session).kind_of(object).await?;
        kinds().extend(resource.clone().filter(|_| !is_custom_group(object.group())).map(|resource| (key, resource)));
        Ok(resource)
    }
}
