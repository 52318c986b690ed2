//! Workloads that come and go, each followed to an end of its own: the inside of `landfall-server`.
//!
//! ```text
//! Fleet::create ─▶ Fleet::follow ─▶ Followed: sightings and the log ─▶ Fleet::remove
//!                        └─ a lookout for each namespace and kind, which has the watches
//! ```

mod followed;
mod lookout;
mod removing;
mod writing;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use landfall_core::check::Resource;
use landfall_core::follow::{Feed, Importance, Interest, Target};
use landfall_core::hosting::{Bookmark, PREFIX, Placement};
use landfall_core::judge::is_custom_group;
use landfall_core::object::{Object, ObjectRef};
use tokio::sync::{mpsc, watch};

pub use self::followed::{Followed, News};
use self::lookout::Order;
pub use self::removing::Leftover;
pub use self::writing::{Unmade, is_sent_once};
use crate::api::{Api, Error};
use crate::follow::Follower;
use crate::session::{FRESH, Session, Stop};
use crate::{Operation, Verdict, WaitOptions};

/// Why something cannot be done now. It says nothing of the workload, and may be tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Hindrance(String);

impl From<Error> for Hindrance {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// Makes, follows and removes workloads. Clones share their watches.
#[derive(Clone)]
pub struct Fleet(Arc<Shared>);

struct Shared {
    session: Arc<Session>,
    options: WaitOptions,
    is_in_sight: AtomicBool,
    /// Each kind has its own, so that one whose definition or rights have gone holds up no other.
    lookouts: Mutex<HashMap<Beat, mpsc::UnboundedSender<Order>>>,
    kinds: Mutex<HashMap<(String, String), Resource>>,
}

/// What one lookout watches.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Beat {
    kind: ObjectRef,
    /// Whether names do not tell which objects matter.
    keeps_everything: bool,
}

impl Fleet {
    /// The operation has the notes. It ends when it is interrupted, or if Jobs may not be read.
    pub(crate) fn start(api: &Arc<Api>, options: WaitOptions) -> (Self, Operation) {
        Operation::start_with(api, None, |session| {
            let (is_in_sight, lookouts, kinds) = Default::default();
            let fleet = Self(Arc::new(Shared { session, options, is_in_sight, lookouts, kinds }));
            (fleet.clone(), fleet.keep_in_sight())
        })
    }

    /// Whether the cluster answers.
    pub fn is_in_sight(&self) -> bool {
        self.0.is_in_sight.load(Ordering::Relaxed)
    }

    /// Follows the object that was made with this UID, unless that is gone. With `starts`, a held Job is let go.
    ///
    /// Secrets' values are masked in its causes, and with `masks_log` in its log too.
    pub async fn follow(
        &self,
        Placement { main, objects, .. }: &Placement,
        uid: &str,
        bookmark: Bookmark,
        starts: bool,
        masks_log: bool,
    ) -> Result<Option<Followed>, Hindrance> {
        let Some((object, resource)) = self.find_again(main, uid, starts).await? else { return Ok(None) };
        let (sightings, sighted) = watch::channel(None);
        let beat = Beat::of(&object);
        let target = Target { is_waited_for: true, ..Target::new(Arc::new(object), resource, &self.0.options.policy) };
        let mut followed = Followed::new(&self.0.session, main, sighted, bookmark, masks_log);
        // Its own Secrets are read at once, since a stop deletes them before the pod's last lines come.
        followed
            .secrets
            .extend(objects.iter().filter(|object| (object.group(), &*object.kind) == ("", "Secret")).cloned());
        followed.masker.read(&self.0.session, &followed.secrets, FRESH).await;
        let mut lookouts = self.0.lookouts.lock().unwrap_or_else(PoisonError::into_inner);
        lookouts.retain(|_, orders| !orders.is_closed());
        let orders = lookouts.entry(beat).or_insert_with_key(|beat| {
            let interest = if beat.keeps_everything { Interest::universal() } else { Interest::of_prefix(PREFIX) };
            lookout::start(&self.0.session, &self.0.options, interest)
        });
        // A lookout that has just ended drops the order, which the follower learns as it would later.
        let _ = orders.send(Order { target, sightings });
        Ok(Some(followed))
    }

    async fn keep_in_sight(self) -> Verdict {
        let session = &self.0.session;
        let mut follower = Follower::new(session, &self.0.options, Interest::default());
        follower.watch(vec![Feed::of_all(
            Resource::jobs(),
            Some(session.api.default_namespace()),
            Importance::Essential,
        )]);
        let watching = async {
            follower.sync(Importance::Essential).await?;
            loop {
                self.0.is_in_sight.store(!follower.is_blind(), Ordering::Relaxed);
                follower.step().await;
                follower.check_rights()?;
            }
        };
        let result: Result<(), Stop> = session.untimed(watching).await;
        session.verdict(result, Vec::new())
    }
}

impl Beat {
    fn of(main: &Object) -> Self {
        let is_named_by_us = main.name().split('-').next() == Some(PREFIX) && !is_custom_group(main.group());
        Self {
            kind: ObjectRef::new(main.api_version(), main.kind(), main.namespace(), ""),
            keeps_everything: !is_named_by_us,
        }
    }
}
