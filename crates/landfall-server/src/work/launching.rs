//! Creating a workload's objects, so that no crash can run one twice.
//!
//! A Job is created suspended, so its create can be retried. Any other object that runs pods is marked as sent in the
//! store first; after that it is only looked up, and never sent again.

use std::time::Duration;

use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::Wave;
use landfall_engine::{Cause, CauseCode};

use super::worker::Worker;
use crate::cluster::{CreateError, is_sent_once};
use crate::store::with_timeout;

/// How long a request from a crashed replica may still be in the API server's admission webhooks.
const IN_FLIGHT_TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUPS: u32 = 10;

impl Worker {
    /// Returns the UID of `main`. `sent` lists the objects that an earlier attempt marked as sent.
    pub(super) async fn launch(
        &self,
        main: &ObjectRef,
        mut objects: Vec<Object>,
        sent: &[ObjectRef],
    ) -> Result<String, CreateError> {
        objects.sort_by_key(|object| (object.reference() == *main, Wave::of(object)));
        let mut uid = None;
        for object in &objects {
            uid = Some(match sent.contains(&object.reference()) {
                true => self.find_sent(object).await?,
                false => self.send(object, object.reference() == *main).await?,
            });
        }
        uid.ok_or(CreateError::LeaseLost)
    }

    async fn send(&self, object: &Object, is_main: bool) -> Result<String, CreateError> {
        let (store, reference, is_once) = (&self.context.store, object.reference(), is_sent_once(object));
        let may_send = async {
            if is_once {
                with_timeout(store.set_sent(&self.lease, &reference, true)).await.is_ok()
            } else {
                !is_main || with_timeout(store.assignment(&self.lease)).await.is_ok_and(|stored| stored.uid.is_none())
            }
        };
        let created = self.context.cluster.create(object, is_main, may_send).await;
        if is_once && matches!(created, Err(CreateError::Postponed(_))) {
            // A rejected object may be sent again. If this write fails, its outcome merely counts as unknown.
            let _ = with_timeout(store.set_sent(&self.lease, &reference, false)).await;
        }
        created
    }

    async fn find_sent(&self, object: &Object) -> Result<String, CreateError> {
        for _ in 0..LOOKUPS {
            if let Some(uid) = self.context.cluster.find_created(object).await? {
                return Ok(uid);
            }
            tokio::time::sleep(IN_FLIGHT_TIMEOUT / LOOKUPS).await;
        }
        let message = "whether it has run is not known: its launch was interrupted, and it is not in the cluster";
        let hint = "it is not launched again, since it may have run and been deleted; check its effects first";
        let cause = Cause::new(CauseCode::Deleted, object.reference(), message.to_owned(), Some(hint));
        Err(CreateError::Refused(vec![cause]))
    }
}
