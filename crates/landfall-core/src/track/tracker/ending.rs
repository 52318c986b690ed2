//! Decides how an object, such as a Job, or a whole operation has ended. Every operation uses this.
//!
//! A stalled watch looks like one with nothing to report. So an ending that depends on something not having happened is
//! certain only after a relist.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::Tracker;
use crate::duration;
use crate::job::is_daemon_job;
use crate::object::{Object, ObjectRef, is_custom_group};
use crate::status::{CauseCode, Outlook, State};
use crate::track::{Importance, Tracked};

/// A little over the kubelet's longest backoff between attempts to mount a volume.
const KUBELET_BACKOFF: Duration = Duration::from_secs(135);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// A cause has used up its patience.
    Failed,
    /// It ended during an outage, and left no record of how.
    Unknown,
}

/// An ending that may still need confirming.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub ending: Ending,
    /// What must be done before it is certain.
    pub check: Option<Check>,
    /// It is true only if the watches were current at this time.
    pub(crate) needs_sync_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// List the watches of at least this importance again.
    Relist(Importance),
    /// Check whether [`Tracker::missing_config`] exists by now. The kubelet is slow to notice.
    LookUpConfig,
    /// Wait for the lists or the logs that are being read.
    Wait,
}

/// How current the tracker's knowledge is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Synced {
    /// Every required watch has been listed at this time or later.
    pub listed_at: Option<Timestamp>,
    /// Whether no list is under way, optional ones included.
    pub is_complete: bool,
    /// When the missing config was last looked up.
    pub looked_up_at: Option<Timestamp>,
}

impl Decision {
    pub fn confirmed(self) -> Option<Ending> {
        self.check.is_none().then_some(self.ending)
    }
}

impl Tracker {
    pub fn set_synced(&mut self, synced: Synced) {
        self.synced = synced;
    }

    /// How the operation ends, if all its objects have landed or one has failed. Unwritten ones are not waited for.
    pub fn decision(&self) -> Option<Decision> {
        let failed = self.objects.iter().filter(|tracked| tracked.failed_at.is_some());
        if let Some(first) = failed.min_by_key(|tracked| (tracked.judgement.is_result_lost, tracked.failed_at)) {
            return Some(self.failure(first));
        }
        let followed = self.objects.iter().filter(|tracked| tracked.is_followed());
        let needs_sync_at = followed.clone().filter_map(|tracked| tracked.judgement.needs_sync_at).max();
        let needs_pods = followed.clone().any(|tracked| tracked.judgement.depends_on_pods);
        let importance = if needs_pods { Importance::Optional } else { Importance::Required };
        let has_landed = followed.clone().all(|tracked| tracked.judgement.state.has_landed());
        has_landed.then(|| Decision {
            ending: Ending::Succeeded,
            check: self.check(needs_sync_at, importance),
            needs_sync_at,
        })
    }

    /// How one object ends, if it has run to its end or failed. A failure also waits for the logs of its causes.
    pub fn decision_of(&self, tracked: &Tracked) -> Option<Decision> {
        if tracked.failed_at.is_some() {
            let decision = self.failure(tracked);
            let awaits_logs = tracked.log_sources.iter().any(|source| self.logs.is_expected(source));
            return Some(Decision { check: decision.check.or(awaits_logs.then_some(Check::Wait)), ..decision });
        }
        (tracked.judgement.state == State::Succeeded).then(|| {
            // An operator's status can arrive before its pod's, which has the exit code.
            let is_custom = |object: &Object| is_custom_group(object.group()) && !is_daemon_job(object);
            let has_succeeded = |pod: &&Object| pod.at("status.phase").text() == "Succeeded";
            let awaits_its_pod = tracked.latest.as_ref().is_some_and(is_custom)
                && !self.pods_of(tracked).last().is_some_and(has_succeeded);
            let needs_sync_at = tracked.judgement.needs_sync_at.max(tracked.succeeded_at.filter(|_| awaits_its_pod));
            let check = needs_sync_at.and_then(|_| self.check(needs_sync_at, Importance::Optional));
            Decision { ending: Ending::Succeeded, check, needs_sync_at }
        })
    }

    /// The ending of one object, once it is certain.
    pub fn ending_of(&self, object: &ObjectRef) -> Option<Ending> {
        self.decision_of(self.get(object)?)?.confirmed()
    }

    /// The Secrets, ConfigMaps and ServiceAccounts whose absence is failing an object.
    pub fn missing_config(&self) -> BTreeSet<ObjectRef> {
        self.objects.iter().flat_map(|tracked| self.missing_config_of(tracked)).cloned().collect()
    }

    /// Records that missing config exists by now, which pauses the patience until the kubelet has tried again.
    pub fn config_has_appeared(&mut self, object: ObjectRef, now: Timestamp) {
        self.appeared_config.insert(object, duration::after(now, KUBELET_BACKOFF));
    }

    fn missing_config_of<'a>(&'a self, tracked: &'a Tracked) -> impl Iterator<Item = &'a ObjectRef> {
        let weighed = tracked.judgement.findings.iter().zip(&tracked.outlooks);
        let spent = weighed.filter(|(_, outlook)| **outlook == Outlook::Spent);
        spent
            .filter_map(|(finding, _)| finding.awaits.as_ref())
            .filter(|object| !self.appeared_config.contains_key(object))
    }

    fn failure(&self, tracked: &Tracked) -> Decision {
        let is_rejected = tracked.judgement.findings.iter().any(|finding| finding.code == CauseCode::Rejected);
        let needs_sync_at = tracked.failed_at.filter(|_| !is_rejected && !tracked.judgement.is_fully_explained);
        let must_look_up =
            self.synced.looked_up_at < tracked.failed_at && self.missing_config_of(tracked).next().is_some();
        let check = needs_sync_at.and_then(|_| self.check(needs_sync_at, Importance::Optional));
        let ending = if tracked.judgement.is_result_lost { Ending::Unknown } else { Ending::Failed };
        Decision { ending, check: check.or(must_look_up.then_some(Check::LookUpConfig)), needs_sync_at }
    }

    fn check(&self, needs_sync_at: Option<Timestamp>, importance: Importance) -> Option<Check> {
        if needs_sync_at > self.synced.listed_at {
            Some(Check::Relist(importance))
        } else {
            (importance == Importance::Optional && !self.synced.is_complete).then_some(Check::Wait)
        }
    }
}
