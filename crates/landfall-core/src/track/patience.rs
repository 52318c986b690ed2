//! Weighing findings against their patience.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::policy::{Patience, Policy};
use crate::duration;
use crate::judge::{Context, Finding, Weight};
use crate::object::ObjectRef;
use crate::status::{CauseCode, Outlook};

/// What affects an object's patience, besides its own findings.
pub(super) struct PatienceInputs<'a> {
    pub(super) context: Context,
    /// Another workload of the operation that is still coming up, and that this one may depend on.
    pub(super) starting_peer: Option<&'a ObjectRef>,
    /// A crash counts against the object only if its run started after this.
    pub(super) fresh_after: Option<Timestamp>,
    /// And, in a pod from before the operation, after this.
    pub(super) old_pods_fresh_after: Option<Timestamp>,
    /// Missing config that has appeared, and until when the kubelet may take to notice.
    pub(super) appeared_config: &'a HashMap<ObjectRef, Timestamp>,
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
    /// The outlook of each finding. The timers of findings that are gone are dropped.
    pub(super) fn weigh(&mut self, findings: &[Finding], policy: &Policy, inputs: &PatienceInputs<'_>) -> Vec<Outlook> {
        let now = inputs.context.now;
        let earlier = std::mem::take(&mut self.0);
        let weigh = |finding: &Finding| {
            let key = (
                finding.pod.clone().filter(|_| !finding.outlives_pod),
                finding.container.clone(),
                finding.topic.clone(),
            );
            let mut timer = earlier.get(&key).copied().unwrap_or(Timer { start: now, paused_at: None });
            let patience = policy.patience(finding.code);
            let pause = pause(finding, patience, inputs);
            if let Some(paused_at) = timer.paused_at.take() {
                timer.start = duration::after(timer.start, duration::between(paused_at, now));
            }
            timer.paused_at = pause.is_some().then_some(now);
            self.0.insert(key, timer);
            outlook(finding, patience, pause, timer.start, inputs)
        };
        findings.iter().map(weigh).collect()
    }

    /// Gives back the time between the start of an outage and its detection.
    pub(super) fn refund(&mut self, since: Timestamp, now: Timestamp) {
        for timer in self.0.values_mut().filter(|timer| timer.paused_at.is_none()) {
            timer.start = duration::after(timer.start, duration::between(since.max(timer.start), now));
        }
    }
}

fn pause(finding: &Finding, patience: Patience, inputs: &PatienceInputs<'_>) -> Option<String> {
    let Context { now, outage, .. } = inputs.context;
    let may_need_peer = matches!(finding.weight, Weight::Runs { .. })
        || matches!(finding.code, CauseCode::MissingConfig | CauseCode::BrokenReference);
    let has_appeared = finding.awaits.as_ref().and_then(|object| inputs.appeared_config.get(object)) > Some(&now);
    let is_stale = finding.last_attempt.is_some_and(|time| inputs.context.is_stale(time));
    let is_timed = matches!(patience, Patience::Time(limit) if limit > Duration::ZERO);
    if let Some(starting_peer) = inputs.starting_peer.filter(|_| may_need_peer) {
        Some(format!("while {starting_peer} comes up"))
    } else if let Some(reason) = finding.pause {
        Some(reason.to_owned())
    } else if has_appeared || is_stale {
        Some("until the cluster tries again".to_owned())
    } else if is_timed && outage.is_some_and(|outage| now < outage.until) {
        Some("while the cluster is unreachable".to_owned())
    } else {
        None
    }
}

fn outlook(
    finding: &Finding,
    patience: Patience,
    pause: Option<String>,
    start: Timestamp,
    inputs: &PatienceInputs<'_>,
) -> Outlook {
    // Never fail while the container runs: this run may be the one that works.
    let may_end = match finding.weight {
        Weight::Final => return Outlook::Spent,
        Weight::Evidence => return Outlook::Unlimited,
        Weight::Ordinary => true,
        Weight::Runs { last_started, is_down, is_new, .. } => {
            let fresh_after = inputs.fresh_after.max(inputs.old_pods_fresh_after.filter(|_| !is_new));
            is_down && fresh_after.is_none_or(|time| last_started > Some(time))
        }
    };
    let ended = if let Weight::Runs { ended, .. } = finding.weight { ended } else { 0 };
    match (patience, pause) {
        (Patience::Unlimited, _) => Outlook::Unlimited,
        (_, Some(reason)) => Outlook::Paused { reason },
        (Patience::Runs(limit), None) if ended < limit => Outlook::Counted { runs: limit - ended },
        (Patience::Time(limit), None) if inputs.context.now < duration::after(start, limit) => {
            Outlook::Timed { until: duration::after(start, limit).into() }
        }
        _ if may_end => Outlook::Spent,
        _ => Outlook::Counted { runs: 1 },
    }
}
