//! The one place where the values of Secrets are masked: in every event, and in all that is stored for other readers.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::restart::config_of;
use landfall_core::secrets::{Redactor, redact_cause, withhold_output};
use landfall_core::status::{Cause, NodeResult};
use landfall_core::track::redact;
use tokio::time::Instant;

use crate::api::Error;
use crate::event::{Event, Verdict};

/// A Secret that was read this recently is not read again: a newer value has not reached a pod's output yet.
pub const MAX_AGE: Duration = Duration::from_secs(1);
/// The same for a log that is followed, which would otherwise cost a request for each line.
pub const MAX_AGE_IN_A_STREAM: Duration = Duration::from_secs(20);

pub type SecretRefs = BTreeSet<ObjectRef>;

/// The values to mask for one audience. The controller and the server have one for each object, so that a mask never
/// confirms one user's guess at another's Secret.
#[derive(Default)]
pub struct Masker {
    state: Mutex<State>,
    /// Callers that want the same Secrets at once share one request.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    redactor: Redactor,
    secrets: HashMap<ObjectRef, Lookup>,
    /// For each object that has had a cause, the Secrets that its pods use.
    used_by: HashMap<ObjectRef, SecretRefs>,
}

#[derive(Clone, Copy)]
enum Lookup {
    /// Landfall has created it, and it is immutable.
    Own,
    Read(Instant),
    NotFound,
    Forbidden(Instant),
}

/// The Secrets that these pods, or these workloads' pods, have as variables or files.
pub fn secrets_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> SecretRefs {
    objects.into_iter().flat_map(config_of).filter(|config| config.kind == "Secret").collect()
}

impl Masker {
    /// From now on, the values of the Secrets among `objects` are masked.
    pub fn learn<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        self.state().redactor.learn(objects);
    }

    /// Learns an immutable Secret, which then is never read.
    pub(crate) fn learn_own(&self, secret: &Object) {
        self.learn([secret]);
        self.state().secrets.insert(secret.reference(), Lookup::Own);
    }

    /// Notes that the causes of `object` may hold the values of `secrets`.
    pub(crate) fn learn_use(&self, object: &ObjectRef, secrets: &SecretRefs) {
        if !secrets.is_empty() {
            self.state().used_by.entry(object.clone()).or_default().extend(secrets.iter().cloned());
        }
    }

    /// Has `read` fetch those of `secrets` that were not read within `max_age`.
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
        let _turn = self.reading.lock().await;
        let is_due = |secret: &&ObjectRef| match self.state().secrets.get(*secret) {
            Some(Lookup::Own) => false,
            Some(Lookup::Read(time) | Lookup::Forbidden(time)) => *time + max_age < wanted_at,
            Some(Lookup::NotFound) | None => true,
        };
        let (due, now) = (secrets.iter().filter(is_due).cloned().collect(), Instant::now());
        let answers = read(due).await;
        let mut state = self.state();
        state.redactor.learn(answers.iter().filter_map(|(answer, _)| answer.as_ref().ok()?.as_ref()));
        for (answer, secret) in answers {
            let lookup =
                answer.map_or(Lookup::Forbidden(now), |found| found.map_or(Lookup::NotFound, |_| Lookup::Read(now)));
            state.secrets.insert(secret, lookup);
        }
    }

    /// The first of `secrets` that Landfall may not read.
    pub(crate) fn forbidden<'a>(&self, secrets: &'a SecretRefs) -> Option<&'a ObjectRef> {
        secrets.iter().find(|secret| matches!(self.state().secrets.get(*secret), Some(Lookup::Forbidden(_))))
    }

    /// Why output that may hold `secrets` cannot be masked, if that is so.
    pub fn why_unmaskable(&self, secrets: &SecretRefs) -> Option<String> {
        let unread = secrets.iter().find(|secret| !self.state().secrets.contains_key(*secret));
        let why = self.forbidden(secrets).map(|secret| format!("Landfall may not read {secret}"));
        let why = why.or_else(|| Some(format!("Landfall could not read {}", unread?)))?;
        Some(format!("the pod's output is left out: {why} to mask its values"))
    }

    /// Masks all that came from the cluster. What the user has asked to see as it is stays so: logs and output.
    pub(crate) fn mask_event(&self, event: &mut Event) {
        let redactor = &self.state().redactor;
        match event {
            Event::Note { message } => redactor.redact(message),
            Event::Plan(plan) => plan.changes.iter_mut().for_each(|change| redactor.redact(&mut change.diff)),
            Event::State(report) => redact(report, redactor),
            Event::Verdict(verdict) => mask_verdict(verdict, redactor),
            other => other.causes_mut().into_iter().for_each(|cause| redact_cause(cause, redactor)),
        }
    }

    /// Masks a line of a log. `is_continued` says that it is a further piece of a very long one.
    pub fn mask_line(&self, text: &mut String, is_continued: bool) {
        self.state().redactor.redact_piece(text, is_continued);
    }

    /// Makes causes fit to be stored for other readers: masked, or else without what the pod wrote.
    pub fn mask_for_storing(&self, causes: &mut [Cause], secrets: &SecretRefs) {
        for cause in causes {
            let used = self.state().used_by.get(&cause.object).cloned().unwrap_or_default();
            redact_cause(cause, &self.state().redactor);
            self.why_unmaskable(&(&used | secrets)).iter().for_each(|why| withhold_output(cause, why));
        }
    }

    /// As [`Self::mask_for_storing`].
    pub fn mask_node_for_storing(&self, result: &mut NodeResult, secrets: &SecretRefs) {
        self.mask_for_storing(&mut result.causes, secrets);
        result.log.iter_mut().for_each(|line| self.state().redactor.redact_output(line));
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

fn mask_verdict(verdict: &mut Verdict, redactor: &Redactor) {
    let causes = verdict.nodes.iter_mut().flat_map(|node| &mut node.causes).chain(&mut verdict.causes);
    causes.for_each(|cause| redact_cause(cause, redactor));
    verdict.objects.iter_mut().for_each(|report| redact(report, redactor));
    let faults = verdict.faults.iter_mut().map(|fault| &mut fault.message);
    let kept = verdict.kept.iter_mut().map(|kept| &mut kept.reason);
    faults.chain(kept).chain(&mut verdict.message).for_each(|text| redactor.redact(text));
    verdict.rollback_verdict.iter_mut().for_each(|verdict| mask_verdict(verdict, redactor));
}
