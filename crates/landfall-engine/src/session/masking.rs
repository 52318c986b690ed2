//! Reading the Secrets that pods use, to mask their values in what those pods wrote.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use landfall_core::check::Resource;
use landfall_core::judge::Cause;
use landfall_core::nodes::NodeResult;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::restart::config_of;
use landfall_core::secrets::{Redactor, redact_cause, withhold_output};
use tokio::time::Instant;

use super::{CONCURRENCY, Session};
use crate::api::Request;

/// A value that is newer than this has not reached a pod's output yet.
pub(crate) const FRESH: Duration = Duration::from_secs(1);
/// A log that is followed would otherwise cost a request for each line.
pub(crate) const FRESH_FOR_A_STREAM: Duration = Duration::from_secs(20);

pub(crate) type SecretRefs = BTreeSet<ObjectRef>;

/// The values to mask for one audience. The controller and the server have one for each object, so that a mask never
/// confirms one user's guess at another's Secret.
#[derive(Default)]
pub(crate) struct Masker {
    state: Mutex<State>,
    /// Callers that want the same Secrets at once share one request.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    redactor: Redactor,
    secrets: HashMap<ObjectRef, Knowledge>,
}

#[derive(Clone, Copy)]
enum Knowledge {
    /// Landfall has made it, and it cannot change.
    Own,
    Read(Instant),
    Absent,
    Refused(Instant),
}

/// The Secrets that these pods, or these workloads' pods, have as variables or files.
pub(crate) fn secrets_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> SecretRefs {
    objects.into_iter().flat_map(config_of).filter(|config| config.kind == "Secret").collect()
}

impl Masker {
    pub(crate) fn learn<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        self.state().redactor.learn(objects);
    }

    /// Learns an immutable Secret, which then is never read.
    pub(crate) fn learn_own(&self, secret: &Object) {
        self.learn([secret]);
        self.state().secrets.insert(secret.reference(), Knowledge::Own);
    }

    /// Reads those of `secrets` that were not asked for within `max_age`. It waits out an outage, and can be cancelled.
    pub(crate) async fn read(&self, session: &Session, secrets: &SecretRefs, max_age: Duration) {
        if secrets.is_empty() {
            return;
        }
        let wanted_at = Instant::now();
        let _turn = self.reading.lock().await;
        let is_due = |secret: &&ObjectRef| match self.state().secrets.get(*secret) {
            Some(Knowledge::Own) => false,
            Some(Knowledge::Read(time) | Knowledge::Refused(time)) => *time + max_age < wanted_at,
            Some(Knowledge::Absent) | None => true,
        };
        let (due, now): (Vec<ObjectRef>, _) = (secrets.iter().filter(is_due).cloned().collect(), Instant::now());
        let get = |secret: ObjectRef| async move {
            let kind = Resource::built_in("v1", "Secret", "secrets", true);
            (session.find(Request::object(&kind, secret.namespace.as_deref(), &secret.name)).await, secret)
        };
        let answers: Vec<_> = futures::stream::iter(due).map(get).buffer_unordered(CONCURRENCY).collect().await;
        let mut state = self.state();
        state.redactor.learn(answers.iter().filter_map(|(answer, _)| answer.as_ref().ok()?.as_ref()));
        for (answer, secret) in answers {
            let knowledge = match answer {
                Ok(Some(_)) => Knowledge::Read(now),
                Ok(None) => Knowledge::Absent,
                Err(_) => Knowledge::Refused(now),
            };
            state.secrets.insert(secret, knowledge);
        }
    }

    /// The first of `secrets` that Landfall may not read.
    pub(crate) fn refused<'a>(&self, secrets: &'a SecretRefs) -> Option<&'a ObjectRef> {
        secrets.iter().find(|secret| matches!(self.state().secrets.get(*secret), Some(Knowledge::Refused(_))))
    }

    /// Why output that may hold `secrets` cannot be masked, if that is so.
    pub(crate) fn obstacle(&self, secrets: &SecretRefs) -> Option<String> {
        let unread = secrets.iter().find(|secret| !self.state().secrets.contains_key(*secret));
        let why = self.refused(secrets).map(|secret| format!("Landfall may not read {secret}"));
        let why = why.or_else(|| Some(format!("Landfall could not read {}", unread?)))?;
        Some(format!("the pod's output is left out: {why} to mask its values"))
    }

    /// Makes causes fit to be stored for other readers: masked, or else without what the pod wrote.
    pub(crate) fn mask_for_storing(&self, causes: &mut [Cause], secrets: &SecretRefs) {
        for cause in causes {
            self.with_redactor(|redactor| redact_cause(cause, redactor));
            self.obstacle(secrets).iter().for_each(|why| withhold_output(cause, why));
        }
    }

    /// As [`Self::mask_for_storing`].
    pub(crate) fn mask_node_for_storing(&self, result: &mut NodeResult, secrets: &SecretRefs) {
        self.mask_for_storing(&mut result.causes, secrets);
        self.with_redactor(|redactor| result.log.iter_mut().for_each(|line| redactor.redact_output(line)));
        if !result.log.is_empty()
            && let Some(why) = self.obstacle(secrets)
        {
            (result.log, result.reason) = (Vec::new(), Some(why));
        }
    }

    pub(crate) fn with_redactor<T>(&self, work: impl FnOnce(&Redactor) -> T) -> T {
        work(&self.state().redactor)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
