//! Making a workload's objects, so that none runs twice whatever crashes.
//!
//! A Job is made suspended, and can be sent any number of times. Whatever else runs is noted in the store before it is
//! sent, and from then on is only looked for.

use std::time::Duration;

use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::Wave;
use landfall_engine::{Cause, CauseCode};

use super::worker::Worker;
use crate::cluster::{CreateError, is_sent_once};
use crate::store::timely;

/// How long a request whose sender has died may still be on its way through the API server's webhooks.
const TIME_IN_FLIGHT: Duration = Duration::from_secs(10);
const LOOKS: u32 = 10;

impl Worker {
    /// Answers with the UID of `main`. `sent` are the objects that have been noted before.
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
                true => self.look_for(object).await?,
                false => self.send(object, object.reference() == *main).await?,
            });
        }
        uid.ok_or(CreateError::NotAssigned)
    }

    async fn send(&self, object: &Object, is_main: bool) -> Result<String, CreateError> {
        let (store, reference, is_once) = (&self.context.store, object.reference(), is_sent_once(object));
        let may_send = async {
            if is_once {
                timely(store.note_sending(&self.claim, &reference, true)).await.is_ok()
            } else {
                !is_main || timely(store.duty(&self.claim)).await.is_ok_and(|duty| duty.uid.is_none())
            }
        };
        let made = self.context.cluster.create(object, is_main, may_send).await;
        if is_once && matches!(made, Err(CreateError::Postponed(_))) {
            // The cluster has said no. If this cannot be stored, the object's fate is only taken for unknown.
            let _ = timely(store.note_sending(&self.claim, &reference, false)).await;
        }
        made
    }

    async fn look_for(&self, object: &Object) -> Result<String, CreateError> {
        for _ in 0..LOOKS {
            if let Some(uid) = self.context.cluster.find_created(object).await? {
                return Ok(uid);
            }
            tokio::time::sleep(TIME_IN_FLIGHT / LOOKS).await;
        }
        let message = "whether it has run is not known: its launch was interrupted, and it is not in the cluster";
        let hint = "it is not launched again, since it may have run and been deleted; check its effects first";
        Err(CreateError::Refused(vec![Cause::new(
            CauseCode::Deleted,
            object.reference(),
            message.to_owned(),
            Some(hint),
        )]))
    }
}
