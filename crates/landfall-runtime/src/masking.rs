//! Masking Secret values in every event, and in everything that is stored for other readers.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::restart::config_of;
use landfall_core::secrets::{SecretValues, mask_cause, withhold_output};
use landfall_core::status::{Cause, NodeResult};
use landfall_core::track::mask_report;
use tokio::time::Instant;

use crate::api::Error;
use crate::event::{Event, Verdict};

/// A Secret that was read this recently is not read again: a newer value has not reached a pod's output yet.
pub const MAX_AGE: Duration = Duration::from_secs(1);
/// For a followed log, which would otherwise cost a request per line.
pub const STREAM_MAX_AGE: Duration = Duration::from_secs(20);

pub type SecretRefs = BTreeSet<ObjectRef>;

/// The values to mask for one audience. The controller and the server keep one per object, so that a mask never
/// confirms one user's guess at another user's Secret.
#[derive(Default)]
pub struct Masker {
    state: Mutex<State>,
    /// Lets concurrent callers share one request per Secret.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    secret_values: SecretValues,
    secrets: HashMap<ObjectRef, Lookup>,
    /// For each object that has had a cause, the Secrets that its pods use.
    used_by: HashMap<ObjectRef, SecretRefs>,
}

#[derive(Clone, Copy)]
enum Lookup {
    /// Created by Landfall, and immutable.
    Own,
    Read(Instant),
    NotFound,
    Forbidden(Instant),
}

/// The Secrets that these pods or pod templates use as variables or volumes.
pub fn secrets_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> SecretRefs {
    objects.into_iter().flat_map(config_of).filter(|config| config.kind == "Secret").collect()
}

impl Masker {
    /// Adds the values of the Secrets among `objects`.
    pub fn learn<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        self.state().secret_values.learn(objects);
    }

    /// Adds an immutable Secret, which never has to be read.
    pub(crate) fn learn_own(&self, secret: &Object) {
        self.learn([secret]);
        self.state().secrets.insert(secret.reference(), Lookup::Own);
    }

    /// Records that the causes of `object` may contain the values of `secrets`.
    pub fn learn_use(&self, object: &ObjectRef, secrets: &SecretRefs) {
        if !secrets.is_empty() {
            self.state().used_by.entry(object.clone()).or_default().extend(secrets.iter().cloned());
        }
    }

    /// Calls `read` for those of `secrets` that were not read within `max_age`.
    pub(crate) async fn refresh<Read: Future<Output = Vec<(Result<Option<Object>, Error>, ObjectRef)>>>(
        &self,
        secrets: &SecretRefs,
        max_age: Duration,
        read: impl FnOnce(Vec<ObjectRef>) -> Read,
    ) {
        if secrets.is_empty() {
            return;
        }
        let wanted_at = Instant::now();
        let _guard = self.reading.lock().await;
        let is_due = |secret: &&ObjectRef| match self.state().secrets.get(*secret) {
            Some(Lookup::Own) => false,
            Some(Lookup::Read(time) | Lookup::Forbidden(time)) => *time + max_age < wanted_at,
            Some(Lookup::NotFound) | None => true,
        };
        let (due, now) = (secrets.iter().filter(is_due).cloned().collect(), Instant::now());
        let results = read(due).await;
        let mut state = self.state();
        state.secret_values.learn(results.iter().filter_map(|(result, _)| result.as_ref().ok()?.as_ref()));
        for (result, secret) in results {
            let lookup =
                result.map_or(Lookup::Forbidden(now), |found| found.map_or(Lookup::NotFound, |_| Lookup::Read(now)));
            state.secrets.insert(secret, lookup);
        }
    }

    /// The first of `secrets` that Landfall may not read.
    pub(crate) fn forbidden<'a>(&self, secrets: &'a SecretRefs) -> Option<&'a ObjectRef> {
        secrets.iter().find(|secret| matches!(self.state().secrets.get(*secret), Some(Lookup::Forbidden(_))))
    }

    /// Why output that may contain `secrets` cannot be masked, or `None` if it can.
    pub fn why_unmaskable(&self, secrets: &SecretRefs) -> Option<String> {
        let unread = secrets.iter().find(|secret| !self.state().secrets.contains_key(*secret));
        let why = self.forbidden(secrets).map(|secret| format!("Landfall may not read {secret}"));
        let why = why.or_else(|| Some(format!("Landfall could not read {}", unread?)))?;
        Some(format!("the pod's output is left out: {why} to mask its values"))
    }

    /// Masks text from the cluster, except logs and command output, which the user asked to see unchanged.
    pub(crate) fn mask_event(&self, event: &mut Event) {
        let secret_values = &self.state().secret_values;
        match event {
            Event::Note { message } => secret_values.mask(message),
            Event::Plan(plan) => plan.changes.iter_mut().for_each(|change| secret_values.mask(&mut change.diff)),
            Event::State(report) => mask_report(report, secret_values),
            Event::Verdict(verdict) => mask_verdict(verdict, secret_values),
            other => other.causes_mut().into_iter().for_each(|cause| mask_cause(cause, secret_values)),
        }
    }

    /// `is_continued` marks a later chunk of a very long line.
    pub fn mask_line(&self, text: &mut String, is_continued: bool) {
        self.state().secret_values.mask_piece(text, is_continued);
    }

    /// Masks causes that other users will read. Pod output that cannot be masked is removed.
    pub fn mask_for_storing(&self, causes: &mut [Cause], secrets: &SecretRefs) {
        for cause in causes {
            let used = self.state().used_by.get(&cause.object).cloned().unwrap_or_default();
            mask_cause(cause, &self.state().secret_values);
            self.why_unmaskable(&(&used | secrets)).iter().for_each(|why| withhold_output(cause, why));
        }
    }

    pub fn mask_node_for_storing(&self, result: &mut NodeResult, secrets: &SecretRefs) {
        self.mask_for_storing(&mut result.causes, secrets);
        result.log.iter_mut().for_each(|line| self.state().secret_values.mask_output(line));
        if !result.log.is_empty()
            && let Some(why) = self.why_unmaskable(secrets)
        {
            (result.log, result.reason) = (Vec::new(), Some(why));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn mask_verdict(verdict: &mut Verdict, secret_values: &SecretValues) {
    let causes = verdict.nodes.iter_mut().flat_map(|node| &mut node.causes).chain(&mut verdict.causes);
    causes.for_each(|cause| mask_cause(cause, secret_values));
    verdict.objects.iter_mut().for_each(|report| mask_report(report, secret_values));
    verdict.changes.iter_mut().for_each(|change| secret_values.mask(&mut change.diff));
    verdict.notes.iter_mut().for_each(|notes| secret_values.mask_output(notes));
    let faults = verdict.faults.iter_mut().map(|fault| &mut fault.message);
    let kept = verdict.kept.iter_mut().map(|kept| &mut kept.reason);
    faults
        .chain(kept)
        .chain(&mut verdict.message)
        .chain(&mut verdict.warnings)
        .for_each(|text| secret_values.mask(text));
    verdict.rollback_verdict.iter_mut().for_each(|verdict| mask_verdict(verdict, secret_values));
}
