//! Weighing findings against their patience.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::policy::{Patience, Policy};
use crate::duration;
use crate::judge::{Context, Finding, Weight};
use crate::object::ObjectRef;
use crate::status::{CauseCode, Outlook};

/// What bears on one object's patience, beside its own findings.
pub(super) struct Allowances<'a> {
    pub(super) context: Context,
    /// Another workload that is still coming up.
    pub(super) excuser: Option<&'a ObjectRef>,
    /// A crash counts against the object only if its run started after this.
    pub(super) fresh_after: Option<Timestamp>,
    /// And, in a pod from before the operation, after this.
    pub(super) old_pods_fresh_after: Option<Timestamp>,
    /// Objects that were missing and have appeared, and until when the cluster may take to notice.
    pub(super) reprieves: &'a HashMap<ObjectRef, Timestamp>,
}

/// How long each of an object's findings has been going on.
#[derive(Debug, Default)]
pub(super) struct Timers(HashMap<(Option<String>, Option<String>, String), Timer>);

/// A stopwatch that can be paused.
#[derive(Clone, Copy, Debug)]
struct Timer {
    /// When it would have started had it never been paused.
    start: Timestamp,
    paused_at: Option<Timestamp>,
}

impl Timers {
    /// The outlook of each finding. The timers of trouble that has passed are dropped.
    pub(super) fn weigh(&mut self, findings: &[Finding], policy: &Policy, allowances: &Allowances<'_>) -> Vec<Outlook> {
        let now = allowances.context.now;
        let earlier = std::mem::take(&mut self.0);
        let weigh = |finding: &Finding| {
            let key = (
                finding.pod.clone().filter(|_| !finding.outlives_pod),
                finding.container.clone(),
                finding.topic.clone(),
            );
            let mut timer = earlier.get(&key).copied().unwrap_or(Timer { start: now, paused_at: None });
            let patience = policy.patience(finding.code);
            let pause = pause(finding, patience, allowances);
            if let Some(paused_at) = timer.paused_at.take() {
                timer.start = duration::after(timer.start, duration::between(paused_at, now));
            }
            timer.paused_at = pause.is_some().then_some(now);
            self.0.insert(key, timer);
            outlook(finding, patience, pause, timer.start, allowances)
        };
        findings.iter().map(weigh).collect()
    }

    /// Gives back time that had run before it was known that the cluster was out of sight.
    pub(super) fn refund(&mut self, since: Timestamp, now: Timestamp) {
        for timer in self.0.values_mut().filter(|timer| timer.paused_at.is_none()) {
            timer.start = duration::after(timer.start, duration::between(since.max(timer.start), now));
        }
    }
}

fn pause(finding: &Finding, patience: Patience, allowances: &Allowances<'_>) -> Option<String> {
    let Context { now, outage, .. } = allowances.context;
    let is_excusable = matches!(finding.weight, Weight::Runs { .. }) || finding.code == CauseCode::MissingConfig;
    let is_reprieved = finding.awaits.as_ref().and_then(|object| allowances.reprieves.get(object)) > Some(&now);
    let is_stale = finding.last_attempt.is_some_and(|time| allowances.context.doubts(time));
    let is_timed = matches!(patience, Patience::Time(limit) if limit > Duration::ZERO);
    if let Some(excuser) = allowances.excuser.filter(|_| is_excusable) {
        Some(format!("while {excuser} comes up"))
    } else if let Some(reason) = finding.pause {
        Some(reason.to_owned())
    } else if is_reprieved || is_stale {
        Some("until the cluster tries again".to_owned())
    } else if is_timed && outage.is_some_and(|outage| now < outage.until) {
        Some("while the cluster is out of sight".to_owned())
    } else {
        None
    }
}

fn outlook(
    finding: &Finding,
    patience: Patience,
    pause: Option<String>,
    start: Timestamp,
    allowances: &Allowances<'_>,
) -> Outlook {
    // A run that is going on may be the one that works.
    let may_end = match finding.weight {
        Weight::Final => return Outlook::Spent,
        Weight::Evidence => return Outlook::Unlimited,
        Weight::Ordinary => true,
        Weight::Runs { last_started, is_down, is_new, .. } => {
            let fresh_after = allowances.fresh_after.max(allowances.old_pods_fresh_after.filter(|_| !is_new));
            is_down && fresh_after.is_none_or(|time| last_started > Some(time))
        }
    };
    let ended = if let Weight::Runs { ended, .. } = finding.weight { ended } else { 0 };
    match (patience, pause) {
        (Patience::Unlimited, _) => Outlook::Unlimited,
        (_, Some(reason)) => Outlook::Paused { reason },
        (Patience::Runs(limit), None) if ended < limit => Outlook::Counted { runs: limit - ended },
        (Patience::Time(limit), None) if allowances.context.now < duration::after(start, limit) => {
            Outlook::Timed { until: duration::after(start, limit).into() }
        }
        _ if may_end => Outlook::Spent,
        _ => Outlook::Counted { runs: 1 },
    }
}
