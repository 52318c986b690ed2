//! One workload's observations, with Secret values masked so that they can be stored.

use std::sync::Arc;

use landfall_runtime::api::Error;
use landfall_runtime::masking::{MAX_AGE, Masker, SecretRefs};
use landfall_runtime::session::Session;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::shared_watch::Observed;
use crate::workload::Observation;

/// The workload is followed until this is dropped.
pub(crate) struct StatusWatch {
    session: Arc<Session>,
    observed: watch::Receiver<Observed>,
    masker: Arc<Masker>,
    /// Its own Secrets, and those that its pods have used.
    pub(crate) secrets: SecretRefs,
    /// Held here while its Secrets are read, so that cancelling [`Self::next`] does not lose it.
    unmasked: Option<Observation>,
    /// A task, since a busy log cancels [`Self::next`] more often than a Secret can be read.
    reading: JoinSet<()>,
}

impl StatusWatch {
    pub(super) fn new(
        session: &Arc<Session>,
        observed: watch::Receiver<Observed>,
        masker: Arc<Masker>,
        secrets: SecretRefs,
    ) -> Self {
        Self { session: session.clone(), observed, masker, secrets, unmasked: None, reading: JoinSet::new() }
    }

    /// Cancel safe.
    pub(crate) async fn next(&mut self) -> Result<Observation, Error> {
        loop {
            self.reading.join_next().await;
            if let Some(mut observation) = self.unmasked.take() {
                self.masker.mask_for_storing(&mut observation.causes, &self.secrets);
                return Ok(observation);
            }
            self.observed.changed().await.map_err(|_| Error::Unreachable("the watches have ended".to_owned()))?;
            if let Some((observation, secrets)) = self.observed.borrow_and_update().clone() {
                self.secrets.extend(secrets);
                if !observation.causes.is_empty() {
                    let (session, masker, secrets) = (self.session.clone(), self.masker.clone(), self.secrets.clone());
                    self.reading.spawn(async move { session.client.read_secrets(&masker, &secrets, MAX_AGE).await });
                }
                self.unmasked = Some(observation);
            }
        }
    }
}
